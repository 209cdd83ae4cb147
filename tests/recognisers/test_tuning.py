import numpy as np
import pytest

from osard.backbone.network import USUAL_LEVEL, WINDOW_FRAMES
from osard.backbone.tuning import ACTIVATION_STEP, HIGHEST_ACTIVATION, changed
from osard.core.logmel import OFFSET, streamed_magnitudes
from osard.recognisers.seconds import in_pairs, two_seconds
from osard.recognisers.shipped import tuning_change
from support import RATE, scene


@pytest.fixture
def picture():
    mels = streamed_magnitudes(scene("doorbell", lead_seconds=3), RATE)[:400]
    return two_seconds(in_pairs(mels))


def convolved(values, convolution):
    """Written out in floats, with LiteRT's padding."""
    weights, bias, stride, is_depthwise = convolution
    size = weights.shape[1]
    sides = (size // 2, size // 2) if stride == 1 else (0, 1)
    padded = np.pad(values, (sides, sides, (0, 0)))
    patches = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (0, 1))
    sums = np.einsum(
        "tfcij,cijo->tfc" if is_depthwise else "tfcij,oijc->tfo",
        patches[::stride, ::stride],
        weights,
        optimize=True,
    )
    return (sums + bias).clip(0, HIGHEST_ACTIVATION)


def last_layer_in_floats(picture, backbone, changes):
    values = np.log(picture + OFFSET)
    for number, old in enumerate(backbone.convolutions()):
        values = convolved(values, changed(old, number, changes))
    return values


def test_the_tuned_trunk_in_eight_bits_follows_the_same_in_floats(backbone, picture):
    ours = backbone.tuned(tuning_change).layers(picture)[-1] * ACTIVATION_STEP
    tuned = last_layer_in_floats(picture, backbone, tuning_change)
    untuned = last_layer_in_floats(picture, backbone, lambda key: 0 * tuning_change(key))
    assert np.linalg.norm(ours - tuned) < np.linalg.norm(ours - untuned) / 4


def test_tuning_leaves_the_plain_backbone_as_it_was(backbone, picture):
    before = backbone.layers(picture[..., 0])[-1]
    backbone.tuned(lambda key: 2 * tuning_change(key))
    np.testing.assert_array_equal(backbone.layers(picture[..., 0])[-1], before)


def test_the_tuned_trunks_picture_does_not_depend_on_the_gain():
    pairs = np.random.default_rng(0).lognormal(-4, 1, (200, 64)).astype("f4")
    picture = two_seconds(pairs)
    np.testing.assert_allclose(two_seconds(pairs * 100), picture, rtol=1e-3)
    assert len(picture) == WINDOW_FRAMES
    assert picture[..., 0].max() < USUAL_LEVEL
    assert np.isfinite(two_seconds(0 * pairs)).all()
