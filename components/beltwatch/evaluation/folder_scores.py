"""Scores a bundle on a labelled folder that is in no workspace."""

from pathlib import Path, PurePath

from beltwatch.common.errors import UserError
from beltwatch.common.names import class_key
from beltwatch.data.classes import rename
from beltwatch.data.clips import clips_and_orders
from beltwatch.data.frames import FrameSet, StoredFrame
from beltwatch.data.readers.source import Source
from beltwatch.evaluation.scores import Scores, score_bundle
from beltwatch.inference.belt import Belt
from beltwatch.inference.detector import Detector

CAMERA = "these frames"  # a folder does not say whether the model trained on its camera


def score_source(bundle: Path, source: Source, belt: Belt | None) -> Scores:
    detector = Detector(bundle, threads=1)
    rename(source, {class_key(label): label for label in detector.manifest.classes})
    checked = [f for f in source.frames if f.boxes is not None and not f.model_labelled]
    if not any(frame.boxes for frame in checked):
        raise UserError(f"{source.shown_root}: no labelled object to score against.")
    names = [PurePath(frame.name) for frame in checked]
    frames = [
        StoredFrame(
            camera=CAMERA,
            name=name.name,
            clip=clip,
            order=order,
            size=frame.size,
            boxes=tuple(frame.boxes or ()),
            file=str(frame.path.absolute()),
            offset=0,
            length=-1,  # the whole file
            bits=source.depth.bits,
        )
        for frame, name, (clip, order) in zip(checked, names, clips_and_orders(names), strict=True)
    ]
    labels = [*detector.manifest.classes, *(box.label for f in frames for box in f.boxes or ())]
    classes = sorted(set(labels))
    belt, size = belt or detector.belt or source.belt, frames[0].size
    belts = {CAMERA: (belt.polygon(size) / size).tolist()} if belt else {}
    return score_bundle(detector, FrameSet(classes, frames, belts), source.root)
