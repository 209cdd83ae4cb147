"""Cuts the audio with which each event began, for listening and teaching, and chosen events whole."""

from collections.abc import Iterator

from osard.core.segmenter import Segmenter
from osard.core.types import Alert, Clip, End, Evidence

LEAD_SECONDS, TAIL_SECONDS = 1.0, 0.4
LONGEST_SECONDS = 12.0  # an appliance's tune may last ten


class ClipCutter:
    def __init__(self, segmenter: Segmenter, evidence: Evidence) -> None:
        self.evidence = evidence
        self._segmenter, self._rate = segmenter, segmenter.rate
        # Each clip's first and last sample, by its alert's number and whether it is whole.
        self._wanted: dict[tuple[int, bool], tuple[int, int]] = {}

    def begin(self, alert: Alert) -> None:
        sound = self._segmenter.sound_at(alert.start, alert.start + 1)
        lead = int(LEAD_SECONDS * self._rate)
        if sound and sound.start == alert.start:
            lead = min(lead, sound.quiet_before)
        start = max(alert.start - lead, self._segmenter.oldest_kept)
        heard_from = max(alert.start, start)
        self._wanted[alert.number, False] = start, heard_from + int(LONGEST_SECONDS * self._rate)
        if alert.label in self.evidence.labels:
            self._wanted[alert.number, True] = (
                max(heard_from - int(self.evidence.lead_seconds * self._rate), 0),
                heard_from + int(self.evidence.max_seconds * self._rate),
            )
        self._keep_audio()

    def end(self, end: End) -> Iterator[Clip]:
        for whole in (False, True):
            if (end.alert.number, whole) in self._wanted:
                yield self._cut(end.alert.number, whole, end.end + int(TAIL_SECONDS * self._rate))

    def full(self) -> Iterator[Clip]:
        for (number, whole), (_, stop) in list(self._wanted.items()):
            if stop <= self._segmenter.position:
                yield self._cut(number, whole, stop)
        self._keep_audio()

    def _cut(self, number: int, whole: bool, stop: int) -> Clip:
        start, latest = self._wanted.pop((number, whole))
        stop = max(min(stop, latest, self._segmenter.position), start + 1)
        return Clip(number, self._rate, self._segmenter.history.between(start, stop), whole)

    def _keep_audio(self) -> None:
        starts = [start for start, _ in self._wanted.values()]
        if self.evidence.labels:  # the lead-in of an event that is yet to be decided
            starts.append(
                self._segmenter.oldest_kept - int(self.evidence.lead_seconds * self._rate)
            )
        self._segmenter.history.kept_from = min(starts, default=None)
