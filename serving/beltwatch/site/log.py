"""The site's log: a file of limited size with tracebacks, and one line on stderr for each fault."""

import atexit
import logging
import re
import threading
from logging.handlers import QueueHandler, QueueListener, RotatingFileHandler
from queue import SimpleQueue
from urllib.parse import unquote

from beltwatch.site.settings import Site

LOG_FILE = "beltwatch.log"
FILE_BYTES = 2**20
OLDER_FILES = 3
_REPEAT_SECONDS = 60
_MOST_WAITING = 1000  # lines; more are dropped
_ADDRESS = re.compile(r"\b[a-z]{1,10}://\S+", re.IGNORECASE)
_PASSWORD_IN_ADDRESS = re.compile(r"://[^:/]*:(.+)@")


def start_log(site: Site) -> None:
    logging.raiseExceptions = False  # a line that cannot be written is dropped
    secrets = _secrets_of(site)
    file = RotatingFileHandler(
        site.folder / LOG_FILE,
        maxBytes=FILE_BYTES,
        backupCount=OLDER_FILES,
        encoding="utf-8",
        errors="backslashreplace",
        delay=True,
    )
    file.setFormatter(_FileFormat(secrets))
    stderr = logging.StreamHandler()
    stderr.setFormatter(_TerminalFormat(secrets))
    stderr.setLevel(logging.WARNING)
    logging.basicConfig(level=logging.WARNING, handlers=[_Aside(file), _Aside(stderr)], force=True)
    logging.getLogger("beltwatch").setLevel(logging.INFO)
    threading.excepthook = _log_dead_thread


def _secrets_of(site: Site) -> list[str]:
    """Longest first, since one may hold another."""
    given = [camera.source for camera in site.cameras.values() if camera.file is None]
    given += [webhook.url for webhook in site.webhooks]
    tokens = [webhook.token for webhook in site.webhooks]
    if site.http:
        tokens += [site.http.token, site.http.install_token]
    if site.mqtt:
        tokens.append(site.mqtt.password)
    secrets = {secret.get_secret_value() for secret in [*given, *tokens] if secret}
    for address in given:
        for password in _PASSWORD_IN_ADDRESS.findall(address.get_secret_value()):
            secrets |= {password, unquote(password)}
    return sorted(secrets, key=len, reverse=True)


def _without(secrets: list[str], text: str) -> str:
    """Every address goes too: a library may have spelt it in another way."""
    text = _ADDRESS.sub("[address]", text)
    for secret in secrets:
        text = text.replace(secret, "[secret]")
    return text


class _FileFormat(logging.Formatter):
    def __init__(self, secrets: list[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%S%z")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return _without(self._secrets, super().format(record))


class _TerminalFormat(_FileFormat):
    def format(self, record: logging.LogRecord) -> str:
        return _without(self._secrets, record.getMessage())


class _Aside(QueueHandler):
    """Hands lines to a thread that writes them, so that a stalled disk holds up no alarm."""

    def __init__(self, handler: logging.Handler) -> None:
        self._lines = SimpleQueue[logging.LogRecord]()
        super().__init__(self._lines)
        self.setLevel(handler.level)
        self.addFilter(_NoRepeats())
        writer = QueueListener(self._lines, handler)
        writer.start()
        atexit.register(writer.stop)

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() < _MOST_WAITING:
            self.enqueue(record)


class _NoRepeats(logging.Filter):
    """A fault that returns with every frame or retry must not push all else out of the log."""

    def __init__(self) -> None:
        super().__init__()
        self._written: dict[str, float] = {}  # message -> when, the oldest first
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        message = f"{record.msg} {record.args} {record.exc_info and record.exc_info[0]}"
        with self._lock:
            while self._written:
                oldest = next(iter(self._written))
                if abs(record.created - self._written[oldest]) < _REPEAT_SECONDS:
                    break
                del self._written[oldest]
            if message in self._written:
                return False
            self._written[message] = record.created
            return True


def _log_dead_thread(death: threading.ExceptHookArgs) -> None:
    name = death.thread.name if death.thread else "?"
    logging.getLogger(__name__).error("The thread %s died.", name, exc_info=death.exc_value)
