"""`beltwatch add`."""

from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from ruamel.yaml import CommentedSeq

from beltwatch.commission.scene_maps import check_stills_move
from beltwatch.config.params import editing_params
from beltwatch.config.workspace import Workspace
from beltwatch.data.readers.source import SourceFrame
from beltwatch.data.scan import scan
from beltwatch.data.splits import split_of
from beltwatch.data.store import add_frames
from beltwatch.data.survey import describe, summary
from beltwatch.inference.belt import read_belt
from beltwatch.inference.images import decode_image
from beltwatch.processes.programs import run


def add(
    camera: str, path: Path, belt: Path | None, empty: bool, renames: list[str], **reading: Any
) -> None:
    workspace = Workspace.find()
    params, polygon = workspace.params, read_belt(belt) if belt else None
    source = scan(path, **reading)
    if empty:
        for frame in source.frames:
            frame.boxes = frame.boxes or []
    polygon = polygon or source.belt
    if polygon:

        def read(frame: SourceFrame) -> np.ndarray:
            return decode_image(source.read_bytes(frame.file), frame.name)

        check_stills_move(polygon, source.frames, read, belt or path)
    with FileLock(workspace.local / "add.lock"):
        memo = workspace.local / "added" / f"{camera}.json"
        stored = add_frames(workspace.cameras, camera, source, polygon, params.split, renames, memo)
        run(workspace.root, "dvc", "--wait-for-lock", "add", "--quiet", f"cameras/{camera}")
        can_train = any(split_of(record) == "train" for record in stored.records)
        becomes_first = can_train and not params.data.train_cameras
        if becomes_first:
            with editing_params(workspace.params_file) as content:
                content["data"]["train_cameras"] = CommentedSeq([camera])
                content["data"]["train_cameras"].fa.set_flow_style()
    print(describe(summary(source)))
    if becomes_first or camera in params.data.train_cameras:
        role = "trains the model (data.train_cameras in params.yaml)"
    elif any(record.frame.boxes is not None for record in stored.records):
        role = "is unseen: it judges the model. To train on it, list it in data.train_cameras"
    else:
        role = "has no labels, so it neither trains nor judges"
    print(f"Camera {camera} holds {len(stored.records)} frames, and {role}.")
    if stored.belt is None:
        print("It has no belt polygon, so its whole frame counts as belt. Give one with --belt.")
