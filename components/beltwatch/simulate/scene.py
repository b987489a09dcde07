"""Films a moving belt of coal from one pose, and knows where each object is."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from beltwatch.data.frames import Box
from beltwatch.simulate.loads import STRETCH, Load, coal_with_objects
from beltwatch.simulate.things import OBJECTS
from beltwatch.vision.geometry import (
    UNIT_SQUARE,
    box_areas,
    enclose,
    homography,
    polygon_mask,
    warp_image,
    warp_points,
)

FRAME = (640, 480)


@dataclass(frozen=True)
class Pose:
    name: str
    belt: tuple[tuple[int, int], ...]  # the load travels from the first corner to the second
    gain: float = 1.0
    haze: float = 0.0
    blur: float = 0.4
    noise: float = 2.0
    grey: bool = False


class Scene:
    def __init__(self, pose: Pose) -> None:
        self.pose, belt = pose, np.array(pose.belt, float)
        rng = np.random.default_rng(zlib.crc32(pose.name.encode()))
        self.matrix = homography(UNIT_SQUARE * STRETCH, belt)
        self.on_belt = polygon_mask(belt, FRAME)[..., None]
        self.surroundings = _surroundings(belt, self.on_belt, rng)
        pixels = np.dstack(np.meshgrid(*map(range, FRAME)))
        from_lamp = np.linalg.norm(pixels - belt.mean(axis=0) - rng.uniform(-90, 90, 2), axis=2)
        light = pose.gain * (0.6 + 0.8 * np.exp(-((from_lamp / 260) ** 2)))
        self.light = cv2.cvtColor(light.astype("f4"), cv2.COLOR_GRAY2BGR)

    def film(
        self, frames: int, step: int, rng: np.random.Generator, cargo: Load = coal_with_objects
    ) -> Iterator[tuple[np.ndarray, dict[int, Box]]]:
        """One clip, in which the belt travels `step` texture pixels between frames.

        An object has the same number in every frame.
        """
        return self.film_at(step * np.arange(frames), rng, cargo)

    def film_at(
        self, travel: np.ndarray, rng: np.random.Generator, cargo: Load = coal_with_objects
    ) -> Iterator[tuple[np.ndarray, dict[int, Box]]]:
        """`travel` says how far the belt has come in each frame."""
        load, objects = cargo(STRETCH[0] + int(travel[-1]), rng)
        for start in (travel[-1] - travel).tolist():
            belt = warp_image(load[:, start : start + STRETCH[0]], self.matrix, FRAME)
            boxes = {}
            for number, (label, outline) in enumerate(objects):
                if abs(outline[0, 0] - start) > 2 * STRETCH[0]:
                    continue
                whole = outline - (start, 0)
                seen = whole.clip(0, STRETCH)
                if box_areas(enclose(seen)) > 0.2 * box_areas(enclose(whole)):
                    left, top, right, bottom = enclose(warp_points(seen, self.matrix)).round(1)
                    boxes[number] = Box(label, (left, top, right, bottom))
            yield (
                self._expose(
                    cv2.copyTo(belt, self.on_belt.view(np.uint8), self.surroundings.copy()), rng
                ),
                boxes,
            )

    def _expose(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.pose.grey:
            picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        noise = self.pose.noise * rng.standard_normal(FRAME[::-1], "f4") + self.pose.haze
        lit = cv2.GaussianBlur(picture, (0, 0), self.pose.blur) * self.light
        return cv2.add(lit, cv2.cvtColor(noise - 0.5, cv2.COLOR_GRAY2BGR), dtype=cv2.CV_8U)


def _surroundings(belt: np.ndarray, on_belt: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A floor with look-alikes beside the belt, the conveyor's frame, and the camera's caption."""
    floor = cv2.resize(
        rng.integers(45, 100, (12, 16), np.uint8), FRAME, interpolation=cv2.INTER_CUBIC
    )
    canvas = cv2.cvtColor(floor, cv2.COLOR_GRAY2BGR)
    beside = np.argwhere(~on_belt[..., 0])[:, ::-1]
    for draw in [*OBJECTS.values()] * 3 if len(beside) else []:
        draw(canvas, rng.choice(beside), rng)
    for start, end in belt.astype(int).reshape(2, 2, 2).tolist():
        cv2.line(canvas, start, end, (95, 100, 105), 14, cv2.LINE_AA)
    cv2.putText(canvas, "SIMULATED", (12, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (255, 255, 255), 2)
    return canvas
