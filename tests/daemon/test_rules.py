import json
import time
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile

import osard as api
from osard.config.schema import load_config
from osard.core.detector import Detector
from osard.core.rules import Rule
from osard.core.scorer import DetectorConfig
from osard.core.types import Alert, Clip, End
from osard.errors import UserError
from rig.process import until
from support import RATE, events_in, laid, noise, scene, smoke_alarm, tone


def alerts(samples, block=8000, **rule):
    events = events_in(samples, DetectorConfig(rules={"unknown": Rule(**rule)}), block=block)
    assert [e.alert for e in events if isinstance(e, End)] == events[::2]
    return events[::2]


def tones(*starts, seconds=0.5):
    return laid(noise(starts[-1] + seconds + 4), *((start, tone(seconds)) for start in starts))


def config_with(folder, **keys):
    (folder / "osard.yaml").write_text(json.dumps({"state_dir": "state", **keys}, default=str))
    return folder / "osard.yaml"


def hours_from_now(first, stop):
    times = (time.localtime(time.time() + 3600 * hours) for hours in (first, stop))
    return ["-".join(time.strftime("%H:%M", local) for local in times)]


def test_a_rule_that_is_met_at_once_or_is_another_labels_changes_nothing(taught):
    samples, plain = scene("knock", "whistle", "rattle"), DetectorConfig(taught)
    rules = {"knock": Rule(min_level_dbfs=-90), "siren": Rule(min_seconds=99)}
    assert events_in(samples, replace(plain, rules=rules)) == events_in(samples, plain) != []


def test_an_alert_waits_for_its_least_duration_however_the_audio_is_split():
    samples = laid(noise(18), (3, tone(1)), (9, tone(6)))
    short, long = alerts(samples, min_seconds=4)
    assert short.muted and "min_seconds is 4" in short.held_back
    assert not long.muted and 13 <= long.decided / RATE < 13.7
    assert alerts(samples, block=777, min_seconds=4) == [short, long]


def test_a_sound_that_grows_loud_enough_alerts_then():
    swelling = tone(5, amplitude=1) * np.geomspace(0.02, 0.4, 5 * RATE, dtype="f4")
    swelling[-1600:] *= np.linspace(1, 0, 1600)  # or it ends in a click
    samples = laid(noise(17), (3, tone(1, amplitude=0.02)), (9, swelling))
    quiet, loud = alerts(samples, min_level_dbfs=-17)
    assert "min_level_dbfs is -17" in quiet.held_back
    assert not loud.muted and loud.level_dbfs >= -17 and loud.decided / RATE > 12


def test_a_cooldown_runs_from_the_last_alert_and_not_from_what_it_held_back():
    found = alerts(tones(3, 8, 13, 18, 23), cooldown_seconds=12)
    assert [alert.muted for alert in found] == [False, True, True, False, True]


def test_a_clip_waits_for_its_alert():
    detector = Detector(RATE, DetectorConfig(rules={"unknown": Rule(min_seconds=9)}), clips=True)
    events = detector.feed(tones(3)) + detector.flush()
    assert [type(event) for event in events] == [Alert, Clip, End]


@pytest.mark.parametrize(
    ("hours", "start", "heard"),
    [
        ("22:00-07:00", datetime(2030, 1, 31, 21, 59, 54), [9]),
        ("22:00-07:00", datetime(2030, 1, 31, 23, 59, 54), [3, 9]),
        ("22:00 - 7:00", datetime(2030, 1, 31, 6, 59, 54), [3]),
        ("22:00-24:00", datetime(2030, 1, 31, 23, 59, 54), [3]),
        ("03:00-04:00", datetime(2030, 3, 31, 1, 59, 54), [9]),  # 02:00 becomes 03:00
        ("02:00-02:30", datetime(2030, 10, 27, 0, 59, 54, tzinfo=UTC), [9]),  # 03:00 becomes 02:00
    ],
)
def test_hours_follow_the_local_clock(central_europe, tmp_path, hours, start, heard):
    config = config_with(tmp_path, listen=[], labels={"unknown": {"hours": [hours]}})
    found = api.detect(tones(3, 9), RATE, config=config, start=start)
    assert [round(each.start) for each in found] == heard


def test_detect_replays_the_rules_of_a_source(osard, tmp_path):
    soundfile.write(night := tmp_path / "night.wav", tones(3, 9), RATE)
    config = config_with(
        tmp_path,
        labels={"unknown": {"hours": ["22:00-07:00"], "min_seconds": 60}},
        sources={"cot": {"file": night, "labels": {"unknown": {"min_seconds": 0}}}},
    )
    words = ("detect", night, "--config", config)
    assert len(osard(*words).splitlines()) == 2
    assert round(json.loads(osard(*words, "--start", "2030-01-31T21:59:54"))["start"]) == 9
    assert "one file" in osard(*words, night, "--start", "1h", fails=True)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ({"unknown": {"threshold": 0.99}}, "unknown.threshold does nothing"),
        ({"ignored": {"min_seconds": 1}}, "ignored.min_seconds does nothing"),
        ({"knock": {"hours": ["10pm-7am"]}}, "knock.hours: write two times"),
        ({"knock": {"hours": ["22:00-25:00"]}}, "from 00:00 to 24:00"),
        ({"knock": {"hours": ["07:00-07:00"]}}, "has no length"),
        ({"knock": {"hours": []}}, "the list is empty"),
        ({"knock": {"min_level_dbfs": 50}}, "less than or equal to 0"),
    ],
)
def test_a_bad_or_idle_setting_is_refused(tmp_path, labels, words):
    for keys in ({"labels": labels}, {"sources": {"hall": {"pipe": "-", "labels": labels}}}):
        with pytest.raises(UserError, match=words):
            load_config(config_with(tmp_path, **keys))


def test_a_lasting_sound_at_night(rig):
    """The manual's baby, played by a generated sound that is named without a download."""
    broker, rule = rig.broker().start(), {"min_seconds": 20, "cooldown_seconds": 300}
    subscriber = rig.subscriber(broker)

    def labels(hours):
        return {"smoke_alarm": rule | {"hours": hours}, "unknown": {"enabled": False}}

    daemon = rig.daemon(
        mqtt=broker.config, listen=["smoke_alarm"], labels=labels(hours_from_now(3, 5))
    ).start()

    def cry(seconds):
        def cries():
            return daemon.ask("events", label="smoke_alarm")["events"]

        before, samples = len(cries()), laid(noise(seconds + 10), (2, smoke_alarm(seconds)))
        daemon.hall.send(samples)
        until(lambda: len(found := cries()) > before and found[0]["duration"])
        return cries()[0]

    assert cry(28)["held_back"] == "it was outside its hours"
    daemon.reload(labels=labels(hours_from_now(-2, 2)))
    assert "min_seconds is 20" in cry(12)["held_back"]
    alerted, again = cry(28), cry(28)
    assert "cooldown_seconds is 300" in again["held_back"] and again["delivery"] == "withheld"
    assert [alert["id"] for alert in subscriber.alerts(1)] == [alerted["id"]]
