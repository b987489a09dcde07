"""Loads and checks params.yaml."""

import dataclasses
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML

from beltwatch.config import schema
from beltwatch.config.names import unknown_name
from beltwatch.config.yaml_file import parse_yaml
from beltwatch.inference.errors import UserError, list_of

_DETECTORS = {"cafod": schema.Cafod, "yolo": schema.Yolo}


@dataclass(frozen=True)
class Params:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    # DVC reads these sections by name, so they may not be left out.
    data: schema.Data
    augment: schema.Augment
    candidates: Annotated[
        dict[str, Annotated[schema.Candidate, Field(discriminator="detector")]], Field(min_length=1)
    ]
    thresholds: schema.Thresholds
    proof: schema.Proof
    gate: schema.Gate
    tracking: schema.Tracking
    split: schema.Split = field(default_factory=schema.Split)
    format_version: Literal[1] = 1

    def candidate(self, name: str) -> schema.Candidate:
        if name not in self.candidates:
            raise UserError(f"params.yaml, candidates: {unknown_name(name, self.candidates)}")
        return self.candidates[name]


def load_params(path: Path) -> Params:
    content = parse_yaml(path.read_bytes(), path)
    try:
        params = TypeAdapter(Params).validate_python(content)
    except ValidationError as error:
        faults = [_explain(fault, content) for fault in error.errors()]
        raise UserError(list_of(f"{path} needs correcting", faults)) from None
    for name in params.candidates:
        if name == "champion" or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
            raise UserError(
                f"{path}, candidates: rename '{name}'. A name has only letters, digits, _ and -, "
                "and is not 'champion'."
            )
    return params


def _explain(fault: ErrorDetails, content: Any) -> str:
    keys, section = list(fault["loc"]), Params
    within = keys
    if keys[:1] == ["candidates"] and len(keys) > 2 and keys[2] in _DETECTORS:
        section = _DETECTORS[str(keys.pop(2))]  # type: ignore[assignment]
        within = keys[2:]
    message = fault["msg"]
    if fault["type"] == "unexpected_keyword_argument":
        for key in within[:-1]:
            section = get_type_hints(section)[str(key)]
        message = unknown_name(str(keys[-1]), (f.name for f in dataclasses.fields(section)))
    elif fault["type"] == "union_tag_not_found":
        message = f"needs `detector`: one of {', '.join(_DETECTORS)}"
    line = 0
    for key in keys:
        if isinstance(content, dict) and key in content:
            line, content = (content.lc.data.get(key) or [line])[0], content[key]  # type: ignore[attr-defined]
    return f"line {line + 1}, {'.'.join(map(str, keys)) or 'top'}: {message}"


@contextmanager
def editing_params(path: Path) -> Iterator[Any]:
    """Yields the file's content, and writes it back with its comments."""
    content = parse_yaml(path.read_bytes(), path)
    yield content
    writer = YAML()
    writer.width = 200
    writer.representer.add_representer(
        type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    writer.dump(content, path)
