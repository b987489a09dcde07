"""The champion, in MLflow's model registry."""

from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from beltwatch.common.errors import UserError
from beltwatch.common.writing import copy_folder, replacing_folder
from beltwatch.config.workspace import Workspace
from beltwatch.inference.bundle import read_manifest
from beltwatch.tracking.store import connect

MODEL_NAME, CHAMPION = "beltwatch", "champion"
_BUNDLE = "bundle"


def champion_version(client: MlflowClient) -> str | None:
    if not client.search_registered_models(f"name = '{MODEL_NAME}'"):
        return None
    number = client.get_registered_model(MODEL_NAME).aliases.get(CHAMPION)
    return None if number is None else str(number)


def promote(workspace: Workspace, bundle: Path, run_id: str) -> str:
    """Register the bundle and point `champion` at it. Returns its version."""
    manifest, staged = read_manifest(bundle), workspace.local / _BUNDLE
    copy_folder(bundle, staged)  # MLflow keeps the folder's name
    with mlflow.start_run(run_id):
        logged = mlflow.pyfunc.log_model(
            name="model",
            loader_module="beltwatch.tracking.pyfunc",
            data_path=str(staged),
            pip_requirements=[f"{name}=={version(name)}" for name in ("onnxruntime", "numpy")],
        )
    client = MlflowClient()
    if not client.search_registered_models(f"name = '{MODEL_NAME}'"):
        client.create_registered_model(MODEL_NAME)
    tags = {"candidate": manifest.candidate, "verdict": manifest.verdict.status}
    registered = client.create_model_version(
        MODEL_NAME, logged.artifact_path, run_id, tags, model_id=logged.model_id
    )
    client.set_registered_model_alias(MODEL_NAME, CHAMPION, registered.version)
    return str(registered.version)


def download(workspace: Workspace, uri: str) -> Path:
    """The bundle that `models:/NAME@ALIAS` or `models:/NAME/VERSION` names."""
    client, _ = connect(workspace)
    name, is_alias, alias = uri.removeprefix("models:/").partition("@")
    try:
        if is_alias:
            found = client.get_model_version_by_alias(name, alias)
        else:
            found = client.get_model_version(*name.partition("/")[::2])
        folder = workspace.local / "registry" / f"{found.run_id}-{found.version}"
        if not folder.exists():
            with replacing_folder(folder) as new:
                exact = f"models:/{found.name}/{found.version}"
                mlflow.artifacts.download_artifacts(exact, dst_path=str(new))
    except MlflowException as error:
        raise UserError(
            f"{uri}: {error.message} A champion exists once `dvc repro` has passed a candidate."
        ) from None
    return folder / "data" / _BUNDLE


def bundle_from_uri(uri: str) -> Path:
    """The command line's hook for registry URIs."""
    return download(Workspace.find(), uri)
