"""The entry point. Commands import their libraries only when they run, so that help is quick."""

import argparse
import atexit
import contextlib
import gc
import io
import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, entry_points, version

from beltwatch.cli import site
from beltwatch.cli.quiet import keep_quiet
from beltwatch.common.errors import ERROR_PREFIX, UserError

_TRAINING_PACKAGES = {"dvc", "filelock", "lxml", "mlflow", "prefect", "psutil", "pycocotools"}
_TRAINING_PACKAGES |= {"scipy", "tabulate", "timm", "torch", "transformers", "ultralytics"}


def main(arguments: Sequence[str] | None = None) -> int:
    keep_quiet()
    # The libraries make millions of objects as they load: searching those for garbage, then and at
    # exit, takes a quarter of a short stage's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # names may hold what the terminal cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="beltwatch", description="Finds foreign objects on conveyor belts."
    )
    with contextlib.suppress(PackageNotFoundError):  # a Bento holds the code, not the package
        parser.add_argument("--version", action="version", version=version("beltwatch"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for plugin in entry_points(group="beltwatch.commands"):
        plugin.load()(commands)
    site.register(commands)
    options = vars(parser.parse_args(arguments))
    try:
        options.pop("run")(**options)
    except UserError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] not in _TRAINING_PACKAGES:
            raise
        return _fail(f"this command needs {error.name}. Install beltwatch with its `train` extra.")
    except KeyboardInterrupt:
        return 130
    return 0


def _fail(message: str) -> int:
    print(ERROR_PREFIX + message, file=sys.stderr)
    return 1
