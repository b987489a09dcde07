"""Loads and checks params.yaml."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from beltwatch.common.errors import UserError, list_of
from beltwatch.common.names import check_model_name, unknown_name
from beltwatch.common.yaml_file import parse_yaml, place_of, write_yaml
from beltwatch.config import schema
from beltwatch.config.presets import with_preset

_DETECTORS = {"cafod": schema.Cafod, "yolo": schema.Yolo, "light-yolo": schema.LightYolo}
_Candidate = Annotated[schema.Candidate, Field(discriminator="detector")]


@dataclass(frozen=True)
class Params:
    __pydantic_config__: ClassVar = {"extra": "forbid"}

    # DVC reads these sections by name, so they may not be left out.
    data: schema.Data
    augment: schema.Augment
    candidates: Annotated[dict[str, _Candidate], Field(min_length=1)]
    thresholds: schema.Thresholds
    proof: schema.Proof
    gate: schema.Gate
    tracking: schema.Tracking
    split: schema.Split = field(default_factory=schema.Split)
    output: schema.Output = field(default_factory=schema.Output)
    workers: schema.Workers = field(default_factory=schema.Workers)
    format_version: Literal[1] = 1

    def candidate(self, name: str) -> schema.Candidate:
        if name not in self.candidates:
            raise UserError(f"params.yaml, candidates: {unknown_name(name, self.candidates)}")
        return self.candidates[name]


def candidate_from(settings: dict[str, Any]) -> schema.Candidate:
    """As if it stood in params.yaml, under the default `augment`."""
    return TypeAdapter(_Candidate).validate_python(with_preset(settings, {}))


def load_params(path: Path) -> Params:
    return check_params(parse_yaml(path.read_bytes(), path), path)


def check_params(content: Any, path: Path | str) -> Params:
    whole = content
    if isinstance(content, dict) and isinstance(content.get("candidates"), dict):
        shared, given = content.get("augment"), content["candidates"].items()
        whole = {**content, "candidates": {name: with_preset(c, shared) for name, c in given}}
    try:
        params = TypeAdapter(Params).validate_python(whole)
    except ValidationError as error:
        # Every candidate inherits a mistake in `augment`: name it once, where it stands.
        inherited = {fault["loc"] for fault in error.errors() if fault["loc"][:1] == ("augment",)}
        own = [fault for fault in error.errors() if fault["loc"][3:] not in inherited]
        faults = [_explain(fault, content) for fault in own]
        raise UserError(list_of(f"{path} needs correcting", faults)) from None
    for name in params.candidates:
        check_model_name(name, f"{path}, candidates")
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
    return f"{place_of(keys, content)}: {message}"


@contextmanager
def editing_params(path: Path) -> Iterator[Any]:
    """Yields the file's content, and writes it back with its comments."""
    content = parse_yaml(path.read_bytes(), path)
    yield content
    write_yaml(path, content)
