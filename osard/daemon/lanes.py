"""A worker with a short queue, which no exception ends."""

import logging
import queue
import threading
from collections.abc import Callable


class Lane(threading.Thread):
    def __init__(self, name: str, length: int) -> None:
        super().__init__(name=name, daemon=True)
        self._length = length
        self._work: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self.start()

    def offer(self, work: Callable[[], object]) -> bool:
        if has_room := self._work.qsize() < self._length:
            self._work.put(work)
        return has_room

    def settle(self, seconds: float) -> None:
        """Wait, but no longer than this, for the work that has been offered so far."""
        if self.offer((done := threading.Event()).set):
            done.wait(seconds)

    def run(self) -> None:
        while True:
            try:
                self._work.get()()
            except Exception:
                logging.getLogger(__name__).exception(
                    "the %s worker failed, and goes on", self.name
                )
