"""The whole pipeline for one source: `feed`, `skip` and `flush` return events.

    segmenter -> judge (scorers, vote) -> arbiter -> tracker -> rules -> alerts, ends and clips

Any split of the audio into blocks gives the same events.
"""

from collections.abc import Iterable

import numpy as np

from osard.core.arbiter import Arbiter
from osard.core.clips import ClipCutter
from osard.core.judge import Judge, Progress
from osard.core.rules import LocalMinute, Rules
from osard.core.scorer import DetectorConfig
from osard.core.segmenter import Due, Segmenter, Sound, Step
from osard.core.tracker import Tracker
from osard.core.tuned import BRIDGED_GAP_SECONDS
from osard.core.types import Alert, Event, Floats
from osard.core.windows import Windows


class Detector:
    def __init__(
        self,
        rate: int,
        config: DetectorConfig,
        clips: bool = False,
        local_minute: LocalMinute | None = None,
    ) -> None:
        self.rate = rate
        self.segmenter = Segmenter(rate, config.vad)
        self.tracker = Tracker(self.segmenter, config, looks=clips)
        self._windows = Windows(self.segmenter.history, rate)
        self._judge = Judge(self.segmenter, self.tracker, config)
        self._arbiter = Arbiter(self.segmenter, self.tracker, self._judge)
        self._cutter = ClipCutter(self.segmenter, config.evidence) if clips else None
        self._rules = Rules(self.segmenter, config.rules, local_minute)
        self._events: list[Event] = []
        self._window_was_promising = False

    def configure(self, config: DetectorConfig) -> None:
        self.tracker.config = config
        self._rules.rules = config.rules
        if self._cutter:
            self._cutter.evidence = config.evidence
        self._judge.configure(config)
        self.segmenter.vad.configure(config.vad)

    def feed(self, block: Floats) -> list[Event]:
        """The block is kept, not copied, so the caller must not change it afterwards."""
        block = np.asarray(block, np.float32)
        with np.errstate(all="ignore"):
            if not block @ block < 1e20:
                block = np.nan_to_num(block, posinf=0, neginf=0).clip(-4, 4)
        self._follow(self.segmenter.feed(block))
        return self._take_events()

    def skip(self, lost_samples: int) -> list[Event]:
        """Lost audio is a jump in time. Events outlive a short one; a long one ends them."""
        if lost_samples <= BRIDGED_GAP_SECONDS * self.rate:
            self._follow(self.segmenter.bridge(lost_samples))
            return self._take_events()
        events = self.flush()
        self.segmenter.skip(lost_samples)
        self._windows.restart(self.segmenter.position)
        return events

    def flush(self) -> list[Event]:
        """Ends every event. If audio follows, a sound that still lasts is found again."""
        self._follow(self.segmenter.flush())
        if self._windows.is_awake(self.segmenter.position):
            self._hear_window()
        self._arbiter.settle(at_once=True)
        self.tracker.flush()
        self._collect()
        self._judge.forget_finished()
        self._windows.restart(self.segmenter.position)
        return self._take_events()

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _follow(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if isinstance(step, Sound):
                self._judge.begin(step)
                self._windows.wake(self.segmenter.position)
            elif isinstance(step, Due):
                self._examine(step)
            else:
                self._end_chunk(step.rise_db)

    def _examine(self, due: Due) -> None:
        for verdict in self._judge.examine(due):
            if verdict.look:  # it is unknown unless a window names it, so take one now
                self._hear_window()
            self._arbiter.offer(verdict)
        # So that a new sound need not wait for the end of a chunk.
        if due.stage == 0 or (due.stage == 1 and self._window_was_promising):
            self._hear_window()
        self._arbiter.settle()
        self._collect()

    def _end_chunk(self, rise_db: float) -> None:
        position = self.segmenter.position
        for scorer in self.tracker.config.scorers:
            scorer.pass_time(self.segmenter.vad.chunk_seconds)
        self._windows.stir(position, rise_db)
        if self._windows.is_awake(position):
            self._hear_window()
        self._judge.forget_finished()
        self._arbiter.settle()
        if self.tracker.tracks:
            unheard = (sound.start for sound in self._judge.sounds(Progress.UNHEARD))
            self.tracker.advance(min([position, *unheard, *self._arbiter.promised_starts]))
        self._collect()

    def _hear_window(self) -> None:
        if window := self._windows.take(self.segmenter.position):
            verdicts = self._judge.hear(window)
            self._window_was_promising = verdicts is not None
            if self._window_was_promising:
                self._windows.stay_awake(window.end)
            self._arbiter.offer_window(verdicts or ())

    def _collect(self) -> None:
        events: list[Event] = []
        for event in self.tracker.take_events():
            if self._cutter and isinstance(event, Alert):
                self._cutter.begin(event)
            elif self._cutter and not isinstance(event, Alert):
                events += self._cutter.end(event)
            events.append(event)
        if self._cutter:
            events += self._cutter.full()
        ends = {track.alert.number: track.end for track in self.tracker.tracks}
        self._events += self._rules.apply(events, ends)
