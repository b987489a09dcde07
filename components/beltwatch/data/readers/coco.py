"""COCO JSON."""

import re
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from beltwatch.common.errors import UserError
from beltwatch.common.files import validate
from beltwatch.data.readers.names import split_named
from beltwatch.data.readers.shapes import around, turned
from beltwatch.data.readers.source import Source, SourceFrame

_REMEDY = "Export it again as COCO."
# Tools that go through NumPy write 7 as 7.0.
Id = Annotated[str, BeforeValidator(lambda n: int(n) if isinstance(n, float) and n % 1 == 0 else n)]


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Image(_Entry):
    id: Id
    file_name: str
    width: int | None = None
    height: int | None = None


class _Attributes(_Entry):
    """CVAT's."""

    occluded: Any = None
    rotation: float = 0


class _Annotation(_Entry):
    image_id: Id
    category_id: Id
    bbox: list[float] | None = None
    segmentation: list[list[float]] | list[float] | dict | None = None
    attributes: _Attributes | list | None = None

    @property
    def xyxy(self) -> Any:
        if self.bbox and len(self.bbox) == 4 and any(self.bbox):
            x, y, width, height = self.bbox
            return turned((x, y, x + width, y + height), getattr(self.attributes, "rotation", 0))
        parts: Any = self.segmentation if isinstance(self.segmentation, list) else []
        numbers = [n for part in parts for n in (part if isinstance(part, list) else [part])]
        return around(numbers) if len(numbers) >= 6 and len(numbers) % 2 == 0 else None


class _Category(_Entry):
    id: Id
    name: str


class Coco(_Entry):
    images: list[_Image]
    annotations: list[Any] = []  # checked one by one, so that each fault is named
    categories: list[_Category] = []


def read_coco(source: Source, name: str, content: Any) -> None:
    file = source.place(name)
    coco = validate(Coco, content, file, _REMEDY)
    if not coco.annotations:
        source.notes.append(
            f"{file} has no annotations, so its frames count as unlabelled. "
            "If they show a clear belt, add them with --empty."
        )
        return
    splits = {split_named(word) for word in re.split(r"[\W_]", PurePath(name).stem)} - {None}
    labels = {category.id: category.name for category in coco.categories}
    if len(labels) < len(coco.categories):
        source.problems.append(f"{file}, categories: an id is used twice. {_REMEDY}")
    frames: dict[str, SourceFrame | None] = {}
    for index, image in enumerate(coco.images):
        place = f"{file}, images[{index}]"
        if image.id in frames:
            source.problems.append(f"{place}: id {image.id} is used twice. {_REMEDY}")
        frame = frames[image.id] = source.claim(image.file_name, name, place)
        if frame:
            source.check_size(frame, image.width, image.height, place)
            if len(splits) == 1:
                [frame.split] = splits
    for index, entry in enumerate(coco.annotations):
        place = f"{file}, annotations[{index}]"
        try:
            annotation = validate(_Annotation, entry, place, _REMEDY)
        except UserError as error:
            source.problems.append(str(error))
            continue
        source.is_from_cvat |= getattr(annotation.attributes, "occluded", None) is not None
        if annotation.image_id not in frames or annotation.category_id not in labels:
            source.problems.append(
                f"{place}: image {annotation.image_id} or category {annotation.category_id} is "
                f"not listed in the file. {_REMEDY}"
            )
        elif (xyxy := annotation.xyxy) is None:
            source.problems.append(
                f"{place}: has no bbox of four numbers, nor a polygon. {_REMEDY}"
            )
        elif frame := frames[annotation.image_id]:
            source.add_box(frame, labels[annotation.category_id], xyxy, place)
