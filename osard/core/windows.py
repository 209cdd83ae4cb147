"""When windows are taken: while anything is audible, so that a quiet room costs nothing more."""

from osard.core.history import History
from osard.core.spectra import FINE_KEPT_SECONDS, FINE_SECONDS, Spectra, Window
from osard.core.tuned import AWAKE_SECONDS


class Windows:
    def __init__(self, history: History, rate: int) -> None:
        self._history, self._rate = history, rate
        self.restart(0)

    def restart(self, position: int) -> None:
        """What sounds when an input opens looks like its background, so listen to that too."""
        self._spectra = Spectra(self._history, self._rate)
        self._awake_until = position + FINE_KEPT_SECONDS * self._rate
        self._last = position
        self._left: dict[object, object] = {}

    def stay_awake(self, position: int) -> None:
        self._awake_until = max(self._awake_until, position + AWAKE_SECONDS * self._rate)

    def is_awake(self, position: int) -> bool:
        return position <= self._awake_until

    def take(self, position: int) -> Window | None:
        """None if it would hold no new frame."""
        new_seconds = (position - self._last) / self._rate
        if new_seconds < FINE_SECONDS:
            return None
        window = Window(self._spectra, position, new_seconds, self._left)
        self._last, self._left = position, window.for_next
        return window
