"""The table of commands. Every way into the daemon comes through it."""

from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Generic, TypeVar

from osard.config.validation import validate
from osard.daemon import requests
from osard.daemon.handlers import events, inbox, service, settings, sounds, teaching
from osard.daemon.jobs import Job, Result
from osard.daemon.runtime import Runtime
from osard.errors import UserError, suggest

R = TypeVar("R", bound=requests.Request)
POLL_SECONDS = 0.1


class Door(IntEnum):
    """Where a request came from. Each may do all that those before it may."""

    MQTT = 0
    CONSOLE = 1
    SOCKET = 2


@dataclass(frozen=True)
class Command(Generic[R]):
    request: type[R]
    handler: Callable[[Runtime, R], Result | Job]
    door: Door = Door.MQTT


TABLE: dict[str, Command[Any]] = {
    "status": Command(requests.Request, service.status),
    "jobs": Command(requests.Request, service.jobs),
    "job": Command(requests.AboutJob, service.job),
    "cancel": Command(requests.AboutJob, service.cancel),
    "groups": Command(requests.Request, inbox.groups),
    "split": Command(requests.AboutEvents, inbox.split),
    "dismiss": Command(requests.AboutEvents, inbox.dismiss),
    "teach": Command(requests.Teach, teaching.teach),
    "record": Command(requests.Record, teaching.record),
    "correct": Command(requests.Correct, teaching.correct),
    "rename": Command(requests.Rename, teaching.rename),
    "forget": Command(requests.Forget, teaching.forget),
    "unignore": Command(requests.Unignore, teaching.unignore),
    "erase": Command(requests.Erase, teaching.erase),
    "undo": Command(requests.Undo, teaching.undo),
    "ignored": Command(requests.Request, sounds.ignored),
    "audio": Command(requests.Request, sounds.audio),
    "set": Command(requests.Set, settings.change),
    "erase_usual": Command(requests.AboutSource, settings.erase_usual),
    "live": Command(requests.Live, service.live, Door.CONSOLE),
    "sounds": Command(requests.Request, sounds.sounds, Door.CONSOLE),
    "events": Command(requests.Events, events.events, Door.CONSOLE),
    "timeline": Command(requests.Events, events.timeline, Door.CONSOLE),
    "report": Command(requests.Report, events.report, Door.CONSOLE),
    "preview": Command(requests.Preview, events.preview, Door.CONSOLE),
    "take": Command(requests.Take, teaching.take, Door.CONSOLE),
    "drop": Command(requests.AboutEvent, teaching.drop, Door.CONSOLE),
    "recording": Command(requests.AboutEvent, events.recording, Door.SOCKET),
    "rebuild": Command(requests.Rebuild, teaching.rebuild, Door.SOCKET),
    "reload": Command(requests.Request, service.reload, Door.SOCKET),
    "console": Command(requests.Request, service.console, Door.SOCKET),
    "push": Command(requests.Request, service.push, Door.SOCKET),
    "boxes": Command(requests.Request, service.boxes, Door.SOCKET),
}


def parse(fields: Any, door: Door) -> requests.Request:
    name = fields.get("command") if isinstance(fields, dict) else None
    if not isinstance(name, str):
        raise UserError('a command is a JSON object, such as {"command": "status"}')
    if name not in (allowed := [key for key, command in TABLE.items() if command.door <= door]):
        raise UserError(f"there is no command {name[:40]!r} here: {suggest(name[:40], allowed)}")
    if door == Door.MQTT and "clips" in fields:
        raise UserError("audio cannot be sent over MQTT; teach from a group or from events")
    request: requests.Request = validate(TABLE[name].request, fields, name)
    return request


class Commands:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def execute(
        self, fields: Any, door: Door = Door.CONSOLE, hung_up: Callable[[], bool] = lambda: False
    ) -> Result:
        """Waits for slow work, and cancels it if whoever asked goes away."""
        if not isinstance(answer := self._answer(fields, door), Job):
            return answer
        while not wait([answer.outcome], POLL_SECONDS).done:
            if hung_up():
                self._runtime.jobs.cancel(answer)
        return answer.outcome.result()

    def submit(self, fields: Any, door: Door) -> Future[Result]:
        """Never waits for slow work."""
        if isinstance(answer := self._answer(fields, door), Job):
            return answer.outcome
        done: Future[Result] = Future()
        done.set_result(answer)
        return done

    def audio(self, name: str) -> bytes | None:
        return self._runtime.event_store.audio.flac(name)

    def recording(self, name: str) -> bytes | None:
        return self._runtime.event_store.audio.recording(name)

    def await_audio(self, event_id: str) -> bytes | None:
        return self._runtime.event_store.audio.await_flac(event_id)

    def _answer(self, fields: Any, door: Door) -> Result | Job:
        request = parse(fields, door)
        self._runtime.model.watch()
        answer = TABLE[request.command].handler(self._runtime, request)
        if isinstance(answer, Job) and isinstance(request, requests.Slow) and not request.wait:
            return {"job": answer.id}
        return answer
