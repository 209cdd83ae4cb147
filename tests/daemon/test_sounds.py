"""A sound keeps its settings, events and audio under any name, and takes no other's."""

import json
import shutil

import pytest

from osard.errors import UserError
from osard.sources.decoding import read_clip
from osard.teaching.job import clip_to_send
from rig.daemon import Pipe
from rig.process import until
from support import RATE, ROOT, TAUGHT, examples, laid, noise, shared, smoke_alarm, tone

KEEP = {"keep": True, "keep_speech": True}


def clips(name):
    return [clip_to_send(example.flac, example.name) for example in examples(name, count=2)]


def settings(daemon):
    found = daemon.ask("sounds")["sounds"]
    return {s["label"]: (s["threshold"]["value"], s["enabled"]["value"]) for s in found}


def labelled(daemon, label):
    return [event["event_type"] for event in daemon.ask("events", label=label)["events"]]


def test_settings_follow_a_rename_and_never_pass_to_another_sound(rig, model):
    daemon = rig.daemon(model=model).start()
    daemon.ask("set", label="knock", threshold=0.9, enabled=False)
    daemon.ask("rename", label="knock", to="smoke_alarm")
    assert settings(daemon)["smoke_alarm"] == (0.5, True)
    daemon.ask("rename", label="smoke_alarm", to="rap")
    with pytest.raises(UserError, match="a sound called 'whistle' already"):
        daemon.ask("rename", label="rap", to="Whistle", merge=False)
    assert daemon.ask("rename", label="rap", to="Whistle")["note"] == "merged 'rap' into 'whistle'"
    assert settings(daemon)["whistle"] == (0.5, True)
    daemon.terminate()
    daemon.start().ask("undo")
    assert [settings(daemon)[label] for label in ("rap", "whistle")] == [(0.9, False), (0.5, True)]
    daemon.ask("forget", label="rap")
    daemon.ask("teach", label="rap", clips=clips("rattle"))
    assert settings(daemon)["rap"] == (0.5, True)


def test_undo_takes_back_whatever_changed_last(rig, model):
    daemon = rig.daemon(model=model).start()
    daemon.ask("set", label="knock", source="hall", threshold=0.6)
    before = daemon.ask("sounds")
    daemon.ask("rename", label="whistle", to="kettle")
    step = daemon.status()["undo"]
    daemon.ask("set", label="knock", threshold=0.7)
    assert daemon.ask("undo")["note"] == "undid: set labels.knock.threshold: 0.7"
    assert "kettle" in settings(daemon)
    daemon.ask("undo", change=step["id"])
    with pytest.raises(UserError, match="can no longer be undone"):
        daemon.ask("undo", change=step["id"])
    assert daemon.ask("sounds") == before
    assert "no model" in daemon.cli("undo", "--teaching").stdout


def test_history_and_the_slider_know_renames_and_corrections(rig, model):
    daemon = rig.daemon(model=model).start()
    daemon.hall.play("knock", "knock", "whistle", "rattle")
    events = daemon.events(4)
    daemon.ask("rename", label="knock", to="rap")
    assert (labelled(daemon, "rap"), labelled(daemon, "knock")) == (["knock"] * 2, [])
    assert len(daemon.ask("preview", label="rap", threshold=1)["lost"]) == 2
    nearest = {"knock": "rap"}.get(events[3]["nearest"], events[3]["nearest"])
    assert daemon.ask("preview", label=nearest, threshold=0)["gained"] == [events[3]["time"]]
    daemon.ask("teach", label="knock", events=[events[2]["id"]])
    assert (labelled(daemon, "knock"), labelled(daemon, "whistle")) == (["whistle"], [])
    timeline = daemon.ask("timeline", limit=1)
    assert {k: sum(v) for k, v in timeline["labels"].items()} == {
        "knock": 1,
        "rap": 2,
        "unknown": 1,
    }
    assert len(daemon.cli("events", "--label", "knock", "--as-raised").stdout.splitlines()) == 2
    daemon.ask("undo")
    assert labelled(daemon, "whistle") == ["whistle"]


