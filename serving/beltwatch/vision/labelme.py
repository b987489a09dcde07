"""LabelMe's JSON files, which hold belt polygons and objects alike."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, PositiveInt

from beltwatch.common.files import write_json
from beltwatch.vision.geometry import UNIT_SQUARE, Size

# LabelMe puts its own version here when it saves, so this one marks a file that nobody has checked.
UNCHECKED_VERSION = "5.0.0+beltwatch"
TRAINING_ONLY = "training_only"  # a flag, which LabelMe keeps when it saves
UNFINISHED = "unfinished"  # a flag: the frame may show an object that has no box


class Shape(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    label: str = Field(min_length=1)
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(min_length=1)
    shape_type: str | None = "polygon"

    @classmethod
    def box(cls, label: str, xyxy: list[float]) -> "Shape":
        left, top, right, bottom = xyxy
        return cls(label=label, points=[(left, top), (right, bottom)], shape_type="rectangle")

    @property
    def is_belt(self) -> bool:
        return self.label.casefold() == "belt"

    @property
    def outline(self) -> np.ndarray:
        points = np.array(self.points)
        if self.shape_type == "circle":
            radius = np.linalg.norm(points[-1] - points[0])
            return points[0] + radius * (2 * UNIT_SQUARE - 1)
        if self.shape_type in ("rectangle", "mask"):
            return points.min(axis=0) + UNIT_SQUARE * np.ptp(points, axis=0)
        return points


class LabelMe(BaseModel):
    version: str | None = None
    flags: dict[str, object] | None = None
    shapes: list[Shape]
    image_path: str | None = Field(None, alias="imagePath")
    width: PositiveInt | None = Field(None, alias="imageWidth")
    height: PositiveInt | None = Field(None, alias="imageHeight")
    travel: tuple[FiniteFloat, FiniteFloat] | None = None  # ours; LabelMe keeps unknown keys

    @property
    def size(self) -> Size | None:
        return (self.width, self.height) if self.width and self.height else None


def labelme_content(shapes: list[Shape], image_name: str, size: Size) -> dict[str, object]:
    return {
        "version": UNCHECKED_VERSION,
        "flags": {},
        "shapes": [shape.model_dump() | {"group_id": None, "flags": {}} for shape in shapes],
        "imagePath": image_name,
        "imageData": None,
        "imageWidth": size[0],
        "imageHeight": size[1],
    }


def write_labelme(path: Path, shapes: list[Shape], image_name: str, size: Size) -> None:
    write_json(path, labelme_content(shapes, image_name, size))
