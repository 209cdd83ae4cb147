"""What the daemon says of itself: to `osard status`, the console, health checks and metrics."""

import base64
import time
from collections.abc import Mapping
from typing import NotRequired, TypedDict

import numpy as np

from osard.assembly.loading import ModelSummary
from osard.core.logmel import mel_magnitudes, picture
from osard.daemon.changes import ChangeView
from osard.daemon.info import PushedSummary, info_of, source_state
from osard.daemon.jobs import JobView
from osard.daemon.outages import Outage
from osard.daemon.runtime import Runtime
from osard.names import UNUSUAL

LIVE_COLUMNS_EVERY = 2


class HeldBackView(TypedDict):
    label: str
    reason: str


class SourceStatus(TypedDict):
    state: str
    online: bool
    input: str | None
    problem: str | None
    level_dbfs: float | None
    noise_floor_dbfs: float | None
    gate_dbfs: float | None
    audio_received_seconds: float
    audio_dropped_seconds: float
    queued_seconds: float
    input_overflows: int
    input_gaps: int
    input_gap_seconds: float
    source_reconnects: int
    events: dict[str, int]
    labels: list[str]
    held_back: list[HeldBackView]
    settled: float | None  # from 0 to 1, where it listens for `unusual`
    outages: list[Outage]
    columns: NotRequired[str]  # this and the next are in the live view only
    seen: NotRequired[float]


class TakeView(TypedDict):
    event: str
    source: str
    seconds_left: int


class Status(TypedDict):
    name: str
    instance: str
    version: str
    healthy: bool
    problems: list[str]
    notices: list[str]
    sources: dict[str, SourceStatus]
    model: ModelSummary | None
    pushed: PushedSummary | None
    broker: str | None
    broker_connected: bool
    broker_protocol: str | None
    broker_reconnects: int
    outbox: int
    alerts_expired: int
    publisher_queue: int
    events_dropped: int
    reloads: int
    reloads_refused: int
    delay_counts: list[int]
    delay_sum: float
    jobs: list[JobView]
    takes: list[TakeView]
    undo: ChangeView | None


def _source_status(runtime: Runtime, name: str) -> SourceStatus:
    listener = runtime.classifier.listeners.get(name)
    connection = listener.source.connection if listener else None
    levels, held_back = (listener.levels(), listener.held_back) if listener else ({}, [])
    labels = list(runtime.tuning.defaults(name))
    return {
        "state": source_state(runtime, name),
        "online": bool(listener and listener.online),
        "input": connection.description if connection else None,
        "problem": listener.problem if listener else None,
        "level_dbfs": levels.get("level_dbfs"),
        "noise_floor_dbfs": levels.get("noise_floor_dbfs"),
        "gate_dbfs": levels.get("gate_dbfs"),
        "audio_received_seconds": listener.received_seconds if listener else 0,
        "audio_dropped_seconds": listener.dropped_seconds if listener else 0,
        "queued_seconds": listener.queued_seconds() if listener else 0,
        "input_overflows": listener.source.overflows if listener else 0,
        "input_gaps": listener.source.gaps if listener else 0,
        "input_gap_seconds": listener.source.gap_seconds if listener else 0,
        "source_reconnects": listener.source.reconnects if listener else 0,
        "events": dict(listener.events) if listener else {},
        "labels": labels,
        "held_back": [{"label": held.label, "reason": held.reason} for held in held_back],
        "settled": runtime.usual.settled(name) if listener and UNUSUAL in labels else None,
        "outages": runtime.outages.of(name),
    }


def status_of(runtime: Runtime) -> Status:
    publisher, info, login = runtime.publisher, info_of(runtime), runtime.setup.login
    session, now = publisher.session, time.monotonic()
    return {
        **info,
        "name": runtime.setup.config.name,
        "healthy": not info["problems"],
        "notices": runtime.notices,
        "sources": {name: _source_status(runtime, name) for name in info["sources"]},
        "broker": str(login) if login else None,
        "broker_connected": bool(session),
        "broker_protocol": session.version if session else None,
        "broker_reconnects": max(publisher.connections - 1, 0),
        "outbox": len(publisher.outbox),
        "alerts_expired": publisher.outbox.expired,
        "publisher_queue": publisher.queued,
        "events_dropped": publisher.dropped,
        "reloads": runtime.reloads,
        "reloads_refused": runtime.reloads_refused,
        "delay_counts": list(runtime.event_store.delay_counts),
        "delay_sum": runtime.event_store.delay_sum,
        "jobs": runtime.jobs.listing(),
        "takes": [
            {"event": t.event, "source": t.source, "seconds_left": round(t.expires_at - now)}
            for t in runtime.event_store.audio.takes()
        ],
        "undo": runtime.changes.latest(),
    }


def live_view(runtime: Runtime, seen: Mapping[str, float]) -> Status:
    """The status, with the spectrogram columns that the page has yet to draw."""
    status = status_of(runtime)
    for name, listener in runtime.classifier.listeners.items():
        recent = list(listener.recent)
        if not recent or name not in seen or name not in status["sources"]:
            continue
        since = seen[name] if seen[name] <= recent[-1][0] else 0  # the source was opened again
        if blocks := [block for position, block in recent if position > since]:
            samples = np.nan_to_num(np.concatenate(blocks), posinf=0, neginf=0).clip(-1, 1)
            magnitudes = mel_magnitudes(
                np.pad(samples, (0, listener.rate // 50), "reflect"),
                listener.rate,
                every=LIVE_COLUMNS_EVERY,
            )
            floor_dbfs = status["sources"][name]["noise_floor_dbfs"] or -60
            columns = picture(
                magnitudes[: len(samples) * 50 // listener.rate], 10 ** (floor_dbfs / 20) * 5000
            )
            status["sources"][name]["columns"] = base64.b64encode(columns.tobytes()).decode()
            status["sources"][name]["seen"] = recent[-1][0]
    return status
