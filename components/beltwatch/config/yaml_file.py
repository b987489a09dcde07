"""YAML 1.2, as DVC reads it, with comments kept."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from beltwatch.inference.errors import UserError


def parse_yaml(text: str | bytes, path: Path) -> Any:
    try:
        return YAML().load(text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", "not UTF-8 text, or nested too deeply")
        raise UserError(f"{place}: not valid YAML ({problem}). Correct it.") from None


def write_yaml(path: Path, content: Any) -> None:
    writer = YAML()
    writer.width = 200
    writer.representer.add_representer(
        type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    writer.dump(content, path)
