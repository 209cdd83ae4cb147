"""`unusual`: how far a sound lies from all that one source has heard lately.

Invariants:
- The memory holds vectors and times, never audio, and at most MOST_SOUNDS of them.
- Sounds heard close together are one occasion, and the likest occasion is not counted. So one
  break-in does not make the next one usual, and what recurs does become so.
- Time is the time spent listening, so a wrong clock changes nothing.
"""

import threading
from functools import cached_property

import numpy as np

from osard.backbone.network import Backbone
from osard.core.scorer import DEFAULT_THRESHOLD, Role, Scorer, from_logits
from osard.core.types import Arrays, Floats, Ints, Look
from osard.names import UNUSUAL
from osard.recognisers import weibull
from osard.recognisers.embedding import embed
from osard.recognisers.everyday import look_network, look_traits

MINUTE, HOUR = 60, 3600
SETTLING_SECONDS, FORGOTTEN_SECONDS = 20 * MINUTE, 21 * 24 * HOUR
MOST_SOUNDS, THINNED_AMONG = 1500, 24
OCCASION_SECONDS, OCCASION_SHARE = (MINUTE, 30 * MINUTE), 1 / 25  # of the time listened so far
SAME_SOUND_SECONDS, JUST_HEARD_SECONDS, JUST_HEARD_FACTOR = 8, 5 * MINUTE, 1.3
KINDS_SHARE = 1 / 3  # of a vector; the rest is the hidden layer
# Some of the sounds that pass the tail are faint or more of one event, and raise nothing.
PASSING_PER_HOUR, TAIL_SOUNDS, LATEST_SOUNDS, CALIBRATED_EVERY = 5.0, 30, 400, 25
MOST_ALERTS, IN_SECONDS = 48, 12 * HOUR  # however strange the day
DISTANCE_PER_STEP = 0.06


def novelty_vectors(embedded: Floats) -> Floats:
    hidden, kinds = look_traits(embedded)
    return np.concatenate([hidden * (1 - KINDS_SHARE) ** 0.5, kinds * KINDS_SHARE**0.5], axis=-1)


