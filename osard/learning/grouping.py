"""Groups unknown sounds by similarity as they arrive."""

import secrets
import threading
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from osard.core.segmenter import LOOK_SECONDS, SCAN_STAGE
from osard.core.types import Floats, Look
from osard.errors import UserError
from osard.recognisers.embedding import LAYER_SIZE, SPECTRAL_SIZE, embed
from osard.recognisers.yamnet import Yamnet

MOST_GROUPS, MOST_MEMBERS = 100, 20
LEAST_SIMILARITY = {"embedding": 0.62, "spectral": 0.9}


@dataclass(eq=False)
class Group:
    id: str = field(default_factory=lambda: secrets.token_hex(3))
    heard: int = 0
    members: deque[tuple[dict[str, Any], Floats]] = field(
        default_factory=lambda: deque(maxlen=MOST_MEMBERS)
    )
    centre: Floats = field(default_factory=lambda: np.zeros(0))

    def recentre(self) -> None:
        self.centre = np.mean([vector for _, vector in self.members], axis=0, dtype=np.float32)


def fingerprint(look: Look, yamnet: Yamnet | None) -> Floats:
    """Of the sound's first second, with unit length."""
    vector = embed(
        replace(look, samples=look.samples[: round(LOOK_SECONDS[SCAN_STAGE] * look.rate)]), yamnet
    )
    vector = vector[SPECTRAL_SIZE : SPECTRAL_SIZE + 2 * LAYER_SIZE] if yamnet else vector
    vector = vector - vector.mean()
    return np.asarray(vector / (np.linalg.norm(vector) + 1e-9))


class Groups:
    """A sound joins the group whose members it is most like on average, if it is like enough."""

    def __init__(self) -> None:
        self._groups: list[Group] = []  # the one heard longest ago comes first
        self._lock = threading.Lock()

    def add(self, event: dict[str, Any], look: Look, yamnet: Yamnet | None) -> Group:
        vector, least = (
            fingerprint(look, yamnet),
            LEAST_SIMILARITY["embedding" if yamnet else "spectral"],
        )
        with self._lock:
            likeness = [
                float(g.centre @ vector) if len(g.centre) == len(vector) else -1
                for g in self._groups
            ]
            group = (
                self._groups.pop(int(np.argmax(likeness)))
                if max(likeness, default=-1) >= least
                else Group()
            )
            group.heard += 1
            group.members.append((event, vector.astype(np.float16)))
            group.recentre()
            self._keep(group)
            return group

    def listing(self) -> list[dict[str, Any]]:
        with self._lock:
            return [
                {"id": g.id, "heard": g.heard, "events": [event for event, _ in g.members]}
                for g in reversed(self._groups)
            ]

    def events_of(self, group_id: str) -> list[str]:
        for group in self.listing():
            if group["id"] == group_id:
                return [event["id"] for event in group["events"]]
        raise UserError(f"there is no group {group_id!r}; `osard groups` lists them")

    def remove(self, event_ids: Collection[str]) -> Group:
        """The events are taken out of their groups, and given back as a new one."""
        taken = Group()
        with self._lock:
            for group in self._groups:
                for member in [member for member in group.members if member[0]["id"] in event_ids]:
                    taken.members.append(member)
                    taken.heard += 1
                    group.heard -= 1
                group.members = deque(
                    (m for m in group.members if m[0]["id"] not in event_ids), MOST_MEMBERS
                )
                if group.members:
                    group.recentre()
            self._groups = [group for group in self._groups if group.members]
        return taken

    def split(self, event_ids: Collection[str]) -> Group:
        group = self.remove(event_ids)
        if not group.members:
            raise UserError("none of those events is in a group")
        with self._lock:
            group.recentre()
            self._keep(group)
        return group

    def _keep(self, group: Group) -> None:
        self._groups.append(group)
        if len(self._groups) > MOST_GROUPS:  # of the older half, the one heard least
            self._groups.remove(min(self._groups[: MOST_GROUPS // 2], key=lambda old: old.heard))
