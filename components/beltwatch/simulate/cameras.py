"""Writes simulated cameras as a user would bring them: frames, COCO labels, a polygon, a video."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from beltwatch.common.files import write_json
from beltwatch.inference.belt import write_belt
from beltwatch.inference.images import write_image
from beltwatch.simulate.loads import Load, coal_and_gangue, coal_with_objects
from beltwatch.simulate.recording import Traits, write_recording
from beltwatch.simulate.scene import FRAME, Pose, Scene
from beltwatch.simulate.site import write_clip

POSES = [
    Pose("overhead", ((0, 70), (640, 62), (640, 420), (0, 412)), gain=1.3),
    Pose("incline", ((225, 70), (90, 480), (560, 480), (430, 70)), 1.4, 25, 0.7, 3, grey=True),
    Pose("night", ((600, 440), (70, 400), (130, 130), (590, 90)), 0.55, 4, 0.9, 2.5, grey=True),
]
SORTER_POSES = [  # straight down, as over a sorter
    Pose("sorter", ((0, 26), (640, 26), (640, 453), (0, 453)), gain=1.2),
    Pose("sorter-dim", ((640, 460), (0, 460), (0, 33), (640, 33)), 0.95, 4, 0.8, 3),
]
_CLIP_FRAMES, _STEP = 4, 200


def write_cameras(folder: Path, frames: int, sorting: bool = False) -> Iterator[Path]:
    """The first camera gets `frames` frames to train on; the others a quarter as many."""
    for index, pose in enumerate(SORTER_POSES if sorting else POSES):
        count = frames if index == 0 else max(12, frames // 4)
        if sorting:
            write_camera(folder / pose.name, pose, count, index, coal_and_gangue)
        else:
            write_camera(folder / pose.name, pose, count, index)
            clip = folder / "clips" / pose.name / "objects.mp4"
            write_clip(clip, pose, min(frames / 20, 30), 2.5, 0.15, seed=1000 + index)
            write_video(folder / f"{pose.name}.mp4", pose, frames=min(frames, 100), step=60)
        yield folder / pose.name


def write_camera(
    folder: Path, pose: Pose, frames: int, seed: int, cargo: Load = coal_with_objects
) -> None:
    scene, rng = Scene(pose), np.random.default_rng(seed)
    labels: dict[str, int] = {}
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for clip in range(frames // _CLIP_FRAMES):
        for order, (picture, boxes) in enumerate(scene.film(_CLIP_FRAMES, _STEP, rng, cargo)):
            name = f"clip{clip:04}/{order}.jpg"
            write_image(folder / name, picture)
            images.append({"id": len(images), "file_name": name})
            for box in boxes.values():
                left, top, right, bottom = box.xyxy
                annotations.append(
                    {
                        "id": len(annotations),
                        "image_id": len(images) - 1,
                        "category_id": labels.setdefault(box.label, len(labels)),
                        "bbox": [left, top, round(right - left, 1), round(bottom - top, 1)],
                    }
                )
    categories = [{"id": index, "name": name} for index, name in enumerate(labels)]
    coco = {"images": images, "annotations": annotations, "categories": categories}
    write_json(folder / "annotations.json", coco, indent=None)
    write_belt(folder / "belt.json", np.array(pose.belt), images[0]["file_name"], FRAME)


def write_video(path: Path, pose: Pose, frames: int, step: int) -> None:
    """As it would be recorded for commissioning, with someone walking by."""
    cargo = partial(coal_with_objects, objects_in_view=0.8)
    film = Scene(pose).film(frames, step, np.random.default_rng(1000), cargo)
    write_recording(path, (picture for picture, _ in film), pose, Traits(passer_by=(1, 3)))
