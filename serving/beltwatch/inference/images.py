"""Finding and decoding images. Pictures are BGR, as OpenCV has them."""

import base64
import io
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple, TypeVar

import cv2
import numpy as np
from PIL import ExifTags, Image

from beltwatch.common.errors import UserError
from beltwatch.common.folders import files_under
from beltwatch.common.sampling import spread
from beltwatch.vision.geometry import Size, halved

T = TypeVar("T")

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 50_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
JPEG_FORMATS = ("JPEG", "MPO")  # phones append a second picture
_DEEP_FORMATS = ("PNG", "TIFF")  # these may have 16 bits
_DEPTH_SAMPLE = 64
_SHRINKING = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
_USE_WHOLE = "Use a whole JPEG, PNG, BMP, TIFF or WebP."
_open_image = Image.open  # Ultralytics replaces it with one that installs packages
Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS is checked here, with a better message


class ImageTooLargeError(UserError):
    """The image has more pixels than MAX_PIXELS."""


def _damaged(name: str) -> UserError:
    return UserError(f"{name}: damaged, cut short or not an image. {_USE_WHOLE}")


class Header(NamedTuple):
    size: Size  # once upright
    orientation: int  # EXIF's; 1 is upright as stored
    format: str | None


def read_header(file: BinaryIO, name: str) -> Header:
    try:
        with _open_image(file, formats=_FORMATS) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise ImageTooLargeError(
                    f"{name}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels. "
                    "Use a smaller frame."
                )
            # PNG's getexif decodes every pixel when the header has no EXIF.
            is_tiff = image.format == "TIFF"  # Pillow gives only its size upright
            exif = image.getexif() if "exif" in image.info or is_tiff else {}
            orientation = exif.get(ExifTags.Base.Orientation, 1)
    except (OSError, ValueError, SyntaxError) as error:
        if not file.seek(0, os.SEEK_END):
            raise UserError(f"{name}: empty (0 bytes). {_USE_WHOLE}") from None
        raise _damaged(name) from error
    if min(width, height) < 16:
        raise UserError(f"{name}: under 16 pixels a side. Use the frame as the camera gives it.")
    size = (height, width) if orientation in (5, 6, 7, 8) and not is_tiff else (width, height)
    return Header(size, orientation if orientation in range(1, 9) else 1, image.format)


def image_size(data: bytes, name: str) -> Size:
    return read_header(io.BytesIO(data), name).size


class BitDepth:
    """How many bits of its 16-bit files one camera uses: industrial ones store 12, unscaled.

    One dark frame cannot tell, so a camera that has shown a value past 12 bits stays at 16.
    """

    def __init__(self, bits: int | None = None) -> None:
        self.bits = bits or 12

    @classmethod
    def of(cls, frames: Sequence[T], read: Callable[[T], bytes]) -> "BitDepth":
        """From a spread of the camera's image files."""
        depth = cls()
        for frame in spread(frames, _DEPTH_SAMPLE):
            with suppress(UserError, OSError):  # whatever reads the frame for its picture says so
                data = read(frame)
                if depth.bits < 16 and read_header(io.BytesIO(data), "").format in _DEEP_FORMATS:
                    decode_image(data, "", depth=depth)
        return depth

    def to_8_bits(self, image: np.ndarray) -> np.ndarray:
        if image.max() >= 2**self.bits:
            self.bits = 16
        return np.right_shift(image, self.bits - 8).astype(np.uint8)


def decode_image(
    data: bytes,
    name: str,
    shrink: int = 1,
    header: Header | None = None,
    depth: BitDepth | None = None,
) -> np.ndarray:
    """An upright 8-bit picture, `shrink` times smaller: 1, 2, 4 or 8."""
    is_jpeg = (header or read_header(io.BytesIO(data), name)).format in JPEG_FORMATS
    flags = _SHRINKING[shrink] if is_jpeg else cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise _damaged(name)
    if image.dtype == np.uint16:
        image = (depth or BitDepth()).to_8_bits(image)
    if image.dtype != np.uint8:
        raise UserError(f"{name}: its pixels are {image.dtype}. Save it with 8 or 16 bits.")
    return image if is_jpeg else halved(image, shrink)


def read_image(path: Path, depth: BitDepth | None = None) -> np.ndarray:
    return decode_image(path.read_bytes(), str(path), depth=depth)


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def to_jpeg(image: np.ndarray, quality: int = 82) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def data_url(image: np.ndarray) -> str:
    """A JPEG that a page can hold."""
    return f"data:image/jpeg;base64,{base64.b64encode(to_jpeg(image)).decode()}"


def shrunk(image: np.ndarray, longest_side: int) -> np.ndarray:
    image = halved(image, max(1, max(image.shape[:2]) // longest_side))
    scale = min(1, longest_side / max(image.shape[:2]))
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def find_images(path: Path) -> list[Path]:
    """The file itself, or the images under the folder."""
    if path.is_file():
        return [path]
    if not path.exists():
        raise UserError(f"{path}: no such file or folder. Check the path.")
    images = [file for file in files_under(path) if file.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise UserError(f"{path}: holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")
    return images
