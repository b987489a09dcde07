"""Declares the commands that need no torch."""

from pathlib import Path
from typing import Any

from beltwatch.cli.arguments import add_belt, add_model, add_ruler, bounded, command


def register(commands: Any) -> None:
    argument = command(
        commands, "predict", "beltwatch.cli.predict:predict", "find objects in images or a video"
    )
    add_model(argument)
    argument("images", type=Path, metavar="IMAGES", help="an image, a folder of them, or a video")
    add_belt(argument)
    add_ruler(argument)
    argument("--provider", default="cpu", help="of ONNX Runtime, such as cuda; default: cpu")
    argument("--out", type=Path, metavar="FILE", required=True, help="the JSON list to write")
    argument("--draw", type=Path, metavar="DIR", help="also write them back with their boxes")
    argument("--min-score", type=bounded(float, 0, 1), help="override the bundle's thresholds")

    argument = command(commands, "serve", "beltwatch.cli.serve:serve", "answer POST /detect")
    add_model(argument)
    add_belt(argument)
    add_ruler(argument)
    argument("--provider", default="cpu", help="of ONNX Runtime, such as cuda; default: cpu")
    argument("--port", type=bounded(int, 1, 65535), default=3000, help="default: %(default)s")
    argument(
        "--host", default="127.0.0.1", help="default: %(default)s; any other needs BELTWATCH_TOKEN"
    )

    argument = command(
        commands, "commission", "beltwatch.cli.commission:run", "fit a new camera without labels"
    )
    text = "a bundle or registry URI; without one, only the belt and the camera are checked"
    argument("model", nargs="?", metavar="MODEL", help=text)
    argument("frames", type=Path, metavar="FRAMES", help="a video, a folder, or an earlier DIR")
    add_belt(argument)
    argument("--out", type=Path, metavar="DIR", required=True, help="the camera's bundle")

    argument = command(commands, "watch", "beltwatch.cli.watch:watch", "run a site's cameras")
    argument("site_file", type=Path, metavar="SITE.yaml")

    text = "check a workspace or a site, and say what to fix"
    argument = command(commands, "doctor", "beltwatch.cli.doctor:doctor", text)
    argument("site_file", nargs="?", type=Path, metavar="SITE.yaml", help="default: the workspace")

    def declare(name: str, text: str) -> Any:
        argument = command(commands, name, f"beltwatch.cli.rollout:{name}", text)
        argument(
            "--ca", type=Path, metavar="FILE", help="the certificate that vouches for the site"
        )
        return argument

    site = "a running site's URL, or on its own machine its site file"
    argument = declare("rollout", "take a gated model to a site")
    argument("model", metavar="MODEL", help="a bundle, a registry URI, or a file made by --out")
    argument("--site", metavar="SITE", help=site)
    argument("--canary", nargs="+", default=[], metavar="CAMERA", help="default: the first camera")
    argument("--only", nargs="+", default=[], metavar="CAMERA", help="default: every camera")
    text = "go on where there is no object to try the model on, although it may be blind"
    argument("--accept-untried", action="store_true", help=text)
    argument("--out", type=Path, metavar="FILE", help="write one file to carry to the site")
    argument("--first-install", action="store_true", help="with the Bento and all that it needs")

    argument = declare("rollback", "undo a site's last rollout")
    argument("--site", metavar="SITE", required=True, help=site)

    argument = declare("receipt", "record in MLflow which model each camera runs")
    argument("source", metavar="SITE", help=f"{site}, or a .json file made by --out")
    argument("--out", type=Path, metavar="FILE.json", help="write it, to carry to the workspace")
