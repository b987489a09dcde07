"""Builds a bundle and the site's code into a Bento that needs no torch."""

import hashlib
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import bentoml
from bentoml._internal.bento.build_config import BentoEnvSchema
from bentoml.exceptions import NotFound

import beltwatch.cli
from beltwatch.common.folders import files_under
from beltwatch.common.writing import replacing_folder
from beltwatch.inference.bundle import read_manifest
from beltwatch.packaging.site_code import SITE_PACKAGES

_PINNED: tuple[str, ...] = ("bentoml", "fastapi", "numpy", "onnxruntime", "pillow", "pydantic")
_PINNED += ("httpx", "av", "paho-mqtt", "pymodbus", "ruamel.yaml", "uvicorn")
_PINNED += ("natsort", "pydantic-settings", "tzdata")


def build_bento(bundle: Path) -> str:
    """Builds into BentoML's store. The same inputs give the same tag."""
    manifest = read_manifest(bundle)
    packages = [f"{name}=={version(name)}" for name in _PINNED]
    packages.append(f"opencv-python-headless=={version('opencv-python')}")  # servers lack libGL
    with tempfile.TemporaryDirectory() as scratch:
        context = Path(scratch)
        shutil.copytree(bundle, context / "bundle")
        for package in SITE_PACKAGES:
            shutil.copytree(
                Path(beltwatch.cli.__file__).parents[1] / package,
                context / "beltwatch" / package,
                ignore=shutil.ignore_patterns("__pycache__"),
            )
        (context / "beltwatch" / "__init__.py").touch()  # no other beltwatch may mix into this one
        digest = hashlib.sha256(" ".join(packages).encode())
        for file in files_under(context):
            digest.update(file.read_bytes())
        tag = f"beltwatch:{digest.hexdigest()[:16]}"
        try:
            bentoml.get(tag)
        except NotFound:
            bentoml.bentos.build(
                "beltwatch.service.bento:Beltwatch",
                version=tag.partition(":")[2],
                build_ctx=scratch,
                labels={"model": manifest.model_id, "verdict": manifest.verdict.status},
                envs=[BentoEnvSchema(name="BENTOML_DO_NOT_TRACK", value="true")],
                python={"packages": packages, "lock_packages": False},
            )
    return tag


def export_bento(tag: str, dist: Path) -> None:
    with replacing_folder(dist) as new:
        bentoml.export_bento(tag, str(new / "beltwatch.bento"))
