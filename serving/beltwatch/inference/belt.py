"""A camera's belt polygon."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from beltwatch.common.errors import UserError
from beltwatch.common.files import load_json, validate, write_json
from beltwatch.vision.corners import visible_hull
from beltwatch.vision.geometry import (
    UNIT_SQUARE,
    Direction,
    Size,
    is_same_shape,
    polygon_area,
    polygon_mask,
)
from beltwatch.vision.labelme import LabelMe, Shape, labelme_content

_BELT_SLACK = 0.02  # of the belt's size
_REDRAW = "Draw one polygon around the belt in LabelMe and label it 'belt'."
_IN_ORDER = "Draw it again around the whole belt, corner by corner."
_LEAST_SHARE, _LEAST_AREA = 0.015, 32 * 32  # of the frame; or pixels, where its size is not given


@dataclass(frozen=True)
class Belt:
    points: tuple[tuple[float, float], ...]
    size: Size | None = None  # of the frame that it was drawn on
    # Of its travel, where that was measured. A site names folders by the repr.
    direction: Direction | None = field(default=None, repr=False)

    @classmethod
    def of(
        cls, points: np.ndarray, size: Size | None, direction: ArrayLike | None = None
    ) -> "Belt":
        corners = tuple((x, y) for x, y in points.tolist())
        if direction is None:
            return cls(corners, size)
        x, y = np.array(direction).round(3).tolist()
        return cls(corners, size, (x, y))

    def polygon(self, size: Size) -> np.ndarray:
        """The polygon in the pixels of a frame, which may be a scaled stream of the same view."""
        scale = np.divide(size, self.size or size)
        if not is_same_shape(size, self.size or size):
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


def check_outline(points: np.ndarray, size: Size | None) -> None:
    """Refuses a polygon under which objects would be lost."""
    if _crosses_itself(points):
        raise UserError(f"the belt polygon crosses itself. {_IN_ORDER}")
    area = polygon_area(visible_hull(points, size) if size else points)
    if area < (_LEAST_SHARE * size[0] * size[1] if size else _LEAST_AREA):
        raise UserError(f"the belt polygon is tiny: it covers {area:.0f} pixels. {_IN_ORDER}")


def _crosses_itself(points: np.ndarray) -> bool:
    """A loop that a slip of the hand has made, which cuts off next to nothing, does not count."""
    grid = (points - points.min(axis=0)) / (np.ptp(points, axis=0) + 1e-9) * 200
    # Where the outline crosses, a part of it runs round the other way and takes from the area.
    filled = cv2.erode(polygon_mask(grid + 2, (204, 204)).astype(np.uint8), np.ones((2, 2)))
    return bool(polygon_area(grid) < 0.95 * filled.sum() - 200)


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
    belt = Belt.of(outline, drawing.size, drawing.travel)
    try:
        check_outline(belt.polygon(belt.size) if belt.size else outline, belt.size)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    return belt


def write_belt(
    path: Path, polygon: np.ndarray, image_name: str, size: Size, travel: Direction | None = None
) -> None:
    content = labelme_content(
        [Shape(label="belt", points=polygon.round(1).tolist())], image_name, size
    )
    write_json(path, content | ({"travel": travel} if travel else {}))
