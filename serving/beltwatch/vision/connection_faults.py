"""Why a camera cannot be read, and what to do. No sentence holds the address or its password."""

import errno
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from beltwatch.vision.video.cameras import is_usb
from beltwatch.vision.video.stream import StreamError

SILENT = "the camera does not answer, or has stopped sending. Check its power, cable and address."
ENDED = "the camera ended the stream. If it goes on doing so, check its log and the network."
UNDECODABLE = "the camera sends no picture that can be decoded. Set it to H.264 or H.265."
TOO_SLOW = "the stream arrives slower than it is filmed. Lower its bit rate, or check the network."
_NO_ROUTE = "there is no route to the camera. Check its power and address, and the network."
_NO_NAME = (
    "the camera's host name or port is not known. Check `source`, and percent-encode any @, / or # "
    "in its password."
)
_NO_VIDEO = (
    "something answers, but hangs up or sends no video. Check the scheme, port and path in "
    "`source`, and that the camera takes one more viewer."
)
_NO_TLS = "the camera does not speak TLS on that port. Check the scheme and port in `source`."
_OF_STATUS = {
    400: _NO_VIDEO,
    401: "the camera refuses the user name or password. Correct them in `source`.",
    403: "the camera does not let this user see the stream. Change the user's rights there.",
    404: "the camera has no stream at that path. Check the path in `source`.",
    429: "the camera has too many viewers. Close some.",
    500: "the camera reports a fault, or is too busy. Close other viewers, or restart it.",
}
_OF_NETWORK = {
    errno.ECONNREFUSED: "the connection was refused. Check the port in `source`, and that the "
    "camera's stream is switched on.",
    errno.ETIMEDOUT: SILENT,
    errno.EHOSTUNREACH: _NO_ROUTE,
    errno.ENETUNREACH: _NO_ROUTE,
    errno.ECONNRESET: ENDED,
    errno.EPIPE: ENDED,
    errno.ENODATA: UNDECODABLE,
}
_NO_DEVICE = "there is no such USB camera. Plug it in, or check its number with `ls /dev/video*`."
_NO_CAMERA = "that device gives no video. A USB camera often has two numbers: try the lower one."
_OF_USB = {
    errno.ENOENT: _NO_DEVICE,
    errno.ENODEV: _NO_DEVICE,
    errno.EACCES: "this user may not open the USB camera. Add the user to the group `video`.",
    errno.EBUSY: "another program is using the USB camera. Stop it.",
    errno.ENOSPC: "the USB port cannot carry this much video. Lower `size`, or use another port.",
    errno.ETIMEDOUT: SILENT,
}
_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}


def explain(error: StreamError, address: str, ca: Path | None, timeout: float) -> str:
    if is_usb(address):
        return _OF_USB.get(error.code, _NO_CAMERA)
    if error.status:
        return _OF_STATUS[error.status]
    if error.code == errno.EIO:
        return _look_closer(address, ca, timeout)
    return _OF_NETWORK.get(error.code, _NO_VIDEO)


def _look_closer(address: str, ca: Path | None, timeout: float) -> str:
    """FFmpeg has one code for an unknown name and for all faults of TLS. This sends no password."""
    try:
        parts = urlsplit(address)
        place = (parts.hostname, parts.port or _PORTS[parts.scheme])
        with socket.create_connection(place, timeout) as connection:
            if parts.scheme.endswith("s"):
                trust = ssl.create_default_context(cafile=ca)
                trust.wrap_socket(connection, server_hostname=parts.hostname).close()
    except ssl.SSLCertVerificationError as error:
        return (
            f"the camera's certificate is not trusted ({error.verify_message.rstrip('.')}). Give "
            "it, or its authority's, as `ca`. It must be in date, and name the host in `source`."
        )
    except ssl.SSLError:
        return _NO_TLS
    except (socket.gaierror, ValueError):
        return _NO_NAME
    except OSError as error:
        return _OF_NETWORK.get(error.errno or errno.ETIMEDOUT, SILENT)
    return ENDED
