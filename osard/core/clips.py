"""Cuts the audio with which each event began, for listening and teaching."""

from collections.abc import Iterator

from osard.core.segmenter import Segmenter
from osard.core.types import Alert, Clip, End

LEAD_SECONDS, TAIL_SECONDS = 1.0, 0.4
LONGEST_SECONDS = 12.0  # an appliance's tune may last ten


class ClipCutter:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter, self._rate = segmenter, segmenter.rate
        self._wanted: dict[int, tuple[int, int]] = {}  # each alert's first and last sample

    def begin(self, alert: Alert) -> None:
        sound = self._segmenter.sound_at(alert.start, alert.start + 1)
        lead = int(LEAD_SECONDS * self._rate)
        if sound and sound.start == alert.start:
            lead = min(lead, sound.quiet_before)
        start = max(alert.start - lead, self._segmenter.oldest_kept)
        self._wanted[alert.number] = (
            start,
            max(alert.start, start) + int(LONGEST_SECONDS * self._rate),
        )
        self._keep_audio()

    def end(self, end: End) -> Iterator[Clip]:
        if end.alert.number in self._wanted:
            yield self._cut(end.alert.number, end.end + int(TAIL_SECONDS * self._rate))

    def full(self) -> Iterator[Clip]:
        for number, (_, stop) in list(self._wanted.items()):
            if stop <= self._segmenter.position:
                yield self._cut(number, stop)

    def _cut(self, number: int, stop: int) -> Clip:
        start, latest = self._wanted.pop(number)
        stop = max(min(stop, latest, self._segmenter.position), start + 1)
        clip = Clip(number, self._rate, self._segmenter.history.between(start, stop))
        self._keep_audio()
        return clip

    def _keep_audio(self) -> None:
        starts = (start for start, _ in self._wanted.values())
        self._segmenter.history.kept_from = min(starts, default=None)
