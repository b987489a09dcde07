"""LabelMe JSON: one file per frame. A shape labelled `belt` is the belt, not an object."""

import base64
from pathlib import PurePath, PureWindowsPath
from typing import Any

from beltwatch.common.errors import UserError
from beltwatch.common.files import validate
from beltwatch.data.readers.source import Source
from beltwatch.inference.belt import belt_in
from beltwatch.vision.geometry import enclose
from beltwatch.vision.labelme import TRAINING_ONLY, UNCHECKED_VERSION, UNFINISHED, LabelMe

_REMEDY = "Save it again from LabelMe."


def read_labelme(source: Source, name: str, content: Any) -> None:
    file = source.place(name)
    drawing = validate(LabelMe, content, file, _REMEDY)
    objects = {i: shape for i, shape in enumerate(drawing.shapes) if not shape.is_belt}
    is_belt_file = name.rpartition("/")[2].casefold() == "belt.json"
    if is_belt_file or len(objects) < len(drawing.shapes):
        belt = belt_in(drawing, file)
        if source.belt not in (None, belt):
            source.notes.append(f"{file} draws the belt again; the first polygon found is used.")
        source.belt = source.belt or belt
        if is_belt_file or not objects:
            return  # drawing the belt on a frame says nothing of its objects
    unchecked = drawing.version == UNCHECKED_VERSION
    from_console = TRAINING_ONLY in (drawing.flags or {})
    if unchecked and not objects and not from_console:
        return  # that the model saw nothing does not make the belt clear
    if unchecked and UNFINISHED in (drawing.flags or {}):
        source.notes.append(f"{file} may lack a box, so it labels nothing until LabelMe saves it.")
        return
    stated = drawing.image_path or ""
    if content.get("imageData") and not (
        source.named_like(name) or source.referred_to(stated, name)
    ):
        try:
            data = base64.b64decode(content["imageData"])
        except (ValueError, TypeError):
            raise UserError(f"{file}: its imageData is damaged. {_REMEDY}") from None
        suffix = PureWindowsPath(stated).suffix or ".jpg"
        source.add_image(str(PurePath(name).with_suffix(suffix)), data)
    if frame := source.claim_own(name, stated):
        frame.model_labelled = unchecked or from_console
        source.check_size(frame, drawing.width, drawing.height, file)
        for index, shape in objects.items():
            place = f"{file}, shapes[{index}]"
            source.add_box(frame, shape.label, enclose(shape.outline).tolist(), place)
