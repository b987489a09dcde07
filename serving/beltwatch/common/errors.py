"""The one error that users are meant to read."""

import re

ERROR_PREFIX = "beltwatch: error: "


class UserError(Exception):
    """Bad input. The message names the file, the place and the remedy; no traceback is shown."""


def without_passwords(text: str) -> str:
    """Addresses lose their user too, since that may be a token. SSH's has no password."""
    return re.sub(r"(?<!ssh:)//[^/\s]*@", "//", text)


def list_of(heading: str, problems: list[str], most: int = 30) -> str:
    more = [f"and {len(problems) - most} more"] if len(problems) > most else []
    return "\n  ".join([f"{heading}:", *problems[:most], *more])
