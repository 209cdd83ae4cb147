"""When windows are taken: while anything is audible, so that a quiet room costs nothing more."""

import numpy as np

from osard.core.history import History
from osard.core.spectra import FINE_KEPT_SECONDS, FINE_SECONDS, STEPS_PER_DB, Bytes, Spectra, Window
from osard.core.tuned import AUDIBLE_DB, AWAKE_SECONDS, FAINT_DB

TONE_FRAMES = 20  # a chunk, and what led up to it
TONE_DB, TONE_RISE_DB = 9, 9


def holds_new_tone(fine: Bytes) -> bool:
    """Whether a bin stands over its neighbours for three frames, and over its own quieter ones."""
    lasting = np.minimum(np.minimum(fine[:-2], fine[1:-1]), fine[2:]).max(axis=0)
    bins = np.flatnonzero(lasting[1] > TONE_DB * STEPS_PER_DB)
    quiet = np.sort(fine[:, 0, bins], axis=0)[len(fine) // 5]
    return bool((lasting[0, bins] > quiet + float(TONE_RISE_DB * STEPS_PER_DB)).any())


class Windows:
    def __init__(self, history: History, rate: int) -> None:
        self._history, self._rate = history, rate
        self.restart(0)

    def restart(self, position: int) -> None:
        """What sounds when an input opens looks like its background, so listen to that too."""
        self._spectra = Spectra(self._history, self._rate)
        self._awake_until = self._audible_until = position + FINE_KEPT_SECONDS * self._rate
        self._last = position
        self._left: dict[object, object] = {}

    def stay_awake(self, position: int) -> None:
        self._awake_until = max(self._awake_until, position + AWAKE_SECONDS * self._rate)

    def stir(self, position: int, rise_db: float) -> None:
        """Rain and wind rise a little all the time; a faint sound counts if it is a tone."""
        if rise_db > AUDIBLE_DB:
            self.wake(position)
        elif rise_db > FAINT_DB and holds_new_tone(
            self._spectra.fine.latest(position, TONE_FRAMES)
        ):
            self.stay_awake(position)

    def wake(self, position: int) -> None:
        self._audible_until = max(self._audible_until, position + AWAKE_SECONDS * self._rate)
        self.stay_awake(position)

    def is_awake(self, position: int) -> bool:
        return position <= self._awake_until

    def take(self, position: int) -> Window | None:
        """None if it would hold no new frame."""
        new_seconds = (position - self._last) / self._rate
        if new_seconds < FINE_SECONDS:
            return None
        window = Window(
            self._spectra, position, new_seconds, position > self._audible_until, self._left
        )
        self._last, self._left = position, window.for_next
        return window
