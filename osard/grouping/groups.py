"""Groups unknown sounds as they arrive.

Each arrival regroups the recent sounds, so that an early guess can be mended.
An id stays with the group that holds most of the sounds announced with it, and what a person has
split stays split.
"""

import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from osard.core.types import Floats
from osard.errors import UserError
from osard.grouping.clustering import clusters_of

MOST_SOUNDS, MOST_MEMBERS = 256, 24


@dataclass(eq=False)
class _Member:
    event: dict[str, Any]
    vector: Floats
    group: str = ""
    announced: str = ""  # the group that its alert named
    heard: int = 1  # it also stands for older members that made way
    pin: int = 0


def _new_id() -> str:
    return secrets.token_hex(3)


def _sounds_like(members: Sequence[_Member]) -> str:
    """The commonest guesses, since the backbone's guess at any one sound is often wild."""
    guesses = filter(None, (member.event.get("sounds_like") for member in members))
    votes = Counter(name for guess in guesses for name in guess.split(", "))
    return ", ".join(name for name, _ in votes.most_common(2))


class Groups:
    def __init__(self) -> None:
        self._members: list[_Member] = []  # oldest first
        self._likeness: Floats = np.zeros((0, 0), np.float32)
        self._lock = threading.Lock()

    def add(self, event: dict[str, Any], vector: Floats) -> tuple[str, int]:
        """The event's group, and how often that has been heard."""
        with self._lock:
            row = [
                float(other.vector @ vector) if len(other.vector) == len(vector) else 0
                for other in self._members
            ]
            self._likeness = np.pad(self._likeness, (0, 1))
            self._likeness[-1] = self._likeness[:, -1] = [*row, 1]
            self._members.append(newest := _Member(event, vector.astype(np.float32)))
            self._regroup()
            newest.announced = newest.group
            group = self._by_group()[newest.group]
            heard = sum(member.heard for member in group)
            if len(group) > MOST_MEMBERS:
                oldest, heir = group[:2]
                heir.heard += oldest.heard
                heir.pin = heir.pin or oldest.pin
                self._drop([oldest])
            self._drop(self._members[:-MOST_SOUNDS])
            return newest.group, heard

    def listing(self) -> list[dict[str, Any]]:
        """The group heard last comes first."""
        with self._lock:
            groups = self._by_group()
            order = dict.fromkeys(member.group for member in reversed(self._members))
        return [
            {
                "id": name,
                "heard": sum(m.heard for m in groups[name]),
                "sounds_like": _sounds_like(groups[name]),
                "events": [m.event for m in groups[name]],
            }
            for name in order
        ]

    def events_of(self, group_id: str) -> list[str]:
        with self._lock:
            if members := self._by_group().get(group_id):
                return [member.event["id"] for member in members]
        raise UserError(f"there is no group {group_id!r}; `osard groups` lists them")

    def remove(self, event_ids: Collection[str]) -> int:
        with self._lock:
            chosen = self._members_among(event_ids)
            self._drop(chosen)
        return len(chosen)

    def split(self, event_ids: Collection[str]) -> str:
        """Moves the events to a group of their own, and gives its id."""
        with self._lock:
            chosen = self._members_among(event_ids)
            if not chosen:
                raise UserError("none of those events is in a group")
            left = [members for members in self._by_group().values() if set(members) & set(chosen)]
            for pin, members in enumerate(
                [*left, chosen], 1 + max(member.pin for member in self._members)
            ):
                for member in members:
                    member.pin = pin
            name = _new_id()
            for member in chosen:
                member.group = member.announced = name
            return name

    def _members_among(self, event_ids: Collection[str]) -> list[_Member]:
        return [member for member in self._members if member.event["id"] in event_ids]

    def _by_group(self) -> dict[str, list[_Member]]:
        groups: dict[str, list[_Member]] = {}
        for member in self._members:
            groups.setdefault(member.group, []).append(member)
        return groups

    def _regroup(self) -> None:
        pins = np.array([member.pin for member in self._members])
        clusters = clusters_of(self._likeness, pins).tolist()
        names: dict[int, str] = defaultdict(_new_id)
        for held in ([m.announced for m in self._members], [m.group for m in self._members]):
            for (cluster, name), _ in Counter(zip(clusters, held, strict=True)).most_common():
                if name and cluster not in names and name not in names.values():
                    names[cluster] = name
        for cluster, member in zip(clusters, self._members, strict=True):
            member.group = names[cluster]

    def _drop(self, doomed: Sequence[_Member]) -> None:
        if doomed:
            kept = [at for at, member in enumerate(self._members) if member not in doomed]
            self._members = [self._members[at] for at in kept]
            self._likeness = self._likeness[np.ix_(kept, kept)]
