"""The groups of unknown sounds."""

from collections.abc import Collection
from functools import partial
from typing import TypedDict

from osard.daemon import requests
from osard.daemon.changes import Done
from osard.daemon.handlers.events import with_audio
from osard.daemon.runtime import Runtime
from osard.errors import UserError
from osard.grouping.groups import Group, Reason


class GroupList(TypedDict):
    groups: list[Group]


class NewGroup(TypedDict):
    group: str


class Dismissed(Done):
    dismissed: int


def chosen_events(runtime: Runtime, request: requests.AboutEvents | requests.Teach) -> list[str]:
    in_group = runtime.event_store.inbox.groups.events_of(request.group) if request.group else ()
    return list(dict.fromkeys([*request.events, *in_group]))


def groups(runtime: Runtime, request: requests.Request) -> GroupList:
    claims, listing = runtime.jobs.claims(), runtime.event_store.inbox.groups.listing()
    events = {
        event["id"]: event | {"job": claims[event["id"]].text if event["id"] in claims else None}
        for event in with_audio(runtime, (e for group in listing for e in group["events"]))
    }
    return {"groups": [{**g, "events": [events[e["id"]] for e in g["events"]]} for g in listing]}


def split(runtime: Runtime, request: requests.AboutEvents) -> NewGroup:
    inbox = runtime.event_store.inbox
    group = inbox.groups.split(chosen_events(runtime, request))
    inbox.save()
    return {"group": group}


def dismiss(runtime: Runtime, request: requests.AboutEvents) -> Dismissed:
    inbox = runtime.event_store.inbox
    with inbox.deciding:
        waiting = set(chosen_events(runtime, request)) & set(inbox.groups.waiting())
        if not waiting:
            raise UserError(
                "none of those sounds is waiting; they may be taught or dismissed already"
            )
        runtime.jobs.check_unclaimed(waiting)
        note = f"dismissed {len(waiting)} sound{'s' * (len(waiting) != 1)}"
        return {"dismissed": len(waiting), **put_aside(runtime, waiting, Reason.DISMISSED, note)}


def put_aside(runtime: Runtime, event_ids: Collection[str], reason: Reason, note: str) -> Done:
    """In a way that undo can take back."""
    inbox = runtime.event_store.inbox
    key = inbox.put_aside(event_ids, reason)
    change = runtime.changes.add(
        note, partial(inbox.bring_back, key), lambda: key in inbox.groups.aside(reason)
    )
    return {"note": note, "change": change}
