"""A camera's folder in a workspace: camera.json, and its images unchanged in zip packs.

A few large files, not thousands of small ones, keep DVC's checks quick. A pack never changes.
"""

import hashlib
import re
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from beltwatch.config.schema import Split
from beltwatch.data.clips import clips_and_orders
from beltwatch.data.frames import Frame, Record
from beltwatch.data.readers.source import Source, SourceFrame
from beltwatch.data.splits import assign_splits
from beltwatch.inference.belt import Belt, polygon_in
from beltwatch.inference.errors import UserError
from beltwatch.inference.files import read_versioned, write_json
from beltwatch.inference.names import CAMERA_NAME

FORMAT_VERSION = 1
CAMERA_FILE = "camera.json"
_FRAMES_PER_PACK = 2000


@dataclass
class Camera:
    records: list[Record] = field(default_factory=list)
    belt: Belt | None = None
    format_version: int = FORMAT_VERSION


def read_camera(folder: Path) -> Camera:
    if not (folder / CAMERA_FILE).exists():
        raise UserError(f"{folder}: its frames are not here. Run `dvc checkout` or `dvc pull`.")
    return read_versioned(Camera, folder / CAMERA_FILE, FORMAT_VERSION)


def camera_names(cameras: Path) -> list[str]:
    return sorted(path.stem for path in cameras.glob("*.dvc"))


def check_camera_name(name: str) -> None:
    if not re.fullmatch(CAMERA_NAME, name):
        raise UserError(f"'{name}': a camera's name has at most 64 letters, digits, _ and -.")


def add_frames(
    cameras: Path, name: str, source: Source, belt: Belt | None, shares: Split
) -> Camera:
    """Add new frames, and new labels for known ones. Nothing stored is removed or moved."""
    check_camera_name(name)
    folder = cameras / name
    known = (folder / CAMERA_FILE).exists() or name in camera_names(cameras)
    camera = read_camera(folder) if known else Camera()
    camera.belt = belt or camera.belt
    sizes = {frame.size for frame in source.frames} | {r.frame.size for r in camera.records}
    for size in sizes:
        try:
            polygon_in(camera.belt, size)
        except UserError as error:
            raise UserError(f"camera '{name}': {error}") from None

    records = {(record.frame.name, record.sha256): record for record in camera.records}
    new = {(f.path.name, f.sha256): f for f in source.frames}
    new = {key: frame for key, frame in new.items() if key not in records}
    records |= zip(new, _pack(folder, list(new.values()), source.root), strict=True)
    for found in source.frames:
        record = records[found.path.name, found.sha256]
        is_checked = record.frame.boxes is not None and not record.model_labelled
        if found.boxes is not None and not (found.model_labelled and is_checked):
            record.frame = replace(record.frame, boxes=tuple(found.boxes))
            record.model_labelled = found.model_labelled
        record.given_split = found.split or record.given_split
    camera.records = list(records.values())
    assign_splits(camera.records, shares)
    write_json(folder / CAMERA_FILE, camera, indent=None)
    return camera


def _pack(folder: Path, frames: list[SourceFrame], root: Path) -> list[Record]:
    folder.mkdir(parents=True, exist_ok=True)
    places = clips_and_orders([frame.path.relative_to(root) for frame in frames])
    records = []
    for start in range(0, len(frames), _FRAMES_PER_PACK):
        batch = frames[start : start + _FRAMES_PER_PACK]
        contents = "".join(frame.sha256 + frame.path.name for frame in batch)
        name = f"{hashlib.sha256(contents.encode()).hexdigest()[:16]}.zip"
        partial = folder / ".pack.partial"
        with partial.open("wb") as file, zipfile.ZipFile(file, "w") as pack:
            for found, (clip, order) in zip(batch, places[start:], strict=False):
                data = found.path.read_bytes()
                pack.writestr(zipfile.ZipInfo(found.path.relative_to(root).as_posix()), data)
                frame = Frame(
                    camera=folder.name,
                    name=found.path.name,
                    clip=clip,
                    order=order,
                    size=found.size,
                    boxes=None,
                    file=name,
                    offset=file.tell() - len(data),
                    length=len(data),
                )
                records.append(Record(frame, found.sha256, found.thumbnail.hex()))
        partial.replace(folder / name)
    return records
