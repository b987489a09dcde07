"""The frames from which a camera is commissioned again."""

import logging
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from beltwatch.commission.survey import FEWEST_FRAMES
from beltwatch.common.errors import UserError
from beltwatch.inference.images import find_images, read_image, to_jpeg
from beltwatch.site.camera import Camera
from beltwatch.vision.geometry import Size, is_same_shape, size_of

_QUALITY = 95
_log = logging.getLogger(__name__)


def gather_frames(camera: Camera, folder: Path) -> Size:
    """Those that the site has kept, or else those that the camera was first commissioned on.

    They are copied to `folder`, all at the size that is returned.
    """
    setup = camera.setup
    sizes = _usable(camera.snapshot.kept)
    first = setup.configured_bundle / "frames"
    if len(sizes) < FEWEST_FRAMES and first.is_dir() and not setup.overrides.drawn_belt:
        sizes = _usable(find_images(first))
    size = min(sizes.values(), default=(0, 0))  # an enlarged frame would look out of focus

    folder.mkdir(parents=True)
    count = 0
    for path in sizes:
        if (picture := read_if_whole(path)) is not None:
            resized = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
            (folder / f"{count:04}.jpg").write_bytes(to_jpeg(resized, _QUALITY))
            count += 1
    if count < FEWEST_FRAMES:
        raise UserError(
            f"it has kept {count} whole frames of its running belt, and {FEWEST_FRAMES} are "
            "needed. Let it run, or leave it out with --only."
        )
    return size


def read_if_whole(path: Path) -> np.ndarray | None:
    """A site's frames are pruned, and a power cut may have damaged any."""
    try:
        return read_image(path)
    except FileNotFoundError:
        return None
    except (UserError, OSError) as error:
        _log.warning("A rollout leaves a frame out. %s", str(error))
        return None


def _usable(paths: Iterable[Path]) -> dict[Path, Size]:
    """Those of the newest one's size if they are enough, or else all of its shape."""
    pictures = ((path, read_if_whole(path)) for path in paths)
    sizes = {path: size_of(picture) for path, picture in pictures if picture is not None}
    if not sizes:
        return {}
    newest = list(sizes.values())[-1]
    alike = {path: size for path, size in sizes.items() if size == newest}
    if len(alike) >= FEWEST_FRAMES:
        return alike
    return {path: size for path, size in sizes.items() if is_same_shape(size, newest)}
