"""The daemon's state and problems, as subscribers see them."""

from typing import TYPE_CHECKING, TypedDict

from osard import __version__
from osard.assembly.loading import ModelSummary
from osard.names import IGNORED
from osard.outputs.view import LabelView, SourceView, View

if TYPE_CHECKING:
    from osard.daemon.runtime import Runtime


class PushedSummary(ModelSummary):
    serial: int


class Info(TypedDict):
    instance: str
    version: str
    sources: dict[str, str]  # each one's state
    model: ModelSummary | None
    pushed: PushedSummary | None
    problems: list[str]


def source_state(runtime: "Runtime", name: str) -> str:
    if not runtime.tuning.listening(name):
        return "off"
    listener = runtime.classifier.listeners.get(name)
    return "online" if listener and listener.online else "offline"


def problems_of(runtime: "Runtime") -> list[str]:
    store = runtime.event_store
    problems = [
        f"{name}: {problem}"
        for name, listener in runtime.classifier.listeners.items()
        if (problem := listener.problem)
    ]
    parts = (
        runtime.publisher,
        store.journal,
        runtime.overrides,
        store.audio,
        runtime.console,
        runtime.pushed,
    )
    faults = [*(part.fault for part in parts), store.journal.notice, *runtime.faults.values()]
    return [*problems, *filter(None, faults)]


def info_of(runtime: "Runtime") -> Info:
    setup = runtime.setup
    pushed = runtime.pushed.loaded if setup.fleet_key else None
    return {
        "instance": runtime.instance,
        "version": __version__,
        "sources": {name: source_state(runtime, name) for name in setup.config.sources},
        "model": setup.own.summary() if setup.own else None,
        "pushed": {**pushed.summary(), "serial": runtime.pushed.serial} if pushed else None,
        "problems": problems_of(runtime),
    }


def view_of(runtime: "Runtime", info: Info) -> View:
    sources = {}
    for name, state in info["sources"].items():
        labels = {
            label: LabelView(settings["threshold"].value, settings["enabled"].value)
            for label, settings in runtime.tuning.labels(name).items()
            if label != IGNORED
        }
        listener = runtime.classifier.listeners.get(name)
        sources[name] = SourceView(
            labels, state == "online", state != "off", listener.problem if listener else None
        )
    return View(runtime.setup.config.name, sources, info)
