"""Writes simulated video with its known objects, and a site file that watches it."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from beltwatch.common.files import write_json
from beltwatch.data.known_clips import Passage, Passages
from beltwatch.simulate.loads import STRETCH, coal_with_objects
from beltwatch.simulate.recording import RATE, Traits, write_recording
from beltwatch.simulate.scene import Pose, Scene

BELT_WIDTH_MM = 1200
BELT_LENGTH_MM = BELT_WIDTH_MM * STRETCH[0] // STRETCH[1]  # in view


def write_clip(
    path: Path, pose: Pose, seconds: float, speed: float, objects_in_view: float, seed: int
) -> None:
    """`speed` is in metres a second. Every object passes whole, and is listed in NAME.json."""
    step = round(1000 * speed / RATE * STRETCH[1] / BELT_WIDTH_MM)
    cargo = partial(coal_with_objects, objects_in_view=objects_in_view, clear_ends=STRETCH[0] + 100)
    passages: dict[int, Passage] = {}

    def pictures() -> Iterator[np.ndarray]:
        film = Scene(pose).film(round(seconds * RATE), step, np.random.default_rng(seed), cargo)
        for index, (picture, boxes) in enumerate(film):
            yield picture
            for number, box in boxes.items():
                passage = passages.setdefault(
                    number, Passage(label=box.label, start=index / RATE, end=seconds)
                )
                passage.end, passage.boxes[index] = index / RATE, box.xyxy

    write_recording(path, pictures(), pose, Traits())
    write_json(path.with_suffix(".json"), Passages(objects=list(passages.values())), indent=None)


def site_file(model: str, cameras: dict[str, tuple[str, str]]) -> str:
    """`cameras` gives each one's clip and belt file."""
    lines = [
        "name: simulated",
        f"model: {model}",
        "rules:",
        "  wood: warn",
        "  big_coal: {stop_from_mm: 380, warn_from_mm: 300}",
        "cameras:",
    ]
    for name, (clip, belt) in cameras.items():
        lines += [f"  {name}:", f"    source: {clip}", "    loop: true", f"    belt: {belt}"]
        lines += [f"    belt_width_mm: {BELT_WIDTH_MM}", f"    belt_length_mm: {BELT_LENGTH_MM}"]
    return "\n".join(lines) + "\n"
