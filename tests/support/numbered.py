"""Video whose every frame shows its own number, as ten black or white bars."""

import cv2
import numpy as np

from beltwatch.vision.video import VideoWriter

BITS = 2 ** np.arange(10)


def numbered(number):
    bars = np.where(number & BITS, 220, 30).astype(np.uint8)
    return np.tile(bars.repeat(16)[None, :, None], (48, 1, 3))


def number_in(picture):
    bars = cv2.resize(picture[..., 1], (len(BITS), 1), interpolation=cv2.INTER_AREA)[0]
    return int(BITS[bars > 128].sum())


def write_numbered(path, count, rate):
    with VideoWriter(path, rate) as video:
        for number in range(count):
            video.write(numbered(number))
    return path
