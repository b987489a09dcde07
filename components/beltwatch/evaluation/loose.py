"""Scores a bundle on a labelled folder that is in no workspace."""

from pathlib import Path

from beltwatch.data.clips import clips_and_orders
from beltwatch.data.frames import Frame, FrameSet
from beltwatch.data.readers.source import Source
from beltwatch.evaluation.scores import Scores, score_bundle
from beltwatch.inference.belt import Belt
from beltwatch.inference.detector import Detector
from beltwatch.inference.errors import UserError


def score_source(bundle: Path, source: Source, belt: Belt | None) -> Scores:
    detector, root = Detector(bundle, threads=1), source.root.resolve()
    checked = [f for f in source.frames if f.boxes is not None and not f.model_labelled]
    if not any(frame.boxes for frame in checked):
        raise UserError(f"{source.root}: no labelled object to score against.")
    names = [frame.path.relative_to(source.root) for frame in checked]
    frames = [
        Frame(root.name, name.name, *place, f.size, tuple(f.boxes or ()), str(name), 0, -1)
        for f, name, place in zip(checked, names, clips_and_orders(names), strict=True)
    ]
    labels = [*detector.manifest.classes, *(box.label for f in frames for box in f.boxes or ())]
    classes = sorted({label.casefold(): label for label in reversed(labels)}.values())
    belt, size = belt or detector.belt or source.belt, frames[0].size
    belts = {root.name: (belt.polygon(size) / size).tolist()} if belt else {}
    return score_bundle(detector, FrameSet(classes, frames, belts), root.parent)
