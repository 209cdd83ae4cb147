"""What every method must do."""

import numpy as np
import pytest
import soxr

from osard.assembly.loading import load_model
from osard.backbone.network import Backbone
from osard.core.scorer import DetectorConfig
from osard.generated import synthetic
from osard.recognisers.model import trial_look
from osard.recognisers.recipe import FEATURES, METHODS, PAPERS_METHODS, Recipe
from osard.storage.clips import Audio
from osard.storage.models import ModelStore
from osard.teaching.examples import Example
from osard.teaching.teacher import Teacher
from support import RATE, TAUGHT, examples, labels_in, laid, noise, scene, shared, tone


def trained(folder, clips, recipe):
    backbone = Backbone(shared("models/yamnet.tflite")) if recipe.method == "embedding" else None
    teacher = Teacher(folder, backbone)
    teacher.train(clips, recipe)
    return teacher, lambda: load_model(ModelStore(folder), backbone).scorers


@pytest.mark.parametrize(
    ("method", "variant"),
    [*((method, "room") for method in METHODS), *((method, "paper") for method in PAPERS_METHODS)],
)
def test_one_class_then_another_taught_later(method, variant, tmp_path, monkeypatch):
    if method == "cnn-evm":
        monkeypatch.setattr("osard.learning.cnn.STEPS", 300)
        monkeypatch.setattr("osard.learning.cnn.ROOM_STEPS", 300)
    recipe = Recipe(method, augment=method == "cnn-evm" or None, variant=variant)
    teacher, current = trained(tmp_path, examples("doorbell", count=5), recipe)
    played = scene("doorbell", "rattle", "knock", spacing_seconds=4)
    assert labels_in(played, DetectorConfig(current())) == ["doorbell", "unknown", "unknown"]
    teacher.teach("knock", examples("knock", count=5))
    model = current()
    for rate in (RATE, 48_000):
        assert labels_in(soxr.resample(played, RATE, rate), DetectorConfig(model), rate) == [
            "doorbell",
            "unknown",
            "knock",
        ]
    for stage in range(4):
        scores = model[0].score(look := trial_look(stage))
        assert scores.shape == (look.frames, len(model[0].labels))
        assert ((scores >= 0) & (scores <= 1)).all()
    assert "doorbell" not in labels_in(played, DetectorConfig(model, thresholds={"doorbell": 1.0}))


def chord(number, rng):
    pitches = np.random.default_rng(number).uniform(300, 6000, 3) * rng.uniform(0.998, 1.002)
    return (
        sum(tone(0.4, pitch, 0.1) for pitch in pitches)
        * np.hanning(int(0.4 * RATE)).astype("f4") ** 0.2
    )


@pytest.mark.parametrize("method", ["psr-svm", "evm", "spectral"])
def test_fifty_classes(method, tmp_path):
    rng = np.random.default_rng(0)
    clips = [
        Example(f"chord{k}", "", "", Audio(chord(k, rng), RATE).to_flac())
        for k in range(50)
        for _ in range(3)
    ]
    _, current = trained(tmp_path, clips, Recipe(method))
    sounds = [*(chord(k, rng) for k in range(50)), synthetic.sound("rattle", rng)]
    labels = labels_in(
        laid(noise(160, 0.001), *((2 + 3 * k, sound) for k, sound in enumerate(sounds))),
        DetectorConfig(current()),
    )
    assert sum(label == f"chord{k}" for k, label in enumerate(labels)) >= 40
    assert labels[-1] == "unknown"


@pytest.mark.parametrize(
    ("method", "increment", "variant"),
    [("psr-svm", "iomsvm", "room"), ("svm-evm", "iomsvm-knn", "paper"), ("evm", "iomsvm", "room")],
)
def test_a_class_is_added_without_retraining_the_others(method, increment, variant, tmp_path):
    recipe = Recipe(
        method, FEATURES, "hann", 1536, increment=increment, augment=True, variant=variant
    )
    teacher, current = trained(tmp_path, examples(*TAUGHT, "rattle"), recipe)
    store, rng = ModelStore(tmp_path), np.random.default_rng(0)
    before = store.arrays(store.current())
    teacher.teach(
        "chord", [Example("chord", "", "", Audio(chord(1, rng), RATE).to_flac()) for _ in range(4)]
    )
    after = store.arrays(store.current())
    assert store.current().recipe == recipe
    assert len(after["vectors"]) > len(before["vectors"])
    np.testing.assert_array_equal(after["vectors"][: len(before["vectors"])], before["vectors"])
    played = laid(
        scene("doorbell", "whistle", lead_seconds=6, spacing_seconds=4), (2, chord(1, rng))
    )
    assert labels_in(played, DetectorConfig(current())) == ["chord", "doorbell", "whistle"]


def test_two_models_side_by_side_hear_the_sounds_of_both(taught, tmp_path):
    _, current = trained(tmp_path, examples("rattle", "knock", seed=3), Recipe("evm"))
    both = (*taught, *current())
    assert labels_in(
        scene("rattle", "doorbell", "knock", spacing_seconds=4), DetectorConfig(both)
    ) == [
        "rattle",
        "doorbell",
        "knock",
    ]
