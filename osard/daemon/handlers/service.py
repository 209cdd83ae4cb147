"""The daemon itself: its state, its jobs, its configuration and its fleet."""

from concurrent.futures import wait
from typing import TYPE_CHECKING, TypedDict

from osard.console.access import Links
from osard.daemon import requests
from osard.daemon.jobs import JobState, JobView, Result
from osard.daemon.runtime import Runtime
from osard.daemon.status import Status, live_view, status_of

if TYPE_CHECKING:
    from osard.outputs.fleet_client import Box, Pushed

CANCEL_SECONDS = 3.0


class JobReport(JobView):
    result: Result | None


class JobList(TypedDict):
    jobs: list[JobView]


class Reloaded(TypedDict):
    changes: list[str]
    notices: list[str]


def status(runtime: Runtime, request: requests.Request) -> Status:
    return status_of(runtime)


def live(runtime: Runtime, request: requests.Live) -> Status:
    return live_view(runtime, request.seen)


def jobs(runtime: Runtime, request: requests.Request) -> JobList:
    return {"jobs": runtime.jobs.listing()}


def job(runtime: Runtime, request: requests.AboutJob) -> JobReport:
    found = runtime.jobs.get(request.job)
    view = found.view()
    return {**view, "result": found.outcome.result() if view["state"] == JobState.DONE else None}


def cancel(runtime: Runtime, request: requests.AboutJob) -> JobReport:
    """The answer says how it ended, since it may have been too late."""
    runtime.jobs.cancel(found := runtime.jobs.get(request.job))
    wait([found.outcome], CANCEL_SECONDS)
    return job(runtime, request)


def reload(runtime: Runtime, request: requests.Request) -> Reloaded:
    return {"changes": runtime.reload(), "notices": runtime.notices}


def console(runtime: Runtime, request: requests.Request) -> Links:
    return runtime.console.links()


def push(runtime: Runtime, request: requests.Request) -> "Pushed":
    from osard.outputs import fleet_client

    return fleet_client.push(runtime.setup.config, runtime.setup.config.model_dir)


def boxes(runtime: Runtime, request: requests.Request) -> "dict[str, Box]":
    from osard.outputs import fleet_client

    return fleet_client.boxes(runtime.setup.config)
