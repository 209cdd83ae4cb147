"""The journal of events, in SQLite. It is also the queue of alerts that the broker has yet to get.

Ages come from a clock that counts only while osard runs, so a step of the wall clock neither
expires an alert nor empties the journal.
"""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from enum import IntEnum
from pathlib import Path
from time import monotonic
from typing import Any, Self

from osard.errors import UserError
from osard.names import UNKNOWN
from osard.storage.files import set_aside
from osard.storage.models import identity_at

FILE_NAME = "journal.sqlite"
SCHEMA_VERSION = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE events (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, time REAL NOT NULL,
    source TEXT NOT NULL, label TEXT NOT NULL, confidence REAL NOT NULL, level_dbfs REAL NOT NULL,
    details TEXT NOT NULL, duration REAL, delivery INTEGER NOT NULL,
    running REAL NOT NULL, boot TEXT NOT NULL, uptime REAL NOT NULL
);
CREATE INDEX by_label ON events (label);
CREATE INDEX unfinished ON events (number) WHERE duration IS NULL OR delivery < 2;
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""
# An event from before sounds had identities has the one that its label had in a model of that time.
IDENTITY = "coalesce(json_extract(details, '$.identity'), label || '/1')"
NAMED = f"label != '{UNKNOWN}'"
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Delivery(IntEnum):
    WAITING = 0
    ANNOUNCED = 1  # the broker has the alert, and not yet its end
    DELIVERED = 2
    EXPIRED = 3
    WITHHELD = 4  # ignored, switched off or held back by a rule


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


@dataclass(eq=False)
class Record:
    id: str
    time: float
    source: str
    label: str
    confidence: float
    level_dbfs: float
    details: dict[str, Any] = field(default_factory=dict)
    duration: float | None = None
    delivery: Delivery = Delivery.WAITING
    uptime: float = field(default_factory=monotonic)
    number: int = 0

    @classmethod
    def of(cls, row: Sequence[Any]) -> Self:
        record = cls(*row[: len(fields(cls))])
        record.details, record.delivery = json.loads(row[6]), Delivery(row[8])
        return record

    @property
    def identity(self) -> str:
        """Of its label or, for an unknown sound, of the nearest label."""
        return str(
            self.details.get("identity") or identity_at(self.details.get("nearest", self.label), 1)
        )

    def alert(self) -> dict[str, Any]:
        shown: dict[str, Any] = {
            key: self.details[key]
            for key in ("incident", "nearest", "sounds_like", "group", "group_size", "clip_url")
            if key in self.details
        }
        return {
            "id": self.id,
            "event_type": self.label,
            "source": self.source,
            "time": iso_time(self.time),
            "confidence": self.confidence,
            "level_dbfs": self.level_dbfs,
            **shown,
        }

    def ending(self) -> dict[str, Any]:
        alert = self.alert()
        shared = {key: self.details[key] for key in ("incident", "loudest") if key in self.details}
        own = {key: alert[key] for key in ("id", "event_type", "source", "time")}
        return own | {"duration": self.duration} | shared

    def in_full(self) -> dict[str, Any]:
        extra = {
            "number": self.number,
            "duration": self.duration,
            "delivery": self.delivery.name.lower(),
        }
        return self.alert() | self.details | extra


COLUMNS = ", ".join(column.name for column in fields(Record))


def check_version(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise UserError(
            f"the journal {path} has format {version}, from a later osard; it is left untouched"
        )
    return version


class Journal:
    """Never raises: alerts must go out even when the disk fails. `fault` says what is wrong."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fault: str | None = None
        self.notice: str | None = None
        self.added_since_pruning = 0
        self._database: sqlite3.Connection | None = None
        self._boot = BOOT_ID.read_text().strip() if BOOT_ID.exists() else str(time.time())
        self._running_offset: float | None = None

    def add(self, record: Record) -> None:
        self._run("SELECT 1")
        values = {column.name: getattr(record, column.name) for column in fields(Record)}
        values |= {
            "details": json.dumps(record.details),
            "number": None,
            "boot": self._boot,
            "running": self._running(),
        }
        sql = f"INSERT INTO events ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        if self._run(sql, *values.values()) is not None:
            self.fault = None
        self.added_since_pruning += 1

    def update(self, record: Record) -> None:
        sql = "UPDATE events SET duration = ?, delivery = ?, details = ? WHERE id = ?"
        self._run(sql, record.duration, record.delivery, json.dumps(record.details), record.id)

    def unfinished(self) -> Iterator[Record]:
        """What an earlier run left open or undelivered, with `uptime` made true for this boot."""
        sql = (
            f"SELECT {COLUMNS}, boot FROM events WHERE duration IS NULL OR delivery < 2 "
            "ORDER BY number"
        )
        for row in self._run(sql) or []:
            record = Record.of(row)
            if row[-1] != self._boot:
                by_wall = time.time() - record.time
                # A clock that went backwards cannot say how long the box was off.
                record.uptime = min(monotonic() - by_wall, 0) if by_wall >= 0 else float("-inf")
            yield record

    def prune(self, keep_days: float, max_events: int) -> None:
        self._run("SELECT 1")
        self.added_since_pruning = 0
        oldest = self._running() - keep_days * 86_400
        self._run(
            "DELETE FROM events WHERE number <= (SELECT max(number) FROM events) - ? OR number < "
            "coalesce((SELECT number FROM events WHERE running >= ? ORDER BY number "
            "LIMIT 1), 1 << 62)",
            max_events,
            oldest,
        )

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def _running(self) -> float:
        return monotonic() + (self._running_offset or 0.0)

    def _open(self) -> sqlite3.Connection:
        self._database = database = sqlite3.connect(
            self.path, timeout=0.5, isolation_level=None, check_same_thread=False
        )
        version = check_version(database, self.path)
        # With a write-ahead log, a commit survives kill -9 without a sync, which spares SD cards.
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -256;"
        )
        if not version:
            database.executescript(SCHEMA)
        database.execute(
            f"CREATE INDEX IF NOT EXISTS by_identity ON events ({IDENTITY}) WHERE {NAMED}"
        )
        last = database.execute(
            "SELECT running FROM events ORDER BY number DESC LIMIT 1"
        ).fetchone()
        if self._running_offset is None:
            self._running_offset = (last[0] if last else 0.0) - monotonic()
        return database

    def _run(self, sql: str, *values: object) -> list[Any] | None:
        try:
            return (self._database or self._open()).execute(sql, values).fetchall()
        except UserError as error:
            self.fault = str(error)
        except sqlite3.Error as error:
            self.fault = f"cannot write the journal {self.path}: {error}"
            if (
                error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
                and self._start_afresh()
            ):
                return self._run(sql, *values)
        self.close()
        return None

    def _start_afresh(self) -> bool:
        try:
            aside = set_aside(self.path, "-wal", "-shm")
        except OSError:
            return False
        self.close()
        self.fault, self.notice = None, f"the journal was corrupt and is set aside as {aside}"
        return True
