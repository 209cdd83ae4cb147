"""The papers' methods: their variant for rooms, the CNN's tails, and adding a class by neighbours."""

import numpy as np
import pytest

from osard.assembly.loading import load_model
from osard.core.scorer import DetectorConfig
from osard.core.types import Look
from osard.errors import UserError
from osard.learning.cnn import STRANGE_PATCHES, transposed
from osard.learning.frames import Frames
from osard.learning.learner import STRANGER, learner_for
from osard.learning.projection import projection
from osard.recognisers.context import room_features, running_mean
from osard.recognisers.features import frame_features
from osard.recognisers.recipe import Recipe, parse_features
from osard.recognisers.svm import FAINT_SIDE, psr_knownness
from osard.storage.models import ModelStore
from osard.teaching.teacher import Teacher
from support import RATE, examples, labels_in, noise, scene, tone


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


def test_a_patch_keeps_its_class_unless_it_is_moved_far():
    patches = np.zeros((200, 24, 64), "f4")
    patches[:, :, 32] = 1
    moved, labels = transposed(patches, np.full(200, 2), np.random.default_rng(0))
    bands = np.abs(moved[:, 0].argmax(axis=1) - 32)
    assert set(bands[labels == 2]) == {0, 1}
    assert (bands[labels == STRANGER] >= 8).sum() == (labels != 2).sum() == STRANGE_PATCHES


def test_noise_in_the_high_cepstra_does_not_drown_the_low_ones_in_the_evm():
    rng, labels = np.random.default_rng(0), np.arange(1200) % 4
    rows = rng.normal(size=(1200, 39)).astype("f4")
    rows[:, 1:3] += 6 * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[labels]
    learner = learner_for(Recipe("evm", ("mfcc",), variant="paper"), None)
    frames = Frames(rows[:200], labels[:200], np.arange(200), 4)
    said = learner.scorer(learner.fit_frames(frames, learner.grid[1]))(rows[200:]).argmax(axis=1)
    assert (said == labels[200:]).mean() > 0.65


def test_yamnet_is_a_further_feature_of_which_the_model_then_has_need(backbone, tmp_path):
    teacher, store = Teacher(tmp_path, backbone), ModelStore(tmp_path)
    recipe = Recipe("evm", parse_features("chapter5, YAMNet"))
    teacher.train(examples("doorbell", "knock", count=4), recipe)
    played = scene("doorbell", "rattle", "knock", spacing_seconds=4)
    config = DetectorConfig(load_model(store, backbone).scorers)
    assert labels_in(played, config) == ["doorbell", "unknown", "knock"]
    assert store.current().backbone == backbone.id
    with pytest.raises(UserError, match=r"the feature 'yamnet' needs .*osard fetch"):
        load_model(store, None)
    assert learner_for(recipe.with_method("spectral"), backbone).backbone is None


@pytest.mark.parametrize(("features", "variant"), [("yamnet", "room"), ("mfcc,yamnet", "paper")])
def test_yamnet_cannot_stand_in_for_a_frames_own_features(features, variant):
    with pytest.raises(UserError, match="--features chapter5,yamnet --variant room"):
        Recipe("evm", parse_features(features), variant=variant)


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
