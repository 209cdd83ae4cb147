"""What an event must meet before its alert goes out.

Invariants:
- An alert that meets its rule at once, or has none, passes unchanged.
- Any other waits while its sound lasts, and goes out as soon as the rule is met. Its clips wait too.
- One that ends first is passed on muted, with the reason, just before its end.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from osard.core.segmenter import Segmenter
from osard.core.types import Alert, Clip, End, Event

LocalMinute = Callable[[int], int]  # from a sample's position to the minute of the local day


@dataclass(frozen=True)
class Rule:
    min_seconds: float = 0
    min_level_dbfs: float = -float("inf")
    cooldown_seconds: float = 0
    hours: tuple[tuple[int, int], ...] = ()  # minutes of the day: from, and until before

    def allows(self, minute: int) -> bool:
        return not self.hours or any(
            first <= minute < stop if first < stop else not stop <= minute < first
            for first, stop in self.hours
        )


@dataclass(eq=False)
class _Waiting:
    alert: Alert
    heard_until: int
    level_dbfs: float
    clips: list[Clip] = field(default_factory=list)


class Rules:
    def __init__(
        self, segmenter: Segmenter, rules: Mapping[str, Rule], local_minute: LocalMinute | None
    ) -> None:
        """Without `local_minute`, every hour is allowed."""
        self.rules = rules
        self._segmenter, self._local_minute = segmenter, local_minute
        self._waiting: dict[int, _Waiting] = {}
        self._released: dict[int, Alert] = {}  # as they went out, for their ends
        self._alerted_at: dict[str, int] = {}

    def apply(self, events: Iterable[Event], ends: Mapping[int, int]) -> Iterator[Event]:
        """`ends` says how far each open event has been heard, by its alert's number."""
        for event in events:
            if isinstance(event, Alert):
                yield from self._begin(event, ends.get(event.number, event.start))
            elif isinstance(event, End):
                yield from self._end(event)
            elif event.number in self._waiting:
                self._waiting[event.number].clips.append(event)
            else:
                yield event
        for number, waiting in list(self._waiting.items()):
            if not self._hear_until(waiting, ends[number]):
                yield from self._release(waiting)

    def _begin(self, alert: Alert, end: int) -> Iterator[Event]:
        waiting = _Waiting(alert, end, alert.level_dbfs)
        if alert.muted:
            yield alert
        elif self._objection(waiting):
            waiting.heard_until = alert.start  # so that all of it is measured
            self._waiting[alert.number] = waiting
        else:
            self._alerted_at[alert.label] = end
            yield alert

    def _end(self, end: End) -> Iterator[Event]:
        if waiting := self._waiting.get(end.alert.number):
            yield from self._release(waiting, self._hear_until(waiting, end.end))
        yield replace(end, alert=self._released.pop(end.alert.number, end.alert))

    def _hear_until(self, waiting: _Waiting, end: int) -> str | None:
        if end > waiting.heard_until:
            level_dbfs = self._segmenter.level_dbfs(waiting.heard_until, end)
            waiting.heard_until, waiting.level_dbfs = end, max(waiting.level_dbfs, level_dbfs)
        return self._objection(waiting)

    def _release(self, waiting: _Waiting, held_back: str | None = None) -> Iterator[Event]:
        del self._waiting[waiting.alert.number]
        if not held_back:
            self._alerted_at[waiting.alert.label] = waiting.heard_until
        self._released[waiting.alert.number] = alert = replace(
            waiting.alert,
            decided=self._segmenter.read_so_far,
            level_dbfs=waiting.level_dbfs,
            muted=bool(held_back),
            held_back=held_back,
        )
        yield alert
        yield from waiting.clips

    def _objection(self, waiting: _Waiting) -> str | None:
        label, now, rate = waiting.alert.label, waiting.heard_until, self._segmenter.rate
        if (rule := self.rules.get(label)) is None:
            return None
        if rule.hours and self._local_minute and not rule.allows(self._local_minute(now)):
            return "it was outside its hours"
        if (seconds := max(now - waiting.alert.start, 0) / rate) < rule.min_seconds:
            return f"it lasted {seconds:.1f} s, and min_seconds is {rule.min_seconds:g}"
        if waiting.level_dbfs < rule.min_level_dbfs:
            return (
                f"it reached {waiting.level_dbfs:.1f} dBFS, and min_level_dbfs is "
                f"{rule.min_level_dbfs:g}"
            )
        last = self._alerted_at.get(label)
        if last is not None and (since := max(now - last, 0) / rate) < rule.cooldown_seconds:
            return (
                f"it came {since:.0f} s after the last alert, and cooldown_seconds is "
                f"{rule.cooldown_seconds:g}"
            )
        return None
