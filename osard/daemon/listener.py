"""One source's way through the detector, and its health."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

from osard.config.hours import local_minute
from osard.core.detector import Detector
from osard.core.scorer import DetectorConfig
from osard.core.types import Alert, Event, Floats, HeldBack
from osard.sources.connection import STALL_SECONDS
from osard.sources.meter import SignalMeter
from osard.sources.ring import Ring
from osard.sources.source import Source

TURN_SECONDS = 0.5  # the most audio of one source before the others get their turn
LATE_SECONDS = 0.25
RECONNECT_SECONDS = 1.0  # events outlast a connection this long, in case it is back at once

Deliver = Callable[["Listener", Event, float], None]  # with the seconds since the sound began


class Listener:
    def __init__(self, source: Source, detector_config: DetectorConfig, deliver: Deliver) -> None:
        self.source, self.detector_config, self._deliver = source, detector_config, deliver
        self.rate = 0
        self.received_seconds = self.dropped_seconds = 0.0
        self.last_drop = -math.inf
        self.events: Counter[str] = Counter()
        self.unannounced: set[int] = set()  # alerts that the publisher had no room for
        self.recent: deque[tuple[float, Floats]] = deque(maxlen=12)  # for the console's spectrogram
        self.meter = SignalMeter()
        self._ring: Ring | None = None
        self._detector: Detector | None = None
        self._stalled = False

    @property
    def online(self) -> bool:
        return bool(self._ring and self.source.connected and not self._is_overdue(self._ring))

    def _is_overdue(self, ring: Ring) -> bool:
        connection = self.source.connection if self.source.connected else None
        patience = connection.stall_seconds if connection else RECONNECT_SECONDS
        return time.monotonic() - ring.last_write > patience

    @property
    def is_due(self) -> bool:
        rings = self.source.rings
        return bool(rings) and (rings[0].closed or rings[0].is_due)

    @property
    def done(self) -> bool:
        return self.source.finished and not self.source.rings

    @property
    def problem(self) -> str | None:
        connection = self.source.connection
        if not connection or not self.online:
            waited = time.monotonic() - self.source.started_at > STALL_SECONDS
            return self.source.fault or (
                "no audio is arriving" if waited and not self.source.finished else None
            )
        if fault := self.meter.fault(connection.silent_seconds):
            return fault
        if time.monotonic() - self.last_drop < 60:
            return "audio is being dropped: the classifier cannot keep up"
        return connection.warning

    @property
    def held_back(self) -> list[HeldBack]:
        return list(self._detector.tracker.held_back.copy()) if self._detector else []

    def levels(self) -> dict[str, Any]:
        detector = self._detector
        if not detector or not self.online or not detector.segmenter.position:
            return dict.fromkeys(("level_dbfs", "noise_floor_dbfs", "gate_dbfs"))
        vad = detector.segmenter.vad
        return {
            "level_dbfs": round(self.meter.latest_dbfs, 1),
            "noise_floor_dbfs": round(vad.floor_dbfs, 1),
            "gate_dbfs": round(vad.gate_dbfs, 1),
        }

    def queued_seconds(self) -> float:
        return sum(ring.waiting / ring.rate for ring in list(self.source.rings))

    def adopt(self, detector_config: DetectorConfig) -> None:
        self.detector_config = detector_config
        if self._detector:
            self._detector.configure(detector_config)

    def take_turn(self) -> bool:
        """Whether there was anything to do."""
        if not self.source.rings:
            return False
        ring = self.source.rings[0]
        if ring is not self._ring or self._detector is None:
            self._ring, self.rate = ring, ring.rate
            self._detector = Detector(
                ring.rate,
                self.detector_config,
                clips=True,
                local_minute=lambda position: local_minute(
                    time.time() - ring.age_seconds(position)
                ),
            )
        closed, idle_seconds = ring.closed, time.monotonic() - ring.last_write
        if ring.is_due or (ring.waiting and (closed or idle_seconds > LATE_SECONDS)):
            self._hear(ring, self._detector)
        elif closed and not ring.waiting:
            self.end_events()
            self.source.rings.popleft()
        else:
            if self._is_overdue(ring) and not self._stalled:
                self._stalled = True
                self.end_events()
            return False
        return True

    def end_events(self) -> None:
        if self._detector:
            self._pass_on(self._detector.flush())

    def _hear(self, ring: Ring, detector: Detector) -> None:
        overwritten_before = ring.overwritten
        lost, block = ring.read(int(TURN_SECONDS * ring.rate))
        self._stalled = False
        if dropped := ring.overwritten - overwritten_before:
            self.dropped_seconds += dropped / ring.rate
            self.last_drop = time.monotonic()
        if lost:
            self._pass_on(detector.skip(lost))
        self._pass_on(detector.feed(block))
        ring.wanted = detector.segmenter.wanted
        self.received_seconds += len(block) / ring.rate
        self.recent.append((self.received_seconds, block))
        self.meter.measure(block, ring.rate)

    def _pass_on(self, events: list[Event]) -> None:
        for event in events:
            age_seconds = 0.0
            if isinstance(event, Alert) and self._ring:
                self.events[event.label] += 1
                age_seconds = self._ring.age_seconds(event.start)
            self._deliver(self, event, age_seconds)
