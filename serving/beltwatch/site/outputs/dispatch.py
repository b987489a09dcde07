"""Starts the outputs that the site file names, and hands each its events."""

import math
import time
from collections.abc import Callable

from beltwatch.site.events import Event, StatusEvent
from beltwatch.site.outputs.courier import Courier, Output
from beltwatch.site.outputs.lines import Lines
from beltwatch.site.outputs.modbus import serve_modbus
from beltwatch.site.outputs.mqtt import MqttOutput
from beltwatch.site.outputs.registers import Acknowledge, Registers
from beltwatch.site.outputs.webhook import WebhookOutput
from beltwatch.site.settings import Site
from beltwatch.site.signals import Stops
from beltwatch.site.storage.journal import Journal

_LAST_DELIVERY_SECONDS = 5


class Dispatch:
    def __init__(self, site: Site, journal: Journal, status: Callable[[], StatusEvent]) -> None:
        self.couriers: list[Courier] = []
        self._site = site
        self._journal = journal
        self._status = status
        self._printer = Courier(Lines(), [], lambda *_: None, status)

    @property
    def names(self) -> list[str]:
        """Of the outputs that must confirm each event."""
        return [courier.output.name for courier in self.couriers]

    def start(self, stops: Stops, acknowledge: Acknowledge) -> None:
        for output in self._connect():
            waiting = self._journal.waiting_for(output.name)
            self.couriers.append(Courier(output, waiting, self._journal.delivered, self._status))
        if self._site.modbus:
            registers = Registers(list(self._site.cameras), self._status, stops, acknowledge)
            serve_modbus(self._site.modbus, registers)
        for courier in [self._printer, *self.couriers]:
            courier.start()

    def send(self, event: Event) -> None:
        for courier in self.couriers:
            courier.put(event)

    def print(self, event: Event) -> None:
        self._printer.put(event)

    def finish(self) -> None:
        deadline = time.monotonic() + _LAST_DELIVERY_SECONDS
        for courier in self.couriers:
            courier.finish(deadline)
        # A replay's lines are its result, so even a slow pipe gets them all.
        self._printer.finish(deadline if self._site.is_live else math.inf)

    def _connect(self) -> list[Output]:
        outputs: list[Output] = [WebhookOutput(webhook) for webhook in self._site.webhooks]
        if self._site.mqtt:
            outputs.append(MqttOutput(self._site.mqtt, self._site.name))
        by_name = {output.name: output for output in outputs}  # a URL given twice is one output
        return list(by_name.values())
