"""Text files as Windows, spreadsheets and labelling tools save them."""

import json
from pathlib import Path

from beltwatch.inference.errors import UserError


def read_text(path: Path) -> str:
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))  # UTF-8, or as a byte-order mark says
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None
