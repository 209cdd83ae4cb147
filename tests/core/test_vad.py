import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from osard.core.scorer import DetectorConfig
from osard.core.vad import Vad, VadSettings
from osard.generated import synthetic
from support import RATE, heard, laid, noise, scene, tone

KNOCK = synthetic.sound("knock", np.random.default_rng(0))


def starts(samples, **options):
    return [round(start, 1) for _, start, _ in heard(samples, **options)]


@given(st.integers(0, 1000), st.floats(-75, -15))
def test_steady_noise_at_any_level_is_no_sound(seed, dbfs):
    assert heard(noise(15, 10 ** (dbfs / 20), seed)) == []


@given(st.floats(-25, 8), st.floats(-0.3, 0.3))
def test_gain_and_dc_offset_move_no_event(gain_db, offset):
    samples = scene("knock", "whistle") * np.float32(10 ** (gain_db / 20)) + np.float32(offset)
    assert starts(samples) == [2.0, 5.0]


@pytest.mark.parametrize("rate", [8000, 22_000, 32_000, 44_100, 48_000])
def test_every_rate_hears_the_same_times(rate):
    assert starts(soxr.resample(scene("knock", "doorbell"), RATE, rate), rate=rate) == [2.0, 5.0]


def test_a_sound_at_the_very_start_is_heard_and_is_not_the_floor():
    assert starts(laid(noise(8), (0, KNOCK), (4, KNOCK / 3))) == [0.0, 4.0]


def test_the_floor_recovers_from_a_loud_start():
    samples = np.concatenate([noise(5, 0.2), laid(noise(8), (5, KNOCK / 2))])
    assert starts(samples) == [10.0]


def test_digital_silence_leaves_the_floor_alone():
    samples = np.concatenate([noise(4), np.zeros(20 * RATE, "f4"), laid(noise(4), (2, KNOCK))])
    assert starts(samples) == [26.0]


def test_a_fan_becomes_background_and_a_knock_over_it_is_heard():
    fan, knock = heard(laid(noise(60), (5, noise(55, 0.015, seed=1)), (30, 2 * KNOCK)))
    assert fan[1] == pytest.approx(5, abs=0.1)
    assert fan[2] < 16
    assert knock[1] == pytest.approx(30, abs=0.1)


@pytest.mark.parametrize("beeping", [False, True])
def test_a_ten_minute_alarm_is_one_event(beeping):
    alarm = tone(600)
    if beeping:
        alarm *= np.arange(len(alarm)) / RATE % 1 < 0.5
    [(_, start, end)] = heard(laid(noise(615), (5, alarm)))
    assert (start, end) == pytest.approx((5, 605), abs=1)


def test_a_long_sound_does_not_hide_a_second_one(taught):
    samples = laid(noise(40), (2, tone(35, amplitude=0.02)), (6, KNOCK), (25, KNOCK))
    events = [
        (label, round(start), round(end - start))
        for label, start, end in heard(samples, DetectorConfig(taught))
    ]
    assert events == [("unknown", 2, 35), ("knock", 6, 0), ("knock", 25, 0)]


def test_the_gate_rises_with_the_backgrounds_variation():
    def margin_db(samples):
        vad = Vad(RATE, VadSettings())
        list(vad.feed(samples))
        return vad.gate_dbfs - vad.floor_dbfs

    gusts = 1 + 0.6 * np.sin(np.arange(30 * RATE, dtype="f4") * (20 / RATE))
    assert margin_db(noise(30) * gusts) > margin_db(noise(30)) + 1


def test_a_wider_margin_passes_over_quiet_sounds():
    samples = laid(noise(10), (2, KNOCK / 4), (6, KNOCK * 3))
    assert starts(samples) == [2.0, 6.0]
    assert starts(samples, config=DetectorConfig(vad=VadSettings(margin_db=25))) == [6.0]
