"""A view is one polygon on one size of frame. What a camera learns is kept in its view's folder."""

import hashlib
import shutil
from pathlib import Path

from beltwatch.inference.belt import Belt
from beltwatch.vision.geometry import Size


def view_folder(site_folder: Path, camera: str, belt: Belt | None, size: Size) -> Path:
    name = hashlib.sha256(repr((belt, size)).encode()).hexdigest()[:12]
    return site_folder / "cameras" / camera / name


def forget_other_views(view: Path) -> None:
    for other in view.parent.glob("*"):
        if other != view:
            shutil.rmtree(other, ignore_errors=True)
