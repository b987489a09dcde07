"""Each frame's checksum and thumbnail. Taking them decodes the whole image."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import cv2

from beltwatch.common.errors import UserError
from beltwatch.common.parallel import in_parallel
from beltwatch.data.readers.source import Source, SourceFrame
from beltwatch.data.scan import raise_problems
from beltwatch.inference.images import decode_image

_THUMBNAIL = (16, 16)


class Fingerprint(NamedTuple):
    sha256: str
    thumbnail: str  # grey pixels, in hexadecimal


def stamp(frame: SourceFrame) -> str:
    """Changes whenever the file does: unlike the modified time, no program can set the other."""
    status = os.stat(frame.file)  # noqa: PTH116
    return f"{status.st_dev}:{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"


def fingerprints(source: Source, known: Mapping[str, Fingerprint] = {}) -> list[Fingerprint]:
    """`known` are by frame name, and are not taken again."""

    def take(frame: SourceFrame) -> Fingerprint | None:
        data = Path(frame.file).read_bytes()
        shrink = 8 if min(frame.size) > 500 else 4
        try:
            small = decode_image(data, source.place(frame.name), shrink, depth=source.depth)
        except UserError as error:
            source.problems.append(str(error))
            return None
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY)
        thumbnail = cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        return Fingerprint(hashlib.sha256(data).hexdigest(), thumbnail.tobytes().hex())

    new = [frame for frame in source.frames if frame.name not in known]
    taken = {f.name: each for f, each in zip(new, in_parallel(take, new), strict=True) if each}
    raise_problems(source)
    return [known.get(frame.name) or taken[frame.name] for frame in source.frames]
