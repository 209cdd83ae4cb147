"""Groups unknown sounds as they arrive.

Each arrival regroups the recent sounds by Ward's method, so that an early guess can be mended.
A group keeps the id that most of its members had, and what a person has split stays split.
"""

import secrets
import threading
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from osard.core.types import Floats, Ints
from osard.errors import UserError

MOST_SOUNDS, MOST_MEMBERS = 256, 24
LEAST_LIKENESS = 0.38  # on average, between the members of two groups that merge
MOST_SPREAD = 1.0  # that a merge may add to the sum of squares


def ward(likeness: Floats, pins: Ints) -> Ints:
    """Each sound's cluster. Sounds that share a pin, other than 0, stay together and apart."""
    means, pins = likeness.copy(), pins.copy()  # mean likeness between clusters
    sizes, clusters = np.ones(len(pins), np.float32), np.arange(len(pins))

    def costs(rows: Any) -> Floats:
        own = means.diagonal()
        added = (own[rows, None] + own - 2 * means[rows]) / (1 / sizes[rows, None] + 1 / sizes)
        pinned = (pins[rows, None] > 0) & (pins > 0)
        return np.where(
            pinned,
            np.where(pins[rows, None] == pins, -1, np.inf),
            np.where(means[rows] < LEAST_LIKENESS, np.inf, added),
        )

    table = costs(slice(None))
    np.fill_diagonal(table, np.inf)
    merged = np.zeros(len(pins), bool)
    while table.flat[cheapest := int(table.argmin())] <= MOST_SPREAD:
        kept, gone = divmod(cheapest, len(pins))
        share = sizes[kept] / (sizes[kept] + sizes[gone])
        row = share * means[kept] + (1 - share) * means[gone]
        row[kept] = share * row[kept] + (1 - share) * row[gone]
        means[kept] = means[:, kept] = row
        sizes[kept] += sizes[gone]
        pins[kept] = max(pins[kept], pins[gone])
        merged[gone] = True
        clusters[clusters == gone] = kept
        table[kept] = table[:, kept] = np.where(merged, np.inf, costs([kept])[0])
        table[gone] = table[:, gone] = table[kept, kept] = np.inf
    return clusters


@dataclass(eq=False)
class _Member:
    event: dict[str, Any]
    group: str = ""
    heard: int = 1  # it also stands for older members that made way
    pin: int = 0


class Groups:
    def __init__(self) -> None:
        self._members: list[_Member] = []  # oldest first
        self._vectors: list[Floats] = []
        self._likeness: Floats = np.zeros((0, 0), np.float32)
        self._lock = threading.Lock()

    def add(self, event: dict[str, Any], vector: Floats) -> tuple[str, int]:
        """The event's group, and how often that has been heard."""
        with self._lock:
            row = [
                float(other @ vector) if len(other) == len(vector) else 0 for other in self._vectors
            ]
            self._likeness = np.pad(self._likeness, (0, 1))
            self._likeness[-1] = self._likeness[:, -1] = [*row, 1]
            self._members.append(newest := _Member(event))
            self._vectors.append(vector.astype(np.float32))
            self._regroup()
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
            groups, order = (
                self._by_group(),
                dict.fromkeys(member.group for member in reversed(self._members)),
            )
        return [
            {
                "id": name,
                "heard": sum(m.heard for m in groups[name]),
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
            self._drop(
                chosen := [member for member in self._members if member.event["id"] in event_ids]
            )
        return len(chosen)

    def split(self, event_ids: Collection[str]) -> str:
        """Moves the events to a group of their own, and gives its id."""
        with self._lock:
            chosen = [member for member in self._members if member.event["id"] in event_ids]
            if not chosen:
                raise UserError("none of those events is in a group")
            left = [members for members in self._by_group().values() if set(members) & set(chosen)]
            for pin, members in enumerate(
                [*left, chosen], 1 + max(member.pin for member in self._members)
            ):
                for member in members:
                    member.pin = pin
            name = secrets.token_hex(3)
            for member in chosen:
                member.group = name
            return name

    def _by_group(self) -> dict[str, list[_Member]]:
        groups: dict[str, list[_Member]] = {}
        for member in self._members:
            groups.setdefault(member.group, []).append(member)
        return groups

    def _regroup(self) -> None:
        found: dict[int, list[_Member]] = {}
        clusters = ward(self._likeness, np.array([member.pin for member in self._members]))
        for cluster, member in zip(clusters.tolist(), self._members, strict=True):
            found.setdefault(cluster, []).append(member)
        claims = Counter(
            (cluster, member.group) for cluster, members in found.items() for member in members
        )
        names: dict[int, str] = {}
        for (cluster, name), _ in claims.most_common():
            if name and cluster not in names and name not in names.values():
                names[cluster] = name
        for cluster, members in found.items():
            name = names.get(cluster) or secrets.token_hex(3)
            for member in members:
                member.group = name

    def _drop(self, doomed: Sequence[_Member]) -> None:
        if doomed:
            kept = [at for at, member in enumerate(self._members) if member not in doomed]
            self._members, self._vectors = (
                [self._members[at] for at in kept],
                [self._vectors[at] for at in kept],
            )
            self._likeness = self._likeness[np.ix_(kept, kept)]
