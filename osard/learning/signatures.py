"""Finds the examples that repeat closely, and makes signatures of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from osard.core.types import Arrays, Floats
from osard.learning.patterns import RATE, STRIDE, Pattern, best_starts, joined, section_of
from osard.recognisers.sections import Sections
from osard.recognisers.signatures import LEAST_SHARE, MOST_APART, Places, logits_at

NEIGHBOURS, LONGEST_SECONDS = 6, 30
DEVICE_STEADINESS = 0.45  # a tune in a lively room has 0.5; of everyday clips, horns and bells do
MOST_OF_A_LABEL = 0.7
MOST_SECTIONS = 600
MOST_SECTIONS_OF_A_CLIP = 18  # twelve seconds


@dataclass(eq=False)
class Candidate:
    """An example that may be a device's signal."""

    label: int
    recording: str
    read: Callable[[], Floats]
    partners: list["Candidate"] = field(default_factory=list)

    @cached_property
    def pattern(self) -> Pattern:
        return Pattern(self.read()[: LONGEST_SECONDS * RATE])

    @cached_property
    def starts(self) -> list[tuple[int, bool]]:
        return self.pattern.starts()[:MOST_SECTIONS_OF_A_CLIP]

    @cached_property
    def sections(self) -> Sections | None:
        parts = [section_of([(self.pattern, start)]) for start, _ in self.starts]
        return joined(parts) if parts else None

    @property
    def is_signal(self) -> bool:
        return self.repeats or self.is_steady

    @property
    def is_steady(self) -> bool:
        return self.pattern.steadiness >= DEVICE_STEADINESS

    @property
    def repeats(self) -> bool:
        """Two knocks may happen to be alike; it takes three, or the tones of a device."""
        return len(self.partners) >= (1 if self.is_steady else 2)


def found_in(sections: Sections | None, pattern: Pattern) -> dict[int, int]:
    """For each section that the example has, the frame at which it does."""
    if sections is None:
        return {}
    starts, shares = best_starts(sections, pattern)
    likely = np.flatnonzero(shares >= LEAST_SHARE)
    if not len(likely):
        return {}
    logits = logits_at(sections, pattern.fine, Places(likely, starts[likely]))
    return {int(at): int(starts[at]) for at in likely[logits >= 0]}


def _introduce(first: Candidate, neighbours: Sequence[Candidate]) -> None:
    """Finds partners among neighbours, since examples of one signal are taught together."""
    for second in neighbours if first.starts else ():
        if second.recording == first.recording or second in first.partners:
            continue
        if len(found_in(first.sections, second.pattern)) >= min(len(first.starts) / 2, 2):
            first.partners.append(second)
            second.partners.append(first)


def signals_among(own: Sequence[Candidate], each_alone: bool) -> list[list[Candidate]]:
    """One label's examples that are a device's, sorted by signal.

    With `each_alone` the label is a collection of sounds, so no example speaks for another.
    """
    if len({candidate.recording for candidate in own}) == 1 and not each_alone:
        return [[candidate] for candidate in own if candidate.starts]
    alone = 0
    for number, candidate in enumerate(own):
        _introduce(candidate, own[max(number - NEIGHBOURS, 0) : number + NEIGHBOURS + 1])
        alone += not candidate.partners
        if not each_alone and alone > max(
            (1 - MOST_OF_A_LABEL) * min(len(own), 3 * NEIGHBOURS + number), 2
        ):
            return []  # most labels are no signal, and it takes a few examples to see that
    if not each_alone and sum(candidate.repeats for candidate in own) < MOST_OF_A_LABEL * len(own):
        return []
    signals: list[list[Candidate]] = []
    for candidate in (c for c in own if c.is_signal):
        met = [signal for signal in signals if set(signal) & set(candidate.partners)]
        signals = [s for s in signals if s not in met] + [[*(c for s in met for c in s), candidate]]
    return signals


def _sections_of(signal: Sequence[Candidate]) -> list[tuple[Sections, int]]:
    """Each stretch of the signal once, averaged over the examples that have it.

    With it goes how many frames after the section before it lies, or 0 if it follows none.
    """
    kept: list[tuple[Sections, int]] = []
    covered: dict[Candidate, list[int]] = {candidate: [] for candidate in signal}
    for candidate in sorted(signal, key=lambda candidate: -len(candidate.starts)):
        elsewhere = {
            c: found_in(candidate.sections, c.pattern) for c in candidate.partners[:NEIGHBOURS]
        }
        last = 0
        for number, (start, opens) in enumerate(candidate.starts):
            near = STRIDE // 4 if opens else STRIDE // 2 + 1
            if any(abs(start - other) <= near for other in covered[candidate]):
                continue
            places = {c: found[number] for c, found in elsewhere.items() if number in found}
            section = section_of(
                [(c.pattern, at) for c, at in {candidate: start, **places}.items()]
            )
            kept.append((section, 0 if opens or start - last > MOST_APART else start - last))
            last = start
            for other in signal:  # also where it rings again
                covered[other] += other.pattern.places_of(section)
    return kept


def signature_arrays(signals: Sequence[Sequence[Candidate]]) -> Arrays:
    each = max(MOST_SECTIONS // len(signals), 2)
    parts = [(signal[0].label, *part) for signal in signals for part in _sections_of(signal)[:each]]
    labels, after = (np.array([part[at] for part in parts]) for at in (0, 2))
    sections = joined([section for _, section, _ in parts])
    shared = np.zeros(len(parts), bool)
    for signal in signals:
        longest = max(signal, key=lambda candidate: len(candidate.starts))
        found = list(found_in(sections, longest.pattern))
        shared[found] |= labels[found] != longest.label
    for label in np.unique(labels):  # one signal under two labels cannot be told apart
        shared[labels == label] &= not shared[labels == label].all()
    return {
        "section_bins": sections.bins.astype(np.int16),
        "section_traits": sections.traits.astype(np.float16),
        "section_labels": labels,
        "section_after": after,
        "section_shared": shared,
    }
