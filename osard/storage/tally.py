"""How often, and for how long, a label was heard in each hour of the local day."""

import time
from collections.abc import Collection
from datetime import date, datetime, timedelta
from itertools import chain, pairwise
from pathlib import Path
from typing import TypedDict

import numpy as np

from osard.core.types import Floats
from osard.storage import history
from osard.storage.history import Naming, Query

STEP_SECONDS = 900  # every zone's hours begin on a quarter of an hour
LONGEST_LISTED_GAP_DAYS = 92  # a longer one is most likely a clock that was wrong


class Day(TypedDict):
    date: str
    events: list[int]  # for each of 24 hours
    seconds: list[float]


class KeptClip(TypedDict):
    id: str
    time: str
    source: str
    duration: float | None
    level_dbfs: float


class Tally(TypedDict):
    box: str
    label: str
    source: str | None
    since: str | None
    until: str | None
    zone: str
    days: list[Day]
    clips: list[KeptClip]


def tally(path: Path, box: str, query: Query, naming: Naming, with_audio: Collection[str]) -> Tally:
    """An event counts in the hour in which it began, and its seconds in the hours that they fill."""
    days: dict[date, Day] = {}
    spans = np.fromiter(chain.from_iterable(history.spans(path, query, naming)), float).reshape(
        -1, 2
    )
    if len(spans):
        starts, durations = spans[np.argsort(spans[:, 0])].T
        ends = np.minimum(starts + durations, query.until or np.inf)
        edges = STEP_SECONDS * np.arange(starts[0] // STEP_SECONDS, ends.max() // STEP_SECONDS + 2)
        counts = np.diff(np.searchsorted(starts, edges))
        seconds = np.diff(_seconds_heard_by(edges, starts, ends)).round(3)
        for step in np.flatnonzero(counts + seconds):
            local = datetime.fromtimestamp(edges[step])
            day = days.setdefault(local.date(), _quiet(local.date()))
            day["events"][local.hour] += int(counts[step])
            day["seconds"][local.hour] += float(seconds[step])
    heard = sorted(days)
    for earlier, later in pairwise(heard):
        if (gap := (later - earlier).days) <= LONGEST_LISTED_GAP_DAYS:
            between = (earlier + timedelta(after) for after in range(1, gap))
            days |= {each: _quiet(each) for each in between}
    return {
        "box": box,
        "label": query.label or "",
        "source": query.source,
        "since": None if query.since is None else _local(query.since),
        "until": None if query.until is None else _local(query.until),
        "zone": "/".join(dict.fromkeys(time.tzname)),
        "days": [days[each] for each in sorted(days)],
        "clips": [
            KeptClip(
                id=r.id,
                time=_local(r.time),
                source=r.source,
                duration=r.duration,
                level_dbfs=r.level_dbfs,
            )
            for r in history.among(path, query, naming, with_audio)
        ],
    }


def _seconds_heard_by(moments: Floats, starts: Floats, ends: Floats) -> Floats:
    """Where events overlap, as they do on two microphones, that time counts once."""
    ends = np.maximum.accumulate(ends)
    starts = np.maximum(starts, np.r_[starts[0], ends[:-1]])
    totals = np.cumsum(ends - starts)
    corners, heard = np.c_[starts, ends], np.c_[totals - (ends - starts), totals]
    return np.asarray(np.interp(moments, corners.ravel(), heard.ravel()))


def _quiet(day: date) -> Day:
    return {"date": day.isoformat(), "events": [0] * 24, "seconds": [0.0] * 24}


def _local(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().isoformat(timespec="seconds")
