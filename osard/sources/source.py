"""A capture thread that keeps one input open for ever, and fills a ring for each connection."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager

from osard.config.schema import SourceConfig
from osard.errors import UserError
from osard.sources import inputs
from osard.sources.decoding import Recording, at_working_rate
from osard.sources.ring import Ring

RETRY_SECONDS = (0.5, 1.0, 2.0, 3.0)
CAUGHT_UP_SECONDS = 0.002  # a read that took this long had to wait for the input


class Source(threading.Thread):
    def __init__(self, name: str, config: SourceConfig, wake: threading.Event) -> None:
        super().__init__(name=name, daemon=True)
        self.config = config
        self.rings: deque[Ring] = deque()  # the classifier removes each once it is closed and read
        self.fault: str | None = None
        self.reconnects = 0
        self.overflows = 0  # times that the driver dropped audio before osard saw it
        self.finished = False
        self.started_at = time.monotonic()
        self._wake = wake
        self._stopping = threading.Event()
        self.interrupt: Callable[[], None] = lambda: None

    def stop(self) -> None:
        self._stopping.set()
        self.interrupt()

    def run(self) -> None:
        failures = 0
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                with self._open() as recording:
                    self._capture(at_working_rate(recording))
                if self.config.file or str(self.config.pipe) == "-":
                    break
                self.fault = "the input ended"
            except (UserError, OSError, ValueError) as error:  # other text may hold a password
                self.fault = (
                    str(error)
                    if isinstance(error, UserError)
                    else f"the input failed: {type(error).__name__}"
                )
                if self.config.file:
                    break
            failures = (
                0 if time.monotonic() - began > 10 else min(failures + 1, len(RETRY_SECONDS) - 1)
            )
            self.reconnects += 1
            self._stopping.wait(RETRY_SECONDS[failures])
        self.finished = True
        self._wake.set()

    def _open(self) -> AbstractContextManager[Recording]:
        if self.config.url:
            from osard.sources.stream import open_stream

            return open_stream(self.config)
        if self.config.device:
            return inputs.open_microphone(self.config, self._count_overflow, self._set_interrupt)
        return (
            inputs.open_pipe(self.config)
            if self.config.pipe
            else inputs.open_paced_file(self.config)
        )

    def _count_overflow(self) -> None:
        self.overflows += 1

    def _set_interrupt(self, interrupt: Callable[[], None]) -> None:
        self.interrupt = interrupt

    def _capture(self, recording: Recording) -> None:
        ring = Ring(recording.rate, self._wake)
        self.rings.append(ring)
        can_wait = self.config.file or self.config.pipe
        try:
            asked = time.monotonic()
            for block in recording.blocks:
                caught_up = time.monotonic() - asked > CAUGHT_UP_SECONDS
                while can_wait and ring.free < len(block) and not self._stopping.wait(0.005):
                    pass
                if self._stopping.is_set():
                    return
                self.fault = None
                ring.write(block)
                if caught_up and not can_wait and len(block) and ring.wanted > ring.written:
                    # Wake-ups cost more than arithmetic: let audio queue up until it is wanted.
                    blocks = math.ceil((ring.wanted - ring.written) / len(block))
                    time.sleep(blocks * len(block) / ring.rate + CAUGHT_UP_SECONDS)
                asked = time.monotonic()
        finally:
            ring.close()
