"""Turns the detector's events into journal records, on the publisher's thread.

Invariants:
- Nothing here computes on audio: the inbox and the clip store have workers for that.
- An unknown alert is journalled at once, and sent when it has its group or cannot get one.
  Its end waits behind it, and no other alert does.
"""

import bisect
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from osard.config.schema import Config
from osard.core.types import Alert, Clip, End
from osard.daemon.clip_store import ClipStore
from osard.daemon.inbox import Inbox, Placing
from osard.daemon.incidents import Incidents
from osard.names import UNKNOWN, UNUSUAL
from osard.outputs.metrics import DELAY_BUCKETS_SECONDS
from osard.storage.journal import FILE_NAME, Delivery, Journal, Record

SCORES_KEPT, STARTS_KEPT = 5, 256
GROUPING_PATIENCE_SECONDS = 5.0


@dataclass
class _Ungrouped:
    since: float = field(default_factory=time.monotonic)
    duration: float | None = None


class EventStore:
    post: Callable[..., None]  # runs work on the publisher's thread; the publisher sets both
    send: Callable[[Record, bool], None]  # an alert, or its end

    def __init__(self, config: Config) -> None:
        self.journal = Journal(config.state_dir / FILE_NAME)
        self.inbox = Inbox(config.state_dir / "groups.npz")
        self.audio = ClipStore(config, self.inbox.groups.waiting)
        self.identities: Mapping[str, str] = {}  # of the labels that were taught here
        self.link_to_clip: Callable[[str], str] | None = None
        self.delay_counts = [0] * len(DELAY_BUCKETS_SECONDS)
        self.delay_sum = 0.0
        self._open: dict[tuple[str, int], Record] = {}
        self._incidents = Incidents()
        self._ungrouped: dict[Record, _Ungrouped] = {}
        self._unnamed: OrderedDict[tuple[str, int], Record] = OrderedDict()  # by where they start

    def begin(self, source: str, alert: Alert, began_uptime: float) -> Record | None:
        """The record, unless it is to be sent later."""
        self._open[source, alert.number] = record = self._record(source, alert, began_uptime)
        other = self._same_sound(record, alert.start)
        self.audio.expect(record.id)
        if not alert.muted:
            record.details["incident"] = self._incidents.join(record)
        if self.link_to_clip and not alert.muted and self.audio.will_hold(alert.label):
            record.details["clip_url"] = self.link_to_clip(record.id)
        self.journal.add(record)
        tell = partial(self.post, self._release, record)
        if (
            alert.label == UNKNOWN
            and alert.look
            and self.inbox.offer(record.alert(), alert.look, tell)
        ):
            self._ungrouped[record] = _Ungrouped()
        if other:
            self.inbox.mark_unusual((record if record.label == UNKNOWN else other).id)
        return None if record in self._ungrouped else record

    def keep(self, source: str, clip: Clip) -> None:
        if record := self._open.get((source, clip.number)):
            self.audio.offer(record, clip)

    def end(self, source: str, end: End, rate: int) -> Record | None:
        if (record := self._open.pop((source, end.alert.number), None)) is None:
            return None
        self.audio.expect_no_more(record.id)
        duration = round(max(end.end - end.alert.start, 0) / rate, 3)
        if "incident" in record.details:
            record.details["loudest"] = self._incidents.leave(record, duration)
        if ungrouped := self._ungrouped.get(record):
            ungrouped.duration = duration
            return None
        record.duration = duration
        self.journal.update(record)
        return record

    def release_overdue(self, patience_seconds: float = GROUPING_PATIENCE_SECONDS) -> None:
        for record, ungrouped in list(self._ungrouped.items()):
            if time.monotonic() - ungrouped.since >= patience_seconds:
                self._release(record, None)

    def _release(self, record: Record, placing: Placing | None) -> None:
        if (ungrouped := self._ungrouped.pop(record, None)) is None:
            return
        if placing:
            record.details |= {"group": placing.group, "group_size": placing.heard}
        if placing and placing.is_ignored:
            record.delivery = Delivery.WITHHELD
            record.details["reason"] = "it is like a group that is ignored"
        record.duration = ungrouped.duration
        self.journal.update(record)
        self.send(record, False)
        if record.duration is not None:
            self.send(record, True)

    def _same_sound(self, record: Record, start: int) -> Record | None:
        """`unusual` is raised beside `unknown`. The two are one sound, to be erased together."""
        if record.label not in (UNKNOWN, UNUSUAL):
            return None
        other = self._unnamed.pop((record.source, start), None)
        if other and other.label != record.label:
            record.details["beside"] = other.id
            return other
        self._unnamed[record.source, start] = record
        if len(self._unnamed) > STARTS_KEPT:
            self._unnamed.popitem(last=False)
        return None

    def _record(self, source: str, alert: Alert, began_uptime: float) -> Record:
        delay = time.monotonic() - began_uptime
        if not alert.held_back:
            self.delay_counts[bisect.bisect_left(DELAY_BUCKETS_SECONDS, delay)] += 1
            self.delay_sum += delay
        best = sorted(alert.scores.items(), key=lambda pair: -pair[1])[:SCORES_KEPT]
        about = alert.nearest if alert.label == UNKNOWN else alert.label
        details = {
            "nearest": alert.nearest,
            "sounds_like": alert.sounds_like,
            "reason": alert.reason,
            "held_back": alert.held_back,
            "identity": about and self.identities.get(about, about),
        }
        return Record(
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
