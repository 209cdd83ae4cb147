"""Unknown sounds that wait for a name. A worker of its own groups them and keeps them on disk."""

import secrets
import threading
import time
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from osard.backbone.network import Backbone
from osard.core.types import Look
from osard.daemon.lanes import Lane
from osard.errors import UserError
from osard.grouping.groups import Groups, Reason
from osard.grouping.likeness import fingerprint
from osard.grouping.stored import GroupsFile
from osard.recognisers.model import trial_look

MOST_QUEUED = 200
UNDO_DISMISSAL_SECONDS = 600.0


class Placing(NamedTuple):
    group: str
    heard: int
    is_ignored: bool = False


class Inbox:
    def __init__(self, path: Path) -> None:
        self.backbone: Backbone | None = None
        self.deciding = threading.RLock()  # held from checking that sounds wait to acting on them
        self._file = GroupsFile(path)
        self.groups: Groups = self._file.load()
        self._lane = Lane("grouping", MOST_QUEUED)
        self._lane.offer(partial(fingerprint, trial_look(0), None))  # so the first alert is prompt
        self._dismissed_at: dict[str, float] = {}

    @property
    def fault(self) -> str | None:
        return self._file.fault

    def offer(
        self, event: dict[str, Any], look: Look, tell: Callable[[Placing | None], object]
    ) -> bool:
        """If there is room, `tell` is called: with None where grouping failed."""
        return self._lane.offer(partial(self._place, event, look, tell))

    def mark_unusual(self, event_id: str) -> None:
        self._lane.offer(partial(self.groups.mark_unusual, event_id))

    def check_waiting(self, event_ids: Collection[str]) -> None:
        if set(event_ids) - set(self.groups.waiting()):
            raise UserError(
                "those sounds are no longer waiting: they were taught or dismissed elsewhere, or "
                "made way for newer ones"
            )

    def put_aside(self, event_ids: Collection[str], reason: Reason, key: str = "") -> str:
        """Gives the key under which they can be brought back."""
        key = key or secrets.token_hex(3)
        with self.deciding:
            if self.groups.put_aside(event_ids, reason, key) and reason == Reason.DISMISSED:
                self._dismissed_at[key] = time.monotonic()
        self.save()
        return key

    def bring_back(self, key: str) -> None:
        with self.deciding:
            self.groups.bring_back(key)
            self._dismissed_at.pop(key, None)
        self.save()

    def expire_dismissed(
        self, erase_audio: Callable[[Collection[str]], object], every: bool = False
    ) -> None:
        """Those that were dismissed too long ago to be undone, or before this run."""
        now = time.monotonic()
        with self.deciding:
            for key, events in self.groups.aside(Reason.DISMISSED).items():
                if (
                    every
                    or now - self._dismissed_at.get(key, -float("inf")) > UNDO_DISMISSAL_SECONDS
                ):
                    erase_audio([event["id"] for event in events])
                    self.groups.discard(key)
                    self._dismissed_at.pop(key, None)

    def save(self) -> None:
        """For what a person did. What was only heard is saved as often as the disk can spare."""
        self._file.save(self.groups)

    def save_when_due(self) -> None:
        if self._file.is_due(self.groups):
            self._lane.offer(self.save)

    def settle(self, seconds: float) -> None:
        self._lane.settle(seconds)

    def _place(
        self, event: dict[str, Any], look: Look, tell: Callable[[Placing | None], object]
    ) -> None:
        placing, backbone = None, self.backbone
        try:
            vector, made_by = fingerprint(look, backbone), backbone.id if backbone else ""
            if ignored := self.groups.ignoring(vector, made_by):
                placing = Placing(*ignored, is_ignored=True)
            else:
                placing = Placing(*self.groups.add(event, vector, made_by))
        finally:
            tell(placing)
