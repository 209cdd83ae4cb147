"""osard's own arithmetic against the libraries that the papers used."""

import numpy as np
import pytest
import python_speech_features as reference
from scipy import signal, stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.svm import SVC

from osard.backbone.network import Backbone
from osard.core.logmel import levelled, mel_magnitudes
from osard.learning.evm import set_cover
from osard.learning.svm import one_vs_all, platt_curve
from osard.recognisers import svm, weibull
from osard.recognisers.features import Spectra
from osard.recognisers.kernel import rbf
from support import RATE, noise, scene

SAMPLES = noise(0.5, 0.05, rate=44_100) + np.sin(np.arange(22_050, dtype="f4") ** 1.1 / 20) / 2
LIBMR_SCALE, LIBMR_SHAPE = [1.1163626, 2.1626961, 57.3636708], [23.8303075, 3.8506084, 1.3361919]


@pytest.mark.parametrize("hop", [512, 1536])
@pytest.mark.parametrize(
    ("name", "window"),
    [("hamming", np.hamming), ("hann", np.hanning), ("sqrt-hann", lambda n: np.hanning(n) ** 0.5)],
)
def test_mfccs_equal_python_speech_features(name, window, hop):
    ours = Spectra(SAMPLES, name, hop)
    theirs = reference.mfcc(
        SAMPLES.astype(float),
        44_100,
        2048 / 44_100,
        hop / 44_100,
        numcep=39,
        nfilt=40,
        nfft=2048,
        ceplifter=0,
        appendEnergy=False,
        winfunc=window,
    )[: len(ours.mfcc)]
    np.testing.assert_allclose(ours.mfcc, theirs, atol=1e-3)
    # The thesis weighs the same sum by 0.2, and the library by 0.1.
    np.testing.assert_allclose(ours.mfcc_delta, 2 * reference.delta(theirs[:, :9], 2), atol=1e-3)


def test_the_other_features_of_a_tone_and_of_noise():
    pure = Spectra(np.sin(2 * np.pi * 200 * np.arange(8192) / 2048 + 0.1).astype("f4"), "hann", 512)
    hiss = Spectra(noise(0.2, 0.3, rate=44_100), "hann", 512)
    assert pure.centroid[3, 0] == pytest.approx(201, abs=1)
    assert pure.rolloff[3, 0] == pytest.approx(201, abs=1)
    assert pure.zcr[3, 0] == pytest.approx(2 * 400 / 2048, abs=0.002)
    assert pure.sparsity[3, 0] == pytest.approx(0.5, abs=0.01)
    assert pure.flux[3, 0] < 1e-4 < 10 < hiss.flux[3, 0]
    assert pure.hartley[3].argmax() == 6
    assert np.abs(pure.gtcc_delta[5]).max() < 0.05 < np.abs(hiss.gtcc_delta[5]).max()


def test_gammatone_filters_follow_scipys():
    from osard.recognisers.features import HERTZ, _gammatone_filters

    ours = _gammatone_filters()[:, 25]
    centre = (ours * HERTZ).sum() / ours.sum()
    theirs = (
        np.abs(
            signal.freqz(
                *signal.gammatone(centre, "fir", numtaps=4096, fs=44_100), HERTZ, fs=44_100
            )[1]
        )
        ** 2
    )
    np.testing.assert_allclose(ours / ours.max(), theirs / theirs.max(), atol=0.02)


def test_svm_probabilities_equal_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=900)
    rows = (rng.normal(size=(900, 6)) + np.eye(6)[labels] * 1.5).astype("f4")
    fitting, calibrating, tested = np.split(np.arange(900), 3)
    weights, bias = one_vs_all(rbf(rows[fitting], rows[fitting], 0.1), labels[fitting], range(3), 3)
    arrays = {
        "mean": 0,
        "deviation": 1,
        "vectors": rows[fitting],
        "gamma": 0.1,
        "weights": weights,
        "bias": bias,
    }
    values = svm.decisions(arrays, rows)
    for column in range(3):
        own = labels == column
        machine = SVC(C=3, gamma=0.1).fit(rows[fitting], own[fitting])
        theirs = CalibratedClassifierCV(FrozenEstimator(machine)).fit(
            rows[calibrating], own[calibrating]
        )
        ours = svm.platt(
            values[tested, column], *platt_curve(values[calibrating, column], own[calibrating])
        )
        np.testing.assert_allclose(ours, theirs.predict_proba(rows[tested])[:, 1], atol=2e-3)


