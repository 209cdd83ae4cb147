"""The topics that a box subscribes to."""

from osard.config.schema import Config
from osard.outputs import fleet
from osard.outputs.view import ROOT

COMMAND_TOPICS = ("command", "+/listening/set", "+/threshold/+/set", "+/enabled/+/set")


def subscriptions(config: Config) -> tuple[str, ...]:
    if not config.mqtt:
        return ()
    own = ("status", "info", *(COMMAND_TOPICS if config.mqtt.commands else ()))
    return (
        *(f"{ROOT}/{config.name}/{topic}" for topic in own),
        f"{config.mqtt.discovery_prefix}/status",
        *([fleet.model_topic(config.fleet)] if config.fleet else []),
    )
