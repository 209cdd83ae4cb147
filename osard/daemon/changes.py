"""The changes that undo can take back besides the model's: settings, and what left the inbox.

Each is filed under the model step during which it was made, so the two kinds unwind in one order,
even when the model is changed from outside.
"""

import secrets
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NotRequired, TypedDict

from osard.storage.models import Manifest

MOST_KEPT = 50


class ChangeView(TypedDict):
    id: str
    text: str


class Done(TypedDict):
    note: str
    change: NotRequired[str]  # for undo


@dataclass(frozen=True, eq=False)
class Change:
    text: str
    revert: Callable[[], object]
    is_possible: Callable[[], bool]
    step: object
    id: str = field(default_factory=lambda: secrets.token_hex(4))


def _step(manifest: Manifest | None) -> object:
    """Not the version: a step that is rebuilt keeps its place under a new number."""
    return manifest and (manifest.parent, manifest.note)


class Changes:
    def __init__(self, current: Callable[[], Manifest | None]) -> None:
        self._current = current
        self._changes: deque[Change] = deque(maxlen=MOST_KEPT)
        self._lock = threading.Lock()

    def add(
        self,
        text: str,
        revert: Callable[[], object],
        is_possible: Callable[[], bool] = lambda: True,
    ) -> str:
        with self._lock:
            self._changes.append(
                change := Change(text, revert, is_possible, _step(self._current()))
            )
        return change.id

    def model_step(self) -> ChangeView | None:
        manifest = self._current()
        if manifest is None or manifest.parent is None:
            return None
        return {"id": f"version {manifest.version}", "text": manifest.note}

    def latest(self) -> ChangeView | None:
        step = _step(self._current())
        change = self._newest(lambda change: change.step == step)
        return {"id": change.id, "text": change.text} if change else self.model_step()

    def take(self, change_id: str) -> Change | None:
        """None for a step of the model, and for a change that someone else has taken back."""
        with self._lock:
            if change := self._newest(lambda change: change.id == change_id):
                self._changes.remove(change)
        return change

    def clear(self) -> None:
        with self._lock:
            self._changes.clear()

    def _newest(self, fits: Callable[[Change], bool]) -> Change | None:
        return next(
            (c for c in reversed(self._changes.copy()) if fits(c) and c.is_possible()), None
        )
