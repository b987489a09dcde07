"""Turns the stored cameras into the three sets that the later stages read."""

from dataclasses import replace
from pathlib import Path

from natsort import natsort_keygen

from beltwatch.common.errors import UserError
from beltwatch.common.names import unknown_name
from beltwatch.data.frames import (
    SPLITS,
    FrameSet,
    Record,
    SplitName,
    StoredFrame,
    respelled,
    usual_spellings,
)
from beltwatch.data.splits import split_of
from beltwatch.data.store import camera_names, read_camera
from beltwatch.inference.images import BitDepth


def ingest(cameras_folder: Path, train_cameras: list[str]) -> dict[SplitName, FrameSet]:
    """Training cameras give all three sets; every other labelled camera gives test frames only."""
    cameras = {name: read_camera(cameras_folder / name) for name in camera_names(cameras_folder)}
    if not cameras:
        raise UserError("There are no cameras yet. Run `beltwatch add CAMERA PATH`.")
    if not train_cameras:
        raise UserError(f"params.yaml, data.train_cameras: name some of {', '.join(cameras)}.")
    for name in train_cameras:
        if name not in cameras:
            raise UserError(f"params.yaml, data.train_cameras: {unknown_name(name, cameras)}")

    frames: dict[SplitName, list[StoredFrame]] = {split: [] for split in SPLITS}
    belts = {}
    for name, camera in cameras.items():
        labelled = [record for record in camera.records if record.frame.boxes is not None]
        labelled.sort(key=natsort_keygen(lambda record: (record.frame.clip, record.frame.order)))
        parts = _training_parts(name, labelled) if name in train_cameras else _unseen(labelled)
        depth = BitDepth.of(labelled, lambda record: record.frame.read_bytes(cameras_folder))
        for split, records in parts.items():
            frames[split] += [replace(record.frame, bits=depth.bits) for record in records]
        if camera.belt and labelled:
            size = labelled[0].frame.size
            belts[name] = [(x, y) for x, y in (camera.belt.polygon(size) / size).tolist()]

    spellings: dict[str, str] = {}
    sets = {}
    for split in SPLITS:
        boxes = [box for frame in frames[split] for box in frame.boxes or ()]
        if not boxes:
            raise UserError(f"The {split} frames hold no object. Add more labelled frames.")
        spellings = usual_spellings(boxes) | spellings
        kept = [replace(f, boxes=tuple(respelled(f.boxes or (), spellings))) for f in frames[split]]
        present = {frame.camera for frame in kept}
        own_belts = {name: belt for name, belt in belts.items() if name in present}
        # Only what a set needs, so that a new unseen camera retrains nothing.
        sets[split] = FrameSet(sorted(spellings.values()), kept, own_belts)
    return sets


def _unseen(records: list[Record]) -> dict[SplitName, list[Record]]:
    checked = [record for record in records if not record.model_labelled]
    if any(record.given_split == "test" for record in checked):
        checked = [record for record in checked if record.given_split in ("test", None)]
    return {"test": checked}


def _training_parts(name: str, records: list[Record]) -> dict[SplitName, list[Record]]:
    present = {split_of(record) for record in records if not record.model_labelled}
    parts: dict[SplitName, list[Record]] = {split: [] for split in SPLITS}
    for record in records:
        split = split_of(record)
        if split == "train" and record.assigned_split not in present:
            split = record.assigned_split
        parts["train" if record.model_labelled or not split else split].append(record)
    if not parts["train"]:
        raise UserError(
            f"params.yaml, data.train_cameras: camera '{name}' has no labelled frames to train "
            "on. Add some outside its val and test folders, or take it off the list."
        )
    return parts
