"""Label Studio's own regions, in its JSON, JSON-MIN and CSV exports. They are in per cent."""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from beltwatch.common.errors import UserError
from beltwatch.common.files import parse_json, validate
from beltwatch.data.readers.shapes import around, turned
from beltwatch.data.readers.source import Source
from beltwatch.inference.images import IMAGE_SUFFIXES

_REMEDY = "Export it again from Label Studio, as COCO."
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "labels")


class _Region(BaseModel):
    labels: tuple[str] = Field(validation_alias=AliasChoices(*_LABEL_KEYS))
    x: float = 0
    y: float = 0
    width: float = 0
    height: float = 0
    rotation: float = 0
    points: list[tuple[float, float]] = []
    original_width: int | None = None
    original_height: int | None = None


class _Result(BaseModel, extra="allow"):
    value: dict[str, Any] = {}


class _Annotation(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False


class _Task(BaseModel):
    data: dict[str, Any]
    annotations: list[_Annotation] = []


def is_task(entry: Any) -> bool:
    return isinstance(entry, dict) and ("annotation_id" in entry or {"id", "data"} <= set(entry))


def read_task(source: Source, name: str, entry: Any, place: str) -> None:
    """A task that nobody has submitted, or that was skipped, leaves its frame unlabelled."""
    if isinstance(entry, dict) and "annotation_id" in entry:  # flat: a column for each field
        fields, drawings = entry, [_flat_regions(entry, place)] if entry["annotation_id"] else []
    else:
        task = validate(_Task, entry, place, _REMEDY)
        done = [
            annotation.result for annotation in task.annotations if not annotation.was_cancelled
        ]
        drawings = [[(r.model_extra or {}) | r.value for r in results] for results in done]
        fields = task.data
    images = [v for v in map(str, fields.values()) if v.lower().endswith(tuple(IMAGE_SUFFIXES))]
    if len(images) != 1:
        raise UserError(f"{place}: names {len(images)} images, not one. {_REMEDY}")
    for drawing in drawings:
        if not (frame := source.claim(images[0], name, place)):
            return
        if frame.boxes:
            raise UserError(f"{place}: {frame.name} was annotated twice. Delete one annotation.")
        for given in (given for given in drawing if "original_width" in given or "x" in given):
            region = validate(_Region, given, place, _REMEDY)
            source.check_size(frame, region.original_width, region.original_height, place)
            across, down = (
                side / 100 for side in frame.size[:: -1 if frame.labelled_sideways else 1]
            )
            corners = [(region.x, region.y), (region.x + region.width, region.y + region.height)]
            xyxy = around([n for x, y in region.points or corners for n in (x * across, y * down)])
            source.add_box(frame, region.labels[0], turned(xyxy, region.rotation, pivot=0), place)


def _flat_regions(entry: dict[str, Any], place: str) -> list[dict[str, Any]]:
    cells = [
        parse_json(cell, place) if str(cell).startswith("[{") and isinstance(cell, str) else cell
        for cell in entry.values()
    ]
    return [r for cell in cells if isinstance(cell, list) for r in cell if isinstance(r, dict)]
