"""The buffer between one capture thread and the classifier.

Invariants:
- A write never waits. When the reader lags, the oldest audio is overwritten and counted.
- Every sample written is either read once, in order, or reported as lost at the place it had.
- A gap takes up positions and no room, so a position here is the same position in the detector.
"""

import threading
import time
from collections import deque

import numpy as np

from osard.core.types import Floats

CAPACITY_SECONDS = 8


class Ring:
    def __init__(self, rate: int, wake: threading.Event, capacity: int | None = None) -> None:
        self.rate = rate
        self.written = 0  # the position after the last sample
        self.wanted = 0  # the reader has nothing to do before this position is written
        self.overwritten = 0
        self.closed = False
        self.last_write = time.monotonic()
        self._samples = np.empty(capacity or CAPACITY_SECONDS * rate, np.float32)
        self._stored = self._read = 0  # these count samples alone
        self._gaps: deque[tuple[int, int]] = deque()  # before which sample, and how long
        self._wake = wake
        self._lock = threading.Lock()
        self._start = 0  # the sample that lies at the front of the array

    @property
    def waiting(self) -> int:
        return self._stored - self._read

    @property
    def is_due(self) -> bool:
        return self.written >= self.wanted and self._stored > self._read

    @property
    def free(self) -> int:
        return len(self._samples) - self.waiting

    def write(self, block: Floats, lost_before: int = 0, age_seconds: float = 0) -> None:
        capacity = len(self._samples)
        kept = block[-capacity:]
        with self._lock:
            if not self.waiting:  # a reader that keeps up touches only the first pages of memory
                self._start = self._stored
            if lost_before:
                self._gaps.append((self._stored, lost_before))
            at = (self._stored + len(block) - len(kept) - self._start) % capacity
            fits = min(len(kept), capacity - at)
            self._samples[at : at + fits] = kept[:fits]
            if fits < len(kept):
                self._samples[: len(kept) - fits] = kept[fits:]
            self._stored += len(block)
            self.written += lost_before + len(block)
            self.last_write = time.monotonic() - age_seconds
        if self.written >= self.wanted:
            self._wake.set()

    def read(self, most: int) -> tuple[int, Floats]:
        """How many samples were lost, and those that follow them up to the next gap."""
        capacity = len(self._samples)
        with self._lock:
            lost = max(self.waiting - capacity, 0)
            self._read += lost
            self.overwritten += lost
            while self._gaps and self._gaps[0][0] <= self._read:
                lost += self._gaps.popleft()[1]
            if self._gaps:
                most = min(most, self._gaps[0][0] - self._read)
            count, at = min(self.waiting, most), (self._read - self._start) % capacity
            block = np.concatenate(
                [self._samples[at : at + count], self._samples[: max(at + count - capacity, 0)]]
            )
            self._read += count
        return lost, block

    def close(self) -> None:
        self.closed = True
        self._wake.set()

    def age_seconds(self, position: int) -> float:
        """How long ago a sample was captured. Counting back from the last write cancels drift."""
        with self._lock:
            return time.monotonic() - self.last_write + (self.written - position) / self.rate
