"""The papers' methods: their variant for rooms, the CNN's tails, and adding a class by neighbours."""

import numpy as np
import pytest

from osard.core.types import Look
from osard.learning.frames import Frames
from osard.learning.learner import learner_for
from osard.learning.projection import projection
from osard.recognisers.context import room_features, running_mean
from osard.recognisers.features import frame_features
from osard.recognisers.recipe import Recipe
from osard.recognisers.svm import FAINT_SIDE, psr_knownness
from support import RATE, noise, tone


def test_a_running_mean_looks_only_back():
    rows, weights = np.array([[1.0], [3], [5], [9]]), np.array([[1.0], [1], [3], [1]])
    assert running_mean(rows, weights, 2).ravel().tolist() == [1, 2, 4.5, 6]


def test_a_hum_in_the_room_hardly_moves_the_cepstra_for_rooms():
    sound, hiss, hum = noise(1, 0.02, seed=1), noise(1.4, 0.001), tone(1.4, 3000, 0.05)
    sound = np.convolve(sound, np.hanning(16), "same").astype("f4")

    def moved(features):
        quiet, humming = (
            features(
                Look(sound + room[-RATE:], room[:-RATE], RATE, np.ones(80, bool), 2, True),
                Recipe("evm", ("mfcc",)),
            )[:, 1:39]
            for room in (hiss, hiss + hum)
        )
        return np.linalg.norm(humming - quiet, axis=1).mean()

    assert moved(room_features) < moved(frame_features) / 4


def test_the_projection_keeps_what_tells_sounds_apart():
    rng = np.random.default_rng(0)
    sounds = np.arange(600) % 2
    rows = rng.normal(size=(600, 1024)).astype("f4")
    rows[:, 3] += 8 * sounds
    values = (rows - rows.mean(axis=0)) @ projection(rows - rows.mean(axis=0), sounds)
    strongest = values[:, values.var(axis=0).argmax()]
    assert abs(np.corrcoef(strongest, sounds)[0, 1]) > 0.95


def test_faint_sides_do_not_move_a_sure_frame_for_rooms():
    rows = np.array([[0.95, 0.002, 0.001, 0], [0.95, 0.002, 0, 0]])
    assert np.ptp(psr_knownness(rows)[:, 0]) > 0.3
    assert psr_knownness(rows, FAINT_SIDE)[:, 0] == pytest.approx(0.95, abs=0.01)


def test_a_class_of_identical_patches_gets_a_tail_as_wide_as_the_others(monkeypatch):
    monkeypatch.setattr("osard.learning.cnn.STEPS", 300)
    rng, labels = np.random.default_rng(0), np.arange(400) % 4 - 1
    spread = np.where(labels == 0, 0, 1.5)[:, None, None]
    rows = rng.normal(0, 0.3, (4, 1, 64))[labels] + spread * rng.normal(size=(400, 24, 64))
    learner = learner_for(Recipe("cnn-evm", variant="paper"), None)
    arrays = learner.fit_frames(
        Frames(rows.astype("f4").reshape(400, -1), labels, np.arange(400), 3), {}
    )
    assert arrays["scales"][0] >= arrays["scales"][1:].min()


def test_a_class_added_by_its_neighbours_leaves_the_far_classes_their_sounds():
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(6), 100)
    # Class 4 lies beyond the new class 5, which is closer to each of the first four.
    centres = np.array([[0, 3], [0, -3], [-2, 2], [-2, -2], [7, 0], [0, 0]])
    rows = (centres[labels] + rng.normal(0, 0.7, (600, 2))).astype("f4")
    frames = Frames(rows, labels, np.arange(600) // 10, 6)
    learner = learner_for(Recipe("psr-svm", increment="iomsvm-knn", variant="paper"), None)
    earlier = Frames(rows[:500], labels[:500], frames.recordings[:500], 5)
    arrays = learner.add_class(learner.fit_frames(earlier, {"cost": 10, "gamma": 0.1}), frames, 5)
    said = learner.scorer(arrays)(rows).argmax(axis=1)
    assert min((said[labels == label] == label).mean() for label in (4, 5)) > 0.85
