"""Home Assistant's device discovery: one device for each source."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from osard import __version__
from osard.config.schema import MqttConfig
from osard.names import identifier, slug
from osard.outputs.view import SourceView, View, retained_state
from osard.storage.files import write_atomically

OFF_DELAY_SECONDS = 30  # a sensor clears itself if osard dies; long sounds repeat their ON
MOST_REMEMBERED = 500

Components = dict[str, dict[str, Any]]


def _components(view: View, name: str, source: SourceView, commands: bool) -> Components:
    topic = f"{view.base}/{name}"
    box = [{"topic": f"{view.base}/status"}]
    components: Components = {}

    def add(platform: str, title: str, state: str, needs_audio: bool = True, **more: Any) -> None:
        key = identifier(view.name, name, state)
        components[key] = {
            "platform": platform,
            "unique_id": f"osard_{key}",
            "name": title,
            "default_entity_id": f"{platform}.{slug(f'{view.name} {name} {title}')}",
            "state_topic": f"{topic}/{state.partition('#')[0]}",
            "availability": box + [{"topic": f"{topic}/status"}] * needs_audio,
            "availability_mode": "all",
            **more,
        }

    def control(platform: str, title: str, state: str, **more: Any) -> None:
        if commands:
            add(
                platform,
                title,
                state,
                False,
                command_topic=f"{topic}/{state}/set",
                entity_category="config",
                **more,
            )

    # Alerts that waited for the broker must count even if their source has gone since.
    add("event", "Sound", "event", False, event_types=list(source.labels))
    add(
        "binary_sensor",
        "Problem",
        "health",
        False,
        device_class="problem",
        entity_category="diagnostic",
        value_template="{{ 'ON' if value_json.problem else 'OFF' }}",
        json_attributes_topic=f"{topic}/health",
    )
    for title, key in (("Level", "level_dbfs"), ("Noise floor", "noise_floor_dbfs")):
        add(
            "sensor",
            title,
            f"level#{key}",
            value_template=f"{{{{ value_json.{key} }}}}",
            unit_of_measurement="dBFS",
            state_class="measurement",
            entity_category="diagnostic",
        )
    control("switch", "Listening", "listening")
    for label, shown in source.labels.items():
        title = label.replace("_", " ").capitalize()
        add(
            "binary_sensor",
            title,
            f"sound/{label}",
            device_class="sound",
            off_delay=OFF_DELAY_SECONDS,
        )
        control("switch", f"{title} alerts", f"enabled/{label}")
        if shown.threshold is not None:
            control("number", f"{title} threshold", f"threshold/{label}", min=0, max=1, step=0.01)
    return components


class Announcer:
    """Works out which retained messages to send, and remembers on disk what must be taken back."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._sent: dict[str, str] = {}
        self._hub_returned = False
        try:
            self._announced: dict[str, Components] = json.loads(path.read_bytes())
        except (OSError, ValueError):
            self._announced = {}

    def forget_sent(self, hub_returned: bool) -> None:
        """After a broker or Home Assistant restarts, everything goes out again."""
        self._sent.clear()
        self._hub_returned = hub_returned

    def changes(self, view: View, config: MqttConfig) -> Iterator[tuple[str, str]]:
        announced: dict[str, Components] = {}
        for name, source in view.sources.items() if config.discovery else ():
            device = f"osard_{identifier(view.name, name)}"
            topic = f"{config.discovery_prefix}/device/{device}/config"
            components = _components(view, name, source, config.commands)
            message = {
                "device": {
                    "identifiers": [device],
                    "name": f"{view.name} {name}",
                    "manufacturer": "osard",
                    "sw_version": __version__,
                },
                "origin": {"name": "osard", "sw_version": __version__},
                "components": components,
            }
            # Leaving a component out does not remove it: it must be sent with its platform alone.
            # If Home Assistant was down just then, it removes only what it has been shown again,
            # so what is gone is remembered until its next start.
            before = self._announced.get(topic, {}).items()
            gone = dict(
                [(key, old) for key, old in before if key not in components][-MOST_REMEMBERED:]
            )
            announced[topic] = components if self._hub_returned else gone | components
            if self._sent.get(topic) != (payload := json.dumps(message)):
                if gone and self._hub_returned:
                    yield topic, json.dumps(message | {"components": components | gone})
                if gone:
                    removals = {key: {"platform": old["platform"]} for key, old in gone.items()}
                    yield topic, json.dumps(message | {"components": components | removals})
                self._sent[topic] = payload
                yield topic, payload
        self._hub_returned = False
        for topic, payload in retained_state(view).items():
            announced[topic] = {}
            if self._sent.get(topic) != payload:
                self._sent[topic] = payload
                yield topic, payload
        for topic in self._announced.keys() - announced.keys():
            self._sent.pop(topic, None)
            yield topic, ""
        if announced != self._announced:
            self._announced = announced
            try:
                write_atomically(self._path, json.dumps(announced).encode())
            except OSError:  # the journal reports a failing disk; at worst an entity lingers
                return
