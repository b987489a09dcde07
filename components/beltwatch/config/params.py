"""Loads and checks params.yaml."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter
from pydantic_core import ErrorDetails

from beltwatch.common.errors import UserError
from beltwatch.common.names import check_model_name, unknown_name
from beltwatch.common.section import Section
from beltwatch.common.settings import check_settings
from beltwatch.common.yaml_file import parse_yaml, write_yaml
from beltwatch.config import schema
from beltwatch.config.presets import PRESETS, with_preset

_Candidate = Annotated[schema.Candidate, Field(discriminator="detector")]


@dataclass(frozen=True)
class Params(Section):
    # DVC reads these sections by name, so they may not be left out.
    data: schema.Data
    augment: schema.Augment
    candidates: Annotated[dict[str, _Candidate], Field(min_length=1)]
    thresholds: schema.Thresholds
    proof: schema.Proof
    gate: schema.Gate
    tracking: schema.Tracking
    split: schema.Split = field(default_factory=schema.Split)
    output: schema.Measuring = field(default_factory=schema.Measuring)
    workers: schema.Workers = field(default_factory=schema.Workers)
    format_version: Literal[1] = 1

    def candidate(self, name: str) -> schema.Candidate:
        if name not in self.candidates:
            raise UserError(f"params.yaml, candidates: {unknown_name(name, self.candidates)}")
        return self.candidates[name]


@cache
def _candidate_adapter() -> TypeAdapter[schema.Candidate]:
    return TypeAdapter(_Candidate)


def candidate_from(settings: dict[str, Any]) -> schema.Candidate:
    """As if it stood in params.yaml, under the default `augment`."""
    return _candidate_adapter().validate_python(with_preset(settings, {}))


def stock_candidates() -> dict[str, list[schema.Candidate]]:
    """By detector: each of its presets, with nothing changed."""
    return {
        detector: [
            candidate_from({"detector": detector} | ({"preset": name} if len(presets) > 1 else {}))
            for name in presets
        ]
        for detector, presets in PRESETS.items()
    }


def load_params(path: Path) -> Params:
    return check_params(parse_yaml(path.read_bytes(), path), path)


def check_params(content: Any, path: Path | str) -> Params:
    whole = content
    if isinstance(content, dict) and isinstance(content.get("candidates"), dict):
        shared, given = content.get("augment"), content["candidates"].items()
        whole = {**content, "candidates": {name: with_preset(c, shared) for name, c in given}}
    params = check_settings(Params, whole, path, as_written=content, reword=_as_written)
    for name in params.candidates:
        check_model_name(name, f"{path}, candidates")
    return params


def _as_written(faults: list[ErrorDetails]) -> Iterator[ErrorDetails]:
    """Pydantic places a candidate's mistake at candidates.NAME.DETECTOR.KEY."""
    shared = {fault["loc"] for fault in faults if fault["loc"][:1] == ("augment",)}
    for fault in faults:
        keys = fault["loc"]
        if keys[:1] == ("candidates",) and len(keys) > 2 and keys[2] in PRESETS:
            if keys[3:] in shared:  # every candidate inherits it: name it once, where it stands
                continue
            fault["loc"] = keys[:2] + keys[3:]
        if fault["type"] == "union_tag_not_found":
            fault["msg"] = f"needs `detector`: one of {', '.join(PRESETS)}"
        yield fault


@contextmanager
def editing_params(path: Path) -> Iterator[Any]:
    """Yields the file's content, and writes it back with its comments."""
    content = parse_yaml(path.read_bytes(), path)
    yield content
    write_yaml(path, content)
