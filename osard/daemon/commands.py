"""What each command does. Every way into the daemon comes through `execute`."""

import time
from concurrent.futures import Future
from dataclasses import asdict
from typing import Any

from osard.daemon import requests
from osard.daemon.event_store import AwaitedSound
from osard.daemon.runtime import Runtime
from osard.daemon.status import live_view, status_of
from osard.errors import UserError, suggest
from osard.names import HEARD_LIVE, UNKNOWN
from osard.storage import journal
from osard.storage.models import ModelStore
from osard.storage.overrides import Key
from osard.teaching.job import clip_to_send, run_in_child

Result = dict[str, Any]


class Commands:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._event_store = runtime, runtime.event_store

    def execute(self, fields: Any, allowed: requests.Table = requests.IN_CONSOLE) -> Result:
        request = requests.parse(fields, allowed)
        result: Result = getattr(self, f"_{request.command}")(request)
        return result

    def audio(self, name: str) -> bytes | None:
        """An event's audio, or a taught clip's, by its id."""
        setup = self._runtime.setup
        if setup.own and any(clip.id == name for clip in setup.own.manifest.clips):
            path = ModelStore(setup.config.model_dir).clip_path(name)
            return path.read_bytes() if path.exists() else None
        return self._event_store.audio.flac(name)

    def _status(self, request: requests.Request) -> Result:
        return status_of(self._runtime)

    def _live(self, request: requests.Live) -> Result:
        return live_view(self._runtime, request.seen)

    def _reload(self, request: requests.Request) -> Result:
        return {"changes": self._runtime.reload(), "notices": self._runtime.notices}

    def _console(self, request: requests.Request) -> Result:
        return self._runtime.console.links()

    def _push(self, request: requests.Request) -> Result:
        from osard.outputs.fleet_client import push

        return push(self._runtime.setup.config, self._runtime.setup.config.model_dir)

    def _boxes(self, request: requests.Request) -> Result:
        from osard.outputs.fleet_client import boxes

        return boxes(self._runtime.setup.config)

    def _events(self, request: requests.Events) -> Result:
        records = journal.search(
            self._event_store.journal.path,
            journal.Query(**request.model_dump(exclude={"command", "id"})),
        )
        return {"events": [self._with_audio(record.in_full()) for record in records]}

    def _with_audio(self, event: Result) -> Result:
        return event | {"has_audio": event["id"] in self._event_store.audio}

    def _groups(self, request: requests.Request) -> Result:
        return {
            "groups": [
                group | {"events": [*map(self._with_audio, group["events"])]}
                for group in self._event_store.groups.listing()
            ]
        }

    def _chosen(self, request: requests.AboutEvents | requests.Teach) -> list[str]:
        return [
            *request.events,
            *(self._event_store.groups.events_of(request.group) if request.group else ()),
        ]

    def _split(self, request: requests.AboutEvents) -> Result:
        return {"group": self._event_store.groups.split(self._chosen(request))}

    def _dismiss(self, request: requests.AboutEvents) -> Result:
        chosen = self._chosen(request)
        for event_id in chosen:
            self._event_store.audio.erase(event_id)
        return {"dismissed": self._event_store.groups.remove(chosen)}

    def _sounds(self, request: requests.Request) -> Result:
        own, tuning = self._runtime.setup.own, self._runtime.tuning
        by_source = {name: tuning.labels(name) for name in self._runtime.setup.config.sources}
        sounds = [
            {
                "label": label,
                **{key: asdict(setting) for key, setting in settings.items()},
                "by_source": {
                    name: {key: asdict(setting) for key, setting in labels[label].items()}
                    for name, labels in by_source.items()
                    if labels.get(label, settings) != settings
                },
                "examples": [
                    {"id": c.id, "name": c.name}
                    for c in (own.manifest.clips if own else ())
                    if c.label == label
                ],
                "held_out": own and own.manifest.report.get(label),
            }
            for label, settings in tuning.labels(None).items()
        ]
        return {"sounds": sounds, "model": own and own.summary() | {"note": own.manifest.note}}

    def _set(self, request: requests.Set) -> Result:
        self._check_source(request.source)
        if request.label and request.label not in (
            known := self._runtime.tuning.defaults(request.source)
        ):
            raise UserError(f"there is no label '{request.label}': {suggest(request.label, known)}")
        if request.label == UNKNOWN and request.threshold is not None:
            raise UserError("unknown has no threshold: it is what passes none of the others")
        names = ("threshold", "enabled") if request.label else ("listening",)
        values = {
            Key(request.source, request.label, name): getattr(request, name) for name in names
        }
        changed = {
            key: value for key, value in values.items() if request.reset or value is not None
        }
        self._runtime.override(changed)
        return {
            "changes": [
                f"{key}: {'as in the file' if value is None else value}"
                for key, value in changed.items()
            ]
        }

    def _check_source(self, source: str | None) -> None:
        if source and source not in (sources := self._runtime.setup.config.sources):
            raise UserError(f"there is no source '{source}': {suggest(source, sources)}")

    def _teach(self, request: requests.Teach) -> Result:
        chosen = self._chosen(request)
        kept = {
            event_id: flac
            for event_id in chosen
            if (flac := self._event_store.audio.flac(event_id))
        }
        missing = [event_id for event_id in request.events if event_id not in kept]
        if missing or not (kept or request.clips):
            raise UserError(
                f"no audio is held for {missing[0] if missing else 'that group'}: it is still "
                "going on, too old, "
                "or sounded like speech (see clips.keep_speech); make the sound again with "
                "`osard teach --record`"
            )
        clips = [clip.model_dump() for clip in request.clips]
        clips += [
            clip_to_send(flac, f"event {event_id}", HEARD_LIVE + event_id)
            for event_id, flac in kept.items()
        ]
        result = self._change_model({"command": "teach", "label": request.label, "clips": clips})
        self._event_store.groups.remove(chosen)
        return result

    def _record(self, request: requests.TeachNext) -> Result:
        self._check_source(request.source)
        waiting = AwaitedSound(request.source, time.monotonic(), Future())
        self._event_store.awaited.append(waiting)
        try:
            event_id = waiting.event_id.result(request.seconds)
        except TimeoutError:
            raise UserError(f"no sound was heard in {request.seconds:g} s") from None
        finally:
            self._event_store.awaited.remove(waiting)
        return self._teach(requests.Teach(command="teach", label=request.label, events=(event_id,)))

    def _rename(self, request: requests.Rename) -> Result:
        result = self._change_model(request.model_dump())
        self._runtime.carry_overrides(request.label, request.to)
        return result

    def _erase(self, request: requests.AboutLabel) -> Result:
        result = self._change_model(request.model_dump())
        labelled = journal.search(
            self._event_store.journal.path, journal.Query(label=request.label, limit=100_000)
        )
        taught = [name.removeprefix(HEARD_LIVE) for name in result["erased"]]
        for event_id in [*taught, *(record.id for record in labelled)]:
            self._event_store.audio.erase(event_id)
        return result

    def _forget(self, request: requests.Request) -> Result:
        return self._change_model(request.model_dump())

    _undo = _rebuild = _forget

    def _change_model(self, job: dict[str, Any]) -> Result:
        with self._runtime.training:
            result = run_in_child(self._runtime.setup.config.model_dir, job)
            self._runtime.adopt_own_model()
        return result
