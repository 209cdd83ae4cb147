"""The one owner of the daemon's audio: recent events, takes that await a verdict, and taught clips.

Whatever plays, teaches, lists or erases audio asks here. A worker of its own checks each clip for
speech and stores it.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from osard.backbone import files
from osard.backbone.network import Backbone
from osard.config.schema import Config
from osard.core.logmel import mel_magnitudes
from osard.core.types import Clip
from osard.daemon.jobs import Job
from osard.daemon.lanes import Lane
from osard.errors import UserError
from osard.names import UNKNOWN
from osard.recognisers.describing import holds_speech
from osard.storage.holdings import Holdings
from osard.storage.journal import Record
from osard.storage.models import ModelStore
from osard.storage.recent import RecentAudio

MOST_QUEUED, MOST_REASONS, MOST_TAKES = 50, 5000, 8
TAKE_SECONDS = 300.0
CLIP_WAIT_SECONDS = 30.0  # a clip is cut within about 13 s of its sound's start
POLL_SECONDS = 0.05
SPEECH_PIECE_SECONDS = 20  # a long clip is checked in pieces, which overlap by a second


class Missing(StrEnum):
    GOING_ON = "it is still going on"
    SPEECH = "it sounded like speech; clips.keep_speech would keep it"
    ERASED = "its audio was erased"
    MADE_WAY = (
        "newer sounds took its place; more clips.memory_megabytes, or clips.keep, would keep it"
    )
    OVER_QUOTA = "newer sounds took its place; more clips.quota_megabytes would keep it"
    NOT_CHOSEN = "newer sounds took its place in memory, and its label is not in clips.labels"
    OFF = "clips.memory_megabytes is 0; raising that, or clips.keep, would keep it"
    FAILED = "osard was too busy to keep it, or failed to"
    RESTARTED = "it is from before the last start, or long ago; clips.keep would keep it"
    UNCHECKED = (
        f"it is from before the last start, and without {files.NAME} clips.keep cannot tell speech "
        "and writes nothing; clips.keep_speech would keep it"
    )
    NOT_ON_DISK = (
        "it is not on disk: it was erased, sounded like speech or gave its place to newer sounds; "
        "clips.keep_speech or more clips.quota_megabytes would keep more"
    )


class Take(NamedTuple):
    """A sound that someone asked to record. It is held in memory alone, speech or not."""

    event: str
    source: str
    flac: bytes
    expires_at: float


@dataclass(eq=False)
class _Awaited:
    source: str | None
    after_uptime: float = field(default_factory=time.monotonic)
    take: Future[Take] = field(default_factory=Future)


class ClipStore:
    def __init__(self, config: Config, waiting: Callable[[], Sequence[str]]) -> None:
        self.recent = RecentAudio(config.state_dir / "clips", config.clips)
        self.backbone: Backbone | None = None  # None if speech cannot be told
        self.taught = Holdings()
        self._model = ModelStore(config.model_dir)
        self._taught_events: dict[str, str] = {}
        self._waiting = waiting
        self._lane = Lane("clips", MOST_QUEUED)
        self._lock = threading.RLock()
        self._expected: set[str] = set()
        self._reasons: OrderedDict[str, Missing] = OrderedDict()
        self._awaited: list[_Awaited] = []
        self._takes: dict[str, Take] = {}

    @property
    def fault(self) -> str | None:
        return self.recent.fault

    def follow(self, model: ModelStore, taught: Holdings) -> None:
        self._model, self.taught = model, taught
        self._taught_events = {event: clip.id for event, clip in taught.events().items()}

    def will_hold(self, label: str) -> bool:
        """Unless it turns out to be speech, which is known only once the clip is cut."""
        settings = self.recent.settings
        return bool(
            settings.memory_megabytes
            or (settings.keeps(label) and (settings.keep_speech or self.backbone))
        )

    def expect(self, event_id: str) -> None:
        self._expected.add(event_id)

    def offer(self, record: Record, clip: Clip) -> None:
        self._lane.offer(partial(self._keep_whole if clip.whole else self._keep, record, clip))

    def expect_no_more(self, event_id: str) -> None:
        give_up = partial(self._settle, event_id, Missing.FAILED)
        if not self._lane.offer(give_up):
            give_up()

    def settle(self, seconds: float) -> None:
        self._lane.settle(seconds)

    def flac(self, name: str) -> bytes | None:
        """An event's audio, or a taught clip's, by its id."""
        if (clip_id := self._taught_events.get(name, name)) in self.taught.clips:
            with suppress(OSError):
                return self._model.clip_path(clip_id).read_bytes()
        take = self._takes.get(name)
        return take.flac if take else self.recent.flac(name)

    def recording(self, name: str) -> bytes | None:
        """Like `flac`, but all of an event that is kept whole."""
        return self.recent.recording(name) or self.flac(name)

    def await_flac(self, event_id: str, job: Job | None = None) -> bytes | None:
        """Waits for the audio of an event that is still going on."""
        deadline = time.monotonic() + CLIP_WAIT_SECONDS
        while event_id in self._expected and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            if job:
                job.check_cancelled()
        return self.flac(event_id)

    def why_missing(self, event_id: str) -> Missing | None:
        going_on = event_id in self._expected  # read first, since its audio may arrive meanwhile
        if event_id in self.recent or event_id in self._takes or event_id in self._taught_events:
            return None
        if going_on:
            return Missing.GOING_ON
        if reason := self._reasons.get(event_id):
            return reason
        if not (settings := self.recent.settings).keep:
            return Missing.RESTARTED
        return Missing.NOT_ON_DISK if self.backbone or settings.keep_speech else Missing.UNCHECKED

    def events(self) -> set[str]:
        """All whose audio is held outside the model, or is about to be."""
        return {
            *self._expected.copy(),
            *self._takes.copy(),
            *self.recent.in_memory(),
            *self.recent.on_disk(),
        }

    def erase_events(self, event_ids: Collection[str]) -> None:
        with self._lock:
            for event_id in event_ids:
                self._takes.pop(event_id, None)
                self.recent.erase(event_id)
                self._expected.discard(event_id)
                self._explain(event_id, Missing.ERASED)

    def listen(self, source: str | None, job: Job) -> Take:
        """The next sound that begins. Nothing more is held of it than of any other."""
        self._awaited.append(awaited := _Awaited(source))
        seconds = job.listens_until - awaited.after_uptime
        try:
            while not awaited.take.done():
                if time.monotonic() > job.listens_until:
                    raise UserError(f"no sound was heard in {seconds:.0f} s")
                job.cancelled.wait(POLL_SECONDS)
                job.check_cancelled()
        finally:
            self._awaited.remove(awaited)
        return awaited.take.result()

    def hold(self, take: Take) -> None:
        with self._lock:
            self._takes = dict(list({**self._takes, take.event: take}.items())[-MOST_TAKES:])

    def release(self, event_ids: Collection[str]) -> None:
        with self._lock:
            self._takes = {key: take for key, take in self._takes.items() if key not in event_ids}

    def takes(self) -> list[Take]:
        return list(self._takes.values())

    def expire_takes(self) -> None:
        if expired := [take.event for take in self.takes() if take.expires_at < time.monotonic()]:
            self.release(expired)

    def _keep(self, record: Record, clip: Clip) -> None:
        settings = self.recent.settings
        self._hand_to_listeners(record, clip)
        if not (settings.memory_megabytes or settings.keep):
            return self._settle(record.id, Missing.OFF)
        if speech := self._has_forbidden_speech(clip):
            return self._settle(record.id, Missing.SPEECH)
        to_disk = settings.keeps(record.label) and speech is False
        waiting = self._waiting()
        if record.label == UNKNOWN and "group" not in record.details and record.id not in waiting:
            waiting = [*waiting, record.id]  # it is still being grouped
        with self._lock:
            if record.id in self._expected:  # or it was erased while it was going on
                self.recent.add(record.id, clip.samples, clip.rate, to_disk, waiting)
        if settings.keep and not settings.keeps(record.label):
            return self._settle(record.id, Missing.NOT_CHOSEN)
        return self._settle(record.id, Missing.OVER_QUOTA if to_disk else Missing.MADE_WAY)

    def _keep_whole(self, record: Record, clip: Clip) -> None:
        from osard.storage.clips import Audio

        if self.recent.settings.keeps(record.label) and self._has_forbidden_speech(clip) is False:
            flac, waiting = Audio(clip.samples, clip.rate).to_flac(), self._waiting()
            with self._lock:
                if self._reasons.get(record.id) not in (Missing.ERASED, Missing.SPEECH):
                    self.recent.keep_whole(record.id, flac, waiting)

    def _has_forbidden_speech(self, clip: Clip) -> bool | None:
        """None where that cannot be told."""
        if self.recent.settings.keep_speech:
            return False
        if (backbone := self.backbone) is None:
            return None
        length = SPEECH_PIECE_SECONDS * clip.rate
        return any(
            holds_speech(backbone, mel_magnitudes(clip.samples[at : at + length], clip.rate))
            for at in range(0, max(len(clip.samples) - clip.rate, 1), length - clip.rate)
        )

    def _hand_to_listeners(self, record: Record, clip: Clip) -> None:
        from osard.storage.clips import Audio

        for awaited in self._awaited.copy():
            wanted = (
                awaited.source in (None, record.source) and record.uptime > awaited.after_uptime
            )
            if wanted and not awaited.take.done():
                flac = Audio(clip.samples, clip.rate).to_flac()
                take = Take(record.id, record.source, flac, time.monotonic() + TAKE_SECONDS)
                awaited.take.set_result(take)

    def _settle(self, event_id: str, reason: Missing) -> None:
        """`reason` is what to say if its audio is found missing, now or later."""
        if event_id in self._expected:
            self._explain(event_id, reason)
            self._expected.discard(event_id)

    def _explain(self, event_id: str, reason: Missing) -> None:
        self._reasons[event_id] = reason
        if len(self._reasons) > MOST_REASONS:
            self._reasons.popitem(last=False)
