"""Changes the box's own model, and keeps the daemon in step with its folder, whoever writes there."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from osard.daemon.erasure import erase_recordings
from osard.daemon.jobs import Job, JobState
from osard.errors import UserError
from osard.grouping.groups import Reason
from osard.storage.history import Naming
from osard.storage.holdings import Holdings, holdings_of, naming_of
from osard.storage.models import Manifest, ModelStore
from osard.teaching.job import run_in_child, sweep_if_free
from osard.teaching.operations import Operation, Upgrade
from osard.teaching.outcome import Outcome

if TYPE_CHECKING:
    from osard.daemon.runtime import Runtime

log = logging.getLogger(__name__)


def taught_in(version: int) -> str:
    """The key under which the sounds that a version learnt from have left the inbox."""
    return f"version {version}"


class ModelKeeper:
    def __init__(self, runtime: "Runtime") -> None:
        self.held = Holdings()
        self.naming = Naming()
        self._runtime = runtime
        self._stamp = self.store.stamp()
        self._upgrade: tuple[Manifest, Job] | None = None  # the last that was tried
        sweep_if_free(self.store.folder)

    @property
    def store(self) -> ModelStore:
        return ModelStore(self._runtime.setup.config.model_dir)

    @property
    def manifest(self) -> Manifest | None:
        own = self._runtime.setup.own
        return own.manifest if own else None

    @property
    def notice(self) -> str | None:
        if not ((manifest := self.manifest) and manifest.is_outdated and manifest.clips):
            return None
        error = self._upgrade and self._upgrade[0] == manifest and self._upgrade[1].error
        return "the model is from an earlier osard, and hears as it did " + (
            f"because it could not be rebuilt: {error}; `osard reload` tries again"
            if error
            else "while it is being rebuilt from its clips"
        )

    def change(self, job: Job, operation: Operation) -> Outcome:
        self._runtime.jobs.take_turn(job)
        try:
            return run_in_child(self.store.folder, operation, job.cancelled)
        finally:
            self._stamp = self.store.stamp()
            self._runtime.adopt_own_model()

    def watch(self) -> None:
        """Adopt a version that another process wrote, as `osard teach --model` does."""
        if not self._runtime.jobs.running and (stamp := self.store.stamp()) != self._stamp:
            self._stamp = stamp
            try:
                self._runtime.adopt_own_model(asked_for=False)
            except UserError as error:
                self._runtime.faults["model"] = f"the last model is still running, since {error}"

    def follow(self, retry_upgrade: bool = False) -> None:
        """Bring all that depends on the model in line with the one that is loaded."""
        runtime, manifest, before = self._runtime, self.manifest, self.held
        runtime.faults["model"] = None
        with suppress(UserError, OSError):  # it was loaded a moment ago, so `watch` will say why
            self.held = holdings_of(self.store)
        held, store = self.held, runtime.event_store
        self.naming = naming_of(held)
        store.audio.follow(self.store, held)
        if (held.erased_events, held.erased_identities) != (
            before.erased_events,
            before.erased_identities,
        ):
            runtime.overrides.erase(held.erased_identities)
            with suppress(UserError):  # the journal's fault is reported already
                erase_recordings(store, held)
        self._sort_inbox()
        if manifest and manifest.is_outdated and manifest.clips:
            tried = self._upgrade and self._upgrade[0] == manifest and self._upgrade[1]
            if not tried or (retry_upgrade and tried.error) or tried.state == JobState.DONE:
                with suppress(UserError):  # the queue is full, and its next job leads here again
                    job = runtime.jobs.start("rebuilding the model from its clips", self._rebuild)
                    self._upgrade = manifest, job

    def _rebuild(self, job: Job) -> Outcome:
        try:
            outcome = self.change(job, Upgrade())
        except UserError as error:
            log.warning("the model could not be rebuilt, and hears as it did: %s", error)
            raise
        log.info("the model was rebuilt from its clips, as version %s", outcome["version"])
        return outcome

    def _sort_inbox(self) -> None:
        """Sounds leave the inbox when they are taught, and return when that is undone."""
        inbox, taught = self._runtime.event_store.inbox, self.naming.taught
        standing = {taught_in(version) for version in self.held.standing}
        undone = {taught_in(version) for version in self.held.undone}
        for key, events in inbox.groups.aside(Reason.TAUGHT).items():
            if key in undone and not any(event["id"] in taught for event in events):
                inbox.bring_back(key)
            elif key not in standing | undone:
                inbox.groups.discard(key)
        version = self.manifest.version if self.manifest else 0
        inbox.put_aside(taught, Reason.TAUGHT, taught_in(version))
