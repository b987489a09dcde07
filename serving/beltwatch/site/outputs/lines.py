"""Events as JSON lines on stdout."""

import logging
import os
import sys

from beltwatch.site.events import Event
from beltwatch.site.outputs.courier import Output

_log = logging.getLogger(__name__)


class Lines(Output):
    name = "stdout"

    def send(self, event: Event) -> None:
        try:
            os.write(sys.stdout.fileno(), f"{event.to_json()}\n".encode())
        except OSError as error:  # a closed pipe, or a file on a full disk
            _log.warning("Events cannot be printed: %s", error.strerror)
