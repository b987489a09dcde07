"""Checks the files of settings that people write: params.yaml and the site file."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from beltwatch.common.errors import UserError, list_of
from beltwatch.common.yaml_file import place_of

T = TypeVar("T")


def check_settings(
    kind: type[T],
    content: Any,
    path: Path | str,
    *,
    as_written: Any = None,
    context: Any = None,
    reword: Callable[[list[ErrorDetails]], Iterable[ErrorDetails]] = list,
) -> T:
    """Names every mistake with its line: in `as_written`, if `content` was made from that."""
    try:
        return TypeAdapter(kind).validate_python(content, context=context)
    except ValidationError as error:
        mistakes = []
        for fault in reword(error.errors()):
            place = place_of(fault["loc"], as_written or content)
            mistakes.append(f"{place}: {fault['msg'].removeprefix('Value error, ')}")
        raise UserError(list_of(f"{path} needs correcting", mistakes)) from None
