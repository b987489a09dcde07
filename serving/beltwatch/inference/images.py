"""Finding and decoding images. Pictures are BGR, as OpenCV has them."""

import base64
import io
import re
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image

from beltwatch.inference.errors import UserError
from beltwatch.inference.geometry import Size

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 50_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_open_image = Image.open  # Ultralytics replaces it with one that installs packages
Image.MAX_IMAGE_PIXELS = None  # MAX_PIXELS is checked here, with a better message


class ImageTooLargeError(UserError):
    """The image has more pixels than MAX_PIXELS."""


def _damaged(name: str) -> UserError:
    return UserError(
        f"{name}: damaged, cut short or not an image. Use a whole JPEG, PNG, BMP, TIFF or WebP."
    )


def image_size(data: bytes, name: str) -> Size:
    """The size once upright, from the header alone."""
    if not data:
        raise UserError(f"{name}: empty (0 bytes). Use a whole JPEG, PNG, BMP, TIFF or WebP.")
    try:
        with _open_image(io.BytesIO(data), formats=_FORMATS) as image:
            width, height = image.size
            if width * height > MAX_PIXELS:
                raise ImageTooLargeError(
                    f"{name}: {width}x{height} is over the limit of {MAX_PIXELS:,} pixels. "
                    "Use a smaller frame."
                )
            # PNG's getexif decodes every pixel when the header has no EXIF.
            exif = image.getexif() if "exif" in image.info else {}
    except (OSError, ValueError, SyntaxError) as error:
        raise _damaged(name) from error
    sideways = exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return (height, width) if sideways else (width, height)


def decode_image(data: bytes, name: str, flags: int = cv2.IMREAD_COLOR) -> np.ndarray:
    """An upright 8-bit picture."""
    if min(image_size(data, name)) < 16:
        raise UserError(f"{name}: under 16 pixels a side. Use the frame as the camera gives it.")
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    if image is None:
        raise _damaged(name)
    return image


def read_image(path: Path) -> np.ndarray:
    return decode_image(path.read_bytes(), str(path))


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())


def to_jpeg(image: np.ndarray, quality: int = 82) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def data_url(image: np.ndarray) -> str:
    """A JPEG that a page can hold."""
    return f"data:image/jpeg;base64,{base64.b64encode(to_jpeg(image)).decode()}"


def shrunk(image: np.ndarray, longest_side: int) -> np.ndarray:
    scale = min(1, longest_side / max(image.shape[:2]))
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def natural_key(text: str) -> list[str]:
    """Sorts frame2 before frame10."""
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"(\d+)", text)]


def files_under(folder: Path) -> list[Path]:
    """Every file in natural order, without hidden ones and those that archivers leave."""
    found = []
    for entry in sorted(folder.iterdir(), key=lambda entry: natural_key(entry.name)):
        if not entry.name.startswith((".", "__MACOSX")):
            found += files_under(entry) if entry.is_dir() else [entry]
    return found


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
