"""Short visits to the broker: to push a model, and to see every box."""

import json
import queue
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from osard.config.schema import Config
from osard.errors import UserError
from osard.outputs import fleet
from osard.outputs.broker import Login, Session
from osard.outputs.view import ROOT
from osard.storage.models import ModelStore

QUIET_SECONDS, LONGEST_SECONDS, PUSH_SECONDS = 0.5, 5.0, 60.0


class Visit:
    def __init__(self, config: Config) -> None:
        if not config.mqtt:
            raise UserError("this needs a broker: give --config a file with an mqtt section")
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self.session = Session(Login.read(config.mqtt), self._messages.put)
        self.session.open()

    def retained(self, *topics: str) -> Iterator[Any]:
        self.session.client.subscribe([(topic, 1) for topic in topics])
        deadline = time.monotonic() + LONGEST_SECONDS
        with suppress(queue.Empty):
            while time.monotonic() < deadline:
                yield self._messages.get(timeout=QUIET_SECONDS)
        self.session.client.unsubscribe(list(topics))

    def close(self) -> None:
        self.session.close()


def boxes(config: Config) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    with closing(Visit(config)) as visit:
        for message in visit.retained(f"{ROOT}/+/status", f"{ROOT}/+/info"):
            _, name, kind = message.topic.split("/")
            box = found.setdefault(
                name,
                {"status": "offline", "sources": {}, "model": None, "pushed": None, "problems": []},
            )
            with suppress(ValueError, TypeError):
                box |= (
                    {"status": message.payload.decode()}
                    if kind == "status"
                    else json.loads(message.payload)
                )
    return dict(sorted(found.items()))


def push(config: Config, model_dir: Path) -> dict[str, Any]:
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
        for message in visit.retained(topic):
            with suppress(UserError):
                last = fleet.unpack(fleet.verified(message.payload, key)).serial
        serial = fleet.next_serial(last)
        sent = visit.session.client.publish(
            topic, fleet.sign(fleet.pack(store, manifest, serial), key), qos=1, retain=True
        )
        deadline = time.monotonic() + PUSH_SECONDS
        with suppress(RuntimeError):  # paho's word for a lost connection
            while (
                not sent.is_published()
                and not visit.session.lost.is_set()
                and time.monotonic() < deadline
            ):
                sent.wait_for_publish(0.2)
            if sent.is_published():
                return {
                    "version": manifest.version,
                    "serial": serial,
                    "labels": list(manifest.labels),
                    "group": config.fleet.group,
                }
    raise UserError("the broker did not take the model; does it limit the size of messages?")
