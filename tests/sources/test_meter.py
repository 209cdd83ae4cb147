import numpy as np
import pytest

from osard.sources.meter import SignalMeter
from osard.sources.stream import GATED_SECONDS
from support import RATE, laid, noise, tone


@pytest.mark.parametrize("block_seconds", [0.04, 0.2, 0.5])
def test_an_interval_that_ends_quietly_still_shows_that_it_was_loud(block_seconds):
    meter, loud = SignalMeter(), laid(noise(10, 0.001), (3, tone(1, amplitude=0.1 * 2**0.5)))
    for samples, peak, mean in ((loud + 0.3, -20, -30), (noise(10, 0.001), -60, -60)):
        for block in np.split(samples, round(10 / block_seconds)):
            meter.measure(block, RATE)
        assert meter.latest_dbfs == pytest.approx(-60, abs=1)
        assert meter.take_interval() == pytest.approx({"peak_dbfs": peak, "mean_dbfs": mean}, abs=1)
    assert meter.take_interval() == {}


def test_a_camera_that_is_silent_for_a_day_is_dead_after_all():
    meter, faults = SignalMeter(), []
    for _ in range(24):
        meter.measure(np.zeros(36_000, "f4"), rate=10)
        faults.append(meter.fault(GATED_SECONDS))
    assert faults[:-1] == [None] * 23
    assert "digital silence" in faults[-1]
