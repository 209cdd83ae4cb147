"""Where several scorers name one sound, decides which name is raised.

Invariants:
- Alarms and taught labels go to the tracker at once. Nothing silences an alarm.
- Any other verdict waits while a label of an earlier role may still be given to the same sound,
  and never for longer than LONGEST_WAIT_SECONDS. It is held back if one is.
"""

from collections.abc import Sequence
from dataclasses import replace

from osard.core import tuned
from osard.core.judge import UNDECIDED, Judge
from osard.core.scorer import Role
from osard.core.segmenter import Segmenter, Sound
from osard.core.tracker import Tracker
from osard.core.verdict import Strength, Verdict

REMEMBERED_SECONDS = 2 * tuned.LONGEST_WAIT_SECONDS


class Arbiter:
    def __init__(self, segmenter: Segmenter, tracker: Tracker, judge: Judge) -> None:
        self._segmenter, self._tracker, self._judge = segmenter, tracker, judge
        self._waiting: list[tuple[Verdict, int]] = []  # each with its deadline
        self._claims: list[Verdict] = []  # those lately that opened or kept up a named event
        self._promises: list[Verdict] = []  # the last window's hints of taught labels

    @property
    def promised_starts(self) -> list[int]:
        """Of signals that have begun, and are too young to be named."""
        return [promise.start for promise in self._promises if promise.strength == Strength.PROMISE]

    def offer(self, verdict: Verdict) -> None:
        if verdict.strength == Strength.NAMING and verdict.role > Role.TAUGHT:
            wait = round(tuned.LONGEST_WAIT_SECONDS * self._segmenter.rate)
            self._waiting.append((verdict, self._segmenter.position + wait))
        elif verdict.strength != Strength.PROMISE:
            self._pass_on(verdict)

    def offer_window(self, verdicts: Sequence[Verdict]) -> None:
        self._promises = [
            v for v in verdicts if v.role == Role.TAUGHT and v.strength != Strength.NAMING
        ]
        for verdict in verdicts:
            self.offer(verdict)

    def settle(self, at_once: bool = False) -> None:
        if not self._waiting:
            return
        undecided = self._judge.sounds(*UNDECIDED)
        waiting, self._waiting = sorted(self._waiting, key=lambda entry: entry[0].role), []
        for verdict, deadline in waiting:
            sound = verdict.sound or self._segmenter.sound_at(verdict.start, verdict.end)
            heard = verdict
            if sound is None:  # a window goes on naming a sound for a second after it has ended
                heard = replace(verdict, start=verdict.start - self._segmenter.rate)
            if rival := next(
                (c for c in self._claims if _outranks(c, heard, sound or c.sound)), None
            ):
                if verdict.role != Role.UNNAMED and rival.label != verdict.label:
                    self._tracker.hold_back(verdict, f"it was heard as {rival.label}")
            elif (
                not at_once
                and self._segmenter.position < deadline
                and (sound in undecided or self._is_contested(verdict))
            ):
                self._waiting.append((verdict, deadline))
            else:
                self._pass_on(verdict)

    def _is_contested(self, verdict: Verdict) -> bool:
        earlier = (other for other, _ in self._waiting if other.role < verdict.role)
        return any(verdict.meets(other) for other in (*self._promises, *earlier))

    def _pass_on(self, verdict: Verdict) -> None:
        if not self._tracker.follow(verdict) or verdict.role == Role.ALARM:
            return
        if verdict.role == Role.UNNAMED:
            for beside in self._judge.reconsider(verdict):
                self._tracker.follow(beside)
        else:
            oldest = self._segmenter.position - REMEMBERED_SECONDS * self._segmenter.rate
            self._claims = [*(claim for claim in self._claims if claim.end > oldest), verdict]


def _outranks(claim: Verdict, verdict: Verdict, sound: Sound | None) -> bool:
    """A new sound on top of a long taught one is not that one."""
    return claim.role < verdict.role and claim.meets(verdict) and claim.sound in (None, sound)
