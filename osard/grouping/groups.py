"""Groups unknown sounds as they arrive.

Each arrival regroups the recent sounds, so that an early guess can be mended.
An id stays with the group that holds most of the sounds announced with it, and what a person has
split stays split. Sounds that were taught, dismissed or ignored are put aside, and can come back.
"""

import secrets
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from itertools import chain
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from osard.core.types import Floats
from osard.errors import UserError
from osard.grouping.clustering import clusters_of
from osard.grouping.vectors import Vector

MOST_SOUNDS, MOST_MEMBERS = 256, 24
MOST_TAUGHT, MOST_IGNORED = 100, 500  # of the sounds that are put aside
# To a group of three office sounds, 53% of later ones of their kind and 1.6% of others are so alike.
IGNORED_LIKENESS = 0.4
Event = dict[str, Any]


class Reason(StrEnum):
    TAUGHT = auto()
    DISMISSED = auto()
    IGNORED = auto()  # there was no audio to teach, so their vectors stand in


class Group(TypedDict):
    id: str
    heard: int
    first_heard: str | None
    last_heard: str | None
    unusual: bool
    sounds_like: str
    events: list[Event]


@dataclass(eq=False)
class _Member:
    event: Event
    vector: Vector
    serial: int
    first_heard: str | None
    group: str = ""
    announced: str = ""  # the group that its alert named
    heard: int = 1  # it also stands for older members that made way
    pin: int = 0
    unusual: bool = False
    aside: str = ""  # the key under which it was put aside
    reason: str = ""


def _new_id() -> str:
    return secrets.token_hex(3)


def sounds_like(events: Sequence[Event]) -> str:
    """The commonest guesses, since the backbone's guess at any one sound is often wild."""
    guesses = filter(None, (event.get("sounds_like") for event in events))
    votes = Counter(name for guess in guesses for name in guess.split(", "))
    return ", ".join(name for name, _ in votes.most_common(2))


def _described(name: str, members: Sequence[_Member]) -> Group:
    events = [member.event for member in members]
    return {
        "id": name,
        "heard": sum(member.heard for member in members),
        "first_heard": min(filter(None, (m.first_heard for m in members)), default=None),
        "last_heard": events[-1].get("time"),
        "unusual": any(member.unusual for member in members),
        "sounds_like": sounds_like(events),
        "events": events,
    }


