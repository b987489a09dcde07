"""A table that reads the same in a terminal, in Markdown and on the report's page."""

import re
from dataclasses import dataclass

import tabulate

tabulate.MIN_PADDING = 0  # the tables are wide enough for a terminal already


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""

    @property
    def text(self) -> str:
        header, *rows = (list(map(as_text, row)) for row in [self.header, *self.rows])
        return tabulate.tabulate(rows, header, tablefmt="github", disable_numparse=True)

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
