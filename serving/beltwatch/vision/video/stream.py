"""What an open file and a connection to a camera have in common."""

import errno
from typing import Self

import av
from av.container import InputContainer

from beltwatch.vision.video.decoding import Decoder

_USUAL_RATE = 25.0  # for a stream that states none

av.logging.set_level(None)  # FFmpeg's messages would show a camera's password


class StreamError(Exception):
    """A stream failed. It holds codes alone, since FFmpeg's own error holds the address."""

    def __init__(self, code: int, status: int = 0) -> None:
        self.code = code  # an errno
        self.status = status  # of HTTP or RTSP, if the camera answered with one


class Stream:
    """The video of an open file or connection."""

    has_true_stamps = True

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        cover = av.stream.Disposition.attached_pic
        videos = [video for video in container.streams.video if not video.disposition & cover]
        if not videos or videos[0].codec_context is None:
            container.close()
            raise StreamError(errno.ENODATA)
        self._video = videos[0]
        self.rate = self._stated_rate()
        self.decoder = Decoder(self._video)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._container.close()

    def _stated_rate(self) -> float:
        video = self._video
        if self._container.format.flags & av.format.Flags.no_timestamps.value:
            return float(video.codec_context.framerate or _USUAL_RATE)
        if "mov" in self._container.format.name:  # it lists every frame, so its average is true
            return float(video.average_rate or video.guessed_rate or _USUAL_RATE)
        return float(video.guessed_rate or video.average_rate or _USUAL_RATE)
