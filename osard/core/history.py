"""The last few seconds of audio, kept without copying until someone asks for a part."""

from collections import deque

import numpy as np

from osard.core.types import Floats


class History:
    def __init__(self, keep_samples: int) -> None:
        self._keep = keep_samples
        self._blocks: deque[tuple[int, Floats]] = deque()
        self.length = 0
        self.kept_from: int | None = None  # someone will ask for audio this old

    def append(self, block: Floats) -> None:
        oldest = self.length - self._keep
        if self.kept_from is not None:
            oldest = min(oldest, self.kept_from)
        while len(self._blocks) > 1 and self._blocks[1][0] < oldest:
            self._blocks.popleft()
        self._blocks.append((self.length, block))
        self.length += len(block)

    def between(self, start: int, stop: int) -> Floats:
        """Zeros stand for lost audio, and for what lies before the first sample or after the last."""
        samples = np.zeros(stop - start, np.float32)
        for first, block in reversed(self._blocks):
            low, high = max(first, start), min(first + len(block), stop)
            if low < high:
                samples[low - start : high - start] = block[low - first : high - first]
            if first <= start:
                break
        return samples
