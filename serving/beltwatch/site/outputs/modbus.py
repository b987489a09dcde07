"""A Modbus TCP server that the PLC polls. Signals are worked out at each read, so none is stale."""

import asyncio
import logging
import threading
from collections.abc import Callable
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from beltwatch.common.errors import UserError
from beltwatch.monitoring.health import STATES
from beltwatch.site.events import StatusEvent
from beltwatch.site.settings import Modbus

BLOCK = 16  # addresses for the site, then as many for each camera
STOP, WARNING, HEALTHY, HEARTBEAT, STATE, ACKNOWLEDGE = range(6)
_BIT_FUNCTIONS = (1, 2, 5, 15)


class ModbusSignals:
    def __init__(
        self,
        settings: Modbus,
        cameras: list[str],
        status: Callable[[], StatusEvent],
        acknowledge: Callable[[str | None, str], None],
    ) -> None:
        self.settings = settings
        self.blocks = [None, *cameras]
        self._status = status
        self._acknowledge = acknowledge
        self._held: set[int] = set()  # acknowledge addresses that the PLC has left on

    def start(self) -> None:
        logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, daemon=True).start()
        try:
            asyncio.run_coroutine_threadsafe(self._listen(), loop).result()
        except (RuntimeError, OSError):
            address = f"{self.settings.host}:{self.settings.port}"
            raise UserError(f"modbus: cannot listen on {address}. Choose another port.") from None

    async def _listen(self) -> None:
        count = BLOCK * len(self.blocks)
        coils, inputs = ([SimData(0, values=[False] * count, datatype=DataType.BITS)] for _ in "ci")
        holding, readings = (
            [SimData(0, values=[0] * count, datatype=DataType.REGISTERS)] for _ in "hr"
        )
        device = SimDevice(0, (coils, inputs, holding, readings), action=self._on_request)
        self._server = ModbusTcpServer(device, address=(self.settings.host, self.settings.port))
        await self._server.serve_forever(background=True)

    async def _on_request(
        self,
        function: int,
        _start: int,
        address: int,
        _count: int,
        registers: list[int],
        written: Any,
    ) -> ExcCodes | None:
        if written:
            block, offset = divmod(address, BLOCK)
            if not self.settings.acknowledge or offset != ACKNOWLEDGE or len(written) > 1:
                return ExcCodes.ILLEGAL_ADDRESS
            # Only a rising edge: a PLC that keeps writing 1 must not cancel every later stop.
            if written[0] and address not in self._held:
                self._acknowledge(self.blocks[block], "modbus")
            if written[0]:
                self._held.add(address)
            else:
                self._held.discard(address)
        values = self._values()
        if function in _BIT_FUNCTIONS:  # pymodbus keeps 16 bits in a register, so one block in each
            values = [
                sum(bool(value) << bit for bit, value in enumerate(values[start : start + BLOCK]))
                for start in range(0, len(values), BLOCK)
            ]
        registers[: len(values)] = values
        return None

    def _values(self) -> list[int]:
        status = self._status()
        values = [0] * BLOCK * len(self.blocks)
        for block, name in enumerate(self.blocks):
            part = status.cameras[name] if name else status
            state = STATES.index(status.cameras[name].state) if name else int(status.healthy)
            start = block * BLOCK
            values[start + STOP] = int(part.stop)
            values[start + WARNING] = int(part.warning)
            values[start + HEALTHY] = int(part.healthy)
            values[start + HEARTBEAT] = status.heartbeat % 2
            values[start + STATE] = state
        for address in self._held:
            values[address] = 1
        return values
