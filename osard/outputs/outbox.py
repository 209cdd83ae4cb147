"""Alerts on their way to the broker.

Invariants:
- Alerts and ends go out in the order in which they happened, and leave only once acknowledged.
- An alert older than the limit is never sent; it is marked and counted.
- `sound/<label>` is ON exactly while an event with that label has been sent and its end has not.
"""

import json
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from osard.storage.journal import Delivery, Record

MOST_IN_FLIGHT = 10
MOST_WAITING = 50_000

Publish = Callable[
    [str, str, bool], int
]  # a topic under the box's, payload, retain; gives a number


class Letter(NamedTuple):
    record: Record
    is_end: bool


class Outbox:
    def __init__(self, on_change: Callable[[Record], None]) -> None:
        self.max_age_seconds = 0.0
        self.expired = 0
        self._on_change = on_change
        self._waiting: deque[Letter] = deque()
        self._in_flight: dict[int, Letter] = {}
        self._on: dict[str, set[Record]] = {}
        self._publish: Publish | None = None

    def __len__(self) -> int:
        return len(self._waiting) + len(self._in_flight)

    def add(self, record: Record, is_end: bool) -> None:
        self._waiting.append(Letter(record, is_end))
        if len(self._waiting) > MOST_WAITING:
            self._expire(self._waiting.popleft())
        self._send()

    def connect(self, publish: Publish | None) -> None:
        """None when the connection is lost."""
        self._waiting.extendleft(reversed(self._in_flight.values()))
        self._in_flight.clear()
        self._publish = publish
        self._send()

    def acknowledge(self, number: int) -> None:
        if letter := self._in_flight.pop(number, None):
            letter.record.delivery = Delivery.DELIVERED if letter.is_end else Delivery.ANNOUNCED
            self._on_change(letter.record)
            self._send()

    def sounding(self, for_seconds: float = 0) -> list[str]:
        """The topics that are ON."""
        return [
            topic
            for topic, records in self._on.items()
            if any(
                r.duration is None and time.monotonic() - r.uptime >= for_seconds for r in records
            )
        ]

    def drop_stale(self) -> None:
        if self._waiting:
            self._waiting = deque(letter for letter in self._waiting if self._is_fresh(letter))

    def _is_fresh(self, letter: Letter) -> bool:
        if not letter.is_end and time.monotonic() - letter.record.uptime > self.max_age_seconds:
            self._expire(letter)
        return letter.record.delivery != Delivery.EXPIRED

    def _expire(self, letter: Letter) -> None:
        record = letter.record
        self._on.get(f"{record.source}/sound/{record.label}", set()).discard(record)
        if record.delivery == Delivery.WAITING:
            record.delivery = Delivery.EXPIRED
            self.expired += 1
            self._on_change(record)

    def _send(self) -> None:
        while self._publish and self._waiting and len(self._in_flight) < MOST_IN_FLIGHT:
            if not self._is_fresh(letter := self._waiting.popleft()):
                continue
            record = letter.record
            sensor = f"{record.source}/sound/{record.label}"
            sounding = self._on.setdefault(sensor, set())
            if letter.is_end:
                number = self._publish(
                    f"{record.source}/event/end", json.dumps(record.ending()), False
                )
                sounding.discard(record)
                if not sounding:
                    del self._on[sensor]
                    self._publish(sensor, "OFF", True)
            else:
                number = self._publish(f"{record.source}/event", json.dumps(record.alert()), False)
                sounding.add(record)
                self._publish(sensor, "ON", False)
            self._in_flight[number] = letter
