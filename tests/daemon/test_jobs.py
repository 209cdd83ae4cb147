"""Slow work, as several clients see it, and what stopping it leaves."""

import json
import shutil
import socket

import pytest

from osard.errors import UserError
from osard.storage.files import locked
from osard.storage.models import ModelStore
from osard.teaching.job import clip_to_send
from osard.teaching.teacher import Teacher
from rig.process import until
from support import RATE, ROOT, examples, laid, tone

RELEASE = ROOT / "tests/storage/formats/0.1"
CLIPS = [clip_to_send(example.flac, example.name) for example in examples("rattle", count=2)]


def states(daemon):
    return [job["state"] for job in daemon.ask("jobs")["jobs"]]


def clips_in(folder):
    return {path.stem for path in folder.glob("clips/*")}


def test_work_queues_in_order_where_all_can_see_and_cancel_it(rig, model):
    daemon = rig.daemon(model=model).start()
    with locked(model):  # the child waits for the folder
        first = daemon.ask("teach", label="rattle", clips=CLIPS, wait=False)["job"]
        second = daemon.ask("forget", label="knock", wait=False)["job"]
        third = daemon.ask("forget", label="whistle", wait=False)["job"]
        until(lambda: states(daemon) == ["running", "waiting", "waiting"])
        assert "teaching 'rattle' (running)" in daemon.cli("status").stdout
        daemon.ask("set", source="hall", listening=False)
        assert daemon.source()["state"] == "off"
        assert f"{second}  cancelled" in daemon.cli("jobs", "--cancel", second).stdout
        daemon.ask("cancel", job=first)
        until(lambda: states(daemon) == ["cancelled", "cancelled", "running"])
    result = until(lambda: daemon.ask("job", job=third)["result"])
    assert list(result["labels"]) == ["doorbell", "knock"]
    assert daemon.ask("cancel", job=third)["state"] == "done"


@pytest.mark.parametrize("stop", ["terminate", "kill"])
def test_stopping_during_a_teach_leaves_no_child_version_or_clip(rig, model, stop):
    before = clips_in(model)
    shutil.rmtree(model / "cache")  # so that the child has seconds of work left
    daemon = rig.daemon(model=model).start()
    daemon.ask("teach", label="rattle", clips=CLIPS, wait=False)
    child = until(lambda: daemon.tree()[1:])[0]
    until(lambda: clips_in(model) != before, every=0.002)
    getattr(daemon, stop)()
    until(lambda: not child.is_running() or child.status() == "zombie")
    assert daemon.start().status()["model"]["version"] == 1
    assert (ModelStore(model).versions(), clips_in(model)) == ([1], before)


def test_a_recording_ends_with_the_client_that_asked_for_it(rig):
    daemon = rig.daemon().start()
    with socket.socket(socket.AF_UNIX) as client:
        client.connect(str(daemon.folder / "control.sock"))
        client.sendall(json.dumps({"command": "record", "label": "bell"}).encode() + b"\n")
        until(lambda: states(daemon) == ["listening"])
    until(lambda: states(daemon) == ["cancelled"])


def test_a_take_comes_from_the_chosen_source_and_reaches_disk_only_if_kept(rig):
    hall, porch = rig.pipe(), rig.pipe()
    sources = {"hall": hall.config, "porch": porch.config}
    daemon = rig.daemon(sources=sources, clips={"memory_megabytes": 0}).start()

    def take():
        job = daemon.ask("take", source="porch", wait=False)["job"]
        for pipe in (hall, porch):
            heard = daemon.source("porch")["audio_received_seconds"]
            until(lambda heard=heard: daemon.source("porch")["audio_received_seconds"] > heard + 2)
            pipe.send(laid(pipe.room[:RATE], (0.3, tone(0.5))))
        return until(lambda: daemon.ask("job", job=job)["result"])["event"]

    event = take()
    assert [(t["event"], t["source"]) for t in daemon.status()["takes"]] == [(event, "porch")]
    daemon.ask("drop", event=event)
    with pytest.raises(UserError, match="its audio was erased"):
        daemon.ask("teach", label="bell", events=[event])
    event = take()
    assert list(daemon.state.rglob("*.flac")) == []
    daemon.ask("teach", label="bell", events=[event])
    assert (len(list(daemon.state.rglob("*.flac"))), daemon.status()["takes"]) == (1, [])


def test_teaching_the_folder_of_a_running_daemon_is_noticed(rig, model):
    subscriber = rig.subscriber(broker := rig.broker().start())
    daemon = rig.daemon(model=model, mqtt=broker.config).start()
    Teacher(model, None).teach("rattle", examples("rattle"))
    until(lambda: subscriber.latest("osard/box/hall/enabled/rattle"))
    daemon.reload()  # returns once the classifier has the model too
    daemon.hall.play("rattle")
    assert subscriber.labels(1) == ["rattle"]


def outdated_history(folder):
    """Two steps, both as 0.1.0 fitted them."""
    shutil.copytree(RELEASE / "spectral", folder)
    Teacher(folder, None).rename("doorbell", "bell")
    assert ModelStore(folder).current().is_outdated
    return folder


def test_an_outdated_model_is_rebuilt_while_it_hears_and_undo_still_ends(rig, tmp_path):
    store = ModelStore(outdated_history(tmp_path / "model"))
    with locked(store.folder):
        daemon = rig.daemon(model=store.folder).start()
        daemon.hall.play("doorbell")
        assert daemon.events(1)[0]["event_type"] == "bell"
        assert "while it is being rebuilt" in daemon.cli("status").stdout
    for labels in (["bell"], ["doorbell"]):
        until(lambda: set(states(daemon)) == {"done"})
        assert (list(store.current().labels), store.current().is_outdated) == (labels, False)
        assert not any("earlier osard" in text for text in daemon.status()["notices"])
        daemon.ask("undo")
    assert (store.current(), states(daemon)) == (None, ["done"] * 4)


def test_a_model_that_cannot_be_rebuilt_says_so_once_and_goes_on_hearing(rig, tmp_path):
    folder = shutil.copytree(RELEASE / "spectral", tmp_path / "model")
    lost = min(folder.glob("clips/*"))
    lost.rename(tmp_path / "backup")
    daemon = rig.daemon(model=folder).start()
    until(lambda: "could not be rebuilt: the kept copy of" in " ".join(daemon.status()["notices"]))
    daemon.hall.play("doorbell")
    assert (daemon.events(1)[0]["event_type"], states(daemon)) == ("doorbell", ["failed"])
    (tmp_path / "backup").rename(lost)
    daemon.reload()
    until(lambda: states(daemon) == ["failed", "done"])


def test_a_pushed_model_of_the_first_release_hears_and_asks_to_be_pushed_again(rig, tmp_path):
    (key := tmp_path / "key").write_text("k" * 32)
    daemon = rig.daemon(mqtt=rig.broker().start().config, fleet={"key_file": key})
    header = {"serial": 1, "manifest": (RELEASE / "spectral/manifest.json").read_text()}
    arrays = (RELEASE / "spectral/versions/1.npz").read_bytes()
    daemon.state.mkdir()
    (daemon.state / "pushed.model").write_bytes(json.dumps(header).encode() + b"\n" + arrays)
    daemon.start().hall.play("doorbell")
    assert daemon.events(1)[0]["event_type"] == "doorbell"
    assert "pushed again" in " ".join(daemon.status()["notices"])
    assert states(daemon) == []
