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

from osard.assembly.from_config import own_model
from osard.assembly.listening import Listening
from osard.assembly.old_thresholds import from_format_1
from osard.assembly.tuning import Tuning, in_file
from osard.assembly.usual import UsualSounds
from osard.backbone import files
from osard.config.schema import differences, load_config
from osard.console.access import ConsoleAccess
from osard.daemon import systemd
from osard.daemon.changes import Changes
from osard.daemon.classifier import Classifier
from osard.daemon.event_store import EventStore
from osard.daemon.info import info_of, view_of
from osard.daemon.jobs import Jobs
from osard.daemon.model_keeper import ModelKeeper
from osard.daemon.outages import Outages
from osard.daemon.publisher import Publisher
from osard.daemon.pushed import PushedModel
from osard.daemon.setup import Setup, prepare
from osard.daemon.switched_on import with_switched_on
from osard.errors import UserError
from osard.outputs.topics import subscriptions
from osard.outputs.view import View
from osard.storage.overrides import Earlier, Key, Overrides, Value

NEED_RESTART = ("state_dir", "control_socket", "console")
STOP_JOBS_SECONDS, STOP_WORKERS_SECONDS = 5.0, 0.5


class Runtime:
    def __init__(
        self, config_path: Path | None, setup: Setup, on_message: Callable[[Any], None]
    ) -> None:
        config = setup.config
        self.setup = setup
        self.instance = secrets.token_hex(4)
        self.faults: dict[str, str | None] = {}  # by the part that has them
        self.reloads = self.reloads_refused = 0
        self.jobs, self.outages = Jobs(), Outages()
        self.model = ModelKeeper(self)
        self.changes = Changes(lambda: self.model.manifest)
        self.event_store = EventStore(config)
        self.console = ConsoleAccess(config)
        if links := self.console.clip_links:
            self.event_store.link_to_clip = links.link
        self.publisher = Publisher(self.event_store, config.state_dir, on_message)
        self.classifier = Classifier(self.publisher.deliver)
        self._config_path = config_path
        self.overrides = Overrides(config.state_dir / "overrides.json")
        self.usual = UsualSounds(config.state_dir / "usual")
        self.pushed = PushedModel(config.state_dir / "pushed.model")
        self._changing = threading.RLock()
        self._shown: object = None
        self._reported_own = setup.own  # a reload names a model that no command has brought
        self._stopping = False

    @property
    def notices(self) -> list[str]:
        return [*self._notices, *filter(None, [self.model.notice])]

    def start(self) -> None:
        with self._changing:
            self.pushed.open(self.setup.backbone)
            models = [loaded.manifest for loaded in self.setup.taught(self.pushed.loaded)]
            self._follow_sounds()
            self.overrides.rescale_format_1(partial(from_format_1, models))
            self.overrides.drop_outdated(partial(in_file, self.setup.config))
            self.model.follow()
            self.publisher.start()
            self.classifier.start()
            self._apply(self.publisher.resume)
        self.tick()

    def tick(self) -> None:
        """About once a second."""
        store, listeners = self.event_store, self.classifier.listeners
        self.model.watch()
        self.publisher.offer(store.release_overdue)
        store.audio.expire_takes()
        store.inbox.expire_dismissed(store.audio.erase_events)
        store.inbox.save_when_due()
        self.faults["groups"] = store.inbox.fault
        self.usual.save_when_due()
        self.faults["usual"] = self.usual.fault
        for name in self.setup.config.sources:
            listener = listeners.get(name)
            self.outages.note(name, listener.problem if listener and not listener.online else None)

    def stop_listening(self) -> None:
        """Cancel slow work, end every event, and hand the publisher all that it has yet to send."""
        self._stopping, store = True, self.event_store
        self.jobs.stop(STOP_JOBS_SECONDS)
        self.classifier.follow({}, wait_seconds=0.7)
        self.publisher.wait_for(lambda: None, 0.7)
        store.inbox.settle(STOP_WORKERS_SECONDS)
        self.publisher.wait_for(partial(store.release_overdue, 0), 0.3)
        store.audio.settle(STOP_WORKERS_SECONDS)
        store.inbox.expire_dismissed(store.audio.erase_events, every=True)
        store.inbox.save()
        self.usual.save()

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
            if (own := self.setup.own) is not self._reported_own:
                self._reported_own = own
                changes.append(
                    f"model: now version {own.manifest.version}, {own.manifest.note}"
                    if own
                    else "model: now none"
                )
            if bool(self.setup.backbone) != bool(before.backbone):
                changes.append(f"{files.NAME}: {'now in use' if self.setup.backbone else 'gone'}")
            if self.setup.login != before.login and config.mqtt == before.config.mqtt:
                changes.append("mqtt: a password or certificate file changed")
            dropped = self.overrides.drop_outdated(partial(in_file, config))
            self.classifier.retry_sources()
            self.model.follow(retry_upgrade=True)
            self._apply()
            changes += [f"{key}: the file's new value replaces the live one" for key in dropped]
            logging.getLogger(__name__).info(
                "reloaded: %s", "; ".join(changes) or "nothing changed"
            )
            return changes

    def adopt_own_model(self, asked_for: bool = True) -> None:
        with self._changing:
            self.setup = replace(
                self.setup, own=own_model(self.setup.config, self.setup.backbone, self.setup.own)
            )
            if asked_for:
                self._reported_own = self.setup.own
            self.model.follow()
            self._apply()

    def adopt_pushed_model(self, message: bytes) -> None:
        with self._changing:
            if self.pushed.receive(message, self.setup.fleet_key, self.setup.backbone):
                self._apply()

    def override(self, values: Mapping[Key, Value | None]) -> Earlier:
        with self._changing:
            earlier: Earlier = {}
            for key, value in values.items():
                replaced = self.overrides.set(key, value, in_file(self.setup.config, key))
                earlier = {**replaced, **earlier}
            self._apply()
            return earlier

    def restore_overrides(self, earlier: Earlier) -> None:
        with self._changing:
            self.overrides.restore(earlier)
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

    def _follow_sounds(self) -> tuple[Mapping[str, Listening], list[str]]:
        """Tell settings and events which sound each label now stands for."""
        listening, notices = with_switched_on(self.setup, self.overrides)
        scorers = (scorer for each in listening.values() for scorer in each.scorers)
        self.ready_made = {label for scorer in scorers for label in scorer.labels}
        own = self.model.manifest
        identities = {label: own.identity(label) for label in own.labels} if own else {}
        self.event_store.identities = identities
        self.overrides.follow(identities, self.ready_made, partial(in_file, self.setup.config))
        return listening, notices

    def _apply(self, before_audio: Callable[[], None] | None = None) -> None:
        if self._stopping:
            return
        setup, config, store = self.setup, self.setup.config, self.event_store
        listening, unheard = self._follow_sounds()
        taught = setup.taught(pushed := self.pushed.loaded)
        self.tuning = tuning = Tuning(config, self.overrides, taught, listening)
        self._notices = [*setup.notices, *unheard, *tuning.unused_keys()]
        if pushed and pushed in taught and pushed.manifest.is_outdated:
            self._notices.append(
                "the pushed model is from an earlier osard; it hears as it did, and would hear "
                "better if it were rebuilt and pushed again"
            )
        store.audio.recent.settings = config.clips
        store.audio.backbone = store.inbox.backbone = setup.backbone if setup.tells_speech else None
        self.publisher.post(
            self.publisher.configure, setup.login, self._view(), subscriptions(config)
        )
        if before_audio:
            self.publisher.post(before_audio)
        self.classifier.follow(
            {
                name: (source, tuning.detector_config(name, self.usual))
                for name, source in config.sources.items()
                if tuning.listening(name)
            }
        )
