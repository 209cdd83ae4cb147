"""A capture thread that keeps one input open for ever, and fills a ring with what it gives.

The ring outlasts a connection, and an outage is a gap in it. Only a new rate needs a new ring.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial

import numpy as np

from osard.config.sources import (
    FileConfig,
    MicrophoneConfig,
    NetworkConfig,
    PipeConfig,
    SourceConfig,
    StreamConfig,
    TcpConfig,
)
from osard.core.types import Floats
from osard.errors import UserError
from osard.sources.connection import Connection, Frames, Gap, LoginRefusedError, NoSenderError
from osard.sources.local import open_paced_file, open_pipe
from osard.sources.microphone import Microphone
from osard.sources.mono import MonoConverter
from osard.sources.network import DatagramPort, TcpPort
from osard.sources.ring import Ring

RETRY_SECONDS = (0.5, 1.0, 2.0, 3.0)
# Cameras lock an account after about five wrong passwords in half an hour.
LOGIN_RETRY_SECONDS = (60.0, 600.0, 1800.0)
CAUGHT_UP_SECONDS = 0.002  # a read that took this long had to wait for the input


Opener = Callable[[], AbstractContextManager[Connection]]


def _opener(config: SourceConfig, held: ExitStack) -> Opener:
    """`held` takes what stays open from one connection to the next."""
    match config:
        case TcpConfig():
            return held.enter_context(closing(TcpPort(config))).open
        case NetworkConfig():
            return held.enter_context(closing(DatagramPort(config))).open
        case StreamConfig():
            from osard.sources.stream import Stream

            return Stream(config).open
        case MicrophoneConfig():
            return Microphone(config).open
        case PipeConfig():
            return partial(open_pipe, config)
        case FileConfig():
            return partial(open_paced_file, config)
    raise TypeError(type(config))


class _Batch:
    """Pieces that wait until the classifier has a use for them, to be converted at once."""

    def __init__(self) -> None:
        self._pieces: list[Frames] = []
        self.seconds = self.arrived = 0.0

    def fits(self, piece: Frames) -> bool:
        first = self._pieces[0] if self._pieces else piece
        return bool(piece.shape[1] == first.shape[1] and piece.dtype == first.dtype)

    def add(self, piece: Frames, seconds: float) -> None:
        self._pieces.append(piece)
        self.seconds, self.arrived = self.seconds + seconds, time.monotonic()

    def take(self) -> Frames:
        pieces, self._pieces, self.seconds = self._pieces, [], 0.0
        return np.concatenate(pieces)


class Source(threading.Thread):
    def __init__(self, name: str, config: SourceConfig, wake: threading.Event) -> None:
        super().__init__(name=name, daemon=True)
        self.config = config
        self.rings: deque[Ring] = deque()  # the classifier removes each once it is closed and read
        self.connected = False  # from a connection's first audio to its end
        self.connection: Connection | None = None  # the latest, also when it has ended
        self.fault: str | None = None
        self.reconnects = self.gaps = self.overflows = 0
        self.gap_seconds = 0.0
        self.finished = False
        self.started_at = time.monotonic()
        self._wake = wake
        self._stopping = threading.Event()
        self._retry = threading.Event()
        self._lost_seconds = 0.0  # since the last write

    def stop(self) -> None:
        self._stopping.set()
        self._retry.set()

    def retry_now(self) -> None:
        self._retry.set()

    def run(self) -> None:
        with ExitStack() as held:
            self._keep_open(_opener(self.config, held))
        if self.rings:
            self.rings[-1].close()
        self.finished = True
        self._wake.set()

    def _keep_open(self, open_input: Opener) -> None:
        config, failures, refusals = self.config, 0, 0
        is_file = isinstance(config, FileConfig)
        while not self._stopping.is_set():
            began, is_refused = time.monotonic(), False
            try:
                with open_input() as connection:
                    refusals = 0
                    self._capture(connection)
                if is_file or (isinstance(config, PipeConfig) and config.is_standard_input):
                    break
                self.fault = "the input ended"
            except NoSenderError as error:
                self.fault = str(error)
                continue
            except UserError as error:
                self.fault, is_refused = str(error), isinstance(error, LoginRefusedError)
            except (OSError, ValueError) as error:  # its text may hold a password
                self.fault = f"the input failed: {type(error).__name__}"
            if is_file:
                break
            self.reconnects += 1
            if is_refused:
                self._pause(LOGIN_RETRY_SECONDS, refusals)
                refusals += 1
            else:
                failures = 0 if time.monotonic() - began > 10 else failures + 1
                self._pause(RETRY_SECONDS, failures)

    def _pause(self, schedule: tuple[float, ...], step: int) -> None:
        self._retry.wait(schedule[min(step, len(schedule) - 1)])
        self._retry.clear()

    def _ring_for(self, rate: int) -> Ring:
        if not self.rings or self.rings[-1].rate != rate:
            last = self.rings[-1] if self.rings else None
            self.rings.append(Ring(rate, self._wake))
            if last:
                self.rings[-1].last_write = last.last_write
                last.close()
        return self.rings[-1]

    def _capture(self, connection: Connection) -> None:
        converter = MonoConverter(connection.rate, self.config.channel)
        ring = self._ring_for(converter.rate)
        after_outage, self.connection = self.connection is not None, connection
        batch = _Batch()

        def pass_on(last: bool = False) -> None:
            age_seconds = time.monotonic() - batch.arrived
            if batch.seconds:
                self._write(ring, converter.feed(batch.take()), connection, age_seconds)
            if last:
                self._write(ring, converter.flush(), connection, age_seconds)

        with ExitStack() as at_the_end:
            at_the_end.callback(setattr, self, "connected", False)
            at_the_end.callback(pass_on, last=True)
            asked = time.monotonic()
            for piece in connection.pieces:
                waited = time.monotonic() - asked
                if self._stopping.is_set():
                    return
                if isinstance(piece, Gap):
                    pass_on(last=True)
                    self._lost_seconds += piece.seconds
                    self.overflows += piece.is_overflow
                    continue
                seconds = len(piece) / connection.rate
                if after_outage or (self.connected and waited > connection.stall_seconds):
                    pass_on()
                    # Only the clock knows how long that was.
                    paused = time.monotonic() - ring.last_write - seconds
                    self._lost_seconds = max(self._lost_seconds, paused, 1 / ring.rate)
                    after_outage = False
                elif not batch.fits(piece):
                    pass_on()
                batch.add(piece, seconds)
                missing = (ring.wanted - ring.written) / ring.rate - batch.seconds
                if missing <= 0 or connection.can_wait or not self.connected:
                    pass_on()
                elif waited > CAUGHT_UP_SECONDS and seconds:  # wake-ups cost more than arithmetic
                    time.sleep(math.ceil(missing / seconds) * seconds + CAUGHT_UP_SECONDS)
                asked = time.monotonic()

    def _write(self, ring: Ring, block: Floats, connection: Connection, age_seconds: float) -> None:
        if not len(block):
            return
        while connection.can_wait and ring.free < len(block) and not self._stopping.wait(0.005):
            pass
        lost, self._lost_seconds = round(self._lost_seconds * ring.rate), 0.0
        if lost:
            self.gaps += 1
            self.gap_seconds += lost / ring.rate
        ring.write(block, lost, age_seconds)
        self.connected, self.fault = True, None