@pytest.mark.parametrize("how", ["running", "stopped", "folder"])
def test_erasing_after_a_rename_takes_the_recordings_too(rig, model, osard, how):
    daemon = rig.daemon(model=model, clips=KEEP).start()
    daemon.hall.play("knock", "whistle", "rattle")
    _, whistle, rattle = daemon.events(3)
    daemon.ask("teach", label="knock", events=[rattle["id"]])
    daemon.ask("rename", label="knock", to="private")
    if how == "stopped":
        daemon.terminate()
    if how == "folder":
        osard("forget", "private", "--erase", "--model", model)
        daemon.status()
    else:
        assert daemon.cli("forget", "private", "--erase").returncode == 0
    until(lambda: [path.stem for path in daemon.state.rglob("*.flac")] == [whistle["id"]])
    assert json.loads(daemon.cli("audio", "--json").stdout)["taught"] == {
        "doorbell": 4,
        "whistle": 4,
    }
    if how != "stopped":
        assert [event["has_audio"] for event in daemon.events()] == [False, True, False]


def test_events_of_the_first_release_follow_their_sound(rig):
    daemon = rig.daemon()
    shutil.copytree(ROOT / "tests/storage/formats/0.1", daemon.state)
    (daemon.state / "evm").rename(daemon.state / "model")
    daemon.start().ask("rename", label="doorbell", to="bell")
    assert labelled(daemon, "bell") == ["doorbell"]
    assert settings(daemon)["bell"][0] != 0.5


def test_a_false_alert_is_corrected_in_one_step_and_an_alarm_cannot_be(rig, model):
    daemon = rig.daemon(model=model).start()
    daemon.hall.play("whistle")
    daemon.hall.send(laid(noise(30), (1, smoke_alarm(12))))
    alarm = until(lambda: daemon.ask("events", label="smoke_alarm")["events"])[0]
    assert "taught 'ignored' from 1 clip" in daemon.cli("correct", "whistle").stdout
    assert labelled(daemon, "ignored") == ["whistle"]
    assert (
        "nothing taught or ignored silences smoke_alarm"
        in daemon.cli("correct", "--event", alarm["id"]).stderr
    )
    assert "no event labelled 'knock'" in daemon.cli("correct", "knock").stderr
    [sound] = json.loads(daemon.cli("ignored", "--json").stdout)
    assert daemon.cli("ignored", "--remove", sound["id"]).returncode == 0
    assert daemon.status()["model"]["labels"] == list(TAUGHT)


def test_that_was_not_my_dog(rig, yamnet):
    bark = read_clip(min(shared("data/home").glob("dog*/*"))).at(RATE)
    daemon = rig.daemon(yamnet=yamnet, listen=["dog_bark"]).start()

    def next_labels(level, seed):
        before = len(daemon.events())
        daemon.hall.send(laid(noise(12, seed=seed), (2, level * bark / abs(bark).max())))
        return {event["event_type"] for event in daemon.events(before + 1)[before:]}

    assert next_labels(0.3, 0) == {"dog_bark"}
    daemon.ask("correct", label="dog_bark")
    assert next_labels(0.2, 1) == {"ignored"}


def test_a_ready_made_label_is_switched_on_live_and_stays_on(rig, yamnet):
    daemon = rig.daemon(yamnet=yamnet).start()
    with pytest.raises(UserError, match="switch it on first"):
        daemon.ask("set", label="dog_bark", threshold=0.6)
    daemon.ask("set", label="dog_bark", enabled=True)
    daemon.terminate()
    assert settings(daemon.start())["dog_bark"] == (0.5, True)
    daemon.ask("set", label="dog_bark", reset=True)
    assert "dog_bark" not in settings(daemon)


def test_status_shows_what_was_held_back_and_outages_that_are_over(rig, tmp_path):
    late = tmp_path / "pipe0"
    daemon = rig.daemon(sources={"hall": {"pipe": late}}).start()
    until(lambda: daemon.source()["outages"])
    hall = rig.keep(Pipe(late))
    [outage] = until(lambda: [each for each in daemon.source()["outages"] if each["ended"]])
    hall.send(laid(noise(30), (1, smoke_alarm(9)), (10.5, tone(0.5))))
    held = until(lambda: daemon.source()["held_back"])[0]
    shown = daemon.cli("status").stdout
    assert f"hall: {held['label']}, because {held['reason']}" in shown
    assert outage["problem"] in shown
