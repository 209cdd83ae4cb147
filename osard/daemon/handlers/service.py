"""The daemon itself: its state, its jobs, its configuration and its fleet."""

import time
from concurrent.futures import wait
from typing import Any

from osard.daemon import requests
from osard.daemon.jobs import JobState, JobView, Result
from osard.daemon.runtime import Runtime
from osard.daemon.status import live_view, status_of
from osard.names import UNUSUAL

CANCEL_SECONDS = 3.0


class JobReport(JobView):
    result: Result | None


def status(runtime: Runtime, request: requests.Request) -> Result:
    return _with_activity(runtime, status_of(runtime))


def live(runtime: Runtime, request: requests.Live) -> Result:
    return _with_activity(runtime, live_view(runtime, request.seen))


def _with_activity(runtime: Runtime, status: dict[str, Any]) -> Result:
    listeners = runtime.classifier.listeners
    for name, source in status["sources"].items():
        held_back = listeners[name].held_back if name in listeners else []
        source["held_back"] = [{"label": held.label, "reason": held.reason} for held in held_back]
        listens = UNUSUAL in source["labels"] and name in listeners
        source["settled"] = runtime.usual.settled(name) if listens else None
        source["outages"] = runtime.outages.of(name)
    takes = [
        {
            "event": t.event,
            "source": t.source,
            "seconds_left": round(t.expires_at - time.monotonic()),
        }
        for t in runtime.event_store.audio.takes()
    ]
    return status | {
        "jobs": runtime.jobs.listing(),
        "takes": takes,
        "undo": runtime.changes.latest(),
    }


def jobs(runtime: Runtime, request: requests.Request) -> Result:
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


def reload(runtime: Runtime, request: requests.Request) -> Result:
    return {"changes": runtime.reload(), "notices": runtime.notices}


def console(runtime: Runtime, request: requests.Request) -> Result:
    return runtime.console.links()


def push(runtime: Runtime, request: requests.Request) -> Result:
    from osard.outputs import fleet_client

    return fleet_client.push(runtime.setup.config, runtime.setup.config.model_dir)


def boxes(runtime: Runtime, request: requests.Request) -> Result:
    from osard.outputs import fleet_client

    return fleet_client.boxes(runtime.setup.config)
