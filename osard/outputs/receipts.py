"""What the broker made of each message: taken, refused, or so large that the connection broke."""

import math
import time
from typing import NamedTuple

# Mosquitto ends the connection over a message that is too large, and need not say its limit.
SUSPECT_BYTES, SUSPECT_SECONDS = 500, 2.0


class Sent(NamedTuple):
    topic: str
    size_bytes: int
    at: float


class Receipts:
    def __init__(self) -> None:
        self.largest_bytes = math.inf  # as learnt from broken connections
        self.refused: dict[str, str] = {}  # topics with their reasons, replaced whole
        self.has_relented = False  # so all that was refused is worth sending again
        self._unanswered: dict[int, Sent] = {}
        self._last_suspect: str | None = None

    def expect(self, number: int, topic: str, size_bytes: int) -> None:
        self._unanswered[number] = Sent(topic, size_bytes, time.monotonic())

    def settle(self, number: int, refusal: str | None) -> None:
        if (sent := self._unanswered.pop(number, None)) is None:
            return
        if refusal:
            self.refused = self.refused | {sent.topic: refusal}
        elif sent.topic in self.refused:
            self.refused, self.has_relented = {}, True

    def connection_ended(self) -> None:
        """Once may be chance. Twice in a row just after the same large message is a limit."""
        recent = [s for s in self._unanswered.values() if time.monotonic() - s.at < SUSPECT_SECONDS]
        suspect = max(recent, key=lambda sent: sent.size_bytes, default=None)
        if suspect is None or suspect.size_bytes < SUSPECT_BYTES:
            self.largest_bytes, self._last_suspect = math.inf, None
        elif suspect.topic == self._last_suspect:
            self.largest_bytes, self._last_suspect = 0.9 * suspect.size_bytes, None
        else:
            self._last_suspect = suspect.topic
        self._unanswered, self.refused = {}, {}

    @property
    def complaint(self) -> str | None:
        """It names only the first topic, so that it is one problem and not many."""
        for topic, reason in self.refused.items():
            return f"refuses what is published on {topic}: {reason}"
        return None
