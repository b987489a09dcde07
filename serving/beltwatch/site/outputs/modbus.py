"""A Modbus TCP server that the PLC polls."""

import asyncio
import logging
import socket
import threading
from collections.abc import Sequence
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.pdu.data_message import PDUreadWriteMultipleRegisters
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import SimData, SimDevice

from beltwatch.service.connections import Connection, Connections, listen
from beltwatch.site.outputs.registers import Registers
from beltwatch.site.settings import Modbus

MAX_CONNECTIONS = 100
_log = logging.getLogger(__name__)
_BIT_FUNCTIONS = (1, 2, 5, 15)
_REGISTER_FUNCTIONS = (3, 4, 6, 16, 22, 23)
_FILE_AND_QUEUE_FUNCTIONS = (20, 21, 24)  # pymodbus would feign success


def serve_modbus(settings: Modbus, registers: Registers) -> None:
    """In the background."""
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
    serving = _serve(listen(settings.host, settings.port, "modbus.port"), settings, registers)
    threading.Thread(target=asyncio.run, args=[serving], name="modbus", daemon=True).start()


async def _serve(listening: socket.socket, settings: Modbus, registers: Registers) -> None:
    # It does not listen. It gives each session its framing, and answers diagnostics.
    server = ModbusTcpServer(SimDevice(0, SimData(0)))

    def session_for(connection: Connection) -> _Session:
        return _Session(server, connection, registers, settings.acknowledge)

    await Connections("Modbus", MAX_CONNECTIONS, session_for).serve(listening)


class _Session(ServerRequestHandler):
    """pymodbus's own store cannot tell who asks."""

    def __init__(
        self, server: ModbusTcpServer, connection: Connection, registers: Registers, may_write: bool
    ) -> None:
        super().__init__(server, None, None, None)
        self._connection = connection
        self._registers = registers
        self._may_write = may_write
        self._written: dict[int, int] = {}  # by address

    def pause_writing(self) -> None:
        """It asks on and reads no answer, and those would fill the memory."""
        self._connection.hang_up()

    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        self._connection.hear()
        if (
            pdu.function_code
            not in _BIT_FUNCTIONS + _REGISTER_FUNCTIONS + _FILE_AND_QUEUE_FUNCTIONS
        ):
            return await super().handle_request(pdu, addr)
        try:
            answer = await self._answer(pdu)
        except Exception:
            _log.exception("A Modbus request failed.")
            answer = _refusal(pdu, ExcCodes.DEVICE_FAILURE)
        self.server_send(answer, addr)

    async def _answer(self, pdu: ModbusPdu) -> ModbusPdu:
        if pdu.function_code in _FILE_AND_QUEUE_FUNCTIONS:
            return _refusal(pdu, ExcCodes.ILLEGAL_FUNCTION)
        # It writes first, and a request that is refused must have cleared no stop.
        is_both = isinstance(pdu, PDUreadWriteMultipleRegisters)
        if is_both and not self._registers.can_read(pdu.address, pdu.count):
            return _refusal(pdu, ExcCodes.ILLEGAL_ADDRESS)
        return await pdu.build_response(self._read, self._write)

    async def _read(
        self, _unit: int, function: int, address: int, count: int
    ) -> list[int] | list[bool] | ExcCodes:
        if not self._registers.can_read(address, count):
            return ExcCodes.ILLEGAL_ADDRESS
        values = self._registers.read(self._connection.host, address, count)
        return [bool(value) for value in values] if function in _BIT_FUNCTIONS else values

    async def _write(
        self, _unit: int, _function: int, address: int, values: Sequence[int]
    ) -> ExcCodes | None:
        if not (self._may_write and self._registers.can_write(address, len(values))):
            return ExcCodes.ILLEGAL_ADDRESS
        value = int(values[0])
        self._registers.write(self._connection.host, address, value, self._written.get(address))
        self._written[address] = value
        return None


def _refusal(request: ModbusPdu, code: ExcCodes) -> ModbusPdu:
    return PDUexception(
        request.dev_id, request.function_code, code, transaction_id=request.transaction_id
    )
