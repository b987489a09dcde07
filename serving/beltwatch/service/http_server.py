"""Uvicorn with limited connections. On its own it accepts any number, and waits for ever."""

import asyncio
import socket
from collections.abc import Awaitable
from typing import Any, TypeVar

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from beltwatch.service.connections import Connection, Connections

T = TypeVar("T")
# Each may also hold a file that it sends. That leaves half of an ordinary limit of 1,024 files.
MAX_CONNECTIONS = 256
_STATE_KEY = "beltwatch.connection"


class HttpServer(uvicorn.Server):
    """`run` needs the listening sockets."""

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self.config.loaded_app = _reporting_progress(self.config.loaded_app)
        await super().startup(sockets=[])
        self._accepting = []
        for listening in sockets or []:
            connections = Connections("HTTP", MAX_CONNECTIONS, self._protocol_for, self.config.ssl)
            self._accepting.append(asyncio.create_task(connections.serve(listening)))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for task in self._accepting:
            task.cancel()
        await asyncio.gather(*self._accepting, return_exceptions=True)
        await super().shutdown(sockets)

    def _protocol_for(self, connection: Connection) -> asyncio.Protocol:
        protocol: Any = self.config.http_protocol_class
        state = self.lifespan.state | {_STATE_KEY: connection}
        return protocol(config=self.config, server_state=self.server_state, app_state=state)


def _reporting_progress(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        exchange = _Exchange(scope["state"][_STATE_KEY], receive, send)
        try:
            await app(scope, exchange.receive, exchange.send)
        finally:
            exchange.end()

    return answer


class _Exchange:
    """One request and its answer. It tells the connection whose turn it is."""

    def __init__(self, connection: Connection, receive: Receive, send: Send) -> None:
        self._connection = connection
        self._receive = receive
        self._send = send
        self._has_whole_body = False
        self._has_ended = False
        self._waits = 0  # an app may receive and send at once
        self._report()

    async def receive(self) -> Message:
        if self._has_whole_body:  # the app only listens for the client's leaving
            return await self._receive()
        message = await self._from_client(self._receive())
        self._has_whole_body = not message.get("more_body")
        return message

    async def send(self, message: Message) -> None:
        await self._from_client(self._send(message))  # waits only for a client that does not read
        if message["type"] == "http.response.body" and not message.get("more_body"):
            self.end()

    def end(self) -> None:
        """The connection's next request may begin before this one's app has returned."""
        if not self._has_ended:
            self._has_ended = True
            self._connection.is_served = False

    async def _from_client(self, step: Awaitable[T]) -> T:
        self._waits += 1
        self._report()
        try:
            return await step
        finally:
            self._waits -= 1
            self._report()

    def _report(self) -> None:
        if not self._has_ended:
            self._connection.hear()
            self._connection.is_served = not self._waits
