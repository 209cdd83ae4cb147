"""Unknown sounds: their worker, their audio, and what becomes of them."""

import json
from dataclasses import replace

import pytest

from osard.config.schema import Config
from osard.core.types import Alert, Clip
from osard.daemon.erasure import erase_recordings
from osard.daemon.event_store import EventStore
from osard.errors import UserError
from osard.recognisers.model import trial_look
from osard.storage.holdings import Holdings
from rig.daemon import patched
from rig.process import until
from support import RATE, laid, noise, tone


def waiting(daemon):
    return [event for group in daemon.ask("groups")["groups"] for event in group["events"]]


def ids(events):
    return sorted(event["id"] for event in events)


def alerts(daemon):
    return [json.loads(line) for line in daemon.out.splitlines()]


@pytest.mark.parametrize("keep", [False, True])
def test_groups_survive_a_restart_and_say_why_audio_is_missing(rig, keep):
    daemon = rig.daemon(clips={"keep": keep, "keep_speech": keep}).start()
    daemon.hall.play("knock", "knock")
    first, second = daemon.events(2)
    daemon.terminate()
    [group] = daemon.start().ask("groups")["groups"]
    assert (group["id"], group["heard"], group["first_heard"], group["last_heard"]) == (
        first["group"],
        2,
        first["time"],
        second["time"],
    )
    assert [event["has_audio"] for event in group["events"]] == [keep] * 2
    assert keep or "clips.keep would keep it" in daemon.cli("groups").stderr
    daemon.hall.play("knock")
    assert daemon.events(3)[2]["group_size"] == 3
    saved = (daemon.state / "groups.npz").stat
    size = saved().st_size
    until(lambda: saved().st_size != size or daemon.hall.play("knock"), every=1)
    assert saved().st_size < 30_000  # no room for audio
    daemon.kill()
    assert daemon.start().ask("groups")["groups"][0]["heard"] >= 3


def test_slow_grouping_and_speech_checks_hold_up_no_other_alert(rig, model, tmp_path):
    slow = f"""
import os, time, osard.daemon.inbox as inbox, osard.daemon.clip_store as clips
import osard.daemon.event_store as store
def held(work):
    def wait_then(*given):
        while not os.path.exists({str(tmp_path / "go")!r}):
            time.sleep(0.02)
        return work(*given)
    return wait_then
inbox.fingerprint, clips.ClipStore._keep = held(inbox.fingerprint), held(clips.ClipStore._keep)
store.EventStore.release_overdue = lambda *given: None"""
    broker = rig.broker().start()
    subscriber = rig.subscriber(broker)
    daemon = rig.daemon(model=model, mqtt=broker.config).start(patched(slow))
    daemon.hall.play("rattle", "knock")
    until(lambda: subscriber.on("osard/box/hall/event/end"))
    assert subscriber.labels() == ["knock"]
    (tmp_path / "go").touch()
    until(lambda: len(subscriber.on("osard/box/hall/event/end")) == 2)
    late = subscriber.alerts()[1]
    assert (late["event_type"], late["group_size"]) == ("unknown", 1)
    about_it = [m.topic for m in subscriber.on("osard/box/hall/event/#") if late["id"] in m.text]
    assert about_it == ["osard/box/hall/event", "osard/box/hall/event/end"]


@pytest.mark.parametrize(
    "broken",
    [
        "import osard.grouping.groups as m\nm.clusters_of = lambda *given: 1 / 0",
        "import time, osard.daemon.inbox as m\nm.fingerprint = lambda *given: time.sleep(999)",
    ],
    ids=["raises", "hangs"],
)
def test_a_fault_in_grouping_loses_no_alert(rig, broken):
    daemon = rig.daemon().start(patched(broken))
    daemon.hall.play("knock", "knock")
    until(lambda: [event["delivery"] for event in daemon.events(2)] == ["delivered"] * 2)
    assert [(a["event_type"], "group" in a) for a in alerts(daemon)] == [("unknown", False)] * 2
    assert daemon.ask("groups")["groups"] == []


