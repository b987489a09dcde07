"""A table that reads the same in a terminal, in Markdown and on the report's page."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    @property
    def text(self) -> str:
        lines = [list(map(as_text, row)) for row in [self.header, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

    @property
    def markdown(self) -> str:
        return "\n\n".join(filter(None, [f"## {self.title}", self.text, as_text(self.note)]))


def as_text(words: str) -> str:
    """Class and camera names are the user's: they must not become Markdown or HTML."""
    return re.sub(r"([|<>\[\]*`\\])", r"\\\1", " ".join(words.split()))


def number(value: float | None, digits: int = 3, times: float = 1) -> str:
    return "-" if value is None else f"{value * times:.{digits}f}"


def percent(value: float | None) -> str:
    return number(value, 1, 100)
