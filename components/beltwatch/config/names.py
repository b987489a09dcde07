"""Help with mistyped names."""

from collections.abc import Iterable
from difflib import get_close_matches


def unknown_name(name: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = get_close_matches(name.casefold(), choices, n=1)
    hint = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."
    return f"'{name}' is not known. {hint}"
