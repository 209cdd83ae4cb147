"""Reads the journal under today's names. The journal itself keeps what was published."""

import json
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

from osard.errors import UserError
from osard.names import UNKNOWN
from osard.storage.journal import COLUMNS, IDENTITY, NAMED, Record, check_version, iso_time

TIMELINE_STEPS = 120
_AMONG = "IN (SELECT value FROM json_each(?))"
Condition = tuple[str, list[object]]


@dataclass(frozen=True)
class Query:
    label: str | None = None
    source: str | None = None
    since: float | None = None
    until: float | None = None
    before: int | None = None
    after: int | None = None
    limit: int = 100


@dataclass(frozen=True)
class Naming:
    names: Mapping[str, str] = field(default_factory=dict)  # each identity's label
    taught: Mapping[str, str] = field(default_factory=dict)  # the label each event was taught as

    def label(self, event_id: str | None, raised_as: str, identity: str | None) -> str:
        renamed = raised_as if raised_as == UNKNOWN else self.names.get(identity or "", raised_as)
        return self.taught.get(event_id or "", renamed)

    def shown(self, record: Record) -> dict[str, Any]:
        """`event_type` is what was raised at the time, and `label` what it is called now."""
        label = self.label(record.id, record.label, record.identity)
        return record.in_full() | {"label": label, "taught": record.id in self.taught}


class Timeline(TypedDict):
    count: int
    first: str | None
    last: str | None
    labels: dict[str, list[int]]  # how many events fall in each step from first to last


def search(path: Path, query: Query, naming: Naming | None = None) -> list[Record]:
    """Newest first, or oldest first when following on from `after`."""
    order = "DESC" if query.after is None else "ASC"
    found = [
        Record.of(row)
        for where, values in _alternatives(query, naming or Naming())
        for row in _rows(
            path,
            f"SELECT {COLUMNS} FROM events WHERE {where} ORDER BY number {order} LIMIT ?",
            [*values, query.limit],
        )
    ]
    return sorted(found, key=lambda record: record.number, reverse=order == "DESC")[: query.limit]


def find(path: Path, event_ids: Collection[str]) -> list[Record]:
    rows = _rows(path, f"SELECT {COLUMNS} FROM events WHERE id {_AMONG}", [_listed(event_ids)])
    return [Record.of(row) for row in rows]


def among(path: Path, query: Query, naming: Naming, event_ids: Collection[str]) -> list[Record]:
    """Those of these events that match, oldest first."""
    where, values = _any_of(_alternatives(query, naming))
    # The + keeps SQLite to the index of ids, where a label's would have it read every match.
    sql = f"SELECT {COLUMNS} FROM events WHERE id {_AMONG} AND +({where}) ORDER BY time"
    return [Record.of(row) for row in _rows(path, sql, [_listed(event_ids), *values])]


def spans(path: Path, query: Query, naming: Naming) -> list[tuple[float, float]]:
    """The start and the duration of every match, whatever the query's limit."""
    found = []
    for where, values in _alternatives(query, naming):
        found += _rows(
            path, f"SELECT time, coalesce(duration, 0) FROM events WHERE {where}", values
        )
    return found


def timeline(path: Path, query: Query, naming: Naming) -> Timeline:
    """Of every match, whatever the query's limit."""
    where, values = _any_of(_alternatives(query, naming))
    span = _rows(path, f"SELECT min(time), max(time) FROM events WHERE {where}", values)
    if not span or span[0][0] is None:
        return {"count": 0, "first": None, "last": None, "labels": {}}
    first, last = span[0]
    rows = _rows(
        path,
        f"SELECT CASE WHEN id {_AMONG} THEN id END, label, CASE WHEN {NAMED} THEN {IDENTITY} END, "
        f"CAST((time - ?) * ? AS INTEGER), count(*) FROM events WHERE {where} GROUP BY 1, 2, 3, 4",
        [_listed(naming.taught), first, TIMELINE_STEPS / (last - first or 1), *values],
    )
    counts: Counter[tuple[str, int]] = Counter()
    for event_id, label, identity, step, count in rows:
        counts[naming.label(event_id, label, identity), min(step, TIMELINE_STEPS - 1)] += count
    return {
        "count": counts.total(),
        "first": iso_time(first),
        "last": iso_time(last),
        "labels": {
            label: [counts[label, step] for step in range(TIMELINE_STEPS)]
            for label in sorted({label for label, _ in counts})
        },
    }


def _listed(values: Collection[str]) -> str:
    return json.dumps(list(values))


def _any_of(conditions: Sequence[Condition]) -> Condition:
    where = " OR ".join(f"({where})" for where, _ in conditions)
    return where, [value for _, given in conditions for value in given]


def _alternatives(query: Query, naming: Naming) -> list[Condition]:
    """An event matches at most one. Each can use an index, which one query for all could not."""
    tests = {
        "source =": query.source,
        "time >=": query.since,
        "time <": query.until,
        "number <": query.before,
        "number >": query.after,
    }
    given: dict[str, object] = {test: value for test, value in tests.items() if value is not None}
    where, values = " AND ".join(f"{test} ?" for test in given) or "1", list(given.values())
    if query.label is None:
        return [(where, values)]
    untaught = f"{where} AND id NOT {_AMONG}"
    common = [*values, _listed(naming.taught)]
    taught = [event_id for event_id, label in naming.taught.items() if label == query.label]
    return [
        (f"{where} AND id {_AMONG}", [*values, _listed(taught)]),
        (
            f"{untaught} AND label = ? AND NOT ({NAMED} AND {IDENTITY} {_AMONG})",
            [*common, query.label, _listed(naming.names)],
        ),
        *(
            (f"{untaught} AND {NAMED} AND {IDENTITY} = ?", [*common, identity])
            for identity, label in naming.names.items()
            if label == query.label
        ),
    ]


def _rows(path: Path, sql: str, values: Sequence[object]) -> list[Any]:
    if not path.exists():
        return []
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            has_table = check_version(database, path)  # the file is made before its table
            return database.execute(sql, values).fetchall() if has_table else []
    except sqlite3.Error as error:
        raise UserError(f"cannot read the journal {path}: {error}") from None
