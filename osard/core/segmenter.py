"""Cuts audio into sounds, and says when to look at each.

Invariants:
- A sound begins where the VAD's gate is passed after a pause, or where a band jumps far above
  what the sound before it reached. One sound is current at a time; a long one that lies under
  it goes on, and is current again once the level is back at its own.
- Each sound is looked at on a fixed schedule from its own start, so the looks of two sounds may
  overlap. A long sound is then looked at twice a second.
- Nothing here depends on a verdict, or on how the audio is split into blocks.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

import numpy as np

from osard.core.framing import HOP_SECONDS, decibels
from osard.core.history import History
from osard.core.types import Floats, Look
from osard.core.vad import RELEASE_DB, WARM_UP_FRAMES, ChunkEnd, Frames, Vad, VadSettings

LOOK_SECONDS = (0.315, 0.455, 0.975, 1.935)  # 30, 44, 96 and 192 of the backbone's frames
SCAN_STAGE = 2  # a scan is as long as this look
LEAD_SECONDS = 0.03
BEFORE_SECONDS = 0.4
HISTORY_SECONDS = 5.0
IDLE_SECONDS = 0.2  # shorter than the first look, so reading this late delays no verdict
MIN_ACTIVE_FRAMES = 4
PAUSE_FRAMES = round(0.35 / HOP_SECONDS)
OVER_FRAMES = round(0.6 / HOP_SECONDS)  # after this much quiet, a longer look would add nothing
SCAN_FRAMES = round(0.5 / HOP_SECONDS)
BACKTRACK_FRAMES = 8
JUMP_DB = 9.0
JUMP_MEMORY_FRAMES = round(1.5 / HOP_SECONDS)
JUMP_RISE_FRAMES = 8
RELEASE = 10 ** (-RELEASE_DB / 10)


@dataclass(eq=False)
class Sound:
    start: int
    end: int
    before: Floats  # the background that it rose from
    quiet_before: int
    band: int  # where it first passed the gate
    stirring: float  # see Vad.stirring
    peak_power: float = 0.0
    peak_over_gate: float = 0.0
    open: bool = True
    scheduled: bool = True
    steady: bool = False  # it has lasted so long that it is the background now
    tonal: bool = False
    stage: int = 0
    shared: dict[Any, Any] = field(default_factory=dict)

    @property
    def is_faint(self) -> bool:
        return self.peak_over_gate < self.stirring

    @property
    def level_dbfs(self) -> float:
        return decibels(self.peak_power)


@dataclass(frozen=True)
class Due:
    """A look that may be taken now, before the segmenter is resumed."""

    sound: Sound
    stage: int | None
    final: bool


class Segmenter:
    def __init__(self, rate: int, settings: VadSettings) -> None:
        self.rate = rate
        self.vad = Vad(rate, settings)
        self.history = History(int(HISTORY_SECONDS * rate))
        self.position = 0  # the end of the last frame judged
        self._hop = self.vad.hop
        self._lead = round(LEAD_SECONDS * rate)
        self._look_samples = [round(seconds * rate) for seconds in LOOK_SECONDS]
        self._active: deque[bool] = deque(maxlen=int(LOOK_SECONDS[-1] * rate / self._hop) + 2)
        self._recent: Floats = np.zeros((0, len(self.vad.floor_db)), np.float32)
        self._quiet_run: deque[Frames] = deque(maxlen=BACKTRACK_FRAMES)
        self._current: Sound | None = None
        self._under: tuple[Sound, Floats] | None = (
            None  # with the most that each band reaches in it
        )
        self._scheduled: list[Sound] = []
        self._steady: list[tuple[Sound, int, float]] = []  # with its band and least level
        self._last_look = 0
        self._latest: Sound | None = None

    def feed(self, block: Floats) -> Iterator[Due | Sound | None]:
        """Yields each new sound, each look that falls due, and None at the end of each chunk."""
        self.history.append(block)
        return self._follow(self.vad.feed(block))

    def flush(self) -> Iterator[Due | Sound | None]:
        yield from self._follow(self.vad.flush())
        for sound in self._scheduled:
            yield Due(sound, sound.stage, final=True)
        for sound in [*self._scheduled, *(entry[0] for entry in self._steady)]:
            sound.open = False
        while self._current:
            self._close_current()
        self._scheduled, self._steady = [], []

    def skip(self, lost_samples: int) -> None:
        """Call after `flush`."""
        self.history.length += lost_samples
        self.position = self.history.length
        self.vad.drop_partial_step()

    @property
    def read_so_far(self) -> int:
        """The audio that it took to judge this far; the first frames wait for the VAD's warm-up."""
        return max(self.position, min(WARM_UP_FRAMES * self._hop, self.history.length))

    @property
    def wanted(self) -> int:
        """The position before which more audio can bring no verdict."""
        dues = (
            sound.start - self._lead + self._look_samples[sound.stage] + self._hop
            for sound in self._scheduled
        )
        return min([*dues, self.history.length + int(IDLE_SECONDS * self.rate)])

    def look(self, due: Due) -> Look:
        length = self._look_samples[SCAN_STAGE if due.stage is None else due.stage]
        start = self.position - length if due.stage is None else due.sound.start - self._lead
        frames = (self.position - start - self._lead) // self._hop
        active = np.array(self._active)[-frames:]
        samples = self.history.between(start, start + length)
        shared = due.sound.shared if due.stage is not None else {}
        return Look(samples, due.sound.before, self.rate, active, due.stage, due.final, shared)

    def _follow(self, steps: Iterator[Frames | ChunkEnd]) -> Iterator[Due | Sound | None]:
        for step in steps:
            if isinstance(step, ChunkEnd):
                self._follow_steady(step)
                yield None
            elif step.peak <= 1 and not self._current and not self._scheduled:
                self._quiet_run.append(step)
                self.position += len(step.power) * self._hop
            else:
                yield from self._walk(step)

    def _walk(self, frames: Frames) -> Iterator[Due | Sound]:
        if self._quiet_run:
            self._wake()
        first = len(self._recent)
        self._recent = np.concatenate([self._recent, frames.over_gate])
        levels = zip(
            frames.over_gate.max(axis=1).tolist(), frames.power.sum(axis=1).tolist(), strict=True
        )
        for index, (over_gate, power) in enumerate(levels, first):
            self.position += self._hop
            self._active.append(over_gate > RELEASE)
            if over_gate > 1 and (begun := self._begin(index)):
                yield begun
            active = over_gate > RELEASE
            if self._under and active:
                self._under[0].end = self.position
                active = bool((self._recent[index] > self._under[1]).any())
            if active and self._current:
                self._current.end = self.position
                self._current.peak_power = max(self._current.peak_power, power)
                self._current.peak_over_gate = max(self._current.peak_over_gate, over_gate)
            elif self._current and self.position - self._current.end > PAUSE_FRAMES * self._hop:
                self._close_current()
            if self._scheduled:
                yield from self._take_due()
            if self._current and self._scan_is_due(self._current):
                self._last_look = self.position
                yield Due(self._current, None, final=False)
        self._recent = self._recent[-JUMP_MEMORY_FRAMES:]

    def _wake(self) -> None:
        """Catch up on the frames that the quiet path passed over."""
        passed = np.concatenate([run.over_gate for run in self._quiet_run])
        self._quiet_run.clear()
        self._recent = np.concatenate([self._recent, passed])[-JUMP_MEMORY_FRAMES:]
        self._active.extend((passed[-BACKTRACK_FRAMES:].max(axis=1) > RELEASE).tolist())

    def _begin(self, index: int) -> Sound | None:
        reached = None
        if self._current is None:
            run = sum(takewhile(bool, islice(reversed(self._active), BACKTRACK_FRAMES)))
        elif (reached := self._jumped_from(index, self._current)) is None:
            return None
        else:
            run = 3
        start, latest = self.position - run * self._hop, self._latest
        quiet = (
            0
            if self._current
            else max(start - (latest.end if latest and not latest.steady else 0), 0)
        )
        if latest and not self._current and quiet < OVER_FRAMES * self._hop:
            before = latest.before  # what lies just before it is the tail of its last burst
        else:
            stop = start - self._lead
            before = self.history.between(stop - int(BEFORE_SECONDS * self.rate), stop)
        sound = Sound(
            start,
            self.position,
            before,
            quiet,
            int(self._recent[index].argmax()),
            self.vad.stirring,
        )
        if current := self._current:
            is_long = start - current.start > JUMP_MEMORY_FRAMES * self._hop
            if is_long and reached is not None and not self._under:
                self._under = current, 2 * reached
            else:
                current.open = False
        self._current = self._latest = sound
        self._scheduled.append(sound)
        return sound

    def _jumped_from(self, index: int, current: Sound) -> Floats | None:
        """What each band had reached lately, if one has now jumped far above that."""
        age = (self.position - current.start) // self._hop
        if age < PAUSE_FRAMES or age % 3:  # a frame spans four hops, so no click is passed over
            return None
        before = self._recent[
            max(index - min(age, JUMP_MEMORY_FRAMES), 0) : index - JUMP_RISE_FRAMES
        ]
        reached: Floats = np.maximum(before.max(axis=0), 1)
        return reached if (self._recent[index] > reached * 10 ** (JUMP_DB / 10)).any() else None

    def _take_due(self) -> Iterator[Due]:
        for sound in self._scheduled[:]:
            if self.position < sound.start - self._lead + self._look_samples[sound.stage]:
                continue
            over = not any(islice(reversed(self._active), OVER_FRAMES))
            final = over or sound.stage == len(LOOK_SECONDS) - 1
            if final:
                self._scheduled.remove(sound)
                sound.scheduled = False
            if sound.stage <= SCAN_STAGE:
                self._last_look = self.position
            yield Due(sound, sound.stage, final)
            sound.stage += 1

    def _scan_is_due(self, sound: Sound) -> bool:
        return (
            sound.stage > SCAN_STAGE and self.position - self._last_look >= SCAN_FRAMES * self._hop
        )

    def _close_current(self) -> None:
        if self._current:
            self._current.open = False
        self._current = self._under[0] if self._under else None
        self._under = None

    def _follow_steady(self, chunk: ChunkEnd) -> None:
        """A sound that the floor has absorbed lasts while its strongest band stays up."""
        for sound, band, least_db in self._steady:
            sound.open = bool(chunk.peak_db[band] > least_db)
            if sound.open:
                sound.end = self.position
        self._steady = [entry for entry in self._steady if entry[0].open]
        if chunk.floor_before_db is None or self._current is None:
            return
        sound = self._under[0] if self._under else self._current
        before_db, now_db = chunk.floor_before_db, self.vad.floor_db
        added = 10 ** (now_db / 10) - 10 ** (before_db / 10)
        band = int((now_db - before_db).argmax())
        sound.steady = True
        sound.tonal = band > 1 and bool(np.sort(added[2:])[-2:].sum() > 0.9 * added.sum())
        self._steady.append((sound, band, float(before_db[band] + now_db[band]) / 2 + 3))
        if self._under:  # the sound on top of it goes on
            self._under = None
        else:
            self._current = None
