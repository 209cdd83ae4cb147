"""What the box listens for and ignores, and what audio it holds."""

from dataclasses import asdict
from typing import Any, TypedDict

from osard.daemon import requests
from osard.daemon.jobs import Result
from osard.daemon.runtime import Runtime
from osard.daemon.switched_on import SWITCHABLE
from osard.grouping.groups import Reason, sounds_like
from osard.recognisers import catalogue
from osard.storage.holdings import Inventory
from osard.teaching.outcome import IgnoredSound, ignored_sounds, manner_of


class AudioHeld(Inventory):
    events_on_disk: int
    events_in_memory: int


class Ignored(TypedDict):
    ignored: list[IgnoredSound]


def sounds(runtime: Runtime, request: requests.Request) -> Result:
    own, tuning = runtime.setup.own, runtime.tuning
    by_source = {name: tuning.labels(name) for name in runtime.setup.config.sources}
    general = tuning.labels(None)
    listed = [
        {
            "label": label,
            **{key: asdict(setting) for key, setting in settings.items()},
            "by_source": {
                name: {key: asdict(setting) for key, setting in labels[label].items()}
                for name, labels in by_source.items()
                if labels.get(label, settings) != settings
            },
            **_as_taught(runtime, label),
        }
        for label, settings in general.items()
    ]
    ready_made = [
        {
            "label": label,
            "listened_for": label in runtime.ready_made,
            "accuracy": catalogue.accuracy(label),
        }
        for label in dict.fromkeys([*SWITCHABLE, *sorted(runtime.ready_made)])
    ]
    model = own and own.summary() | {"note": own.manifest.note}
    return {"sounds": listed, "ready_made": ready_made, "model": model}


def _as_taught(runtime: Runtime, label: str) -> dict[str, Any]:
    manifest = runtime.model.manifest
    clips = manifest.clips_of(label) if manifest else []
    return {
        "examples": [{"id": clip.id, "name": clip.name} for clip in clips],
        "held_out": manifest and manifest.report.get(label),
        **(manner_of(clips) if clips else {}),
    }


def ignored(runtime: Runtime, request: requests.Request) -> Ignored:
    by_likeness: list[IgnoredSound] = [
        {
            "id": key,
            "name": f"{sounds_like(events) or 'a group'}, first heard {events[0]['time'][:10]}",
            "examples": [],
            "heard_as": "likeness",
            "how": "by its likeness to a group that had no audio",
            "advice": None,
        }
        for key, events in runtime.event_store.inbox.groups.aside(Reason.IGNORED).items()
    ]
    return {"ignored": [*ignored_sounds(runtime.model.manifest), *by_likeness]}


def audio(runtime: Runtime, request: requests.Request) -> AudioHeld:
    store = runtime.event_store.audio
    return {
        **store.taught.inventory(),
        "events_on_disk": len(store.recent.on_disk()),
        "events_in_memory": len({*store.recent.in_memory(), *(t.event for t in store.takes())}),
    }
