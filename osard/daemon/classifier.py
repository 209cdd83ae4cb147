"""The one thread that owns every detector. Changes reach it as a plan, adopted between blocks."""

import threading
import time
from collections.abc import Mapping

from osard.config.sources import SourceConfig
from osard.core.scorer import DetectorConfig
from osard.daemon.listener import Deliver, Listener
from osard.sources.source import Source

Plan = Mapping[str, tuple[SourceConfig, DetectorConfig]]
SWEEP_SECONDS = 0.5


class Classifier(threading.Thread):
    def __init__(self, deliver: Deliver) -> None:
        super().__init__(name="classifier", daemon=True)
        self.listeners: Mapping[str, Listener] = {}  # replaced whole, so other threads may read it
        self.turns = 0
        self._deliver = deliver
        self._wake = threading.Event()
        self._plan: tuple[Plan, threading.Event] | None = None
        self._adopted: tuple[Plan, threading.Event] | None = None

    def follow(self, plan: Plan, wait_seconds: float = 2.0) -> None:
        """An empty plan stops every source and ends its events."""
        adopted = threading.Event()
        self._plan = plan, adopted
        self._wake.set()
        adopted.wait(wait_seconds)

    def retry_sources(self) -> None:
        for listener in self.listeners.values():
            listener.source.retry_now()

    def run(self) -> None:
        sweep_at = 0.0
        while True:
            self._wake.clear()
            if (plan := self._plan) and plan is not self._adopted:
                self._adopt(plan[0])
                self._adopted = plan
                plan[1].set()
            listeners = list(self.listeners.values())
            due = [listener for listener in listeners if listener.is_due]
            if not due or time.monotonic() > sweep_at:  # for the sources that stall or end
                due, sweep_at = listeners, time.monotonic() + SWEEP_SECONDS
            busy = [listener for listener in due if listener.take_turn()]
            self.turns += 1
            if not any(listener.is_due for listener in busy):
                self._wake.wait(SWEEP_SECONDS)

    def _adopt(self, plan: Plan) -> None:
        listeners = {}
        for name, listener in self.listeners.items():
            if name in plan and plan[name][0].capture == listener.source.config.capture:
                listener.adopt(plan[name][1])
                listeners[name] = listener
            else:
                listener.source.stop()
                listener.end_events()
        for name, (config, detector_config) in plan.items():
            if name not in listeners:
                listeners[name] = Listener(
                    Source(name, config, self._wake), detector_config, self._deliver
                )
                listeners[name].source.start()
        self.listeners = listeners
