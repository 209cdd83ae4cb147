"""Messages from the broker: commands, pushed models, and news of Home Assistant or a namesake."""

import json
import logging
import time
from collections import deque
from concurrent.futures import Future
from functools import partial
from typing import Any

from osard import limits
from osard.daemon.commands import Commands, Door
from osard.daemon.info import info_of
from osard.daemon.lanes import Lane
from osard.daemon.runtime import Runtime
from osard.errors import UserError
from osard.outputs import fleet
from osard.outputs.view import ROOT

NAMESAKE_MEMORY_SECONDS = 600
log = logging.getLogger(__name__)


class Inbound:
    def __init__(self, runtime: Runtime, commands: Commands) -> None:
        self._runtime, self._commands, self._publisher = runtime, commands, runtime.publisher
        self._quick, self._models = Lane("commands", 40), Lane("models", 2)
        self._arrivals: deque[float] = deque(maxlen=limits.MQTT_COMMANDS_PER_SECOND)
        self._namesake: tuple[object, float] = (None, 0.0)

    def receive(self, message: Any) -> None:
        """On paho's thread, which must neither wait nor see an exception."""
        try:
            self._route(message.topic, message.payload, message.retain)
        except Exception:
            log.exception("a message from the broker could not be handled")

    def forget_namesake(self) -> None:
        if self._namesake[0] and time.monotonic() - self._namesake[1] > NAMESAKE_MEMORY_SECONDS:
            self._namesake, self._runtime.faults["name"] = (None, 0.0), None
            self._introduce()  # if it is still there, it answers

    def _route(self, topic: str, payload: bytes, retained: bool) -> None:
        config = self._runtime.setup.config
        own = topic.removeprefix(f"{ROOT}/{config.name}/")
        if config.fleet and topic == fleet.model_topic(config.fleet):
            if payload:
                self._models.offer(partial(self._runtime.adopt_pushed_model, payload))
        elif own == topic:
            if payload == b"online":
                self._publisher.offer(self._publisher.greet_hub, not retained)
        elif retained:  # a command left on the broker would run again at every connection
            return
        elif own == "status":
            if payload == b"offline":  # the late will of an earlier connection, or a namesake's
                self._publisher.offer(self._publisher.publish, "status", "online", True)
        elif own == "info":
            self._meet(payload)
        elif config.mqtt and config.mqtt.commands:
            self._accept(own, payload)

    def _meet(self, payload: bytes) -> None:
        try:
            instance = json.loads(payload)["instance"]
        except (ValueError, KeyError, TypeError, RecursionError):
            return
        if instance not in (self._runtime.instance, self._namesake[0]):
            self._namesake = instance, time.monotonic()
            name = self._runtime.setup.config.name
            self._runtime.faults["name"] = (
                f"another osard on this broker is also named '{name}'; give each its own `name`"
            )
            self._introduce()

    def _introduce(self) -> None:
        self._publisher.offer(
            self._publisher.publish, "info", json.dumps(info_of(self._runtime)), True
        )

    def _accept(self, topic: str, payload: bytes) -> None:
        fields: Any = None
        try:
            if len(payload) > limits.MQTT_COMMAND_BYTES:
                raise UserError(f"a command may have {limits.MQTT_COMMAND_BYTES} bytes at most")
            fields = _fields(topic, payload)
            now = time.monotonic()
            if len(self._arrivals) == self._arrivals.maxlen and now - self._arrivals[0] < 1:
                raise UserError(f"more than {limits.MQTT_COMMANDS_PER_SECOND} commands in a second")
            self._arrivals.append(now)
            if not self._quick.offer(partial(self._execute, fields)):
                raise UserError("too many commands are waiting; try again later")
        except UserError as error:
            self._reply(fields, ok=False, error=str(error))

    def _execute(self, fields: Any) -> None:
        try:
            self._commands.submit(fields, Door.MQTT).add_done_callback(
                partial(self._report, fields)
            )
        except UserError as error:
            self._reply(fields, ok=False, error=str(error))

    def _report(self, fields: Any, outcome: Future[Any]) -> None:
        try:
            self._reply(fields, ok=True, result=outcome.result())
        except UserError as error:
            self._reply(fields, ok=False, error=str(error))

    def _reply(self, fields: Any, **answer: Any) -> None:
        given = fields.get("id") if isinstance(fields, dict) else None
        reply = {"id": given if isinstance(given, str | int) else None, **answer}
        self._publisher.offer(self._publisher.publish, "reply", json.dumps(reply))


def _fields(topic: str, payload: bytes) -> Any:
    if topic != "command":
        source, setting, *label = topic.split("/")[:-1]
        return {
            "command": "set",
            "source": source,
            "label": next(iter(label), None),
            setting: payload.decode(errors="replace"),
        }
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        raise UserError('a command is a JSON object, such as {"command": "status"}') from None
