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
from typing import Any, NamedTuple

import numpy as np

from osard.core import tuned
from osard.core.framing import FRAME_SAMPLES, HOP_SAMPLES, HOP_SECONDS, decibels, frames_of
from osard.core.history import History
from osard.core.tuned import BEFORE_SECONDS, LEAD_SECONDS, LOOK_SECONDS, SCAN_STAGE
from osard.core.types import Floats, Look
from osard.core.vad import WARM_UP_FRAMES, ChunkEnd, Frames, Vad, VadSettings

HISTORY_SECONDS = 5.5
IDLE_SECONDS = 0.24  # shorter than the first look, so reading this late delays no verdict
PAUSE_FRAMES = round(tuned.PAUSE_SECONDS / HOP_SECONDS)
OVER_FRAMES = round(tuned.OVER_SECONDS / HOP_SECONDS)
SCAN_FRAMES = round(tuned.SCAN_SECONDS / HOP_SECONDS)
JUMP_MEMORY_FRAMES = round(tuned.JUMP_MEMORY_SECONDS / HOP_SECONDS)
BACKTRACK_FRAMES = JUMP_RISE_FRAMES = 8
RELEASE = 10 ** (-tuned.RELEASE_DB / 10)
SOUNDS_REMEMBERED = 16


@dataclass(eq=False)
class Sound:
    start: int
    end: int
    before: Floats  # the background that it rose from
    quiet_before: int
    bands: Floats  # how far over the gate each band has been, summed over its frames
    faint_limit: float  # see Vad.faint_limit
    peak_power: float = 0.0
    peak_over_gate: float = 0.0
    open: bool = True
    scheduled: bool = True
    steady: bool = False  # it has lasted so long that it is the background now
    tonal: bool = False
    stage: int = 0
    last_look: int = 0
    shared: dict[Any, Any] = field(default_factory=dict)

    @property
    def is_faint(self) -> bool:
        return self.peak_over_gate < self.faint_limit

    @property
    def level_dbfs(self) -> float:
        return decibels(self.peak_power)

    def resembles(self, other: "Sound") -> bool:
        shared = np.sqrt(self.bands * other.bands).sum()
        return bool(shared > tuned.ALIKE * np.sqrt(self.bands.sum() * other.bands.sum()))


@dataclass(frozen=True)
class Due:
    """A look that may be taken now, before the segmenter is resumed."""

    sound: Sound
    stage: int | None
    final: bool


class _Steady(NamedTuple):
    """A sound that the floor has absorbed. It lasts while its strongest band stays up."""

    sound: Sound
    band: int
    least_db: float
    floor_before_db: Floats


