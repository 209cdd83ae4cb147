"""The daemon's parts and the changes that can be made to them while it runs.

Invariants:
- A change is prepared in the thread that asks for it. A bad one raises before anything is touched.
- Subscribers learn of a new label before the classifier can raise it.
"""

import logging
import secrets
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from osard import __version__
from osard.config.places import yamnet_file
from osard.config.schema import differences, load_config
from osard.console.gate import Gate
from osard.daemon import systemd
from osard.daemon.classifier import Classifier
from osard.daemon.publisher import Publisher
from osard.daemon.scribe import Scribe
from osard.daemon.setup import Setup, own_model, prepare
from osard.daemon.tuning import Tuning, in_file
from osard.errors import UserError
from osard.learning.loading import Loaded
from osard.names import IGNORED
from osard.outputs import fleet
from osard.outputs.discovery import Announcer
from osard.outputs.view import ROOT, LabelView, SourceView, View
from osard.storage.files import write_atomically
from osard.storage.overrides import Key, Overrides, Value

NEED_RESTART = ("state_dir", "control_socket", "console")


class Runtime:
    def __init__(
        self, config_path: Path | None, setup: Setup, on_message: Callable[[Any], None]
    ) -> None:
        config = setup.config
        self.setup = setup
        self.instance = secrets.token_hex(4)
        self.faults: dict[str, str | None] = {}  # by the part that has them
        self.reloads = self.reloads_refused = 0
        self.training = threading.Lock()
        self.scribe = Scribe(config)
        self.console = Gate(config)
        self.publisher = Publisher(
            self.scribe, Announcer(config.state_dir / "announced.json"), on_message
        )
        self.classifier = Classifier(self.publisher.deliver)
        self._config_path = config_path
        self._overrides = Overrides(config.state_dir / "overrides.json")
        self._pushed: tuple[int, Loaded] | None = None
        self._pushed_path = config.state_dir / "pushed.model"
        self._changing = threading.RLock()
        self._shown: object = None

    def start(self) -> None:
        self._overrides.drop_outdated(partial(in_file, self.setup.config))
        try:
            if self._pushed_path.exists():
                self._pushed = _load_pushed(self._pushed_path.read_bytes())
        except (UserError, OSError) as error:
            self.faults["push"] = f"the pushed model in {self._pushed_path} cannot be used: {error}"
        self.publisher.start()
        self.classifier.start()
        self._apply(self.publisher.resume)

    def reload(self) -> list[str]:
        with self._changing, systemd.reloading():
            before = self.setup
            try:
                config = load_config(self._config_path)
                for key in NEED_RESTART:
                    if getattr(config, key) != getattr(before.config, key):
                        raise UserError(f"{key}: changing this needs a restart")
                self.setup = prepare(config, before)
            except UserError as error:
                self.reloads_refused += 1
                self.faults["reload"] = (
                    f"the last reload was refused, and the old settings are running: {error}"
                )
                raise
            self.reloads += 1
            self.faults["reload"] = None
            changes = differences(before.config, config)
            if (own := self.setup.own) is not before.own:
                changes.append(
                    f"model: now version {own.manifest.version}, {own.manifest.note}"
                    if own
                    else "model: now none"
                )
            if self.setup.login != before.login and config.mqtt == before.config.mqtt:
                changes.append("mqtt: a password or certificate file changed")
            dropped = self._overrides.drop_outdated(partial(in_file, config))
            self._apply()
            changes += [f"{key}: the file's new value replaces the live one" for key in dropped]
            logging.getLogger(__name__).info(
                "reloaded: %s", "; ".join(changes) or "nothing changed"
            )
            return changes

    def adopt_own_model(self) -> None:
        with self._changing:
            self.setup = replace(self.setup, own=own_model(self.setup.config, self.setup.own))
            self._apply()

    def adopt_pushed_model(self, message: bytes) -> None:
        with self._changing:
            try:
                content = fleet.verified(message, self.setup.fleet_key or secrets.token_bytes())
                serial, loaded = _load_pushed(content)
                last_serial, last = self._pushed or (0, None)
                self.faults["push"] = None
                if last and (serial, loaded.manifest) == (last_serial, last.manifest):
                    return
                if serial <= last_serial:
                    raise UserError(
                        f"it is a replay: its serial, {serial}, is not after {last_serial}"
                    )
                write_atomically(self._pushed_path, content)
            except (UserError, OSError) as error:
                self.faults["push"] = f"a pushed model was refused: {error}"
                return
            self._pushed = serial, loaded
            self._apply()

    def override(self, values: Mapping[Key, Value | None]) -> None:
        with self._changing:
            for key, value in values.items():
                self._overrides.set(key, value, in_file(self.setup.config, key))
            self._apply()

    def carry_overrides(self, old_label: str, new_label: str) -> None:
        with self._changing:
            self._overrides.rename(old_label, new_label, partial(in_file, self.setup.config))
            self._apply()

    def source_state(self, name: str) -> str:
        listener = self.classifier.listeners.get(name)
        return (
            "off"
            if not self.tuning.listening(name)
            else "online"
            if listener and listener.online
            else "offline"
        )

    def info(self) -> dict[str, Any]:
        setup, listeners, journal = self.setup, self.classifier.listeners, self.scribe.journal
        problems = [
            f"{name}: {problem}"
            for name, listener in listeners.items()
            if (problem := listener.problem)
        ]
        parts = (self.publisher, journal, self._overrides, self.scribe.audio, self.console)
        problems += filter(
            None, [*(part.fault for part in parts), journal.notice, *self.faults.values()]
        )
        pushed = self._pushed if setup.fleet_key else None
        return {
            "instance": self.instance,
            "version": __version__,
            "sources": {name: self.source_state(name) for name in setup.config.sources},
            "model": setup.own and setup.own.summary(),
            "pushed": pushed and pushed[1].summary() | {"serial": pushed[0]},
            "problems": problems,
        }

    def show_changes(self) -> list[str]:
        """Publish the state if it has changed, and give the problems."""
        info = self.info()
        if info != self._shown and self._changing.acquire(blocking=False):
            try:
                self.publisher.post(self.publisher.show, self._view())
            finally:
                self._changing.release()
        return list(info["problems"])

    def _view(self) -> View:
        self._shown = info = self.info()
        sources = {}
        for name, state in info["sources"].items():
            labels = {
                label: LabelView(settings["threshold"].value, settings["enabled"].value)
                for label, settings in self.tuning.labels(name).items()
                if label != IGNORED
            }
            listener = self.classifier.listeners.get(name)
            sources[name] = SourceView(
                labels, state == "online", state != "off", listener.problem if listener else None
            )
        return View(self.setup.config.name, sources, info)

    def _apply(self, before_audio: Callable[[], None] | None = None) -> None:
        setup, config = self.setup, self.setup.config
        self.tuning = tuning = Tuning(
            config,
            self._overrides,
            setup.recogniser(self._pushed and self._pushed[1]),
            setup.taggers,
        )
        self.notices = [*setup.notices, *tuning.unused_keys()]
        self.scribe.audio.settings = config.clips
        self.scribe.yamnet = next(
            (tagger.yamnet for tagger in setup.taggers.values() if tagger), None
        )
        self.publisher.post(
            self.publisher.configure, setup.login, self._view(), self._subscriptions()
        )
        if before_audio:
            self.publisher.post(before_audio)
        self.classifier.follow(
            {
                name: (source, tuning.hearing(name))
                for name, source in config.sources.items()
                if tuning.listening(name)
            }
        )

    def _subscriptions(self) -> tuple[str, ...]:
        config, base = self.setup.config, f"{ROOT}/{self.setup.config.name}"
        if not config.mqtt:
            return ()
        topics = [f"{base}/status", f"{base}/info", f"{config.mqtt.discovery_prefix}/status"]
        if config.mqtt.commands:
            topics += [
                f"{base}/command",
                f"{base}/+/listening/set",
                f"{base}/+/threshold/+/set",
                f"{base}/+/enabled/+/set",
            ]
        return tuple(topics + ([fleet.model_topic(config.fleet)] if config.fleet else []))


def _load_pushed(content: bytes) -> tuple[int, Loaded]:
    bundle = fleet.unpack(content)
    return bundle.serial, Loaded.of(bundle.manifest, bundle.arrays, yamnet_file())
