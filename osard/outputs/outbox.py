"""Alerts on their way to the broker.

Invariants:
- Alerts and ends go out in the order in which they happened, and leave only once acknowledged.
- One that the broker refuses steps aside until it is tried again, so that it holds up no other.
- An event that has been over for longer than the limit is never sent; it is marked, counted and
  logged. One that is still going on never expires.
- `sound/<label>` is ON exactly while an event with that label has been sent and its end has not.
"""

import json
import logging
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from osard.storage.journal import Delivery, Record

MOST_IN_FLIGHT = 10
MOST_WAITING = 50_000
log = logging.getLogger(__name__)

# It takes a topic under the box's, a payload and whether to retain it, and gives a number.
Publish = Callable[[str, str, bool], int]


class Letter(NamedTuple):
    record: Record
    is_end: bool
    was_refused: bool = False  # its sensor is not switched again, or that would ring at each try


class Outbox:
    def __init__(self, on_change: Callable[[Record], None]) -> None:
        self.max_age_seconds = 0.0
        self.expired = 0
        self._on_change = on_change
        self._waiting: deque[Letter] = deque()
        self._refused: deque[Letter] = deque()
        self._in_flight: dict[int, Letter] = {}
        self._on: dict[str, set[Record]] = {}
        self._publish: Publish | None = None

    def __len__(self) -> int:
        return len(self._refused) + len(self._in_flight) + len(self._waiting)

    @property
    def is_connected(self) -> bool:
        return self._publish is not None

    def add(self, record: Record, is_end: bool) -> None:
        self._waiting.append(Letter(record, is_end))
        if len(self._refused) + len(self._waiting) > MOST_WAITING:
            self._make_room(self._refused or self._waiting)
        self._send()

    def connect(self, publish: Publish | None) -> None:
        """None when the connection is lost."""
        self._waiting.extendleft(reversed(self._in_flight.values()))
        self._in_flight.clear()
        self._publish = publish
        self.retry_refused()

    def retry_refused(self) -> None:
        self._waiting.extendleft(reversed(self._refused))
        self._refused.clear()
        self._send()

    def acknowledge(self, number: int, refused: bool = False) -> None:
        if (letter := self._in_flight.pop(number, None)) is None:
            return
        record = letter.record
        if refused or (letter.is_end and record.delivery == Delivery.WAITING):
            self._refused.append(letter._replace(was_refused=True))
        elif record.delivery != Delivery.EXPIRED:
            record.delivery = Delivery.DELIVERED if letter.is_end else Delivery.ANNOUNCED
            self._on_change(record)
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

    def _make_room(self, letters: deque[Letter]) -> None:
        if oldest := next((each for each in letters if each.record.duration is not None), None):
            letters.remove(oldest)
            self._expire(oldest)

    def _is_fresh(self, letter: Letter) -> bool:
        if not letter.is_end and (duration := letter.record.duration) is not None:
            over_seconds = time.monotonic() - letter.record.uptime - duration
            if over_seconds > self.max_age_seconds:
                self._expire(letter)
        return letter.record.delivery != Delivery.EXPIRED

    def _expire(self, letter: Letter) -> None:
        record = letter.record
        self._on.get(_sensor_of(record), set()).discard(record)
        if record.delivery == Delivery.WAITING:
            record.delivery = Delivery.EXPIRED
            self.expired += 1
            log.warning(
                "%s: the %s alert %s expired before the broker took it",
                *(record.source, record.label, record.id),
            )
            self._on_change(record)

    def _send(self) -> None:
        while self._publish and self._waiting and len(self._in_flight) < MOST_IN_FLIGHT:
            if not self._is_fresh(letter := self._waiting.popleft()):
                continue
            record = letter.record
            topic, fields = (
                ("event/end", record.ending) if letter.is_end else ("event", record.alert)
            )
            number = self._publish(f"{record.source}/{topic}", json.dumps(fields()), False)
            self._in_flight[number] = letter
            if not letter.was_refused:
                self._switch_sensor(letter, self._publish)

    def _switch_sensor(self, letter: Letter, publish: Publish) -> None:
        sounding = self._on.setdefault(sensor := _sensor_of(letter.record), set())
        if not letter.is_end:
            sounding.add(letter.record)
            publish(sensor, "ON", False)
            return
        sounding.discard(letter.record)
        if not sounding:
            del self._on[sensor]
            publish(sensor, "OFF", True)


def _sensor_of(record: Record) -> str:
    return f"{record.source}/sound/{record.label}"
