"""Finds the installed source files that a module runs, by reading its imports."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import beltwatch


@cache
def installed_files() -> dict[str, Path]:
    """By their path within the package, such as `reporting/page.html`."""
    files = {
        file.relative_to(root).as_posix(): file
        for root in beltwatch.__path__
        for file in Path(root).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    return dict(sorted(files.items()))


def imported_by(modules: Iterable[str], without: tuple[str, ...] = ()) -> set[str]:
    """Those files and all that they import, but for paths that start as one in `without` does."""
    found: set[str] = set()
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name not in found and not name.startswith(without):
            found.add(name)
            waiting += _imports_of(name)
    return found


@cache
def _imports_of(name: str) -> list[str]:
    """Those inside functions count too."""
    dotted = []
    for node in ast.walk(ast.parse(installed_files()[name].read_bytes())):
        if isinstance(node, ast.Import):
            dotted += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            dotted += [f"{node.module}.{alias.name}" for alias in node.names]
    return [file for each in dotted for file in _files_along(each)]


def _files_along(dotted: str) -> Iterator[str]:
    """`beltwatch.data.store.read_camera` runs data/__init__.py and data/store.py."""
    package, *parts = dotted.split(".")
    if package != "beltwatch":
        return
    for depth in range(1, len(parts) + 1):
        stem = "/".join(parts[:depth])
        for name in (f"{stem}/__init__.py", f"{stem}.py"):
            if name in installed_files():
                yield name
