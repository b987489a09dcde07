"""COCO JSON."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from beltwatch.data.readers.source import Source, split_named
from beltwatch.inference.files import validate


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Image(_Entry):
    id: str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(_Entry):
    image_id: str
    category_id: str
    bbox: tuple[float, float, float, float]


class _Category(_Entry):
    id: str
    name: str


class Coco(_Entry):
    images: list[_Image]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


def read_coco(source: Source, path: Path, content: Any) -> None:
    coco = validate(Coco, content, path, "Export it again as COCO.")
    if not coco.annotations:
        source.notes.append(
            f"{path} has no annotations, so its frames count as unlabelled. "
            "If they show a clear belt, add them with --empty."
        )
        return
    splits = {split_named(word) for word in re.split(r"[\W_]", path.stem)} - {None}
    names = {category.id: category.name for category in coco.categories}
    if len(names) < len(coco.categories):
        source.problems.append(f"{path}, categories: an id is used twice. Export it again.")
    frames = {}
    for index, image in enumerate(coco.images):
        place = f"{path}, images[{index}]"
        if image.id in frames:
            source.problems.append(f"{place}: id {image.id} is used twice. Export it again.")
        frame = frames[image.id] = source.claim(image.file_name, path, place)
        if frame:
            stated = (image.width, image.height) if image.width and image.height else None
            source.check_size(frame, stated, place)
            if len(splits) == 1:
                [frame.split] = splits
    for index, annotation in enumerate(coco.annotations):
        place = f"{path}, annotations[{index}]"
        if annotation.image_id not in frames or annotation.category_id not in names:
            source.problems.append(
                f"{place}: image {annotation.image_id} or category {annotation.category_id} is "
                "not listed in the file. Export it again."
            )
        elif frame := frames[annotation.image_id]:
            x, y, width, height = annotation.bbox
            label = names[annotation.category_id]
            source.add_box(frame, label, (x, y, x + width, y + height), place)
