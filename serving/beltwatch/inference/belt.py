"""A camera's belt polygon."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from beltwatch.common.errors import UserError
from beltwatch.common.files import load_json, validate
from beltwatch.vision.corners import visible_hull
from beltwatch.vision.geometry import UNIT_SQUARE, Size, polygon_area
from beltwatch.vision.labelme import LabelMe, Shape, write_labelme

_BELT_SLACK = 0.02  # of the belt's size
_REDRAW = "Draw one polygon around the belt in LabelMe and label it 'belt'."


@dataclass(frozen=True)
class Belt:
    points: tuple[tuple[float, float], ...]
    size: Size | None = None  # of the frame that it was drawn on

    @classmethod
    def of(cls, points: np.ndarray, size: Size | None) -> "Belt":
        return cls(tuple((x, y) for x, y in points.tolist()), size)

    def polygon(self, size: Size) -> np.ndarray:
        """The polygon in the pixels of a frame, which may be a scaled stream of the same view."""
        scale = np.divide(size, self.size or size)
        if abs(scale[0] / scale[1] - 1) > 0.02:
            raise UserError(
                f"the frame is {size[0]}x{size[1]}, but the belt polygon was drawn on another "
                f"shape of frame, {self.size}. Draw it on a frame from this stream."
            )
        points = np.array(self.points) * scale
        if len(visible := visible_hull(points, size)) < 3 or polygon_area(visible) < 64:
            raise UserError(
                f"the belt polygon covers nothing of the {size[0]}x{size[1]} frame. {_REDRAW}"
            )
        return points


def polygon_in(belt: Belt | None, size: Size) -> np.ndarray:
    """Without a polygon, the whole frame is the belt."""
    return belt.polygon(size) if belt else UNIT_SQUARE * size


def on_belt(xyxy: np.ndarray, polygon: np.ndarray) -> np.ndarray:
    """Whether each box's centre lies in the polygon, or within a hand's slip of it."""
    outline = polygon.astype(np.float32)
    depth = [
        cv2.pointPolygonTest(outline, centre, True)
        for centre in ((xyxy[:, :2] + xyxy[:, 2:]) / 2).tolist()
    ]
    return np.array(depth) > -_BELT_SLACK * polygon_area(outline) ** 0.5


def read_belt(path: Path) -> Belt:
    return belt_in(validate(LabelMe, load_json(path), path, _REDRAW), str(path))


def belt_in(drawing: LabelMe, path: str) -> Belt:
    shapes = [shape for shape in drawing.shapes if shape.is_belt] or drawing.shapes
    if len(shapes) != 1:
        raise UserError(f"{path}: {len(shapes)} shapes could be the belt. {_REDRAW}")
    outline = shapes[0].outline
    if polygon_area(cv2.convexHull(outline.astype(np.float32))) < 64:
        raise UserError(f"{path}: shape '{shapes[0].label}' encloses no area in pixels. {_REDRAW}")
    return Belt.of(outline, drawing.size)


def write_belt(path: Path, polygon: np.ndarray, image_name: str, size: Size) -> None:
    write_labelme(path, [Shape(label="belt", points=polygon.round(1).tolist())], image_name, size)
