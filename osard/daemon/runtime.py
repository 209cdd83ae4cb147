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

from osard.assembly.old_thresholds import from_format_1
from osard.assembly.tuning import Tuning, in_file
from osard.config.schema import differences, load_config
from osard.console.access import ConsoleAccess
from osard.daemon import systemd
from osard.daemon.classifier import Classifier
from osard.daemon.event_store import EventStore
from osard.daemon.publisher import Publisher
from osard.daemon.pushed import PushedModel
from osard.daemon.report import info_of, view_of
from osard.daemon.setup import Setup, own_model, prepare
from osard.errors import UserError
from osard.outputs.topics import subscriptions
from osard.outputs.view import View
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
        self.event_store = EventStore(config)
        self.console = ConsoleAccess(config)
        self.publisher = Publisher(self.event_store, config.state_dir, on_message)
        self.classifier = Classifier(self.publisher.deliver)
        self._config_path = config_path
        self.overrides = Overrides(config.state_dir / "overrides.json")
        self.pushed = PushedModel(config.state_dir / "pushed.model")
        self._changing = threading.RLock()
        self._shown: object = None

    def start(self) -> None:
        self.pushed.open(self.setup.backbone)
        models = [loaded.manifest for loaded in self.setup.taught(self.pushed.loaded)]
        self.overrides.rescale_format_1(partial(from_format_1, models))
        self.overrides.drop_outdated(partial(in_file, self.setup.config))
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
            dropped = self.overrides.drop_outdated(partial(in_file, config))
            self.classifier.retry_sources()
            self._apply()
            changes += [f"{key}: the file's new value replaces the live one" for key in dropped]
            logging.getLogger(__name__).info(
                "reloaded: %s", "; ".join(changes) or "nothing changed"
            )
            return changes

    def adopt_own_model(self) -> None:
        with self._changing:
            self.setup = replace(
                self.setup, own=own_model(self.setup.config, self.setup.backbone, self.setup.own)
            )
            self._apply()

    def adopt_pushed_model(self, message: bytes) -> None:
        with self._changing:
            if self.pushed.receive(message, self.setup.fleet_key, self.setup.backbone):
                self._apply()

    def override(self, values: Mapping[Key, Value | None]) -> None:
        with self._changing:
            for key, value in values.items():
                self.overrides.set(key, value, in_file(self.setup.config, key))
            self._apply()

    def carry_overrides(self, old_label: str, new_label: str) -> None:
        with self._changing:
            self.overrides.rename(old_label, new_label, partial(in_file, self.setup.config))
            self._apply()

    def show_changes(self) -> list[str]:
        """Publish the state if it has changed, and give the problems."""
        info = info_of(self)
        if info != self._shown and self._changing.acquire(blocking=False):
            try:
                self.publisher.post(self.publisher.show, self._view())
            finally:
                self._changing.release()
        return list(info["problems"])

    def _view(self) -> View:
        self._shown = info = info_of(self)
        return view_of(self, info)

    def _apply(self, before_audio: Callable[[], None] | None = None) -> None:
        setup, config = self.setup, self.setup.config
        self.tuning = tuning = Tuning(
            config,
            self.overrides,
            setup.taught(self.pushed.loaded),
            setup.listening,
        )
        self.notices = [*setup.notices, *tuning.unused_keys()]
        self.event_store.audio.settings = config.clips
        self.event_store.backbone = setup.backbone if setup.tells_speech else None
        self.publisher.post(
            self.publisher.configure, setup.login, self._view(), subscriptions(config)
        )
        if before_audio:
            self.publisher.post(before_audio)
        self.classifier.follow(
            {
                name: (source, tuning.detector_config(name))
                for name, source in config.sources.items()
                if tuning.listening(name)
            }
        )
