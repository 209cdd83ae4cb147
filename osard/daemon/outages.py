"""When each input was away, so that an outage still shows once it is over."""

import time
from collections import defaultdict, deque
from typing import TypedDict

from osard.storage.journal import iso_time

MOST_KEPT = 10


class Outage(TypedDict):
    began: str
    ended: str | None
    problem: str


class Outages:
    def __init__(self) -> None:
        self._outages: dict[str, deque[Outage]] = defaultdict(lambda: deque(maxlen=MOST_KEPT))

    def note(self, source: str, problem: str | None) -> None:
        """`problem` is why the input is away, or None while it is not."""
        outages = self._outages[source]
        is_open = bool(outages) and outages[-1]["ended"] is None
        if problem and not is_open:
            outages.append({"began": iso_time(time.time()), "ended": None, "problem": problem})
        elif is_open and not problem:
            outages[-1]["ended"] = iso_time(time.time())

    def of(self, source: str) -> list[Outage]:
        return list(self._outages.get(source, ()))