def test_the_peak_side_ratio_is_equation_5_7():
    sides = np.array([0.3, 0.1, 0.05, 0.0])
    assert svm.peak_side_ratio(np.array([[0.1, 0.8, 0.0, 0.3, 0.05]])) == pytest.approx(
        [abs(0.8 - 0.3 / sides.std())]
    )


@pytest.mark.parametrize("classes", [1, 2, 3, 6, 50])
def test_a_peak_is_more_known_than_a_flat_row_with_any_number_of_classes(classes):
    rows = np.full((2, classes), 0.02)
    rows[0, 0] = 0.98
    peaked, flat = svm.psr_knownness(rows).max(axis=1)
    assert 1 >= peaked > flat + 0.3 >= 0.3


def test_weibull_fits_equal_scipys():
    rng = np.random.default_rng(0)
    samples = rng.uniform(0.01, 100, (8, 1)) * rng.weibull(rng.uniform(0.5, 30, (8, 1)), (8, 300))
    for row, scale, shape in zip(samples, *weibull.fit(samples), strict=True):
        their_shape, _, their_scale = stats.weibull_min.fit(row, floc=0)
        assert (scale, shape) == pytest.approx((their_scale, their_shape), rel=1e-3)


def test_weibull_fits_equal_libmrs():
    """The values are from libmr 0.1.9's fit_high with a tail of 20. It shifts the tail to start at 1."""
    tails = np.sort([np.arange(1, 41) ** power * 0.1 for power in (0.5, 1, 2)])[:, -20:]
    scale, shape = weibull.fit(tails - tails[:, :1] + 1)
    assert scale == pytest.approx(LIBMR_SCALE, rel=1e-5)
    assert shape == pytest.approx(LIBMR_SHAPE, rel=1e-5)


def test_a_constant_tail_is_a_step():
    assert weibull.inclusion(np.array([1.8, 2.2]), *weibull.fit(np.full(10, 2.0))) == pytest.approx(
        [1, 0], abs=1e-6
    )


def test_set_cover_takes_the_fewest_vectors():
    covers = np.array([[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 1, 0], [0, 0, 0, 0]], bool)
    assert set_cover(covers) == [1, 3]


def test_the_cut_out_trunk_equals_the_whole_of_yamnet(yamnet):
    from ai_edge_litert.interpreter import Interpreter

    samples = scene("doorbell", lead_seconds=0)[:15_600]
    whole = Interpreter(str(yamnet))
    whole.allocate_tensors()
    whole.set_tensor(whole.get_input_details()[0]["index"], samples)
    whole.invoke()
    theirs = whole.get_tensor(whole.get_output_details()[0]["index"])[0]
    trunk = Backbone(yamnet)
    ours = trunk.class_scores(trunk.summary(mel_magnitudes(samples, RATE)))
    assert theirs.max() > 0.2
    np.testing.assert_allclose(
        ours, theirs, atol=0.08
    )  # the file rounds its logits to steps of 0.35


@pytest.mark.parametrize("rate", [32_000, 44_100, 48_000])
def test_log_mels_do_not_depend_on_the_rate(rate):
    import soxr

    samples = scene("rattle", lead_seconds=0)[:15_600]
    expected, ours = (
        levelled(mel_magnitudes(soxr.resample(samples, RATE, r), r), 1) for r in (RATE, rate)
    )
    assert np.median(np.abs(np.log(ours / expected))) < 0.03


def test_the_exported_cnn_equals_jax():
    from osard.learning import cnn as training
    from osard.learning.tflite import export
    from osard.recognisers import cnn

    rng = np.random.default_rng(0)
    layers = [
        (weights, rng.normal(size=len(bias)).astype("f4"))
        for weights, bias in training.initial_layers(5, rng)
    ]
    patches = rng.normal(size=(3, cnn.PATCH_FRAMES, cnn.BANDS)).astype("f4")
    ours = cnn.Network(export(layers, patches.shape[1:]))(patches)
    np.testing.assert_allclose(ours, training.forward(layers, patches), atol=1e-4)
