"""How far each frame rises above the background, band by band.

Invariants:
- The background changes only between chunks, which are counted from the first sample, so the
  result does not depend on how the audio is split into blocks.
- A chunk that holds a sound, or digital silence, teaches the background nothing.
- A level that leaves no quiet chunk for `adapt_seconds` becomes the background.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from osard.core import tuned
from osard.core.framing import FRAME_SAMPLES, HOP_SAMPLES, decibels, grid_hop, mean_spectra
from osard.core.types import Floats

BAND_EDGES_HZ = np.array([80, 250, 500, 900, 1500, 2300, 3300, 4700, 7000, 11_000, 16_000])
STEPS_PER_FRAME = FRAME_SAMPLES // HOP_SAMPLES
CHUNK_FRAMES = 32
WARM_UP_FRAMES = 4 * CHUNK_FRAMES
RESTLESS_CHUNKS, TAIL_CHUNKS, LOUD_OVER_GATE = 60, 3, 8.0
LOWEST_POWER = 1e-10
SILENT_POWER = 1e-13


@dataclass(frozen=True)
class VadSettings:
    margin_db: float = tuned.MARGIN_DB
    adapt_seconds: float = tuned.ADAPT_SECONDS


@dataclass(frozen=True)
class Frames:
    """A run of frames that lies within one chunk."""

    power: Floats  # (frames, bands)
    over_gate: Floats  # (frames, bands); a sound begins where any band passes 1
    peak: float  # the largest of over_gate


@dataclass(frozen=True)
class ChunkEnd:
    peak_db: Floats  # (bands,)
    rise_db: float  # the most by which a band rose over its usual swing
    floor_before_db: Floats | None  # set when a lasting level has just become the background


class Vad:
    def __init__(self, rate: int, settings: VadSettings) -> None:
        self.hop = grid_hop(rate)
        self.chunk_seconds = CHUNK_FRAMES * self.hop / rate
        edges = np.minimum(BAND_EDGES_HZ, rate // 2)
        edges = edges[: 1 + int((BAND_EDGES_HZ[:-1] < 0.44 * rate).sum())]
        self._edges = 2 * np.round(edges * self.hop / rate).astype(int)  # real and imaginary parts
        # Steps do not overlap, which quarters the FFTs; the flat top keeps clicks from slipping by.
        ramp = np.minimum(np.arange(self.hop) + 0.5, self.hop - 0.5 - np.arange(self.hop))
        window = np.sin(np.pi / 2 * np.minimum(4 * ramp / self.hop, 1)) ** 2
        scale = np.sqrt(2 / (STEPS_PER_FRAME * self.hop * (window**2).sum()))
        self._window = (window * scale * self.hop).astype(np.float32)
        bands = len(edges) - 1
        self._spare_samples: Floats = np.zeros(0, np.float32)
        self._spare_is_lost = False
        self._last_steps: Floats | None = None
        self._held: Floats = np.zeros((0, bands), np.float32)
        self._chunk = np.zeros((CHUNK_FRAMES, bands), np.float32)
        self._filled = 0
        self._chunk_peak = 0.0
        self._chunks_learnt = 0
        self._in_sound = False
        self._quiet_peaks: deque[float] = deque(maxlen=RESTLESS_CHUNKS)
        self._since_loud = TAIL_CHUNKS
        self._unlearnt: deque[tuple[Floats, Floats, Floats]] = deque()
        self.floor_db: Floats = np.full(bands, decibels(LOWEST_POWER), np.float32)
        self._swing_db: Floats = np.full(bands, 4, np.float32)
        self._settings = settings
        self._set_gate()

    def configure(self, settings: VadSettings) -> None:
        if settings != self._settings:
            self._quiet_peaks.clear()  # they are measured against the gate
        self._settings = settings
        self._set_gate()

    @property
    def floor_dbfs(self) -> float:
        return decibels(float((10 ** (self.floor_db / 10)).sum()))

    @property
    def gate_dbfs(self) -> float:
        """The level at which a sound with the background's spectrum would pass the gate."""
        nearest = float((10 ** (self.floor_db / 10) * self._per_gate).max())
        return self.floor_dbfs - decibels(nearest)

    @property
    def faint_limit(self) -> float:
        """How far over the gate a sound must get to be more than the place's own creaks and gusts."""
        if len(self._quiet_peaks) < 3:
            return 0.0
        return sorted(self._quiet_peaks)[len(self._quiet_peaks) // 2] * 10 ** (
            (self._settings.margin_db - 1.5) / 10
        )

    def feed(self, block: Floats, lost: bool = False) -> Iterator[Frames | ChunkEnd]:
        """A block that is `lost` only marks time: its edges are no clicks, and its zeros no silence."""
        power = self._band_power(block, lost)
        if not self._chunks_learnt:
            self._held = np.concatenate([self._held, power])
            return self.flush() if len(self._held) >= WARM_UP_FRAMES else iter(())
        return self._judge(power)

    def flush(self) -> Iterator[Frames | ChunkEnd]:
        """Judge the first frames, which waited so that a loud start is not taken for the floor."""
        power, self._held = self._held, self._held[:0]
        if len(power):
            first = power[:WARM_UP_FRAMES]
            total = first.sum(axis=1)
            quiet = first[total <= 4 * np.sort(total)[len(total) // 8]]
            self.floor_db = 10 * np.log10(quiet + LOWEST_POWER).mean(axis=0)
            self._chunks_learnt = 2
            self._set_gate()
        return self._judge(power)

    def drop_partial_step(self) -> None:
        self._spare_samples, self._last_steps = self._spare_samples[:0], None
        self._spare_is_lost = False

    def lower_floor(self, floor_db: Floats) -> None:
        self.floor_db = np.minimum(self.floor_db, floor_db)
        self._set_gate()

    def _stand_in(self) -> Floats:
        """The power of a step that was lost."""
        if self._chunks_learnt or self._last_steps is None:
            return 10 ** (self.floor_db / 10) / STEPS_PER_FRAME
        return self._last_steps[-1:]

    def _band_power(self, block: Floats, lost: bool) -> Floats:
        if len(self._spare_samples):
            block = np.concatenate([self._spare_samples, block])
        whole = len(block) - len(block) % self.hop
        self._spare_samples = block[whole:]
        lost_steps = whole // self.hop if lost else int(self._spare_is_lost)
        self._spare_is_lost = (lost or (self._spare_is_lost and not whole)) and whole < len(block)
        if not whole:
            return self._held[:0]
        steps = block[:whole].reshape(-1, self.hop)
        steps = steps - np.add.reduce(steps, axis=1, keepdims=True) / self.hop  # DC offset
        steps *= self._window
        parts = mean_spectra(steps).view(np.float32)
        parts *= parts
        power = np.add.reduceat(parts, self._edges, axis=1)[:, :-1]
        if lost_steps:
            power[:lost_steps] = self._stand_in()
        if self._last_steps is None:
            self._last_steps = np.repeat(power[:1], STEPS_PER_FRAME - 1, axis=0)
        power = np.concatenate([self._last_steps, power])
        self._last_steps = power[1 - STEPS_PER_FRAME :]
        pairs = power[1:] + power[:-1]
        frames: Floats = pairs[2:] + pairs[:-2]
        return frames

    def _judge(self, power: Floats) -> Iterator[Frames | ChunkEnd]:
        while len(power):
            run, power = power[: CHUNK_FRAMES - self._filled], power[CHUNK_FRAMES - self._filled :]
            self._chunk[self._filled : self._filled + len(run)] = run
            self._filled += len(run)
            over_gate = run * self._per_gate
            peak = float(np.maximum.reduce(over_gate, axis=None))
            self._chunk_peak = max(self._chunk_peak, peak)
            yield Frames(run, over_gate, peak)
            if self._filled == CHUNK_FRAMES:
                yield self._learn()
                self._filled, self._chunk_peak = 0, 0.0

    def _learn(self) -> ChunkEnd:
        level_db = 10 * np.log10(self._chunk + LOWEST_POWER)
        mean_db, peak_db = level_db.sum(axis=0) / CHUNK_FRAMES, level_db.max(axis=0)
        usual_db = self.floor_db + np.minimum(self._swing_db, tuned.MOST_SWING_DB)
        rise_db = float((peak_db - usual_db)[1:].max())
        self._since_loud = 0 if self._chunk_peak > LOUD_OVER_GATE else self._since_loud + 1
        if self._since_loud > TAIL_CHUNKS:
            self._quiet_peaks.append(self._chunk_peak)
        was_in_sound = self._in_sound
        self._in_sound = self._chunk_peak > (10 ** (-tuned.RELEASE_DB / 10) if was_in_sound else 1)
        if self._chunk[:, 0].min() < SILENT_POWER:
            self._unlearnt.clear()
            return ChunkEnd(peak_db, rise_db, None)
        falling = peak_db < self.floor_db
        if falling.any():
            self.floor_db = self.floor_db + falling * (1 - tuned.FALLING_MEMORY) * (
                mean_db - self.floor_db
            )
            self._swing_db = np.where(falling, np.minimum(self._swing_db, 4), self._swing_db)
        before = None
        if self._in_sound or was_in_sound:
            before = self._absorb(level_db.min(axis=0), mean_db, peak_db)
        else:
            self._unlearnt.clear()
            self._chunks_learnt += 1
            weight = max(1 - tuned.FLOOR_MEMORY, 1 / self._chunks_learnt)
            swing_db = np.maximum(peak_db - np.minimum(self.floor_db, mean_db), 0)
            self._swing_db = self._swing_db + weight * (swing_db - self._swing_db)
            self.floor_db = self.floor_db + weight * (mean_db - self.floor_db)
        self._set_gate()
        return ChunkEnd(peak_db, rise_db, before)

    def _absorb(self, low_db: Floats, mean_db: Floats, peak_db: Floats) -> Floats | None:
        self._unlearnt.append((low_db, mean_db, peak_db - mean_db))
        if len(self._unlearnt) * self.chunk_seconds < self._settings.adapt_seconds:
            return None
        # The quietest fifth, so that talk and beeping, which pause, stay in the foreground.
        low_db, floor_db, swing_db = np.sort(np.array(self._unlearnt), axis=0)[
            len(self._unlearnt) // 5
        ]
        self._unlearnt.popleft()
        before = self.floor_db
        if not (risen := low_db > before + 1).any():
            return None
        self.floor_db = np.where(risen, floor_db, before)
        self._swing_db = np.where(risen, swing_db, self._swing_db)
        return before

    def _set_gate(self) -> None:
        floor = 10 ** (self.floor_db / 10)
        gate = floor * 10 ** (self._swing_db * 0.04) + tuned.MASKING * floor.sum()
        gate[0] *= tuned.RUMBLE_FACTOR
        self._per_gate: Floats = 10 ** (-self._settings.margin_db / 10) / gate
