"""Short visits to the broker: to push a model, and to see every box."""

import json
import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypedDict

from osard.config.schema import Config
from osard.errors import UserError
from osard.outputs import fleet
from osard.outputs.broker import FOR_MODELS, TOO_LARGE, Login, Session
from osard.outputs.view import ROOT
from osard.storage.models import ModelStore

QUIET_SECONDS, LONGEST_SECONDS, READ_BACK_SECONDS = 0.5, 5.0, 3.0


class Box(TypedDict):
    """With whatever else the box says in its `info`."""

    status: str
    sources: dict[str, str]
    model: dict[str, Any] | None
    pushed: dict[str, Any] | None
    problems: list[str]


class Pushed(TypedDict):
    version: int
    serial: int
    labels: list[str]
    group: str


class Visit:
    def __init__(self, config: Config) -> None:
        if not config.mqtt:
            raise UserError("this needs a broker: give --config a file with an mqtt section")
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._answered = threading.Event()
        self._refusal: str | None = None
        self._session = Session(
            Login.read(config.mqtt), self._messages.put, self._on_ack, terms=FOR_MODELS
        )
        self._session.open()
        client = self._session.client
        client.on_subscribe = client.on_unsubscribe = lambda *details: self._answered.set()

    def retained(
        self,
        *topics: str,
        quiet_seconds: float = QUIET_SECONDS,
        last_seconds: float = LONGEST_SECONDS,
    ) -> Iterator[Any]:
        client = self._session.client
        self._ask(lambda: client.subscribe([(topic, 1) for topic in topics]), LONGEST_SECONDS)
        deadline = time.monotonic() + LONGEST_SECONDS
        with suppress(queue.Empty):
            while time.monotonic() < deadline:
                yield self._messages.get(timeout=quiet_seconds)
        # This answer comes behind any large message that is still on its way.
        self._ask(lambda: client.unsubscribe(list(topics)), last_seconds)
        while not self._messages.empty():
            yield self._messages.get()

    def retained_models(self, topic: str, quiet_seconds: float = QUIET_SECONDS) -> Iterator[bytes]:
        last_seconds = FOR_MODELS.keepalive_seconds
        for message in self.retained(topic, quiet_seconds=quiet_seconds, last_seconds=last_seconds):
            yield message.payload

    def retain(self, topic: str, payload: bytes) -> None:
        """Reads it back, since a broker may acknowledge a message and drop it."""
        if not self._ask(
            lambda: self._session.publish(topic, payload, retain=True), FOR_MODELS.keepalive_seconds
        ):
            reason = f"the connection broke, perhaps because {TOO_LARGE}"
        elif self._refusal:
            reason = self._refusal
        elif payload in self.retained_models(topic, READ_BACK_SECONDS):
            return
        else:
            reason = "it cannot be read back; check the broker's size limit and access rules"
        raise UserError(f"the broker did not take the {len(payload)} bytes for {topic}: {reason}")

    def _on_ack(self, session: Session, number: int, refusal: str | None) -> None:
        self._refusal = refusal
        self._answered.set()

    def _ask(self, send: Callable[[], object], seconds: float) -> bool:
        """Whether the broker answered."""
        self._answered.clear()
        send()
        deadline = time.monotonic() + seconds
        while not self._answered.wait(0.1):
            if self._session.lost.is_set() or time.monotonic() > deadline:
                return False
        return True

    def close(self) -> None:
        self._session.close()


def boxes(config: Config) -> dict[str, Box]:
    found: dict[str, Box] = {}
    with closing(Visit(config)) as visit:
        for message in visit.retained(f"{ROOT}/+/status", f"{ROOT}/+/info"):
            _, name, kind = message.topic.split("/")
            box = found.setdefault(
                name,
                {"status": "offline", "sources": {}, "model": None, "pushed": None, "problems": []},
            )
            with suppress(ValueError, TypeError):
                if kind == "status":
                    box["status"] = message.payload.decode()
                else:
                    box.update(json.loads(message.payload))
    return dict(sorted(found.items()))


def push(config: Config, model_dir: Path) -> Pushed:
    if not config.fleet:
        raise UserError(
            "pushing needs the boxes' shared key: add `fleet: {key_file: ...}` to the configuration"
        )
    key, topic, store = (
        fleet.read_key(config.fleet),
        fleet.model_topic(config.fleet),
        ModelStore(model_dir),
    )
    if (manifest := store.current()) is None:
        raise UserError(f"there is no model in {model_dir}; make one with `osard train`")
    with closing(Visit(config)) as visit:
        last = 0
        for message in visit.retained_models(topic):
            with suppress(UserError):
                last = fleet.unpack(fleet.verified(message, key)).serial
        serial = fleet.next_serial(last)
        visit.retain(topic, fleet.sign(fleet.pack(store, manifest, serial), key))
    return {
        "version": manifest.version,
        "serial": serial,
        "labels": list(manifest.labels),
        "group": config.fleet.group,
    }
