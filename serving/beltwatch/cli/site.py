"""Declares the commands that need no torch."""

from pathlib import Path
from typing import Any

from beltwatch.cli.arguments import add_belt, add_model, add_ruler, bounded, command


def register(commands: Any) -> None:
    argument = command(
        commands, "predict", "beltwatch.cli.predict:predict", "find objects in image files"
    )
    add_model(argument)
    argument("images", type=Path, metavar="IMAGES", help="an image, or a folder of them")
    add_belt(argument)
    add_ruler(argument)
    argument("--out", type=Path, metavar="FILE", required=True, help="the JSON list to write")
    argument("--draw", type=Path, metavar="DIR", help="also write pictures with the boxes")
    argument("--min-score", type=bounded(float, 0, 1), help="override the bundle's thresholds")

    argument = command(commands, "serve", "beltwatch.cli.serve:serve", "answer POST /detect")
    add_model(argument)
    add_belt(argument)
    add_ruler(argument)
    argument("--port", type=bounded(int, 1, 65535), default=3000, help="default: %(default)s")
    argument("--host", default="127.0.0.1", help="default: %(default)s; there is no login")

    argument = command(
        commands, "commission", "beltwatch.cli.commission:run", "fit a new camera without labels"
    )
    add_model(argument)
    argument("frames", type=Path, metavar="FRAMES", help="a video, a folder, or an earlier DIR")
    add_belt(argument)
    argument("--out", type=Path, metavar="DIR", required=True, help="the camera's bundle")
