"""Turns the detector's events into journal records, groups and recent audio."""

import bisect
import secrets
import time
from concurrent.futures import Future
from typing import NamedTuple

from osard.backbone.network import Backbone
from osard.config.schema import Config
from osard.core.logmel import mel_magnitudes
from osard.core.types import Alert, Clip, End
from osard.grouping.groups import Groups
from osard.grouping.likeness import fingerprint
from osard.names import UNKNOWN
from osard.outputs.metrics import DELAY_BUCKETS_SECONDS
from osard.recognisers.describing import holds_speech
from osard.storage.journal import FILE_NAME, Delivery, Journal, Record
from osard.storage.recent import RecentAudio

SCORES_KEPT = 5


class AwaitedSound(NamedTuple):
    """Someone waits for the next sound, to teach it."""

    source: str | None
    after_uptime: float
    event_id: Future[str]


class EventStore:
    def __init__(self, config: Config) -> None:
        self.journal = Journal(config.state_dir / FILE_NAME)
        self.audio = RecentAudio(config.state_dir / "clips", config.clips)
        self.groups = Groups()
        self.backbone: Backbone | None = None
        self.awaited: list[AwaitedSound] = []
        self.delay_counts = [0] * len(DELAY_BUCKETS_SECONDS)
        self.delay_sum = 0.0
        self._open: dict[tuple[str, int], Record] = {}

    def begin(self, source: str, alert: Alert, began_uptime: float) -> Record:
        delay = time.monotonic() - began_uptime
        self.delay_counts[bisect.bisect_left(DELAY_BUCKETS_SECONDS, delay)] += 1
        self.delay_sum += delay
        best = sorted(alert.scores.items(), key=lambda pair: -pair[1])[:SCORES_KEPT]
        details = {
            "nearest": alert.nearest,
            "sounds_like": alert.sounds_like,
            "reason": alert.reason,
        }
        record = Record(
            secrets.token_hex(8),
            time.time() - delay,
            source,
            alert.label,
            round(alert.confidence, 3),
            round(alert.level_dbfs, 1),
            {key: value for key, value in details.items() if value}
            | {"scores": {label: round(score, 3) for label, score in best}},
            delivery=Delivery.WITHHELD if alert.muted else Delivery.WAITING,
            uptime=began_uptime,
        )
        if alert.label == UNKNOWN and alert.look:
            group, heard = self.groups.add(record.alert(), fingerprint(alert.look, self.backbone))
            record.details |= {"group": group, "group_size": heard}
        self._open[source, alert.number] = record
        self.journal.add(record)
        return record

    def keep(self, source: str, clip: Clip) -> None:
        if (record := self._open.get((source, clip.number))) is None:
            return
        awaited = [
            w
            for w in self.awaited
            if w.source in (None, source)
            and record.uptime > w.after_uptime
            and not w.event_id.done()
        ]
        settings = self.audio.settings
        if not (awaited or settings.memory_megabytes or settings.keep):
            return
        speech = None
        if self.backbone and not settings.keep_speech:
            speech = holds_speech(self.backbone, mel_magnitudes(clip.samples, clip.rate))
        if awaited or not speech:
            self.audio.add(
                record.id,
                clip.samples,
                clip.rate,
                to_disk=settings.keep and (settings.keep_speech or speech is False),
            )
        for waiting in awaited:
            waiting.event_id.set_result(record.id)

    def end(self, source: str, end: End, rate: int) -> Record | None:
        if record := self._open.pop((source, end.alert.number), None):
            record.duration = round(max(end.end - end.alert.start, 0) / rate, 3)
            self.journal.update(record)
        return record
