import time
from datetime import datetime

import numpy as np
import psutil
import pytest
import soundfile

from rig.daemon import patched
from rig.process import until
from support import RATE, laid, noise, tone, write_scene


@pytest.fixture
def heard_through(rig):
    microphone, broker = rig.microphone(), rig.broker().start()
    subscriber = rig.subscriber(broker)
    daemon = rig.daemon(
        sources={"hall": {"device": "Hall Microphone"}},
        mqtt=broker.config | {"commands": True},
        environment=microphone.environment,
    )

    def becomes(state, seconds):
        until(lambda: subscriber.latest("osard/box/hall/status") == state, seconds)

    return microphone, subscriber, daemon, becomes


def test_a_microphone_absent_then_unplugged_then_back_under_another_index(heard_through, tmp_path):
    microphone, subscriber, daemon, becomes = heard_through
    daemon.start()
    becomes("offline", 5)
    until(lambda: "no input is named 'Hall Microphone'" in daemon.problems())
    microphone.start()
    becomes("online", 10)
    until(lambda: daemon.source()["noise_floor_dbfs"])
    soundfile.write(tmp_path / "long.wav", tone(30), RATE)
    microphone.play(tmp_path / "long.wav")
    until(lambda: subscriber.latest("osard/box/hall/sound/unknown") == "ON")

    microphone.kill()
    becomes("offline", 5)
    until(lambda: subscriber.latest("osard/box/hall/sound/unknown") == "OFF", 3)
    microphone.name_inputs("Another", "A Third", "USB Hall Microphone")
    microphone.start()
    becomes("online", 10)
    microphone.play(write_scene(tmp_path / "knock.wav", "knock"))
    subscriber.alerts(2)


def test_a_frozen_sound_server(heard_through):
    microphone, _, daemon, becomes = heard_through
    microphone.start()
    daemon.start()
    becomes("online", 10)
    microphone.freeze()
    becomes("offline", 5)
    microphone.thaw()
    becomes("online", 10)
    microphone.freeze()
    recorders = daemon.tree()[1:]
    assert recorders
    assert daemon.terminate(5) == 0
    until(lambda: all(not r.is_running() or r.status() == psutil.STATUS_ZOMBIE for r in recorders))


def test_the_listening_switch_really_closes_the_microphone(heard_through):
    microphone, subscriber, daemon, becomes = heard_through
    microphone.start()
    daemon.start()
    becomes("online", 10)
    assert microphone.pactl("list", "short", "source-outputs")
    subscriber.publish("osard/box/hall/listening/set", "OFF")
    until(lambda: not microphone.pactl("list", "short", "source-outputs"))
    daemon.terminate()
    assert (daemon.start().source()["state"], len(daemon.tree()), daemon.problems()) == (
        "off",
        1,
        "",
    )
    daemon.ask("set", source="hall", listening=True)
    becomes("online", 10)


@pytest.mark.parametrize(
    ("signal", "problem"),
    [
        (np.zeros(RATE), "dead: digital silence"),
        (np.resize([0, -1, 0, 1, -1], RATE) / 32_768, "dead: digital silence"),
        (np.full(RATE, 0.25), "dead: stuck at one value"),
        (noise(1, 3).clip(-1, 1), "clipping"),
        (np.full(RATE, np.nan), "not numbers"),
        (noise(1) + 0.4, None),
    ],
    ids=["silence", "dither", "stuck", "clipping", "nan", "dc"],
)
def test_a_bad_signal_is_reported_and_poisons_nothing(rig, model, signal, problem):
    pipe = rig.pipe(format="f32le")
    daemon = rig.daemon(sources={"hall": pipe.config}, model=model).start()
    floor = until(lambda: daemon.source()["noise_floor_dbfs"])
    room, pipe.room = pipe.room, signal
    pipe.send(np.tile(signal, 30))
    until(lambda: daemon.source()["audio_received_seconds"] > 32)
    assert problem in daemon.problems() if problem else not daemon.problems()
    pipe.room = room
    pipe.send(room)
    pipe.play("knock")
    until(lambda: daemon.events() and daemon.events()[-1]["event_type"] == "knock")
    assert not daemon.problems()
    assert daemon.source()["noise_floor_dbfs"] == pytest.approx(floor, abs=3)