class Groups:
    def __init__(self) -> None:
        self.revision = 0  # rises with every change
        self._members: list[_Member] = []  # oldest first
        self._aside: list[_Member] = []  # in the order in which they were put there
        self._likeness: Floats = np.zeros((0, 0), np.float32)
        self._lock = threading.Lock()

    @classmethod
    def from_stored(cls, sounds: Sequence[dict[str, Any]], sketches: NDArray[np.int8]) -> Self:
        groups = cls()
        for sound, sketched in zip(sounds, sketches, strict=True):
            member = _Member(**sound)
            member.vector = Vector(sketched=sketched, **sound["vector"])
            if member.aside:
                groups._aside.append(member)
            else:
                groups._append(member)
        return groups

    def to_stored(self) -> tuple[list[dict[str, Any]], NDArray[np.int8]]:
        with self._lock:
            members = [*self._members, *self._aside]
            sounds = [
                vars(m) | {"vector": {"backbone": m.vector.backbone, "length": m.vector.length}}
                for m in members
            ]
        return sounds, np.array([member.vector.sketched for member in members], np.int8)

    def add(self, event: Event, vector: Floats, backbone: str = "") -> tuple[str, int]:
        """The event's group, and how often that has been heard."""
        with self._lock:
            self.revision += 1
            serial = 1 + max((m.serial for m in chain(self._members, self._aside)), default=0)
            newest = _Member(event, Vector.of(vector, backbone), serial, event.get("time"))
            self._append(newest)
            try:
                self._regroup()
            except Exception:
                self._drop([newest])
                raise
            newest.announced = newest.group
            group = self._by_group()[newest.group]
            heard = sum(member.heard for member in group)
            if len(group) > MOST_MEMBERS:
                oldest, heir = group[:2]
                heir.heard += oldest.heard
                heir.pin, heir.first_heard = heir.pin or oldest.pin, oldest.first_heard
                self._drop([oldest])
            self._drop(self._members[:-MOST_SOUNDS])
            return newest.group, heard

    def ignoring(self, vector: Floats, backbone: str) -> tuple[str, int] | None:
        """The ignored group that this is very like, and how often that has been heard."""
        new = Vector.of(vector, backbone)
        with self._lock:
            for key, members in self._by_key(Reason.IGNORED).items():
                if np.mean([m.vector.likeness(new) for m in members]) >= IGNORED_LIKENESS:
                    self.revision += 1
                    members[-1].heard += 1
                    return key, sum(member.heard for member in members)
        return None

    def mark_unusual(self, event_id: str) -> None:
        with self._lock:
            self.revision += 1
            for member in self._members_among([event_id]):
                member.unusual = True

    def listing(self) -> list[Group]:
        """Unusual groups come first, and then the one heard last."""
        with self._lock:
            groups = self._by_group()
            order = dict.fromkeys(member.group for member in reversed(self._members))
        described = (_described(name, groups[name]) for name in order)
        return sorted(described, key=lambda group: not group["unusual"])

    def waiting(self) -> list[str]:
        """Every event, those whose audio can best be spared first: the old ones of large groups."""
        with self._lock:
            ranked = [
                (member.unusual, at - len(members), member.serial, member.event["id"])
                for members in self._by_group().values()
                for at, member in enumerate(members)
            ]
        return [event_id for *_, event_id in sorted(ranked)]

    def events_of(self, group_id: str) -> list[str]:
        with self._lock:
            if members := self._by_group().get(group_id):
                return [member.event["id"] for member in members]
        raise UserError(f"there is no group {group_id!r}; `osard groups` lists them")

    def aside(self, reason: Reason) -> dict[str, list[Event]]:
        with self._lock:
            return {key: [m.event for m in found] for key, found in self._by_key(reason).items()}

    def put_aside(self, event_ids: Collection[str], reason: Reason, key: str) -> int:
        with self._lock:
            chosen = self._members_among(event_ids)
            ignored = sum(member.reason == Reason.IGNORED for member in self._aside)
            if reason == Reason.IGNORED and ignored + len(chosen) > MOST_IGNORED:
                raise UserError("too many groups are ignored; remove one with `osard ignored`")
            self.revision += bool(chosen)
            self._drop(chosen)
            for member in chosen:
                member.aside, member.reason = key, reason
            self._aside += chosen
            old = [member for member in self._aside if member.reason == Reason.TAUGHT][
                :-MOST_TAUGHT
            ]
            self._aside = [member for member in self._aside if member not in old]
        return len(chosen)

    def bring_back(self, key: str) -> None:
        with self._lock:
            if returning := self._take_aside(key):
                members = sorted([*self._members, *returning], key=lambda member: member.serial)
                self._drop(self._members)
                for member in members:
                    member.aside = member.reason = ""
                    self._append(member)

    def discard(self, key: str) -> None:
        with self._lock:
            self._take_aside(key)

    def erase(self, event_ids: Collection[str]) -> None:
        """Wherever they are."""
        with self._lock:
            self.revision += 1
            self._drop(self._members_among(event_ids))
            self._aside = [member for member in self._aside if member.event["id"] not in event_ids]

    def split(self, event_ids: Collection[str]) -> str:
        """Moves the events to a group of their own, and gives its id."""
        with self._lock:
            chosen = self._members_among(event_ids)
            if not chosen:
                raise UserError("none of those events is in a group")
            self.revision += 1
            left = [members for members in self._by_group().values() if set(members) & set(chosen)]
            highest = max(member.pin for member in chain(self._members, self._aside))
            for pin, members in enumerate([*left, chosen], 1 + highest):
                for member in members:
                    member.pin = pin
            name = _new_id()
            for member in chosen:
                member.group = member.announced = name
            return name

    def _append(self, member: _Member) -> None:
        row = [other.vector.likeness(member.vector) for other in self._members]
        self._likeness = np.pad(self._likeness, (0, 1))
        self._likeness[-1] = self._likeness[:, -1] = [*row, 1]
        self._members.append(member)

    def _take_aside(self, key: str) -> list[_Member]:
        taken = [member for member in self._aside if member.aside == key]
        self._aside = [member for member in self._aside if member.aside != key]
        self.revision += bool(taken)
        return taken

    def _members_among(self, event_ids: Collection[str]) -> list[_Member]:
        return [member for member in self._members if member.event["id"] in event_ids]

    def _by_group(self) -> dict[str, list[_Member]]:
        groups: dict[str, list[_Member]] = {}
        for member in self._members:
            groups.setdefault(member.group, []).append(member)
        return groups

    def _by_key(self, reason: Reason) -> dict[str, list[_Member]]:
        found: dict[str, list[_Member]] = {}
        for member in self._aside:
            if member.reason == reason:
                found.setdefault(member.aside, []).append(member)
        return found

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
