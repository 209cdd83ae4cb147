"""What windows cost: when they are taken, and which frames are computed for them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osard.core.history import History
from osard.core.scorer import DetectorConfig, Scorer
from osard.core.spectra import Spectra, fine_spectra
from support import RATE, events_in, laid, noise, tone

HOP = 480


class Noting(Scorer):
    hears_windows = True

    def __init__(self):
        self.ends = []

    def score_window(self, window):
        self.ends.append(window.end / RATE)


def windows_after_the_start(samples):
    events_in(samples, DetectorConfig((scorer := Noting(),)))
    return [end for end in scorer.ends if end > 15]


def patter(seconds):
    """Noise that swells by 4 dB for a moment, every few seconds."""
    return noise(seconds) * np.where(np.arange(seconds * RATE) % (3 * RATE) < RATE // 8, 1.6, 1)


def test_patter_takes_no_windows():
    assert windows_after_the_start(patter(60)) == []


@pytest.mark.parametrize("hertz", [1000, 3100])
def test_a_tone_as_faint_as_the_patter_does(hertz):
    faint = tone(0.4, hertz, 0.0012 if hertz < 2000 else 0.0016)
    ends = windows_after_the_start(laid(noise(40), (30, faint)))
    assert 30 < min(ends) < 30.8
    assert max(ends) < 32.5


@given(st.lists(st.tuples(st.integers(0, 600), st.integers(1, 160)), min_size=1, max_size=12))
def test_frames_are_the_same_in_whatever_order_they_are_asked_for(requests):
    samples = noise(8 + sum(advance for advance, _ in requests) * HOP / RATE)
    history, whole = History(len(samples)), fine_spectra(samples, RATE).astype(int)
    history.append(samples)
    spectra, count = Spectra(history, RATE), 200
    for advance, wanted in requests:
        count += advance
        found = spectra.fine.latest((count + 1) * HOP, wanted)
        assert np.abs(found - whole[count - wanted : count]).max() <= 1
