"""A camera's folder in a workspace: camera.json, and its images unchanged in zip packs.

A few large files, not thousands of small ones, keep DVC's checks quick. A pack never changes.
"""

import hashlib
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from beltwatch.common.errors import UserError
from beltwatch.common.files import load_json, read_versioned, write_json
from beltwatch.common.names import CAMERA_NAME, class_key
from beltwatch.common.writing import whole_file
from beltwatch.config.schema import Split
from beltwatch.data.classes import classes_in, compare_classes, parse_renames, rename
from beltwatch.data.clips import clips_and_orders
from beltwatch.data.fingerprints import Fingerprint, fingerprints, stamp
from beltwatch.data.frames import Record, StoredFrame, respelled
from beltwatch.data.readers.source import Source, SourceFrame
from beltwatch.data.scan import raise_problems
from beltwatch.data.splits import assign_splits
from beltwatch.inference.belt import Belt, polygon_in

FORMAT_VERSION = 1
CAMERA_FILE = "camera.json"
_FRAMES_PER_PACK = 2000


@dataclass
class StoredCamera:
    records: list[Record] = field(default_factory=list)
    belt: Belt | None = None
    renames: dict[str, str] = field(default_factory=dict)  # by the files' `class_key`
    format_version: int = FORMAT_VERSION

    @property
    def classes(self) -> set[str]:
        return {box.label for record in self.records for box in record.frame.boxes or ()}


def read_camera(folder: Path) -> StoredCamera:
    if not (folder / CAMERA_FILE).exists():
        raise UserError(f"{folder}: its frames are not here. Run `dvc checkout` or `dvc pull`.")
    return read_versioned(StoredCamera, folder / CAMERA_FILE, FORMAT_VERSION)


def camera_names(cameras: Path) -> list[str]:
    return sorted(path.stem for path in cameras.glob("*.dvc"))


def check_camera_name(name: str) -> None:
    if not re.fullmatch(CAMERA_NAME, name):
        raise UserError(f"'{name}': a camera's name has at most 64 letters, digits, _ and -.")


def add_frames(
    cameras: Path,
    name: str,
    source: Source,
    belt: Belt | None,
    shares: Split,
    renames: Sequence[str] = (),
    memo: Path | None = None,
) -> StoredCamera:
    """Add new frames, and new labels for known ones. Nothing stored is removed or moved.

    `memo` remembers the checksums of the user's files, so that unchanged ones are not read again.
    """
    check_camera_name(name)
    folder = cameras / name
    known = (folder / CAMERA_FILE).exists() or name in camera_names(cameras)
    camera = read_camera(folder) if known else StoredCamera()
    camera.belt = belt or camera.belt
    sizes = {frame.size for frame in source.frames} | {r.frame.size for r in camera.records}
    for size in sizes:
        try:
            polygon_in(camera.belt, size)
        except UserError as error:
            raise UserError(f"camera '{name}': {error}") from None
    _agree_on_classes(cameras, name, camera, source, renames)

    prints = _fingerprints(source, camera, memo)
    keys = [
        (f.name.rpartition("/")[2], p.sha256) for f, p in zip(source.frames, prints, strict=True)
    ]
    _check_repeats(source, keys)
    records = {(record.frame.name, record.sha256): record for record in camera.records}
    new = {
        k: (f, p) for k, f, p in zip(keys, source.frames, prints, strict=True) if k not in records
    }
    records |= zip(new, _pack(folder, list(new.values())), strict=True)
    for key, found in zip(keys, source.frames, strict=True):
        record = records[key]
        is_checked = record.frame.boxes is not None and not record.model_labelled
        if found.boxes is not None and not (found.model_labelled and is_checked):
            if record.frame.boxes != tuple(found.boxes):
                record.frame = replace(record.frame, boxes=tuple(found.boxes))
            record.model_labelled = found.model_labelled
        record.given_split = found.split or record.given_split
    camera.records = list(records.values())
    assign_splits(camera.records, shares)
    write_json(folder / CAMERA_FILE, camera, indent=None)
    return camera


def _agree_on_classes(
    cameras: Path, name: str, camera: StoredCamera, source: Source, texts: Sequence[str]
) -> None:
    """Renaming is remembered, and reaches the frames that came before it."""
    stored = camera.classes
    given = parse_renames(texts, classes_in(source) | stored)
    # A stored label has been through the earlier renames already.
    now = {class_key(camera.renames.get(key, key)): new for key, new in given.items()}
    for record in camera.records:
        if given and record.frame.boxes:
            record.frame = replace(record.frame, boxes=tuple(respelled(record.frame.boxes, now)))
    camera.renames = {k: now.get(class_key(v), v) for k, v in camera.renames.items()} | given
    rename(source, camera.renames)
    own = classes_in(source)
    if own - stored and not camera.renames:
        folders = [cameras / other for other in camera_names(cameras) if other != name]
        others = [read_camera(f).classes for f in folders if (f / CAMERA_FILE).exists()]
        source.notes += filter(None, [compare_classes(own, set().union(*others))])


def _fingerprints(source: Source, camera: StoredCamera, memo: Path | None) -> list[Fingerprint]:
    seen = load_json(memo) if memo and memo.exists() else {}
    stored = {
        record.sha256: Fingerprint(record.sha256, record.thumbnail) for record in camera.records
    }
    stamps = {frame.name: stamp(frame) for frame in source.frames}
    known = {name: stored[seen[at]] for name, at in stamps.items() if seen.get(at) in stored}
    prints = fingerprints(source, known)
    if memo and len(known) < len(prints):
        own = zip(stamps.values(), prints, strict=True)
        write_json(memo, {at: each.sha256 for at, each in own}, indent=None)
    return prints


def _check_repeats(source: Source, keys: list[tuple[str, str]]) -> None:
    """Files of one name and content are one frame, so they must not differ in their labels."""
    first: dict[tuple[str, str], SourceFrame] = {}
    for key, frame in zip(keys, source.frames, strict=True):
        if frame.boxes is None:
            continue
        if set((other := first.setdefault(key, frame)).boxes or ()) != set(frame.boxes):
            source.problems.append(
                f"{source.place(frame.name)}: is the same file as {other.name}, with other "
                "labels. Keep one."
            )
    raise_problems(source)
    if repeats := len(keys) - len(set(keys)):
        source.notes.append(f"{repeats} files repeat another's name and bytes, and are kept once.")


def _pack(folder: Path, frames: list[tuple[SourceFrame, Fingerprint]]) -> list[Record]:
    folder.mkdir(parents=True, exist_ok=True)
    places = iter(clips_and_orders([PurePath(frame.name) for frame, _ in frames]))
    records = []
    for start in range(0, len(frames), _FRAMES_PER_PACK):
        batch = frames[start : start + _FRAMES_PER_PACK]
        contents = "".join(each.sha256 + frame.name for frame, each in batch)
        name = f"{hashlib.sha256(contents.encode()).hexdigest()[:16]}.zip"
        with whole_file(folder / name) as file, zipfile.ZipFile(file, "w") as pack:
            for found, each in batch:
                data, (clip, order) = found.path.read_bytes(), next(places)
                pack.writestr(zipfile.ZipInfo(found.name), data)
                frame = StoredFrame(
                    camera=folder.name,
                    name=found.name.rpartition("/")[2],
                    clip=clip,
                    order=order,
                    size=found.size,
                    boxes=None if found.boxes is None else tuple(found.boxes),
                    file=name,
                    offset=file.tell() - len(data),
                    length=len(data),
                )
                records.append(Record(frame, *each, found.model_labelled))
    return records
