"""The topics that a box subscribes to."""

from typing import NamedTuple

from osard.config.schema import Config
from osard.outputs import fleet
from osard.outputs.view import ROOT

COMMAND_TOPICS = ("command", "+/listening/set", "+/threshold/+/set", "+/enabled/+/set")


class Subscriptions(NamedTuple):
    topics: tuple[str, ...] = ()
    model_topic: str | None = None


def subscriptions(config: Config) -> Subscriptions:
    if not config.mqtt:
        return Subscriptions()
    own = ("status", "info", *(COMMAND_TOPICS if config.mqtt.commands else ()))
    hub = f"{config.mqtt.discovery_prefix}/status"
    return Subscriptions(
        (*(f"{ROOT}/{config.name}/{topic}" for topic in own), hub),
        fleet.model_topic(config.fleet) if config.fleet else None,
    )