@pytest.mark.parametrize("labels", [("unknown", "unusual"), ("unusual", "unknown")])
def test_an_unusual_sound_comes_first_and_both_its_recordings_are_erased_together(tmp_path, labels):
    store = EventStore(Config(state_dir=tmp_path, clips={"keep": True, "keep_speech": True}))
    store.post = store.send = lambda *given: None
    usual = Alert(
        2, "unknown", 99, 99, 1, -20, {}, look=replace(trial_look(2), samples=noise(1, 0.1))
    )
    for alert in [
        *(Alert(n, label, 5, 9, 1, -20, {}, look=trial_look(2)) for n, label in enumerate(labels)),
        usual,
    ]:
        store.begin("hall", alert, 0)
        store.keep("hall", Clip(alert.number, RATE, tone(0.5)))
    store.inbox.settle(40)
    store.audio.settle(40)
    first, second = store.inbox.groups.listing()
    assert (first["unusual"], second["unusual"], len(store.audio.recent.on_disk())) == (
        True,
        False,
        3,
    )
    erase_recordings(store, Holdings(erased_events={first["events"][0]["id"]}))
    assert [path.stem for path in tmp_path.rglob("*.flac")] == [second["events"][0]["id"]]
    assert store.inbox.groups.listing() == [second]
    store.journal.close()


def test_dismissing_can_be_undone_until_osard_stops(rig):
    daemon = rig.daemon(clips={"keep": True, "keep_speech": True}).start()
    daemon.hall.play("knock", "knock")
    first, second = daemon.events(2)
    daemon.ask("dismiss", group=first["group"])
    assert waiting(daemon) == []
    with pytest.raises(UserError, match="dismissed already"):
        daemon.ask("dismiss", events=[first["id"]])
    assert daemon.cli("undo").stdout == "undid: dismissed 2 sounds\n"
    assert [event["has_audio"] for event in waiting(daemon)] == [True, True]
    daemon.ask("dismiss", events=[first["id"]])
    daemon.terminate()
    assert [path.stem for path in daemon.state.rglob("*.flac")] == [second["id"]]


def test_an_undone_teach_returns_its_sounds_to_the_inbox_even_after_a_restart(rig):
    daemon = rig.daemon().start()
    daemon.hall.play("knock", "knock")
    events = daemon.events(2)
    daemon.ask("teach", label="knock", group=events[0]["group"])
    daemon.terminate()
    assert waiting(daemon.start()) == []
    daemon.ask("undo")
    assert ids(waiting(daemon)) == ids(events)
    assert [event["has_audio"] for event in waiting(daemon)] == [True, True]


def test_teaching_during_a_ring_waits_for_it(rig):
    daemon = rig.daemon(labels={"unknown": {"hold_seconds": 4}}).start()
    daemon.hall.send(laid(daemon.hall.room[: 3 * RATE], (2, tone(0.5))))
    [ringing] = until(lambda: waiting(daemon))
    assert ringing["no_audio"] == "it is still going on"
    result = daemon.ask("teach", label="bell", events=[ringing["id"]], from_inbox=True)
    assert result["labels"]["bell"]["clips"] == 1


def test_recognised_sounds_do_not_push_out_those_that_wait(rig, model):
    daemon = rig.daemon(model=model, clips={"memory_megabytes": 0.3}).start()
    daemon.hall.play("rattle", "rattle", *["knock"] * 8)
    held = [event["has_audio"] for event in daemon.events(10)]
    assert held[:3] == [True, True, False]
    assert held[-1]
    assert (
        "newer sounds took its place"
        in daemon.ask("events", after=2, explain_audio=True)["events"][0]["no_audio"]
    )


def test_a_group_with_no_audio_is_ignored_by_its_likeness(rig):
    daemon = rig.daemon(clips={"memory_megabytes": 0}).start()
    daemon.hall.play("doorbell", "doorbell")
    group = daemon.events(2)[0]["group"]
    with pytest.raises(UserError, match=r"no audio is held.*clips\.memory_megabytes is 0"):
        daemon.ask("teach", label="bell", group=group)
    assert "by its likeness" in daemon.cli("teach", "ignored", "--group", group).stdout
    daemon.terminate()
    daemon.start().hall.play("doorbell", "knock")
    assert [event["delivery"] == "withheld" for event in daemon.events(4)[2:]] == [True, False]
    assert len(waiting(daemon)) == 1
    [ignored] = daemon.ask("ignored")["ignored"]
    daemon.ask("unignore", sound=ignored["id"])
    daemon.hall.play("doorbell")
    assert daemon.events(5)[4]["group_size"] > 2
    until(lambda: len(alerts(daemon)) == 4)
