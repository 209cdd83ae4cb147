"""The commands that change the model. Each checks what it can at once, and leaves a job."""

from collections.abc import Mapping, Sequence
from functools import partial

from osard.daemon import requests
from osard.daemon.changes import Done
from osard.daemon.erasure import erase_events, erase_recordings
from osard.daemon.handlers.inbox import chosen_events, put_aside
from osard.daemon.handlers.settings import check_source
from osard.daemon.jobs import Job
from osard.daemon.model_keeper import taught_in
from osard.daemon.runtime import Runtime
from osard.errors import UserError
from osard.grouping.groups import Reason
from osard.names import HEARD_LIVE, IGNORED, label_to_teach, spelt_as
from osard.recognisers import catalogue
from osard.storage import history
from osard.storage.history import Naming, Query
from osard.teaching import operations
from osard.teaching.job import clip_to_send
from osard.teaching.operations import SentClip
from osard.teaching.outcome import Outcome


class Taken(Done):
    event: str


def _spelt(runtime: Runtime, label: str, besides: str = "") -> str:
    return label_to_teach(
        label, [name for name in runtime.tuning.defaults(None) if name != besides]
    )


def _change(runtime: Runtime, text: str, operation: operations.Operation) -> Job:
    return runtime.jobs.start(text, partial(runtime.model.change, operation=operation))


def _never_silenced(label: str) -> str | None:
    if catalogue.our_name(label) not in catalogue.ALARMS:
        return None
    return f"nothing taught or ignored silences {label}; only its own switch turns it off"


def teach(runtime: Runtime, request: requests.Teach) -> Job:
    label, inbox = _spelt(runtime, request.label), runtime.event_store.inbox
    with inbox.deciding:
        chosen = chosen_events(runtime, request)
        if request.from_inbox:
            inbox.check_waiting(chosen)
        return runtime.jobs.start(
            f"teaching '{label}'", partial(_teach, runtime, request, label, chosen), chosen
        )


def _teach(
    runtime: Runtime, request: requests.Teach, label: str, chosen: Sequence[str], job: Job
) -> Outcome | Done:
    store = runtime.event_store
    kept = {event: flac for event in chosen if (flac := store.audio.await_flac(event, job))}
    lacking = [event for event in chosen if event not in kept]
    if kept or request.clips:
        lacking = [] if request.from_inbox else [e for e in lacking if e in request.events]
    elif label == IGNORED and set(lacking) <= set(store.inbox.groups.waiting()):
        note = "ignored that group by its likeness, as it has no audio; a sound that varies may still alert"
        return put_aside(runtime, lacking, Reason.IGNORED, note)
    if lacking:
        which = "that group" if request.group or request.from_inbox else lacking[0]
        raise UserError(
            f"no audio is held for {which}: {store.audio.why_missing(lacking[-1])}. Make the sound "
            "again, or record it"
        )
    outcome = _teach_events(runtime, label, kept, job, request.clips)
    store.inbox.put_aside(chosen, Reason.TAUGHT, taught_in(outcome["version"]))
    return outcome


def _teach_events(
    runtime: Runtime,
    label: str,
    kept: Mapping[str, bytes],
    job: Job,
    clips: Sequence[SentClip] = (),
) -> Outcome:
    heard = [
        SentClip(**clip_to_send(flac, f"event {e}", HEARD_LIVE + e)) for e, flac in kept.items()
    ]
    raised_as = {record.label for record in history.find(runtime.event_store.journal.path, kept)}
    outcome = runtime.model.change(job, operations.Teach(label=label, clips=(*clips, *heard)))
    runtime.event_store.audio.release(kept)
    outcome["warnings"] += filter(None, map(_never_silenced, sorted(raised_as - {label})))
    return outcome


def correct(runtime: Runtime, request: requests.Correct) -> Job:
    """The alert was false: its sound is ignored from now on."""
    check_source(runtime, request.source)
    path, latest = runtime.event_store.journal.path, Query(request.label, request.source, limit=1)
    found = (
        history.find(path, [request.event])
        if request.event
        else history.search(path, latest, Naming(runtime.model.naming.names))
    )
    if not found:
        raise UserError(
            f"there is no event {request.event or f'labelled {request.label!r}'}; "
            "`osard events` lists them"
        )
    if refusal := _never_silenced(found[0].label):
        raise UserError(refusal)
    return teach(runtime, requests.Teach(command="teach", label=IGNORED, events=(found[0].id,)))


