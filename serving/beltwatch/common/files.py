"""Reading and writing typed JSON."""

import json
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from beltwatch.common.errors import UserError
from beltwatch.common.writing import write_whole

T = TypeVar("T")


def load_json(path: Path) -> Any:
    try:
        return parse_json(path.read_bytes(), path)
    except FileNotFoundError:
        raise UserError(f"{path}: no such file. Check the path.") from None


def parse_json(text: str | bytes, path: Path | str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Save or export it again."
        ) from None
    except (ValueError, RecursionError):
        raise UserError(f"{path}: not JSON text. Save it again as UTF-8 JSON.") from None


_adapter = cache(TypeAdapter)


def validate(kind: type[T], content: Any, path: Path | str, remedy: str = "Correct it.") -> T:
    try:
        return _adapter(kind).validate_python(content)  # type: ignore[arg-type]
    except ValidationError as error:
        faults = [f"{'.'.join(map(str, e['loc'])) or 'top'}: {e['msg']}" for e in error.errors()]
        raise UserError(f"{path}: {'; '.join(faults[:5])}. {remedy}") from None


def read_json(kind: type[T], path: Path) -> T:
    return validate(kind, load_json(path), path)


def read_versioned(kind: type[T], path: Path, version: int) -> T:
    """Read one of beltwatch's own stored formats."""
    content = load_json(path)
    found = content.get("format_version") if isinstance(content, dict) else None
    if found != version:
        raise UserError(
            f"{path}: format version {found}, but this beltwatch reads version {version}. "
            "Upgrade beltwatch, or restore the file if it was edited."
        )
    return validate(kind, content, path, "Restore the file.")


def write_json(path: Path, content: Any, indent: int | None = 2) -> None:
    write_whole(path, to_json(content, indent=indent) + b"\n")
