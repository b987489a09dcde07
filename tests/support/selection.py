"""Tells the tests that need a server or a training from those that `make check` runs."""

import inspect
from pathlib import Path

_TESTS = Path(__file__).parents[1]
_SLOW_FIXTURES = {"page", "rig", "trained"}
_SLOW_HELPERS = {"Rig", "Servers", "running", "train"}  # of this folder


def is_slow(item):
    """By what the test uses, itself or through its module's fixtures and functions."""
    if _SLOW_FIXTURES & set(item.fixturenames):
        return True
    own_fixtures = [getattr(item.module, name, None) for name in item.fixturenames]
    waiting, seen = [item.function, *filter(callable, own_fixtures)], set()
    while waiting:
        used = inspect.unwrap(waiting.pop())
        if used.__name__ in _SLOW_HELPERS and not used.__module__.startswith("beltwatch"):
            return True
        if inspect.isfunction(used) and used not in seen and _TESTS in _file_of(used).parents:
            seen.add(used)
            named = map(used.__globals__.get, _names_in(used.__code__))
            waiting += [each for each in named if inspect.isfunction(each) or inspect.isclass(each)]
    return False


def _file_of(function):
    return Path(function.__code__.co_filename)


def _names_in(code):
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names_in(inner)