def test_a_slow_classifier_has_its_drops_counted_and_shown(rig):
    microphone = rig.microphone().start()
    slow = (
        "import time, osard.sources.ring as r, osard.core.detector as d\nr.CAPACITY_SECONDS = "
        "1\nfeed = d.Detector.feed\nd.Detector.feed = lambda *a: time.sleep(1.5) or feed(*a)"
    )
    daemon = rig.daemon(
        sources={"hall": {"device": "default"}}, environment=microphone.environment
    ).start(patched(slow))
    until(lambda: daemon.source()["audio_dropped_seconds"] > 0)
    until(lambda: "audio is being dropped" in daemon.problems() + daemon.log)


@pytest.mark.parametrize(
    ("fault", "worker"),
    [
        ("osard.core.tracker as m\nm.Tracker._open", "classifier"),
        ("osard.daemon.event_store as m\nm.EventStore.begin", "publisher"),
    ],
    ids=["classifier", "publisher"],
)
def test_a_dead_worker_ends_the_process(rig, fault, worker):
    daemon = rig.daemon().start(patched(f"import {fault} = lambda *a: 1 / 0"))
    daemon.hall.play("knock")
    assert daemon.process.wait(20) == 1
    assert f"the {worker} thread died" in daemon.log


def test_a_dead_and_a_flooding_source_do_not_hold_up_another(rig, model, tmp_path):
    hall, flood = rig.pipe(), write_scene(tmp_path / "flood.wav", *["rattle"] * 3)
    soundfile.write(flood, np.tile(soundfile.read(flood)[0], 300), RATE)
    sources = {
        "dead": {"pipe": "missing"},
        "flood": {"file": flood, "speed": 10_000},
        "hall": hall.config,
    }
    daemon = rig.daemon(sources=sources, model=model).start()
    hall.play("knock")
    until(lambda: daemon.source()["events"] == {"knock": 1})
    assert daemon.source("flood")["audio_received_seconds"] < 3000  # so the flood was still going
    assert "dead: cannot read" in daemon.problems()


def test_when_the_clock_steps_times_follow_and_nothing_expires(rig, model, tmp_path):
    (step := tmp_path / "step").write_text("0")
    clock = (
        "import time, pathlib\nreal = time.time\ntime.time = lambda: real() + "
        f"float(pathlib.Path({str(step)!r}).read_text() or 0)"
    )
    broker = rig.broker()
    daemon = rig.daemon(model=model, mqtt=broker.config, journal={"keep_days": 1}).start(
        patched(clock)
    )
    for number, seconds in enumerate((0, 400 * 86_400, -400 * 86_400), 1):
        step.write_text(str(seconds))
        daemon.hall.send(laid(daemon.hall.room[: 5 * RATE], (2, tone(0.5))))
        event = daemon.events(number)[-1]
        assert datetime.fromisoformat(event["time"]).timestamp() == pytest.approx(
            time.time() + seconds, abs=10
        )
        assert event["duration"] == pytest.approx(0.55, abs=0.1)
    step.write_text(str(800 * 86_400))
    daemon.terminate()
    subscriber = rig.subscriber(broker.start())
    daemon.start(patched(clock))
    assert [alert["id"] for alert in subscriber.alerts(3)] == [
        event["id"] for event in daemon.events()
    ]


def test_a_fast_sound_card_does_not_carry_event_times_away(rig, model, tmp_path):
    """By the sample count alone, this knock would be half a minute in the future."""
    path = write_scene(tmp_path / "knock.wav", "knock", lead_seconds=40, spacing_seconds=60)
    began = time.time()
    daemon = rig.daemon(sources={"hall": {"file": path, "speed": 10}}, model=model).start()
    [event] = until(daemon.events)
    assert began < datetime.fromisoformat(event["time"]).timestamp() < time.time() + 3