Step = Sound | Due | ChunkEnd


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
        self._steady: list[_Steady] = []
        self._sounds: deque[Sound] = deque(maxlen=SOUNDS_REMEMBERED)

    def feed(self, block: Floats) -> Iterator[Step]:
        """Yields each new sound, each look that falls due, and the end of each chunk."""
        self.history.append(block)
        return self._follow(self.vad.feed(block))

    def bridge(self, lost_samples: int) -> Iterator[Step]:
        """Lets time pass over a short gap, as if the background alone had been heard."""
        self.history.length += lost_samples
        return self._follow(self.vad.feed(np.zeros(lost_samples, np.float32), lost=True))

    def flush(self) -> Iterator[Step]:
        yield from self._follow(self.vad.flush())
        for sound in self._scheduled:
            yield Due(sound, sound.stage, final=True)
        for sound in [*self._scheduled, *(entry.sound for entry in self._steady)]:
            sound.open = sound.scheduled = False
        for entry in self._steady:  # so that it is found again if it goes on
            self.vad.lower_floor(entry.floor_before_db)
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

    @property
    def oldest_kept(self) -> int:
        return self.position - int(HISTORY_SECONDS * self.rate) + 2 * self._hop

    @property
    def unfinished_since(self) -> int:
        """The start of the earliest sound whose last look is still to come."""
        return min((sound.start for sound in self._scheduled), default=self.position)

    def sound_at(self, start: int, end: int) -> Sound | None:
        """The newest sound that was heard in this stretch."""
        return next((s for s in reversed(self._sounds) if s.start < end and start < s.end), None)

    def end_with_next_notes(self, sound: Sound) -> int:
        """A look at a sound also holds those that jumped out of it, as a chime's second note does."""
        end = sound.end
        for later in self._sounds if sound.scheduled else ():
            if sound.start < later.start <= end and not later.quiet_before:
                end = max(end, later.end)
        return end

    def sounds_within(self, start: int, end: int) -> list[Sound]:
        """Those that began in this stretch, or with it."""
        earliest = start - PAUSE_FRAMES * self._hop
        return [sound for sound in self._sounds if earliest <= sound.start < end]

    def level_dbfs(self, start: int, end: int) -> float:
        """Of the loudest frame in what is still kept of this stretch."""
        length = FRAME_SAMPLES // HOP_SAMPLES * self._hop
        samples = self.history.between(min(max(start, self.oldest_kept), end - length), end)
        return decibels(float(frames_of(samples, length, length // 2).var(axis=1).max()))

    def look(self, due: Due) -> Look:
        length = self._look_samples[SCAN_STAGE if due.stage is None else due.stage]
        start = self.position - length if due.stage is None else due.sound.start - self._lead
        frames = (self.position - start - self._lead) // self._hop
        active = np.array(self._active)[-frames:] | due.sound.steady
        samples = self.history.between(start, start + length)
        shared = due.sound.shared if due.stage is not None else {}
        return Look(samples, due.sound.before, self.rate, active, due.stage, due.final, shared)

    def _follow(self, steps: Iterator[Frames | ChunkEnd]) -> Iterator[Step]:
        for step in steps:
            if isinstance(step, ChunkEnd):
                self._follow_steady(step)
                lasting = [entry.sound for entry in self._steady]
                for sound in [*lasting, *([self._under[0]] if self._under else [])]:
                    yield from self._scan(sound, SCAN_FRAMES // 2)
                yield step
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
                self._current.bands += self._recent[index]
            elif self._current and self.position - self._current.end > PAUSE_FRAMES * self._hop:
                self._close_current()
            if self._scheduled:
                yield from self._take_due()
            if self._current and self._current.stage > SCAN_STAGE:
                yield from self._scan(self._current, SCAN_FRAMES)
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
        start, latest = self.position - run * self._hop, self._sounds[-1] if self._sounds else None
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
            np.zeros_like(self._recent[index]),
            self.vad.faint_limit,
        )
        if current := self._current:
            is_long = start - current.start > JUMP_MEMORY_FRAMES * self._hop
            if is_long and reached is not None and not self._under:
                self._under = current, 2 * reached
            else:
                current.open = False
        self._current = sound
        self._sounds.append(sound)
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
        return (
            reached if (self._recent[index] > reached * 10 ** (tuned.JUMP_DB / 10)).any() else None
        )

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
                sound.last_look = self.position
            yield Due(sound, sound.stage, final)
            sound.stage += 1

    def _scan(self, sound: Sound, after_frames: int) -> Iterator[Due]:
        if self.position - sound.last_look >= after_frames * self._hop:
            sound.last_look = self.position
            yield Due(sound, None, final=False)

    def _close_current(self) -> None:
        if self._current:
            self._current.open = False
        self._current = self._under[0] if self._under else None
        self._under = None

    def _follow_steady(self, chunk: ChunkEnd) -> None:
        for sound, band, least_db, _ in self._steady:
            sound.open = bool(chunk.peak_db[band] > least_db)
            if sound.open:
                sound.end = self.position
        self._steady = [entry for entry in self._steady if entry.sound.open]
        if chunk.floor_before_db is None or self._current is None:
            return
        sound = self._under[0] if self._under else self._current
        before_db, now_db = chunk.floor_before_db, self.vad.floor_db
        added = 10 ** (now_db / 10) - 10 ** (before_db / 10)
        band = int((now_db - before_db).argmax())
        sound.steady = True
        sound.tonal = band > 1 and bool(np.sort(added[2:])[-2:].sum() > 0.9 * added.sum())
        least_db = float(before_db[band] + now_db[band]) / 2 + 3
        self._steady.append(_Steady(sound, band, least_db, before_db))
        if self._under:  # the sound on top of it goes on
            self._under = None
        else:
            self._current = None
