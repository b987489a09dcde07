"""The PLC's map of signals, and when its write counts as an acknowledgement."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from beltwatch.monitoring.health import STATES
from beltwatch.site.events import StatusEvent
from beltwatch.site.signals import Stops

BLOCK = 16  # addresses for the site, then as many for each camera
STOP, WARNING, HEALTHY, HEARTBEAT, STATE, ACKNOWLEDGE, STORAGE_OK, STOP_COUNT = range(8)
Acknowledge = Callable[[str | None, str, str], None]  # the camera, by whom, and the stop's id
_LARGEST_VALUE = 0xFFFF


@dataclass
class _Client:
    """Each is judged alone: one's 0 and another's stuck 1 must not add up to an edge."""

    written: dict[int, int] = field(default_factory=dict)  # by address, since this start
    reads_stops: bool = False
    shown: set[str] = field(default_factory=set)  # the ids of the stops that it has read


class Registers:
    """Signals are worked out at each read, so none is stale.

    A client is a host, since some connect anew for each request.
    """

    def __init__(
        self,
        cameras: list[str],
        status: Callable[[], StatusEvent],
        stops: Stops,
        acknowledge: Acknowledge,
    ) -> None:
        self._blocks = [None, *cameras]
        self._status = status
        self._stops = stops
        self._acknowledge = acknowledge
        self._clients = defaultdict[str, _Client](_Client)

    def can_read(self, address: int, count: int) -> bool:
        return address + count <= BLOCK * len(self._blocks)

    def can_write(self, address: int, count: int) -> bool:
        return count == 1 and address % BLOCK == ACKNOWLEDGE and self.can_read(address, count)

    def read(self, host: str, address: int, count: int) -> list[int]:
        client = self._clients[host]
        held = self._stops.held  # before the status, so that none counts as shown too early
        status = self._status()
        client.shown &= {stop.id for stop in held}
        values: list[int] = []
        for camera in self._blocks:
            start = len(values)
            others = set(self._blocks) - {None, camera} if camera else set()
            stops = [stop.id for stop in held if stop.camera not in others]
            values += _signals(status, camera, len(stops))
            values[start + ACKNOWLEDGE] = client.written.get(start + ACKNOWLEDGE, 0)
            if any(address <= start + offset < address + count for offset in (STOP, STOP_COUNT)):
                client.reads_stops = True
                client.shown.update(stops)
        return values[address : address + count]

    def write(self, host: str, address: int, value: int, own_last: int | None) -> None:
        """`own_last` came over this same connection, and so tells a host's programs apart."""
        client = self._clients[host]
        last = client.written.get(address) if own_last is None else own_last
        # An unknown level is not a 0: the bit may have been stuck since before this start.
        has_risen = value and last == 0
        client.written[address] = value
        if not has_risen:
            return
        for stop in self._stops.held:
            # A stop that came after its last look cannot be the one that it means.
            if stop.id in client.shown or not client.reads_stops:
                self._acknowledge(self._blocks[address // BLOCK], "modbus", stop.id)


def _signals(status: StatusEvent, camera: str | None, stop_count: int) -> list[int]:
    part = status.cameras[camera] if camera else status
    values = [0] * BLOCK
    values[STOP] = int(part.stop)
    values[WARNING] = int(part.warning)
    values[HEALTHY] = int(part.healthy)
    values[HEARTBEAT] = status.heartbeat % 2
    values[STATE] = STATES.index(status.cameras[camera].state) if camera else int(status.healthy)
    values[STORAGE_OK] = int(status.storage_ok)
    values[STOP_COUNT] = min(stop_count, _LARGEST_VALUE)
    return values
