"""Home Assistant's device discovery: one device for each source."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from osard import __version__
from osard.config.schema import MqttConfig
from osard.names import identifier, slug
from osard.outputs.view import SourceView, View, retained_state
from osard.storage.files import write_atomically

OFF_DELAY_SECONDS = 30  # a sensor clears itself if osard dies; long sounds repeat their ON
MOST_REMEMBERED = 500
LEVELS = (
    ("Level", "level_dbfs", "mean_dbfs"),
    ("Peak level", "peak_dbfs", "peak_dbfs"),
    ("Noise floor", "noise_floor_dbfs", "noise_floor_dbfs"),
)
# What a device keeps when it is too large for the broker. Alerts come first.
SMALLER_DEVICES = {
    "the controls": ("event", "binary_sensor", "sensor"),
    "all but the Sound event": ("event",),
}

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
            "state_topic": f"{topic}/{state}",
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
    for title, name_in_id, key in LEVELS:
        add(
            "sensor",
            title,
            f"level#{name_in_id}",
            state_topic=f"{topic}/level/summary",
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


def _device(view: View, name: str) -> dict[str, Any]:
    return {
        "device": {
            "identifiers": [f"osard_{identifier(view.name, name)}"],
            "name": f"{view.name} {name}",
            "manufacturer": "osard",
            "sw_version": __version__,
        },
        "origin": {"name": "osard", "sw_version": __version__},
    }


def _payload(device: dict[str, Any], components: Components) -> str:
    return json.dumps(device | {"components": components}, separators=(",", ":"))


class Announcer:
    """Works out which retained messages to send, and remembers on disk what must be taken back."""

    def __init__(self, path: Path) -> None:
        self.shortfall: str | None = None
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

    def forget_refused(self, topics: Iterable[str]) -> None:
        for topic in topics:
            self._sent.pop(topic, None)

    def changes(
        self, view: View, config: MqttConfig, fits: Callable[[str, str], bool]
    ) -> Iterator[tuple[str, str]]:
        announced: dict[str, Components] = {}
        shortfall = None
        for name, source in view.sources.items() if config.discovery else ():
            device = _device(view, name)
            topic = f"{config.discovery_prefix}/device/{device['device']['identifiers'][0]}/config"
            whole = components = _components(view, name, source, config.commands)
            for left_out, platforms in SMALLER_DEVICES.items():
                if not fits(topic, _payload(device, components)):
                    components = {k: c for k, c in whole.items() if c["platform"] in platforms}
                    shortfall = (
                        f"Home Assistant is not shown {left_out} of {name}, since the broker "
                        "limits the size of messages; raise its limit"
                    )
            # Leaving a component out does not remove it: it must be sent with its platform alone.
            # If Home Assistant was down just then, it removes only what it has been shown again,
            # so what is gone is remembered until its next start.
            before = self._announced.get(topic, {}).items()
            gone = dict(
                [(key, old) for key, old in before if key not in components][-MOST_REMEMBERED:]
            )
            announced[topic] = components if self._hub_returned else gone | components
            if self._sent.get(topic) != (payload := _payload(device, components)):
                removals = {key: {"platform": old["platform"]} for key, old in gone.items()}
                for extra in filter(None, (gone if self._hub_returned else {}, removals)):
                    if fits(topic, step := _payload(device, components | extra)):
                        yield topic, step
                self._sent[topic] = payload
                yield topic, payload
        self.shortfall = shortfall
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
