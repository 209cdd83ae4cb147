"""What the box listens for and ignores, and what audio it holds."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, NotRequired, TypedDict

from osard.assembly.loading import ModelSummary
from osard.assembly.tuning import Setting
from osard.daemon import requests
from osard.daemon.runtime import Runtime
from osard.daemon.switched_on import SWITCHABLE
from osard.grouping.groups import Reason, sounds_like
from osard.recognisers import catalogue
from osard.storage.holdings import Inventory
from osard.teaching.outcome import HeardAs, IgnoredSound, ignored_sounds, manner_of


class LabelSettings(TypedDict):
    threshold: dict[str, Any]  # the fields of a Setting
    enabled: dict[str, Any]


class AsTaught(TypedDict):
    examples: list[dict[str, str]]
    held_out: dict[str, float] | None
    heard_as: NotRequired[HeardAs]
    how: NotRequired[str]
    advice: NotRequired[str | None]


class Sound(LabelSettings, AsTaught):
    label: str
    by_source: dict[str, LabelSettings]  # where they differ


class ReadyMadeLabel(TypedDict):
    label: str
    listened_for: bool
    accuracy: str


class NotedModel(ModelSummary):
    note: str


class Sounds(TypedDict):
    sounds: list[Sound]
    ready_made: list[ReadyMadeLabel]
    model: NotedModel | None


class AudioHeld(Inventory):
    events_on_disk: int
    events_in_memory: int


class Ignored(TypedDict):
    ignored: list[IgnoredSound]


def sounds(runtime: Runtime, request: requests.Request) -> Sounds:
    own, tuning = runtime.setup.own, runtime.tuning
    by_source = {name: tuning.labels(name) for name in runtime.setup.config.sources}
    listed: list[Sound] = [
        {
            "label": label,
            **_shown(settings),
            "by_source": {
                name: _shown(labels[label])
                for name, labels in by_source.items()
                if labels.get(label, settings) != settings
            },
            **_as_taught(runtime, label),
        }
        for label, settings in tuning.labels(None).items()
    ]
    ready_made: list[ReadyMadeLabel] = [
        {
            "label": label,
            "listened_for": label in runtime.ready_made,
            "accuracy": catalogue.accuracy(label),
        }
        for label in dict.fromkeys([*SWITCHABLE, *sorted(runtime.ready_made)])
    ]
    return {
        "sounds": listed,
        "ready_made": ready_made,
        "model": {**own.summary(), "note": own.manifest.note} if own else None,
    }


def _shown(settings: Mapping[str, Setting]) -> LabelSettings:
    return {"threshold": asdict(settings["threshold"]), "enabled": asdict(settings["enabled"])}


def _as_taught(runtime: Runtime, label: str) -> AsTaught:
    manifest = runtime.model.manifest
    clips = manifest.clips_of(label) if manifest else []
    shown: AsTaught = {
        "examples": [{"id": clip.id, "name": clip.name} for clip in clips],
        "held_out": manifest.report.get(label) if manifest else None,
    }
    return {**shown, **manner_of(clips)} if clips else shown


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
