"""Unpacks a zip of frames and labels into a scratch folder."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from beltwatch.inference.errors import UserError

_MOST_GROWTH = 100  # images hardly compress, and labels by some twenty times


def unpack(path: Path) -> Path:
    """The folder bears the zip's name, and lasts as long as this process."""
    scratch = tempfile.mkdtemp(prefix="beltwatch-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            if size > min(_MOST_GROWTH * path.stat().st_size, shutil.disk_usage(scratch).free):
                raise UserError(f"{path}: would unpack to {size:,} bytes. Unpack it yourself.")
            archive.extractall(Path(scratch, path.name))  # this drops any `..` from a name
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError) as error:
        raise UserError(f"{path}: not a zip that can be read ({error}). Export it again.") from None
    return Path(scratch, path.name)
