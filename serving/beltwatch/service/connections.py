"""Accepts a server's connections, so that idle ones cannot use up the process's files."""

import asyncio
import contextlib
import logging
import math
import socket
import ssl
import time
from collections.abc import Callable

from beltwatch.common.errors import UserError

MAX_SILENT_SECONDS = 60
_log = logging.getLogger(__name__)
_BACKLOG = 2048  # these wait in the kernel, and take no file
_SWEEP_SECONDS = 1
_WARN_EVERY_SECONDS = 60


def listen(host: str, port: int, setting: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        reason = f"cannot listen on {host}:{port}: {error.strerror}"
        raise UserError(f"{reason}. Set another {setting}.") from None


class Connection:
    """Its protocol says when the client has got on. Bytes that complete nothing do not count."""

    def __init__(self, client: socket.socket, host: str) -> None:
        self.socket = client
        self.host = host
        self.has_asked = False
        self.is_served = False  # the client waits for the server, so it may be silent
        self.heard = time.monotonic()

    def hear(self) -> None:
        self.has_asked = True
        self.heard = time.monotonic()

    def hang_up(self) -> None:
        """The event loop then sees the end and closes the file, even within a TLS handshake."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)


class Connections:
    """At most `most` are open. A newcomer takes a silent one's place, so none can lock it out."""

    def __init__(
        self,
        name: str,
        most: int,
        protocol_for: Callable[[Connection], asyncio.BaseProtocol],
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._name = name
        self._most = most
        self._protocol_for = protocol_for
        self._tls = tls
        self._open: set[Connection] = set()
        self._starting: set[asyncio.Task[None]] = set()  # the loop holds its tasks weakly
        self._warned = -math.inf

    async def serve(self, listening: socket.socket) -> None:
        listening.setblocking(False)
        await asyncio.gather(self._accept(listening), self._drop_silent())

    async def _accept(self, listening: socket.socket) -> None:
        while True:
            try:
                client, address = await asyncio.get_running_loop().sock_accept(listening)
            except OSError as error:
                self._warn(f"a connection was not accepted: {error.strerror}")
                await asyncio.sleep(0.1)
                continue
            if self._make_room():
                connection = Connection(client, address and address[0])
                self._open.add(connection)
                task = asyncio.create_task(self._start(connection))
                self._starting.add(task)
                task.add_done_callback(self._starting.discard)
            else:
                client.close()
            await asyncio.sleep(0)  # in a flood, accepting never waits, and nothing else would run

    async def _start(self, connection: Connection) -> None:
        try:
            await asyncio.get_running_loop().connect_accepted_socket(
                lambda: self._protocol_for(connection), connection.socket, ssl=self._tls
            )
        except OSError:  # the client has left, or its handshake failed
            connection.socket.close()

    def _make_room(self) -> bool:
        if len(self._open) >= self._most:
            self._forget_closed()
        if len(self._open) < self._most:
            return True
        self._warn(f"over {self._most} connections are open, so the most silent are closed")
        idle = [connection for connection in self._open if not connection.is_served]
        if not idle:
            return False
        # The larger group gives way: strangers cannot push out a client that polls, and clients
        # that never hang up cannot keep a stranger from its first request.
        strangers = [connection for connection in idle if not connection.has_asked]
        clients = [connection for connection in idle if connection.has_asked]
        larger = strangers if len(strangers) >= len(clients) else clients
        self._drop(min(larger, key=lambda connection: connection.heard))
        return True

    async def _drop_silent(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self._forget_closed()
            too_early = time.monotonic() - MAX_SILENT_SECONDS
            for connection in list(self._open):
                if not connection.is_served and connection.heard < too_early:
                    self._drop(connection)

    def _drop(self, connection: Connection) -> None:
        self._open.remove(connection)
        connection.hang_up()

    def _forget_closed(self) -> None:
        self._open = {connection for connection in self._open if connection.socket.fileno() >= 0}

    def _warn(self, text: str) -> None:
        if time.monotonic() - self._warned > _WARN_EVERY_SECONDS:
            self._warned = time.monotonic()
            _log.warning("%s: %s.", self._name, text)
