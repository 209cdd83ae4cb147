import json

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import oaconvolve

from osard.core.detector import Detector
from osard.core.types import Alert, End
from osard.generated import devices, rooms
from osard.learning.augment import audible_steps
from osard.sources.decoding import read_clip
from support import (
    RATE,
    babble,
    heard,
    laid,
    listening_to,
    named,
    noise,
    pulses,
    shared,
    smoke_alarm,
)

ALARMS = listening_to("smoke_alarm", "co_alarm")
KINDS = {
    "piezo": ("smoke_alarm", lambda rng: devices.smoke_alarm(rng, 20)),
    "520 Hz": ("smoke_alarm", lambda rng: devices.smoke_alarm(rng, 20, low=True)),
    "even": ("smoke_alarm", lambda rng: devices.even_alarm(rng, 20)),
    "monoxide": ("co_alarm", lambda rng: devices.monoxide_alarm(rng, 20)),
    "spoken": ("smoke_alarm", lambda rng: pulses(20, (0.5, 0.5, 0.5, 0.5, 0.5, 4)) * 10),
}


def spans(samples, config=ALARMS, rate=RATE):
    return [(label, round(start), round(end)) for label, start, end in named(samples, config, rate)]


@pytest.mark.parametrize("rate", [8000, 44_100])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_alarm_is_named_in_a_busy_room(kind, rate):
    rng = np.random.default_rng(1)
    label, make = KINDS[kind]
    alarm = oaconvolve(make(rng), rooms.room_response(RATE, rng))
    samples = laid(noise(45) + babble(45), (5, 0.02 * alarm / audible_steps(alarm, RATE)[1]))
    [(heard_as, start, end)] = spans(soxr.resample(samples, RATE, rate), rate=rate)
    assert (heard_as, start, end) == (label, pytest.approx(5, abs=1), pytest.approx(23, abs=3))


def test_a_fan_that_comes_on_does_not_swallow_the_next_alarm():
    samples = laid(
        noise(125), (20, smoke_alarm(11)), (28, noise(97, 0.02, 1)), (100, smoke_alarm(11))
    )
    assert spans(samples) == [
        ("smoke_alarm", start, pytest.approx(start + 10.5, abs=0.5)) for start in (20, 100)
    ]


def test_four_alarms_over_talk_are_four_events():
    samples = laid(noise(130) + babble(130), *((5 + 30 * k, smoke_alarm(11)) for k in range(4)))
    assert spans(samples) == [
        ("smoke_alarm", start, pytest.approx(start + 10.5, abs=0.5)) for start in (5, 35, 65, 95)
    ]


@pytest.mark.parametrize("name", ["smoke-0800.wav", "smoke-1151.wav"])
def test_an_alarm_that_is_already_ringing_is_heard_at_every_start(name):
    alarm = np.tile(read_clip(shared(f"data/alarms/{name}")).at(RATE), 3)
    for start in np.random.default_rng(0).integers(0, 10 * RATE, 30):
        labels = [label for label, *_ in spans(alarm[start:][: 18 * RATE] + noise(18))]
        assert labels == ["smoke_alarm"], start


@pytest.mark.parametrize("timing", [(0.5, 0.5, 0.5, 0.5, 0.5, 1.5), (0.26, 0.08)])
def test_an_alarm_is_found_again_after_a_long_gap(timing):
    detector, samples = Detector(RATE, ALARMS), pulses(60, timing) + noise(60)
    events = detector.feed(samples[: 25 * RATE]) + detector.skip(6 * RATE)
    events += detector.feed(samples[31 * RATE :])
    alarms = [e for e in events if (e.alert if isinstance(e, End) else e).label == "smoke_alarm"]
    assert [type(event) for event in alarms] == [Alert, End, Alert]
    assert alarms[-1].decided / RATE < 31 + 10


