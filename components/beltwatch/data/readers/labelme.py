"""LabelMe JSON: one file per frame. A shape labelled `belt` is the belt, not an object."""

from pathlib import Path
from typing import Any

from beltwatch.data.readers.source import Source
from beltwatch.inference.belt import read_belt
from beltwatch.inference.files import validate
from beltwatch.inference.geometry import enclose
from beltwatch.inference.labelme import TRAINING_ONLY, UNCHECKED_VERSION, LabelMe


def read_labelme(source: Source, path: Path, content: Any) -> None:
    drawing = validate(LabelMe, content, path, "Save it again from LabelMe.")
    objects = [shape for shape in drawing.shapes if not shape.is_belt]
    is_belt_file = path.name.casefold() == "belt.json"
    if is_belt_file or len(objects) < len(drawing.shapes):
        belt = read_belt(path)
        if source.belt not in (None, belt):
            source.notes.append(f"{path} draws the belt again; the first polygon found is used.")
        source.belt = source.belt or belt
        if is_belt_file or not objects:
            return  # drawing the belt on a frame says nothing of its objects
    unchecked = drawing.version == UNCHECKED_VERSION
    from_console = TRAINING_ONLY in (drawing.flags or {})
    if unchecked and not objects and not from_console:
        return  # that the model saw nothing does not make the belt clear
    # People rename files in pairs, which leaves imagePath stale.
    named_alike = source.matches(path.name, path)
    reference = path.name if len(named_alike) == 1 else drawing.image_path or path.stem
    if frame := source.claim(reference, path, str(path)):
        frame.model_labelled = unchecked or from_console
        source.check_size(frame, drawing.size, str(path))
        for shape in objects:
            place = f"{path}, shapes[{drawing.shapes.index(shape)}]"
            source.add_box(frame, shape.label, enclose(shape.outline).tolist(), place)
