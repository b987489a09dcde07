"""Unpacks a zip of frames and labels into a scratch folder."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from collections import Counter
from pathlib import Path

from beltwatch.common.errors import UserError

MAX_BYTES, MAX_FILES = 200 * 10**9, 1_000_000
# Images hardly compress, and labels by some twenty times.
_MOST_GROWTH, _ANY_GROWTH_BYTES = 100, 50 * 10**6


def scratch_folder() -> Path:
    """It lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="beltwatch-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def unpack(path: Path, encoding: str | None) -> Path:
    """Two folders down, so that no search for class names climbs out of the scratch folder."""
    folder = scratch_folder() / "zip" / path.stem
    try:
        with zipfile.ZipFile(path, metadata_encoding=encoding or "utf-8") as archive:
            _check(path, archive.infolist(), shutil.disk_usage(folder.parents[1]).free)
            folder.mkdir(parents=True)
            for entry in archive.infolist():
                entry.filename = entry.filename.replace("\\", "/")  # as PowerShell 5 writes them
                archive.extract(entry, folder)  # this drops any `..`, and makes no links
    except UnicodeDecodeError:
        raise UserError(
            f"{path}: its file names are not {encoding or 'UTF-8'}. Name their encoding, as in "
            "--encoding gbk for a Chinese Windows."
        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
        raise UserError(f"{path}: not a zip that can be read ({error}). Export it again.") from None
    return folder


def _check(path: Path, entries: list[zipfile.ZipInfo], free: int) -> None:
    size = sum(entry.file_size for entry in entries)
    most = min(MAX_BYTES, max(_ANY_GROWTH_BYTES, _MOST_GROWTH * path.stat().st_size))
    if size > most or len(entries) > MAX_FILES:
        raise UserError(
            f"{path}: would unpack to {size:,} bytes in {len(entries):,} files, and the limit for "
            f"this zip is {most:,} in {MAX_FILES:,}. If you trust it, unpack it yourself."
        )
    if size > free:
        raise UserError(f"{path}: needs {size:,} bytes to unpack. Set TMPDIR to a larger disk.")
    versions = Counter(name for name, _ in {(entry.filename, entry.CRC) for entry in entries})
    for name, count in versions.items():
        if count > 1:
            raise UserError(f"{path}: holds two different files called {name}. Make it again.")
