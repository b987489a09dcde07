"""Events as JSON lines on stdout."""

import contextlib
import json
import os
import sys

from beltwatch.site.outputs.courier import Output
from beltwatch.site.storage.journal import Event


class Lines(Output):
    name = "stdout"

    def send(self, event: Event) -> None:
        with contextlib.suppress(OSError):  # a closed pipe, or a log on a full disk
            os.write(sys.stdout.fileno(), f"{json.dumps(event)}\n".encode())
