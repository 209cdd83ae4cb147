"""Ties together the alerts that one sound raises on several sources.

An alert joins an incident or starts one from what is known when it is decided, so none waits.
"""

from collections import deque
from dataclasses import dataclass

from osard.names import UNKNOWN, UNUSUAL
from osard.storage.journal import Record

SKEW_SECONDS = 1.0  # allowed between two sources, for their buffers and the network
ENDED_KEPT = 512
UNNAMED = {UNKNOWN, UNUSUAL}


@dataclass(eq=False)
class _Incident:
    id: str
    loudest: Record
    label: str | None = None  # a far microphone may fail to name what a near one names


@dataclass(eq=False)
class _Member:
    record: Record
    incident: _Incident
    ended_uptime: float = float("inf")

    def is_same_sound(self, other: Record) -> bool:
        own, label = self.record, self.incident.label
        if other.label not in UNNAMED and label not in (None, other.label):
            return False
        apart_seconds = abs(own.uptime - other.uptime)
        if own.source == other.source:  # `unusual` is raised beside `unknown`
            return {own.label, other.label} == UNNAMED and apart_seconds <= SKEW_SECONDS
        if own.label == other.label and own.label not in UNNAMED:
            return other.uptime <= self.ended_uptime + SKEW_SECONDS
        return apart_seconds <= SKEW_SECONDS


class Incidents:
    def __init__(self) -> None:
        self._open: dict[str, _Member] = {}
        self._ended: deque[_Member] = deque(maxlen=ENDED_KEPT)  # another source may decide later

    def join(self, record: Record) -> str:
        """The incident's id, which is that of its first alert."""
        alike = (m for m in (*self._open.values(), *self._ended) if m.is_same_sound(record))
        nearest = min(alike, key=lambda m: abs(m.record.uptime - record.uptime), default=None)
        incident = nearest.incident if nearest else _Incident(record.id, record)
        if record.level_dbfs > incident.loudest.level_dbfs:
            incident.loudest = record
        if record.label not in UNNAMED:
            incident.label = record.label
        self._open[record.id] = _Member(record, incident)
        return incident.id

    def leave(self, record: Record, duration: float) -> str:
        """The source that has been loudest so far."""
        member = self._open.pop(record.id)
        member.ended_uptime = record.uptime + duration
        self._ended.append(member)
        return member.incident.loudest.source
