"""Slow work. It lives here, so that every tab, the command line and MQTT can see and cancel it.

    LISTENING -> WAITING -> RUNNING -> DONE, FAILED or CANCELLED

Invariants:
- One job runs at a time, in the order in which they were asked for. One that listens holds up none.
- A job's last state is the truth: one that was cancelled too late to stop is done.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import TypedDict

from osard.errors import UserError
from osard.teaching.job import CancelledError

MOST_OPEN, MOST_FINISHED = 16, 20
Result = Mapping[str, object]


class JobState(StrEnum):
    LISTENING = auto()
    WAITING = auto()
    RUNNING = auto()
    DONE = auto()
    FAILED = auto()
    CANCELLED = auto()


class JobView(TypedDict):
    id: str
    text: str
    state: JobState
    seconds_left: float | None  # while it listens
    seconds_ago: float | None  # once it is over
    error: str | None


@dataclass(eq=False)
class Job:
    text: str
    state: JobState
    events: Collection[str]  # nothing else may teach or dismiss these meanwhile
    listens_until: float
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    cancelled: threading.Event = field(default_factory=threading.Event)
    outcome: Future[Result] = field(default_factory=Future)
    ended_at: float | None = None
    error: str | None = None

    def check_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError

    def view(self) -> JobView:
        now, listens = time.monotonic(), self.state == JobState.LISTENING
        return {
            "id": self.id,
            "text": self.text,
            "state": self.state,
            "seconds_left": round(max(self.listens_until - now, 0), 1) if listens else None,
            "seconds_ago": self.ended_at and round(now - self.ended_at, 1),
            "error": self.error,
        }


class Jobs:
    def __init__(self) -> None:
        self._jobs: list[Job] = []  # oldest first; replaced whole, so that readers need no lock
        self._changed = threading.Condition()
        self._stopping = False

    @property
    def running(self) -> bool:
        return any(job.state == JobState.RUNNING for job in self._jobs)

    def listing(self) -> list[JobView]:
        return [job.view() for job in self._jobs]

    def get(self, job_id: str) -> Job:
        if job := next((job for job in self._jobs if job.id == job_id), None):
            return job
        raise UserError(f"there is no job {job_id}; `osard jobs` lists them")

    def claims(self) -> dict[str, Job]:
        return {event: job for job in self._open() for event in job.events}

    def check_unclaimed(self, events: Collection[str]) -> None:
        claims = self.claims()
        if job := next((claims[event] for event in events if event in claims), None):
            raise UserError(f"osard is already {job.text} from that sound; wait, or cancel it")

    def start(
        self,
        text: str,
        work: Callable[[Job], Result],
        events: Collection[str] = (),
        listen_seconds: float = 0,
    ) -> Job:
        state = JobState.LISTENING if listen_seconds else JobState.WAITING
        job = Job(text, state, events, time.monotonic() + listen_seconds)
        with self._changed:
            if self._stopping:
                raise UserError("osard is stopping; nothing has changed")
            if len(self._open()) >= MOST_OPEN:
                raise UserError("too many commands are waiting; try again later")
            self.check_unclaimed(events)
            old = [other for other in self._jobs if other.ended_at][:-MOST_FINISHED]
            self._jobs = [*(other for other in self._jobs if other not in old), job]
        threading.Thread(target=self._run, args=(job, work), name="job", daemon=True).start()
        return job

    def take_turn(self, job: Job) -> None:
        """Returns once the job may change the model. Its turn lasts until it ends."""

        def is_next() -> bool:
            waiting = (other for other in self._jobs if other.state == JobState.WAITING)
            return not self.running and next(waiting) is job

        with self._changed:
            if job.state != JobState.RUNNING:
                job.state = JobState.WAITING
                self._changed.wait_for(lambda: job.cancelled.is_set() or is_next())
                job.check_cancelled()
                job.state = JobState.RUNNING

    def cancel(self, job: Job) -> None:
        with self._changed:
            job.cancelled.set()
            self._changed.notify_all()

    def stop(self, seconds: float) -> None:
        with self._changed:
            self._stopping = True
            for job in (unfinished := self._open()):
                self.cancel(job)
        wait([job.outcome for job in unfinished], seconds)

    def _open(self) -> list[Job]:
        return [job for job in self._jobs if job.ended_at is None]

    def _run(self, job: Job, work: Callable[[Job], Result]) -> None:
        try:
            result = work(job)
        except CancelledError as error:
            self._fail(
                job, JobState.CANCELLED, "osard is stopping, so " * self._stopping + str(error)
            )
        except UserError as error:
            self._fail(job, JobState.FAILED, str(error))
        except Exception:
            logging.getLogger(__name__).exception("%s failed", job.text)
            self._fail(job, JobState.FAILED, "the command failed; see the daemon's log")
        else:
            self._end(job, JobState.DONE)
            job.outcome.set_result(result)

    def _fail(self, job: Job, state: JobState, error: str) -> None:
        job.error = error
        self._end(job, state)
        job.outcome.set_exception(UserError(error))

    def _end(self, job: Job, state: JobState) -> None:
        with self._changed:
            job.state, job.ended_at = state, time.monotonic()
            self._changed.notify_all()
