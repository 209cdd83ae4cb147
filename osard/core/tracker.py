"""Verdicts to alerts and ends.

Invariants:
- No alert is retracted, and each is followed by exactly one end.
- Labels are tracked apart. Sounds with one label that lie within its hold time are one event.
- A named event ends one hold time after the last score that supported it. Loudness alone keeps
  only `unknown` going.
- A sound that raises no alert of its own is reported in `held_back`, with the reason.
"""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto

from osard.core import tuned
from osard.core.scorer import DetectorConfig, Role
from osard.core.segmenter import Segmenter, Sound
from osard.core.types import Alert, End, HeldBack
from osard.core.verdict import Strength, Verdict
from osard.names import UNKNOWN, is_ignored

RESCORED_WITHIN_SECONDS = tuned.SCAN_SECONDS + 0.05
SOUNDS_KEPT = 8


class State(Enum):
    SOUNDING = auto()  # it was scored a moment ago or, for `unknown`, is still loud
    HOLDING = auto()  # within its hold time: more of it would join
    OVER = auto()


@dataclass(eq=False)
class Track:
    alert: Alert
    role: Role
    end: int
    scored_at: int
    peak_dbfs: float
    sounds: list[Sound]
    state: State = State.SOUNDING

    @property
    def label(self) -> str:
        return self.alert.label


