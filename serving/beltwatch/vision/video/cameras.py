"""Connects to network and USB cameras."""

import contextlib
import errno
import ssl
import time
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer

from beltwatch.vision.geometry import Size
from beltwatch.vision.video.decoding import Packet
from beltwatch.vision.video.stream import Stream, StreamError

_USB_SIZE = (640, 480)  # unless one is given: every such camera has it
_STATUSES = {
    av.HTTPBadRequestError: 400,
    av.HTTPUnauthorizedError: 401,
    av.HTTPForbiddenError: 403,
    av.HTTPNotFoundError: 404,
    av.error.HTTPTooManyRequestsError: 429,
    av.HTTPOtherClientError: 400,
    av.HTTPServerError: 500,
}


def is_usb(address: str) -> bool:
    return address.startswith("/dev/")


class CameraStream(Stream):
    """One connection to a network or USB camera. Whatever fails raises a StreamError."""

    def __init__(self, address: str, timeout: float, ca: Path | None, size: Size | None) -> None:
        self._timeout = timeout
        self._is_usb = is_usb(address)
        self._heard = time.monotonic()
        try:
            if self._is_usb:
                container = _open_usb(address, timeout, size)
            else:
                options = _network_options(address, ca)
                container = av.open(address, "r", container_options=options, timeout=timeout)
        except av.FFmpegError as error:
            raise self._failure(error) from None
        super().__init__(container)
        # FFmpeg makes up 25 a second for pictures that come without timestamps.
        is_bare = container.format.flags & av.format.Flags.no_timestamps.value
        self.has_true_stamps = not (self._is_usb or is_bare or "jpeg" in container.format.name)

    def packets(self) -> Iterator[Packet]:
        """Until the connection ends or breaks."""
        self._heard = time.monotonic()
        try:
            for index, data in enumerate(self._container.demux(self._video)):
                if self._has_timed_out():  # FFmpeg then gives what it held, and waits again
                    break
                if data.size:
                    self._heard = time.monotonic()
                    yield Packet(_copied(data) if self._is_usb else data, index, self._heard)
                    self._heard = time.monotonic()
        except av.FFmpegError as error:
            if self._is_usb:
                raise self._failure(error) from None
        if self._has_timed_out():
            raise StreamError(errno.ETIMEDOUT)

    def _has_timed_out(self) -> bool:
        """RTSP and TLS report a timeout as bad data, or as the stream's end."""
        return time.monotonic() - self._heard >= self._timeout

    def _failure(self, error: av.FFmpegError) -> StreamError:
        if status := _STATUSES.get(type(error)):
            return StreamError(errno.EPROTO, status)
        if self._has_timed_out():
            return StreamError(errno.ETIMEDOUT)
        return StreamError(errno.EPIPE if isinstance(error, EOFError) else error.errno or 0)


def _network_options(address: str, ca: Path | None) -> dict[str, str]:
    """Packets wait while FFmpeg studies a stream, so it gets as little time as it needs."""
    options = {"analyzeduration": "500000"}
    if address.startswith("rtsp"):  # which describes its streams itself
        options = {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video", "probesize": "32"}
    if address.startswith(("rtsps:", "https:")):
        options["tls_verify"] = "1"
        # PyAV's own TLS library looks for the system's authorities only where Red Hat keeps them.
        if trusted := ca or ssl.get_default_verify_paths().cafile:
            options["ca_file"] = str(trusted)
    return options


def _open_usb(device: str, timeout: float, size: Size | None) -> InputContainer:
    width, height = size or _USB_SIZE
    options = {"video_size": f"{width}x{height}"}
    if size:  # uncompressed, USB carries only a few large frames a second
        with contextlib.suppress(av.error.ArgumentError):
            compressed = options | {"input_format": "mjpeg"}
            return av.open(device, "r", "v4l2", container_options=compressed, timeout=timeout)
    return av.open(device, "r", "v4l2", container_options=options, timeout=timeout)


def _copied(data: av.Packet) -> av.Packet:
    """A USB camera only lends its buffers, and they are gone once it is closed."""
    copy: av.Packet = av.Packet(data.size)
    copy.update(data)
    copy.is_keyframe = data.is_keyframe
    return copy
