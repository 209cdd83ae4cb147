"""The whole pipeline for one source: `feed` and `flush` return events.

Invariants:
- Each sound gets at most one verdict from the recogniser, and no alert is retracted.
- Every alert is followed by exactly one end.
- Sounds with one label that lie within its hold time are one event.
- A taught label wins over a ready-made one, except that nothing silences the safety label.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from osard.core.segmenter import MIN_ACTIVE_FRAMES, SCAN_STAGE, Due, Segmenter, Sound
from osard.core.types import Alert, Clip, End, Event, Floats, Look, Recogniser, Tagger
from osard.core.vad import VadSettings
from osard.core.vote import stricter, vote
from osard.names import IGNORED, SAFETY_LABEL, UNKNOWN

HOLD_SECONDS = 1.5
EARLY_CAUTION = (0.68, 0.52, 0.3)  # how far towards certainty each early look must be
FOLLOWER_CAUTION = 0.8  # a sound that follows another closely is most often more of the same
FOLLOWER_ODDS = 7.0  # the same for ready-made labels, whose scores are small
SAME_SOUND_SECONDS = 5.0
LONG_SOUND_SECONDS = 3.0
LOUDER_DB = 8.0
FAINT_OVER_GATE = 1.6  # under this, a sound is worth an alert only if it can be named
CLIP_LEAD_SECONDS, CLIP_SECONDS, CLIP_TAIL_SECONDS = 1.0, 3.0, 0.4


@dataclass(frozen=True, eq=False)
class DetectorConfig:
    """All that can be swapped between two blocks."""

    recogniser: Recogniser | None = None
    tagger: Tagger | None = None
    thresholds: Mapping[str, float] = field(default_factory=dict)  # in place of the defaults
    hold_seconds: Mapping[str, float] = field(default_factory=dict)
    muted: frozenset[str] = frozenset()
    vad: VadSettings = field(default_factory=VadSettings)


@dataclass(eq=False)
class _Open:
    alert: Alert
    sounds: list[Sound]
    peak_dbfs: float
    clip_start: int | None

    @property
    def end(self) -> int:
        return max(sound.end for sound in self.sounds)


@dataclass
class _Case:
    """What is known of one sound."""

    taught: bool = False  # it has a taught label
    settled: bool = False  # the recogniser has had its say
    tagged: bool = False
    scores: dict[str, float] = field(default_factory=dict)
    reason: str = "nothing has been taught"
    hints: set[str] = field(default_factory=set)  # labels that it came near
    held_tag: tuple[str, float] | None = None  # waits until the recogniser has had its say


def _thresholds_of(namer: Recogniser | Tagger | None, chosen: Mapping[str, float]) -> Floats:
    pairs = zip(namer.labels, namer.thresholds, strict=True) if namer else ()
    return np.array([chosen.get(label, default) for label, default in pairs])


class Detector:
    def __init__(self, rate: int, hearing: DetectorConfig, clips: bool = False) -> None:
        self.rate = rate
        self.segmenter = Segmenter(rate, hearing.vad)
        self._clips = clips
        self._open: list[_Open] = []
        self._cases: dict[Sound, _Case] = {}
        self._events: list[Event] = []
        self.alerts = 0
        self.configure(hearing)

    def configure(self, hearing: DetectorConfig) -> None:
        self.hearing = hearing
        self._thresholds = _thresholds_of(hearing.recogniser, hearing.thresholds)
        # A label that is both taught and ready-made has two scales; its setting is for the first.
        taught = hearing.recogniser.labels if hearing.recogniser else ()
        for_tags = {
            label: value for label, value in hearing.thresholds.items() if label not in taught
        }
        self._tag_thresholds = _thresholds_of(hearing.tagger, for_tags)
        self._holds = {
            **(hearing.tagger.hold_seconds if hearing.tagger else {}),
            **hearing.hold_seconds,
        }
        self.segmenter.vad.configure(hearing.vad)

    def feed(self, block: Floats) -> list[Event]:
        """The block is kept, not copied, so the caller must not change it afterwards."""
        block = np.asarray(block, np.float32)
        with np.errstate(all="ignore"):
            if not block @ block < 1e20:
                block = np.nan_to_num(block, posinf=0, neginf=0).clip(-4, 4)
        self._follow(self.segmenter.feed(block))
        return self._take_events()

    def flush(self) -> list[Event]:
        self._follow(self.segmenter.flush())
        for event in self._open[:]:
            self._close(event)
        self._cases.clear()
        return self._take_events()

    def skip(self, lost_samples: int) -> list[Event]:
        """Lost audio is a jump in time. It ends what is open and leaves the noise floor."""
        events = self.flush()
        self.segmenter.skip(lost_samples)
        return events

    def _take_events(self) -> list[Event]:
        events, self._events = self._events, []
        return events

    def _follow(self, steps: Iterable[Due | Sound | None]) -> None:
        for step in steps:
            if isinstance(step, Due):
                self._examine(step)
            elif step:
                self._cases[step] = _Case()
            elif self._cases or self._open:
                self._tidy()

    def _examine(self, due: Due) -> None:
        sound, case = due.sound, self._cases[due.sound]
        recogniser, tagger = self.hearing.recogniser, self.hearing.tagger
        # A sound that came near no label is not worth another look until the last one.
        promising = due.final or not case.scores or self._may_be_taught(case)
        judging = not case.settled and due.stage is not None and promising
        tagging = (
            tagger
            and tagger.labels
            and (due.stage is None or 0 < due.stage <= SCAN_STAGE or (due.final and not due.stage))
        )
        if not tagging and not (judging and (recogniser or due.final)):
            return
        look = self.segmenter.look(due)
        if look.frames < MIN_ACTIVE_FRAMES:
            case.settled |= due.final
            return
        if judging and recogniser:
            self._judge(sound, case, look, recogniser)
        if tagging and tagger:
            self._tag(sound, case, look, tagger)
        case.settled |= due.final
        if case.held_tag and not case.taught and (case.settled or not self._may_be_taught(case)):
            self._name(sound, *case.held_tag, case, look)
            case.tagged = case.settled = True
            case.held_tag = None
        if judging and due.final and not (case.taught or case.tagged):
            self._reject(sound, case, look)

    def _judge(self, sound: Sound, case: _Case, look: Look, recogniser: Recogniser) -> None:
        result = vote(recogniser.score(look), self._thresholds)
        case.scores = dict(zip(recogniser.labels, result.scores.tolist(), strict=True))
        column = int(result.scores.argmax()) if result.winner is None else result.winner
        label, threshold = recogniser.labels[column], float(self._thresholds[column])
        if case.scores[label] >= threshold / 4:
            case.hints.add(label)
        if result.winner is None:
            case.reason = (
                f"{label} scored {case.scores[label]:.2f}, under its threshold of {threshold:.2f}"
                if case.scores[label] < threshold
                else "no label had most of the frames"
            )
            return
        needed = stricter(threshold, FOLLOWER_CAUTION * self._interrupts(sound, label))
        if sound.is_faint:
            case.reason = f"too faint for these surroundings to be trusted as {label}"
        elif result.confidence < needed:
            case.reason = (
                f"{label} scored {result.confidence:.2f}; so soon after another sound it "
                f"needs {needed:.2f}"
            )
        elif look.final or result.is_clear(threshold, EARLY_CAUTION[look.stage or 0]):
            case.taught = case.settled = True
            self._name(sound, label, result.confidence, case, look)

    def _may_be_taught(self, case: _Case) -> bool:
        recogniser = self.hearing.recogniser
        return bool(recogniser and case.hints & set(recogniser.labels))

    def _tag(self, sound: Sound, case: _Case, look: Look, tagger: Tagger) -> None:
        scores = tagger.score(look, SAFETY_LABEL if case.taught else None)
        leads = scores / np.maximum(self._tag_thresholds, 1e-6)
        best = 1.0
        for column in np.flatnonzero(leads >= 0.25).tolist():
            label, score, lead = tagger.labels[column], float(scores[column]), leads[column]
            case.hints.add(label)
            if label == SAFETY_LABEL:
                if lead >= 1:
                    self._name(sound, label, score, case, look)
                    case.tagged = True
                continue
            if self._interrupts(sound, label):
                lead /= min(FOLLOWER_ODDS, 0.5 + 0.5 / max(self._tag_thresholds[column], 1e-6))
            if lead >= best and not case.taught and not sound.is_faint:
                best, case.held_tag = lead, (label, score)

    def _near(self, sound: Sound, label: str | None = None) -> list[_Open]:
        """The events that this sound may belong to: those with the label, or else any just heard."""
        return [
            event
            for event in self._open
            if label in (None, event.alert.label)
            and sound.start
            <= event.end + self.rate * (self._hold(label) if label else HOLD_SECONDS)
        ]

    def _interrupts(self, sound: Sound, label: str) -> bool:
        if self._near(sound, label):
            return False
        return any(not self._stands_out(sound, event) for event in self._near(sound))

    def _stands_out(self, sound: Sound, event: _Open) -> bool:
        if sound in event.sounds:
            return False
        last = event.sounds[-1]
        if last.steady:  # the same tone, starting again, is the same alarm
            return not (last.tonal and abs(sound.band - last.band) < 2)
        on_a_long_one = (
            sound.start - last.start > LONG_SOUND_SECONDS * self.rate and sound.quiet_before == 0
        )
        return on_a_long_one or sound.level_dbfs > event.peak_dbfs + LOUDER_DB

    def _hold(self, label: str) -> float:
        return self._holds.get(label, HOLD_SECONDS)

    def _name(self, sound: Sound, label: str, confidence: float, case: _Case, look: Look) -> None:
        if not (same := self._near(sound, label)):
            self._raise(sound, label, confidence, case, look)
        elif sound not in same[-1].sounds:
            same[-1].sounds.append(sound)

    def _reject(self, sound: Sound, case: _Case, look: Look) -> None:
        for event in dict.fromkeys(self._near(sound) + self._near(sound, UNKNOWN)):
            label = event.alert.label
            if label in case.hints or (label == UNKNOWN and not self._stands_out(sound, event)):
                event.sounds.append(sound)
                return
            young = sound.start - event.alert.start < SAME_SOUND_SECONDS * self.rate
            if young and not self._stands_out(sound, event):
                return
        if sound.peak_over_gate >= FAINT_OVER_GATE:
            self._raise(sound, UNKNOWN, 1 - max(case.scores.values(), default=0), case, look)

    def _raise(self, sound: Sound, label: str, confidence: float, case: _Case, look: Look) -> None:
        position, tagger = self.segmenter.position, self.hearing.tagger
        start = (
            sound.start
            if look.stage is not None
            else max(sound.start, position - len(look.samples))
        )
        unknown = label == UNKNOWN
        self.alerts += 1
        alert = Alert(
            self.alerts,
            label,
            start,
            self.segmenter.read_so_far,
            float(confidence),
            sound.level_dbfs,
            case.scores,
            muted=label == IGNORED or label in self.hearing.muted,
            nearest=max(case.scores, key=case.scores.__getitem__, default=None)
            if unknown
            else None,
            sounds_like=tagger.describe(look) if unknown and tagger else None,
            reason=case.reason if unknown else None,
            look=look if self._clips else None,
        )
        lead = (
            min(int(CLIP_LEAD_SECONDS * self.rate), sound.quiet_before)
            if start == sound.start
            else 0
        )
        self._open.append(
            _Open(alert, [sound], sound.level_dbfs, start - lead if self._clips else None)
        )
        self._events.append(alert)

    def _tidy(self) -> None:
        position = self.segmenter.position
        self._cases = {
            sound: case for sound, case in self._cases.items() if sound.open or sound.scheduled
        }
        waiting = min(
            (s.start for s, case in self._cases.items() if not case.settled), default=position
        )
        for event in self._open[:]:
            end, label = event.end, event.alert.label
            event.peak_dbfs = max(event.peak_dbfs, *(sound.level_dbfs for sound in event.sounds))
            # A hum that nobody can name is background from now on; an alarm's tone is not.
            lasting = [
                s for s in event.sounds if s.open and (label != UNKNOWN or s.tonal or not s.steady)
            ]
            event.sounds = lasting or [max(event.sounds, key=lambda sound: sound.end)]
            over = not lasting and (
                event.sounds[0].open or waiting > end + self._hold(label) * self.rate
            )
            if over:
                self._close(event)
            elif position >= event.alert.start + CLIP_SECONDS * self.rate:
                self._cut_clip(event)

    def _cut_clip(self, event: _Open) -> None:
        if event.clip_start is not None:
            stop = min(
                event.alert.start + int(CLIP_SECONDS * self.rate),
                event.end + int(CLIP_TAIL_SECONDS * self.rate),
                self.segmenter.position,
            )
            self._events.append(
                Clip(
                    event.alert.number,
                    self.rate,
                    self.segmenter.history.between(event.clip_start, stop),
                )
            )
        event.clip_start = None

    def _close(self, event: _Open) -> None:
        self._cut_clip(event)
        self._open.remove(event)
        self._events.append(End(event.alert, event.end))
