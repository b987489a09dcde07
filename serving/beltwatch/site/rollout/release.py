"""A release: one zip file that holds a bundle's model and manifest."""

import io
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO

from pydantic_core import to_json

from beltwatch.common.errors import UserError
from beltwatch.inference.bundle import MANIFEST_FILE, MODEL_FILE, Manifest, read_manifest

MAX_BYTES = 2**29


def pack(bundle: Path) -> bytes:
    """Without what was fitted to one camera: each camera is commissioned at the site."""
    manifest, packed = read_manifest(bundle), io.BytesIO()
    if manifest.verdict.status == "refused":
        raise UserError(f"{bundle}: the gate refused it, so it cannot be rolled out.")
    plain = replace(manifest, checksums={MODEL_FILE: manifest.checksums[MODEL_FILE]})
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(MANIFEST_FILE, to_json(plain, indent=2))
        archive.write(bundle / MODEL_FILE, MODEL_FILE)
    return packed.getvalue()


def unpack(release: IO[bytes], folder: Path) -> Manifest:
    """The zip's CRC guards the manifest, and the manifest's SHA-256 guards the model."""
    try:
        with zipfile.ZipFile(release) as archive:
            for name in (MANIFEST_FILE, MODEL_FILE):
                if archive.getinfo(name).file_size > MAX_BYTES:
                    raise UserError(f"The release's {name} is over {MAX_BYTES >> 20} MiB.")
                archive.extract(name, folder)
    except (zipfile.BadZipFile, KeyError, zlib.error, NotImplementedError, RuntimeError) as error:
        raise UserError(f"The release is damaged ({error}). Copy or send it again.") from None
    return read_manifest(folder)
