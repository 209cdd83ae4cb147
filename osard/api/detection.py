"""Hearing a recording, an array, or audio as it arrives."""

import copy
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Self

from osard.api.arguments import PathLike, Samples, as_frames, checked_rate, path_or_none
from osard.assembly.detections import Detection, as_they_happen, blocks_of, detections_in
from osard.assembly.replay import replay_clock, replay_config
from osard.blas import one_blas_thread
from osard.core import detector as core
from osard.core.scorer import DetectorConfig
from osard.core.types import Event, Floats
from osard.errors import UserError
from osard.sources.decoding import Recording, open_recording, read_ahead, recording_of
from osard.sources.mono import MonoConverter

SHORT_SECONDS = 10  # such a recording may be all sound, which is then taken for the background
log = logging.getLogger("osard")


class Replay:
    """Settings, loaded once for any number of recordings. Each recording is a new place."""

    def __init__(
        self,
        model: PathLike | None,
        listen: str | Sequence[str] | None,
        config: PathLike | None = None,
        source: str | None = None,
        notify: Callable[[str], None] = log.warning,
        start: datetime | None = None,
        on_held_back: Callable[[str], None] = log.info,
    ) -> None:
        if not isinstance(start, datetime | None):
            raise UserError(f"`start` is a {type(start).__name__}; give a datetime.datetime")
        self.settings: DetectorConfig = replay_config(
            path_or_none(model), listen, path_or_none(config), source, notify
        )
        self.heard_seconds = 0.0
        self._notify, self._start, self._on_held_back = notify, start, on_held_back
        if not start and any(rule.hours for rule in self.settings.rules.values()):
            notify(
                "`hours` is not applied; to apply it, say when the audio began with --start, "
                "or `start` in Python"
            )

    def telling(self, notify: Callable[[str], None]) -> Self:
        """The same settings, with notices and what rules hold back told to `notify`."""
        other = copy.copy(self)
        other._notify = other._on_held_back = notify
        return other

    def detector(self, rate: int) -> core.Detector:
        return core.Detector(
            rate, self.settings.for_new_place(), local_minute=replay_clock(self._start, rate)
        )

    def of_file(self, path: Path) -> Iterator[Detection]:
        with open_recording(path) as recording, closing(read_ahead(recording.blocks)) as blocks:
            yield from self.of_recording(Recording(recording.rate, blocks), str(path))

    def of_recording(self, recording: Recording, file: str | None = None) -> Iterator[Detection]:
        detector = self.detector(recording.rate)
        yield from detections_in(recording.blocks, detector, file, self._on_held_back)
        self.heard_seconds += (seconds := detector.segmenter.position / recording.rate)
        if not detector.tracker.alerts and seconds < SHORT_SECONDS:
            self._notify(
                f"{file or 'the audio'}: no sound rose above its background; begin with a moment "
                "of quiet"
            )


def detect(
    audio: PathLike | Samples,
    rate: int | None = None,
    *,
    model: PathLike | None = None,
    listen: str | Sequence[str] | None = None,
    config: PathLike | None = None,
    source: str | None = None,
    start: datetime | None = None,
) -> Iterator[Detection]:
    """The alerts that the daemon would publish for a file, or for samples at `rate`."""
    if isinstance(audio, str | os.PathLike):
        if rate is not None:
            raise UserError(f"{audio}: a file says its own rate; leave out `rate`")
        return Replay(model, listen, config, source, start=start).of_file(Path(audio))
    frames, rate = as_frames(audio), checked_rate(rate)
    if not len(frames):
        raise UserError("the array holds no audio")
    recording = recording_of(rate, blocks_of(frames, rate))
    return Replay(model, listen, config, source, start=start).of_recording(recording)


class Detector:
    """Hears one stream. Each sound comes twice: once decided, with no `end`, and once ended."""

    def __init__(
        self,
        rate: int,
        *,
        model: PathLike | None = None,
        listen: str | Sequence[str] | None = None,
        config: PathLike | None = None,
        source: str | None = None,
        start: datetime | None = None,
    ) -> None:
        self._rate = checked_rate(rate)
        self._converter = MonoConverter(self._rate)
        self._core = Replay(model, listen, config, source, start=start).detector(
            self._converter.rate
        )

    def feed(self, samples: Samples) -> list[Detection]:
        """Any number of samples. They are copied, so the caller may use its buffer again."""
        block = self._converter.feed(as_frames(samples))
        return self._hear(block) if len(block) else []

    def skip(self, lost_samples: int) -> list[Detection]:
        """Audio that never arrived. Sounds outlast up to a second of it."""
        if lost_samples < 0:
            raise UserError(f"cannot skip {lost_samples} samples; give how many were lost")
        if not lost_samples:
            return []
        lost = round(lost_samples * self._core.rate / self._rate)
        return self._hear(self._converter.flush(), lambda: self._core.skip(lost))

    def flush(self) -> list[Detection]:
        """Ends every sound. More audio may follow."""
        return self._hear(self._converter.flush(), self._core.flush)

    def _hear(self, block: Floats, then: Callable[[], list[Event]] = list) -> list[Detection]:
        with one_blas_thread():
            events = (self._core.feed(block) if len(block) else []) + then()
        return as_they_happen(events, self._core.rate)
