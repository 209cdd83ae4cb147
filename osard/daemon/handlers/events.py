"""The journal, as History and the threshold slider read it."""

import base64
from collections.abc import Iterable
from typing import Any, TypedDict

from osard.daemon import requests
from osard.daemon.runtime import Runtime
from osard.names import UNKNOWN
from osard.storage import history
from osard.storage.history import Naming, Query, Timeline
from osard.storage.journal import iso_time
from osard.storage.tally import Tally, tally

PREVIEWED_EVENTS = 200
SETTLE_SECONDS = 2.0
ROUNDING = 0.0005  # the journal keeps three decimals


class EventList(TypedDict):
    events: list[dict[str, Any]]  # an event has only the keys that apply to it


class Recording(TypedDict):
    flac: str  # in base64


class Preview(TypedDict):
    alerts: int  # how many of the label's latest were looked at
    lost: list[str]  # the times of those that the threshold would have stopped
    gained: list[str]  # and of unknown sounds that it would have named


def with_audio(
    runtime: Runtime, events: Iterable[dict[str, Any]], explain: bool = True
) -> list[dict[str, Any]]:
    """Call after reading the events: the audio of each that had ended by then is waited for."""
    store = runtime.event_store.audio
    store.settle(SETTLE_SECONDS)
    return [
        event
        | {"has_audio": (why := store.why_missing(event["id"])) is None}
        | ({"no_audio": why} if explain else {})
        for event in events
    ]


def _query(request: requests.Events) -> Query:
    return Query(**request.model_dump(exclude={"command", "id", "as_raised", "explain_audio"}))


def events(runtime: Runtime, request: requests.Events) -> EventList:
    naming = runtime.model.naming
    records = history.search(
        runtime.event_store.journal.path, _query(request), None if request.as_raised else naming
    )
    return {"events": with_audio(runtime, map(naming.shown, records), request.explain_audio)}


def timeline(runtime: Runtime, request: requests.Events) -> Timeline:
    return history.timeline(runtime.event_store.journal.path, _query(request), runtime.model.naming)


def report(runtime: Runtime, request: requests.Report) -> Tally:
    store, query = runtime.event_store, Query(**request.model_dump(exclude={"command", "id"}))
    store.audio.settle(SETTLE_SECONDS)
    naming = runtime.model.naming
    held = {event for event in store.audio.events() if not store.audio.why_missing(event)}
    return tally(store.journal.path, runtime.setup.config.name, query, naming, held)


def recording(runtime: Runtime, request: requests.AboutEvent) -> Recording:
    """Empty where no audio is held."""
    flac = runtime.event_store.audio.recording(request.event)
    return {"flac": base64.b64encode(flac or b"").decode()}


def preview(runtime: Runtime, request: requests.Preview) -> Preview:
    path, as_heard = runtime.event_store.journal.path, Naming(runtime.model.naming.names)
    named, unknown = (
        history.search(path, Query(label, limit=PREVIEWED_EVENTS), as_heard)
        for label in (request.label, UNKNOWN)
    )
    present = runtime.tuning.labels(None).get(request.label, {}).get("threshold")
    is_lower = bool(present and present.value and request.threshold < present.value)
    gained = [
        record
        for record in unknown
        if is_lower
        and (nearest := record.details.get("nearest"))
        and as_heard.names.get(record.identity, nearest) == request.label
        and record.details.get("scores", {}).get(nearest, 0) >= request.threshold
    ]
    lost = [record for record in named if record.confidence - ROUNDING < request.threshold]
    return {
        "alerts": len(named),
        "lost": [iso_time(record.time) for record in lost],
        "gained": [iso_time(record.time) for record in gained],
    }
