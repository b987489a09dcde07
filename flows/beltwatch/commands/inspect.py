"""`beltwatch inspect`."""

import json
import tempfile
from pathlib import Path
from typing import Any

from beltwatch.commands.reading import read_source
from beltwatch.common.errors import UserError
from beltwatch.data.survey import describe, findings, sheet, summary
from beltwatch.inference.images import IMAGE_SUFFIXES, write_image


def inspect(path: Path, as_json: bool, picture: Path | None, **reading: Any) -> None:
    if picture and picture.suffix.lower() not in IMAGE_SUFFIXES:
        raise UserError(f"--sheet {picture}: give a name that ends in .jpg or .png.")
    if picture and picture.resolve().is_relative_to(path.resolve()):
        raise UserError(f"--sheet {picture}: it would lie among the frames. Give another place.")
    source = read_source(path, **reading)
    found = findings(source)
    found = summary(source) | found
    if not (picture or as_json):
        picture = Path(tempfile.mkdtemp(prefix="beltwatch-"), "sheet.jpg")
    if picture:
        write_image(picture, sheet(source))
    print(json.dumps(found) if as_json else f"{describe(found)}\ncontact sheet: {picture}")
