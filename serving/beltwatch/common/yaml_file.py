"""YAML 1.2, as DVC reads it, with comments kept."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, CommentedMap, YAMLError

from beltwatch.common.errors import UserError
from beltwatch.common.writing import whole_file


def parse_yaml(text: str | bytes, path: Path) -> Any:
    try:
        return YAML().load(text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", "not UTF-8 text, or nested too deeply")
        problem = re.sub(r" with value .*", "", str(problem), flags=re.DOTALL)  # may be a password
        raise UserError(f"{place}: not valid YAML ({problem}). Correct it.") from None


def place_of(keys: Sequence[str | int], content: Any) -> str:
    """'line 7, gate.min_map50', as near as the parsed file has those keys."""
    place = ".".join(map(str, keys)) or "top"
    if not isinstance(content, CommentedMap):
        return place
    line = 0
    for key in keys:
        if isinstance(content, CommentedMap) and key in content:
            line, content = (content.lc.data.get(key) or [line])[0], content[key]
    return f"line {line + 1}, {place}"


def write_yaml(path: Path, content: Any) -> None:
    writer = YAML()
    writer.width = 200
    writer.representer.add_representer(
        type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    with whole_file(path.resolve()) as file:
        writer.dump(content, file)
