"""Counts the alarms and the stops that a soak loses."""

import contextlib
import threading
import time
from collections import defaultdict
from itertools import pairwise
from typing import Any

import httpx
from pymodbus.client import ModbusTcpClient

from rig import Rig, until

_LEFT_HELD = 3  # of each camera, so that every kill has stops to lose


class Operator(threading.Thread):
    """Acknowledges stops one by one. Any other stop that is no longer held was lost."""

    def __init__(self, rig: Rig) -> None:
        super().__init__(daemon=True)
        self._rig = rig
        self._seen: set[str] = set()
        self._acknowledged: set[str] = set()
        self._done = threading.Event()
        self._clear_bits = 0

    def run(self) -> None:
        while not self._done.wait(1):
            with contextlib.suppress(httpx.TransportError):  # the site is being restarted
                self._acknowledge_older()

    def check_plc(self) -> None:
        """After a restart. Since some stops are always left held, the bit must be on."""
        plc = ModbusTcpClient("127.0.0.1", port=self._rig.ports["modbus"])
        until(plc.connect)
        with plc:
            self._clear_bits += not plc.read_coils(0).bits[0]

    def report(self) -> int:
        """Returns how much was lost."""
        self._done.set()
        self.join()
        raised = self._rig.printed(type="alarm") + self._rig.published(type="alarm")
        held = {stop["id"] for stop in self._rig.status()["stops"]}
        stops = self._seen | {alarm["id"] for alarm in raised if alarm["action"] == "stop"}
        due = stops | {alarm["id"] for alarm in raised if alarm["action"] != "log"}

        def undelivered() -> set[str]:
            return due - {message.get("id") for message in self._rig.published()}

        with contextlib.suppress(TimeoutError):
            until(lambda: not undelivered(), 30, pause=1)
        lost_stops = stops - self._acknowledged - held
        print(f"{len(due)} alarms; never reached the subscriber: {len(undelivered())}")
        print(f"{len(stops)} stops; released by nobody: {len(lost_stops)}")
        print(f"restarts after which the PLC read no stop: {self._clear_bits}")
        return len(undelivered()) + len(lost_stops) + self._clear_bits

    def _acknowledge_older(self) -> None:
        by_camera = defaultdict(list)
        for stop in self._rig.status()["stops"]:
            self._seen.add(stop["id"])
            by_camera[stop["camera"]].append(stop["id"])
        for stop_ids in by_camera.values():
            for stop_id in stop_ids[:-_LEFT_HELD]:
                self._acknowledged.add(stop_id)
                self._rig.http.post("/api/acknowledge", json={"alarm": stop_id})


def alarms_by_lap(rig: Rig, camera: str, lap_seconds: float, began: float) -> list[int]:
    """How many objects alarmed in each whole lap of a camera's clip since then.

    An object that passes while the camera is held up leaves no event: it only lowers this count.
    """
    alarms: list[dict[str, Any]] = rig.published(type="alarm", camera=camera, escalates=False)
    seconds = sorted(
        {a["id"]: a["source_seconds"] for a in alarms if a["received"] > began}.values()
    )
    if len(seconds) < 2:
        return []
    # Laps are cut in the widest gap, where an alarm that is a frame early stays in its own lap.
    first_lap = [pair for pair in pairwise(seconds) if pair[0] < seconds[0] + lap_seconds]
    start = sum(max(first_lap, key=lambda pair: pair[1] - pair[0])) / 2
    laps = [(second - start) // lap_seconds for second in seconds]
    return [laps.count(lap) for lap in range(int(laps[-1]))]


def more_alarms(rig: Rig, **wanted: str) -> None:
    began = time.time()
    until(lambda: sum(a["received"] > began for a in rig.published(type="alarm", **wanted)) > 3)