class Tracker:
    def __init__(self, segmenter: Segmenter, config: DetectorConfig, looks: bool = False) -> None:
        self.config = config
        self.alerts = 0
        self.tracks: list[Track] = []
        self.held_back: deque[HeldBack] = deque(maxlen=5)
        self._segmenter, self._rate, self._looks = segmenter, segmenter.rate, looks
        self._ended: dict[str, Track] = {}  # the last event of each named label
        self._events: list[Alert | End] = []

    def take_events(self) -> list[Alert | End]:
        events, self._events = self._events, []
        return events

    def end_of(self, label: str) -> int | None:
        return next((track.end for track in self.tracks if track.label == label), None)

    def follow(self, verdict: Verdict) -> bool:
        """Whether the verdict is now part of an event."""
        if verdict.label == UNKNOWN:
            return self._follow_unknown(verdict)
        if same := self._near(verdict.start, verdict.label):
            self._extend(same[-1], verdict)
        elif verdict.strength == Strength.HINT or verdict.end <= self._last_end(verdict.label):
            return False
        else:
            self._open(verdict)
        return True

    def hold_back(self, verdict: Verdict, reason: str) -> None:
        self.held_back.append(HeldBack(verdict.label, verdict.start, reason))

    def interrupts(self, sound: Sound, label: str) -> bool:
        """Whether the sound seems to be more of an event with another label."""
        return not self._near(sound.start, label) and any(
            self._goes_with(sound, track) for track in self._near(sound.start)
        )

    def advance(self, unheard_since: int) -> None:
        """A sound that began at `unheard_since` has had no look yet, and may join an event."""
        for track in self.tracks:
            track.state = self._next_state(track, unheard_since)
        self._close_those_over()

    def flush(self) -> None:
        self.advance(0)
        for track in self.tracks:
            track.state = State.OVER
        self._close_those_over()

    def _next_state(self, track: Track, unheard_since: int) -> State:
        if track.label == UNKNOWN:
            track.end = max(sound.end for sound in track.sounds)
            track.peak_dbfs = max(track.peak_dbfs, *(sound.level_dbfs for sound in track.sounds))
            # A hum that nobody can name is background from now on; a tone is not.
            lasting = [s for s in track.sounds if s.open and (s.tonal or not s.steady)]
            track.sounds = lasting or [max(track.sounds, key=lambda sound: sound.end)]
            if track.sounds[0].open:
                return State.SOUNDING if lasting else State.OVER
            # Only its last look says that a sound is unknown.
            unheard_since = self._segmenter.unfinished_since
        elif self._segmenter.position < track.scored_at + RESCORED_WITHIN_SECONDS * self._rate:
            return State.SOUNDING
        held_until = track.end + self.config.hold(track.label) * self._rate
        return State.HOLDING if unheard_since <= held_until else State.OVER

    def _close_those_over(self) -> None:
        for track in [track for track in self.tracks if track.state == State.OVER]:
            self.tracks.remove(track)
            if track.label != UNKNOWN:
                self._ended[track.label] = track
            self._events.append(End(track.alert, track.end))

    def _near(self, start: int, label: str | None = None) -> list[Track]:
        """The events that a sound may belong to: those with the label, or else any just heard."""

        def reach(track: Track) -> float:
            if label or track.role == Role.ALARM:
                return self.config.hold(track.label)
            return tuned.HOLD_SECONDS

        # A sound's last look may come after the end of the event that it followed.
        return [
            track
            for track in (self.tracks if label else [*self.tracks, *self._ended.values()])
            if label in (None, track.label)
            and start <= self._heard_until(track) + reach(track) * self._rate
        ]

    def _last_end(self, label: str) -> int:
        return self._ended[label].end if label in self._ended else 0

    def _heard_until(self, track: Track) -> int:
        return max(sound.end for sound in track.sounds) if track.label == UNKNOWN else track.end

    def _goes_with(self, sound: Sound, track: Track) -> bool:
        if track.role == Role.UNNAMED and track.label != UNKNOWN:
            return False  # it is raised beside `unknown`, whose event speaks for the sound
        if sound in track.sounds:
            return True
        if sound.level_dbfs > track.peak_dbfs + tuned.LOUDER_DB or not track.sounds:
            return False
        alike = any(sound.resembles(other) for other in track.sounds)
        last = track.sounds[-1]
        if track.role == Role.ALARM or last.steady:
            return alike
        after = (sound.start - last.start) / self._rate
        if after > tuned.LONG_SOUND_SECONDS and not sound.quiet_before:
            return False
        # The notes of one chime or tune need not be alike.
        next_note = not sound.quiet_before and after < tuned.NEXT_NOTE_SECONDS
        return alike or next_note or track.label == UNKNOWN

    def _follow_unknown(self, verdict: Verdict) -> bool:
        sound = verdict.sound
        assert sound
        for track in dict.fromkeys(self._near(sound.start) + self._near(sound.start, UNKNOWN)):
            if not self._goes_with(sound, track):
                continue
            if track.label == UNKNOWN:
                track.sounds.append(sound)
                return True
            age = (sound.start - track.alert.start) / self._rate
            if track.role == Role.ALARM or age < tuned.SAME_SOUND_SECONDS:
                self.hold_back(verdict, f"it seemed to be more of {track.label}")
                return False
        if sound.peak_over_gate < tuned.FAINT_OVER_GATE:
            self.hold_back(verdict, "it hardly passed the gate")
            return False
        self._open(verdict)
        return True

    def _extend(self, track: Track, verdict: Verdict) -> None:
        if verdict.end > track.end:
            track.end, track.scored_at = verdict.end, self._segmenter.position
        if sound := verdict.sound:
            track.peak_dbfs = max(track.peak_dbfs, sound.level_dbfs)
            if sound not in track.sounds:
                track.sounds = [*track.sounds, sound][-SOUNDS_KEPT:]

    def _open(self, verdict: Verdict) -> None:
        segmenter, label, look = self._segmenter, verdict.label, verdict.look
        if verdict.sound:
            start, sounds, level_dbfs = verdict.start, [verdict.sound], verdict.sound.level_dbfs
        else:
            start = max(verdict.start, self._last_end(label))
            sounds = segmenter.sounds_within(start, verdict.end)
            level_dbfs = segmenter.level_dbfs(start, verdict.end)
            self._end_unknown(sounds)
        unknown, describe = label == UNKNOWN, self.config.describe
        self.alerts += 1
        alert = Alert(
            self.alerts,
            label,
            start,
            segmenter.read_so_far,
            verdict.confidence,
            level_dbfs,
            verdict.scores,
            muted=is_ignored(label) or label in self.config.muted,
            nearest=max(verdict.scores, key=verdict.scores.__getitem__, default=None)
            if unknown
            else None,
            sounds_like=describe(look) if describe and look else None,
            reason=verdict.reason,
            look=look if self._looks and unknown else None,
        )
        self.tracks.append(
            Track(alert, verdict.role, verdict.end, segmenter.position, level_dbfs, sounds)
        )
        self._events.append(alert)

    def _end_unknown(self, named: list[Sound]) -> None:
        """An alarm's first pulses are `unknown`, until its rhythm gives them a name."""
        for track in self.tracks:
            if track.label == UNKNOWN and all(sound in named for sound in track.sounds):
                track.end, track.state = self._heard_until(track), State.OVER
        self._close_those_over()
