"""Homes to measure in, made of recordings that nothing was fitted on."""

import numpy as np

from everyday.material import ACTIVITIES, RATE, Library, Place, load, pick
from osard.evaluation.scenes import Span

PAUSE_SECONDS, IN_A_STRETCH, HOMES = (7, 13), 9, 4


class Home(Place):
    """With two measured rooms."""

    def __init__(self, data, rng):
        self.data, self.rng, self.library = data, rng, Library(data / "everyday/test")
        super().__init__(self.library, rng, speed_spread=0)
        self._noise = super().floor(12 * RATE)

    def floor(self, length):
        return np.resize(np.roll(self._noise, self.rng.integers(len(self._noise))), length)

    def _room(self):
        response = load(pick(self.files("everyday/test/rooms"), self.rng))
        return response[max(np.abs(response).argmax() - 16, 0) :][:RATE]

    def files(self, folder):
        return sorted(p for p in (self.data / folder).iterdir() if p.suffix not in (".txt", ".csv"))

    def others(self, count, without=()):
        kinds = [kind for kind in self.library.clips if kind not in without]
        return [("", self.library.clip(pick(kinds, self.rng), self.rng)) for _ in range(count)]

    def shuffled(self, things):
        return [things[at] for at in self.rng.permutation(len(things))]

    def day(self, sounds, over_db, activities=ACTIVITIES, camera=False):
        """The audio, the sounds that have a label, and each stretch's activity."""
        parts, truth, during, start = [], [], [], 0
        for number, first in enumerate(range(0, len(sounds), IN_A_STRETCH)):
            activity = activities[number % len(activities)]
            made = self.stretch(
                sounds[first:][:IN_A_STRETCH], activity, over_db, PAUSE_SECONDS, camera
            )
            spans = [(p.kind, start + p.start, start + p.stop) for p in made.planted if p.kind]
            truth += [Span(label, begin / RATE, end / RATE) for label, begin, end in spans]
            during.append(Span(activity, start / RATE, (start + len(made.audio)) / RATE))
            parts.append(made.audio)
            start += len(made.audio)
        return np.concatenate(parts), truth, during


def homes(data):
    return (Home(data, np.random.default_rng([9, number])) for number in range(HOMES))
