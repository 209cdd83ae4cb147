import numpy as np

from osard.outputs.levels import LevelSummary

READINGS_A_DAY = 8640


def reading(peak, mean=-55.0):
    return {"peak_dbfs": peak, "mean_dbfs": mean, "noise_floor_dbfs": -60.3}


def test_a_busy_day_makes_few_rows():
    summary, rng = LevelSummary(), np.random.default_rng(0)
    published = sum(summary.add(reading(peak)) for peak in rng.normal(-40, 10, READINGS_A_DAY))
    assert 288 <= published < 350


def test_a_noise_shows_at_once_and_fades_within_ten_minutes():
    summary = LevelSummary()
    assert [summary.add(reading(peak)) for peak in (-50.2, -47.0, -52.0)] == [True, False, False]
    assert summary.add(reading(-9.0, mean=-20))
    assert summary.latest == {"peak_dbfs": -9, "mean_dbfs": -26, "noise_floor_dbfs": -60}
    assert sum(summary.add(reading(-50.0)) for _ in range(60)) == 2
    assert summary.latest == {"peak_dbfs": -50, "mean_dbfs": -55, "noise_floor_dbfs": -60}
