"""Names that users choose or mistype."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache

from beltwatch.common.errors import UserError

CAMERA_NAME = r"\w[\w-]{0,63}"  # safe in a path, a topic or a URL


@cache
def class_key(label: str) -> str:
    """'Iron bar', 'iron_bar' and 'IronBar' are one class; '1-2' and '12' are two."""
    return re.sub(r"(?<=\D)[ _-]+|[ _-]+(?=\D)", "", label.casefold())


def unknown_name(name: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = get_close_matches(name.casefold(), choices, n=1)
    hint = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."
    return f"'{name}' is not known. {hint}"


def check_model_name(name: str, place: str) -> None:
    if name == "champion" or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name):
        raise UserError(
            f"{place}: rename '{name}'. A name has only letters, digits, _ and -, "
            "and is not 'champion'."
        )