def _listen(runtime: Runtime, request: requests.Take, purpose: str, label: str | None) -> Job:
    check_source(runtime, request.source)
    if not any(
        map(
            runtime.tuning.listening,
            [request.source] if request.source else runtime.setup.config.sources,
        )
    ):
        raise UserError(
            f"{request.source or 'every source'} is switched off; switch it on to record"
        )
    audio = runtime.event_store.audio

    def work(job: Job) -> Outcome | Taken:
        heard = audio.listen(request.source, job)
        if label:
            return _teach_events(runtime, label, {heard.event: heard.flac}, job)
        audio.hold(heard)
        return {"note": f"recorded a sound at {heard.source}", "event": heard.event}

    text = f"recording the next sound{f' at {request.source}' * bool(request.source)}{purpose}"
    return runtime.jobs.start(text, work, listen_seconds=request.seconds)


def record(runtime: Runtime, request: requests.Record) -> Job:
    label = _spelt(runtime, request.label)
    return _listen(runtime, request, f" as '{label}'", label)


def take(runtime: Runtime, request: requests.Take) -> Job:
    """Nothing is taught or written until someone has heard the take, and teaches its event."""
    return _listen(runtime, request, "", None)


def drop(runtime: Runtime, request: requests.AboutEvent) -> Done:
    store = runtime.event_store
    with store.inbox.deciding:
        if request.event not in (held.event for held in store.audio.takes()):
            raise UserError(
                "that take is gone: it was kept or dropped elsewhere, or waited too long"
            )
        runtime.jobs.check_unclaimed([request.event])
        erase_events(store, [request.event])
    return {"note": "dropped the take"}


def rename(runtime: Runtime, request: requests.Rename) -> Job:
    label = spelt_as(request.label, runtime.tuning.defaults(None))
    to = _spelt(runtime, request.to, besides=label)
    operation = operations.Rename(label=label, to=to, merge=request.merge)
    return _change(runtime, f"renaming '{label}' to '{to}'", operation)


def forget(runtime: Runtime, request: requests.Forget) -> Job:
    text = f"forgetting {'examples of ' * bool(request.examples)}'{request.label}'"
    return _change(runtime, text, request)


def unignore(runtime: Runtime, request: requests.Unignore) -> Done | Job:
    inbox = runtime.event_store.inbox
    if events := inbox.groups.aside(Reason.IGNORED).get(request.sound):
        inbox.bring_back(request.sound)
        note, ids = "stopped ignoring that group", [event["id"] for event in events]
        revert = partial(inbox.put_aside, ids, Reason.IGNORED, request.sound)
        return {"note": note, "change": runtime.changes.add(note, revert)}
    return _change(runtime, "removing an ignored sound", request)


def rebuild(runtime: Runtime, request: requests.Rebuild) -> Job:
    return _change(runtime, "rebuilding the model", request)


def erase(runtime: Runtime, request: requests.Erase) -> Job:
    def work(job: Job) -> Outcome | Done:
        runtime.jobs.take_turn(job)
        store, taught = runtime.event_store, runtime.model.held.by_label()
        label = spelt_as(request.label, taught)
        if not (label in taught or request.forgotten) and erase_recordings(
            store, runtime.model.held, label
        ):
            return {"note": f"erased the recordings of '{label}' for good"}
        outcome = runtime.model.change(job, request)
        erase_recordings(store, runtime.model.held, None if request.forgotten else label)
        runtime.changes.clear()
        return outcome

    return runtime.jobs.start(f"erasing '{request.label}'", work)


def undo(runtime: Runtime, request: requests.Undo) -> Done | Job:
    def take_back(change_id: str | None) -> Done | None:
        if change := change_id and runtime.changes.take(change_id):
            change.revert()
            return {"note": f"undid: {change.text}"}
        return None

    def work(job: Job) -> Outcome | Done:
        runtime.jobs.take_turn(job)
        if request.change:
            if (step := runtime.changes.model_step()) is None or step["id"] != request.change:
                raise UserError(
                    "that can no longer be undone: it was undone already, or more came after it"
                )
        elif (
            not request.teaching
            and (latest := runtime.changes.latest())
            and (done := take_back(latest["id"]))
        ):
            return done
        return runtime.model.change(job, operations.Undo())

    return take_back(request.change) or runtime.jobs.start("undoing", work)
