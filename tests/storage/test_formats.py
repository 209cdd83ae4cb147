"""What a release stored must open whole in every later one."""

import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from osard.assembly.loading import Loaded, load_model
from osard.backbone.network import Backbone
from osard.core.scorer import DetectorConfig
from osard.errors import UserError
from osard.recognisers.recipe import METHODS
from osard.storage.models import ModelStore
from osard.storage.overrides import Key, Overrides
from support import ROOT, labels_in, scene, shared, write_clips

RELEASES = sorted(Path(__file__).with_name("formats").iterdir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@each_release
@pytest.mark.parametrize("method", METHODS)
def test_a_stored_model_still_hears_its_sound(release, method):
    backbone = Backbone(shared("models/yamnet.tflite")) if method == "embedding" else None
    model = load_model(ModelStore(release / method), backbone).scorers
    assert labels_in(scene("doorbell", "rattle", spacing_seconds=4), DetectorConfig(model)) == [
        "doorbell",
        "unknown",
    ]


def test_a_model_of_the_papers_variant_is_taught_as_it_is_and_rebuilt_for_rooms(osard, tmp_path):
    store = ModelStore(shutil.copytree(RELEASES[0] / "evm", tmp_path / "model"))
    played = scene("doorbell", "knock", spacing_seconds=4)
    for command, variant in (
        (["teach", "knock", write_clips(tmp_path / "clips", "knock")], "paper"),
        (["rebuild", "--method", "evm"], "room"),
    ):
        osard(*command, "--model", store.folder)
        assert store.current().recipe.variant == variant
        config = DetectorConfig(load_model(store, None).scorers)
        assert labels_in(played, config) == ["doorbell", "knock"]


@each_release
def test_a_stored_state_directory_serves_and_learns(rig, release, tmp_path):
    daemon = rig.daemon()
    shutil.copytree(release, daemon.state)
    (daemon.state / "spectral").rename(daemon.state / "model")
    daemon.start().hall.play("doorbell")
    first, second, new = daemon.events(3)
    assert (first["time"], first["confidence"], first["duration"]) == (
        "2027-01-15T08:00:00.250+00:00",
        0.9,
        1.5,
    )
    assert (second["group"], new["event_type"]) == ("abc123", "doorbell")
    sounds = {sound["label"]: sound for sound in daemon.ask("sounds")["sounds"]}
    doorbell, unknown = sounds["doorbell"], sounds["unknown"]
    assert (doorbell["threshold"]["value"], unknown["by_source"]["hall"]["enabled"]["value"]) == (
        0.25,
        False,
    )
    assert (
        "doorbell  3"
        in daemon.cli("teach", "knock", write_clips(tmp_path / "clips", "knock")).stdout
    )
    assert not daemon.problems()


def test_live_thresholds_of_format_1_move_to_the_one_scale_once(rig, yamnet):
    daemon = rig.daemon(listen=["smoke_alarm", "dog_bark", "toilet flush"], yamnet=yamnet)
    shutil.copytree(RELEASES[0] / "evm", daemon.state / "model")
    trained = ModelStore(daemon.state / "model").current().thresholds[0]
    old = {"smoke_alarm": 0.04, "dog_bark": 0.6, "toilet_flush": 0.15, "doorbell": trained}
    rows = [
        {"source": None, "label": label, "setting": "threshold", "value": value, "in_file": None}
        for label, value in old.items()
    ]
    (daemon.state / "overrides.json").write_text(json.dumps({"format": 1, "overrides": rows}))
    for _ in range(2):
        now = {s["label"]: s["threshold"]["value"] for s in daemon.start().ask("sounds")["sounds"]}
        assert [now[label] for label in old] == [0.5, 0.75, 0.25, 0.5]
        daemon.terminate()


def test_a_model_fitted_to_another_network_is_refused(backbone):
    store = ModelStore(RELEASES[0] / "embedding")
    assert store.current().backbone == backbone.id
    with pytest.raises(UserError, match="fitted to the network other"):
        Loaded.of(replace(store.current(), backbone="other"), {}, backbone)


def test_the_documented_backup_restores_everything(rig, model, tmp_path):
    commands = [
        line.removeprefix("sudo ")
        for line in (ROOT / "docs/operations.md").read_text().splitlines()
        if line.startswith("sudo tar")
    ]
    backup, restore = (command.replace("-C / ", f"-C {tmp_path}/root ") for command in commands)
    (tmp_path / "root/etc/osard").mkdir(parents=True)
    shutil.copytree(model, (state := tmp_path / "root/var/lib/osard") / "model")
    daemon = rig.daemon(state_dir=state).start()
    daemon.hall.play("knock")
    daemon.ask("set", label="knock", threshold=0.4)

    def everything():
        return (
            [event | {"has_audio": None} for event in daemon.events(1)],
            daemon.ask("sounds"),
            daemon.ask("console"),
        )

    before = everything()
    daemon.terminate()
    subprocess.run(backup, shell=True, check=True, cwd=tmp_path)
    shutil.rmtree(state)
    subprocess.run(restore, shell=True, check=True, cwd=tmp_path)
    daemon.start()
    assert everything() == before


@pytest.mark.parametrize(
    ("content", "kept_as"),
    [("{", "overrides.json.corrupt-*"), ('{"format": 99}', "overrides.json")],
)
def test_overrides_that_cannot_be_read_are_never_overwritten(tmp_path, content, kept_as):
    (tmp_path / "overrides.json").write_text(content)
    overrides = Overrides(tmp_path / "overrides.json")
    assert "overrides.json" in overrides.fault
    overrides.set(Key(None, "knock", "threshold"), 0.0, None)
    assert overrides.get(Key(None, "knock", "threshold")) == 0
    assert [path.read_text() for path in tmp_path.glob(kept_as)] == [content]