class Novelty(Scorer):
    role = Role.UNNAMED
    labels = (UNUSUAL,)
    hold_seconds = {UNUSUAL: 5.0}  # only the beginning of each burst is scored
    hears_onsets = True

    def __init__(self, backbone: Backbone | None) -> None:
        self.backbone = backbone
        self._lock = threading.Lock()
        self.sounds_heard = 0
        self.erase()

    def for_new_place(self) -> "Novelty":
        return Novelty(self.backbone)

    def erase(self) -> None:
        self.restore(
            {
                "vectors": np.zeros((0, 0)),
                "times": np.zeros(0),
                "distances": np.zeros(0),
                "seconds": np.array(0.0),
                "threshold": np.array(0.0),
            }
        )

    def restore(self, arrays: Arrays) -> None:
        with self._lock:
            self._vectors = arrays["vectors"].astype(np.float32)
            self._times = arrays["times"].astype(float)
            self._distances = arrays["distances"].astype(float)  # of those that raised an alert
            self.seconds, self._threshold = float(arrays["seconds"]), float(arrays["threshold"])

    def arrays(self) -> Arrays:
        with self._lock:
            return {
                "vectors": self._vectors.astype(np.float16),
                "times": self._times.copy(),
                "distances": self._distances.copy(),
                "seconds": np.array(self.seconds),
                "threshold": np.array(self._threshold),
            }

    @property
    def settled(self) -> float:
        return min(self.seconds / SETTLING_SECONDS, 1)

    @cached_property
    def _least(self) -> float:
        """Even in the dullest place, a sound this near to others is of their sort."""
        return float(look_network(bool(self.backbone))["usual_distance"])

    def pass_time(self, seconds: float) -> None:
        self.seconds += seconds

    def score(self, look: Look) -> Floats:
        return np.full((look.frames, 1), self.hear(novelty_vectors(embed(look, self.backbone))))

    def hear(self, vector: Floats) -> float:
        """Scores a sound's vector, which is of unit length, and remembers it."""
        with self._lock:
            self._keep(self._times > self.seconds - FORGOTTEN_SECONDS)
            self._vectors = self._vectors.reshape(len(self._times), len(vector))
            distance = float(self._strangeness(vector[None], np.array([self.seconds]))[0])
            if self.sounds_heard % CALIBRATED_EVERY == 0:
                self._threshold = self._calibrated()
            over = distance - max(self._least, self._threshold, self._flood_level())
            score = float(from_logits(np.array(over), DISTANCE_PER_STEP)) * (self.settled == 1)
            self._remember(vector, distance * (score >= DEFAULT_THRESHOLD))
            return score

    def _strangeness(self, vectors: Floats, times: Floats) -> Floats:
        """The mean distance to the second and third likest occasions, unless it was just heard."""
        distances = np.pad(1 - vectors @ self._vectors.T, ((0, 0), (0, 1)), constant_values=1)
        heard, rows = np.r_[self._times, np.inf], np.arange(len(vectors))
        ago = times[:, None] - heard
        distances[abs(ago) < SAME_SOUND_SECONDS] = 1
        occasion = np.clip(self.seconds * OCCASION_SHARE, *OCCASION_SECONDS)
        just_heard = np.where(abs(ago) < min(occasion, JUST_HEARD_SECONDS), distances, 1).min(
            axis=1
        )
        nearest = []
        for _ in range(3):
            likest = distances.argmin(axis=1)
            nearest.append(distances[rows, likest])
            when = np.minimum(heard[likest], self.seconds)[:, None]
            distances[abs(heard - when) < occasion] = 1
        return np.asarray(np.minimum((nearest[1] + nearest[2]) / 2, JUST_HEARD_FACTOR * just_heard))

    def _calibrated(self) -> float:
        """From the tail of the latest sounds that raised nothing, each held against the others."""
        latest = np.flatnonzero(self._distances == 0)[-LATEST_SOUNDS:]
        if len(latest) < 3 * TAIL_SOUNDS:
            return 0.0
        hours = (self.seconds - self._times[latest[0]]) / HOUR
        distances = self._strangeness(self._vectors[latest], self._times[latest])
        expected = min(PASSING_PER_HOUR * hours, TAIL_SOUNDS / 4)
        return weibull.level_passed_by(expected, distances, TAIL_SOUNDS)

    def _flood_level(self) -> float:
        alerted = np.flatnonzero((self._distances > 0) & (self._times > self.seconds - IN_SECONDS))
        apart = np.diff(self._times[alerted], prepend=-np.inf) > SAME_SOUND_SECONDS
        lately = np.sort(self._distances[alerted[apart]])
        return float(lately[-MOST_ALERTS]) if len(lately) >= MOST_ALERTS else 0.0

    def _remember(self, vector: Floats, alerted_at: float) -> None:
        self.sounds_heard += 1
        if len(self._times) >= MOST_SOUNDS:
            # The commonest sound makes way, so that a television cannot push out a weekly one.
            tried = np.random.default_rng(self.sounds_heard).choice(MOST_SOUNDS, THINNED_AMONG)
            self._keep(np.arange(len(self._times)) != self._commonest(tried))
        self._vectors = np.concatenate([self._vectors, vector[None]])
        self._times = np.r_[self._times, self.seconds]
        self._distances = np.r_[self._distances, alerted_at]

    def _commonest(self, rows: Ints) -> int:
        return int(rows[self._strangeness(self._vectors[rows], self._times[rows]).argmin()])

    def _keep(self, kept: np.ndarray) -> None:
        if not kept.all():
            self._vectors, self._times = self._vectors[kept], self._times[kept]
            self._distances = self._distances[kept]
