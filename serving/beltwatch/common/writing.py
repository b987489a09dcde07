"""Files and folders that are never seen half-written."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def whole_file(path: Path, *, sync: bool = True) -> Iterator[BinaryIO]:
    """It takes `path`'s place once the block has succeeded.

    Without `sync` it does not wait for the disk, so a power cut may leave the file empty.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file)
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes, *, sync: bool = True) -> None:
    with whole_file(path, sync=sync) as file:
        file.write(content)


@contextmanager
def replacing_folder(path: Path, *, keep_others: bool = False) -> Iterator[Path]:
    """Yields an empty folder that takes `path`'s place once the block has succeeded.

    With `keep_others`, each of its entries replaces its namesake, and all else in `path` stays.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        new, discarded = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        discarded.mkdir()
        yield new
        if keep_others and path.exists():
            for entry in sorted(new.iterdir()):
                _put_in_place(entry, path / entry.name, discarded)
        else:
            _put_in_place(new, path, discarded)


def _put_in_place(new: Path, target: Path, discarded: Path) -> None:
    if target.exists() and (target.is_dir() or new.is_dir()):  # only files replace in one step
        target.rename(discarded / new.name)
    new.replace(target)


def copy_folder(source: Path, target: Path) -> None:
    with replacing_folder(target) as new:
        shutil.copytree(source, new, dirs_exist_ok=True)
