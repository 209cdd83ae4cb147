"""Home Assistant misses what is published before its birth message, so alerts wait for that."""

import os
import time
from contextlib import suppress
from pathlib import Path

# It tries the broker every 10 s, and is born 5 s after the last discovery message.
BIRTH_SECONDS = 25.0


class Hub:
    """The file remembers that there is one, since a birth message is not retained."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_known = os.path.exists(path)
        self._expected_until = 0.0
        self._missed: list[tuple[str, str]] = []

    @property
    def is_awaited(self) -> bool:
        return self._is_known and time.monotonic() < self._expected_until

    def expect_birth(self) -> None:
        self._expected_until, self._missed = time.monotonic() + BIRTH_SECONDS, []

    def note_alert(self, topic: str, payload: str) -> None:
        """A hub that started before osard is first heard of after an outage, too late to wait."""
        if time.monotonic() < self._expected_until:
            self._missed.append((topic, payload))

    def saw_birth(self, is_fresh: bool) -> list[tuple[str, str]]:
        """The alerts that it missed. A retained birth may be from before the broker went."""
        self._remember()
        if not is_fresh:
            return []
        missed = self._missed if self.is_awaited else []
        self._expected_until, self._missed = 0.0, []
        return missed

    def _remember(self) -> None:
        if not self._is_known:
            self._is_known = True
            with suppress(OSError):  # the journal reports a failing disk
                self._path.touch()