def test_an_alarm_is_one_event_through_the_loss_of_one_packet_in_twenty():
    rng, detector = np.random.default_rng(0), Detector(RATE, ALARMS)
    events = [
        event
        for packet in np.split(laid(noise(40), (3, smoke_alarm(37))), 2000)
        for event in (detector.skip(len(packet)) if rng.random() < 0.05 else detector.feed(packet))
    ]
    assert [e.label for e in events if isinstance(e, Alert)] == ["unknown", "smoke_alarm"]


def test_a_ten_minute_alarm_stays_on_and_hides_no_other_sound():
    samples = laid(noise(620), (3, smoke_alarm(600)), (302, noise(0.5, 0.2, seed=1)))
    first, alarm, crash = heard(samples, ALARMS)
    assert (first[0], first[2] < 11) == ("unknown", True)
    assert alarm == ("smoke_alarm", pytest.approx(3, abs=0.2), pytest.approx(601.5, abs=0.5))
    assert crash[:2] == ("unknown", pytest.approx(302, abs=0.1))


@given(st.floats(1900, 4200), st.floats(0.1, 0.7), st.floats(0.1, 0.6), st.integers(1, 5))
def test_an_appliances_beeps_are_no_alarm(hertz, on, off, count):
    beeps = pulses(count * (on + off), (on, off), hertz)
    assert spans(laid(noise(34), (2, beeps), (20, beeps))) == []


@pytest.mark.parametrize(
    "sound",
    [
        pulses(20, (0.06, 0.06) * 3 + (0.06, 0.58), 2730),
        0.1 * np.tile(devices.notes([(1100, 0.5, 0.5)], (1, 0.3, 0.2)), 20),
        0.1 * np.tile(devices.notes([(680, 0.5, 0.5)], (1, 0, 0, 0.4)), 20),
        0.1 * np.tile(devices.notes([(610, 0.5, 0.5)], (1, 0, 0, 0, 0.4)), 20),
        pulses(20, (20, 0)),
        pulses(20, (0.7, 5)),
    ],
    ids=["alarm clock", "reversing lorry", "4th harmonic", "5th harmonic", "kettle", "reminder"],
)
def test_other_things_that_go_on_beeping_are_no_alarm(sound):
    assert spans(laid(noise(30), (2, sound))) == []


@settings(max_examples=8)
@given(st.lists(st.integers(0, 24 * RATE), max_size=60))
def test_any_split_into_blocks_gives_the_same_alarm(cuts):
    samples = laid(noise(24) + babble(24), (2, smoke_alarm(11)))

    def events(blocks):
        detector = Detector(RATE, ALARMS, clips=True)
        return [event for block in blocks for event in detector.feed(block)] + detector.flush()

    whole = events([samples])
    assert "smoke_alarm" in {event.label for event in whole if isinstance(event, Alert)}
    assert events(np.split(samples, sorted(cuts))) == whole


@pytest.mark.parametrize(
    ("options", "label"), [((), "smoke_alarm"), (("--listen", "Fire alarm"), "fire_alarm")]
)
def test_an_alarm_needs_no_download_and_outranks_what_is_ignored(osard, tmp_path, options, label):
    soundfile.write(tmp_path / "alarm.wav", laid(noise(16), (2, smoke_alarm(11))), RATE)
    osard("teach", "ignored", tmp_path / "alarm.wav", "--model", tmp_path / "m")
    lines = osard("detect", tmp_path / "alarm.wav", "--model", tmp_path / "m", *options)
    assert [json.loads(line)["label"] for line in lines.splitlines()] == [label]


def test_a_threshold_means_the_same_once_a_taught_alarm_is_forgotten(rig, model):
    daemon = rig.daemon(model=model).start()
    daemon.ask("rename", label="whistle", to="smoke_alarm")
    daemon.ask("set", label="smoke_alarm", threshold=0.7)
    daemon.ask("forget", label="smoke_alarm")
    daemon.hall.send(laid(noise(16), (2, smoke_alarm(11))))
    assert daemon.events(2)[1]["event_type"] == "smoke_alarm"
