import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request

import pytest
import yaml

import osard
from osard.cli.addon import settings_from
from osard.config.sources import KINDS
from osard.errors import UserError
from rig import supervisor as stand_in
from rig.container import Container
from rig.process import free_port, until
from rig.supervisor import Supervisor
from support import ROOT, need, scene

LOOP = scene("knock", "whistle", lead_seconds=2.5, spacing_seconds=2.5)
USER_ID = 8723
EXAMPLE = ROOT / "configs/container"
MANIFEST = yaml.safe_load((ROOT / "tools/addon/manifest.yaml").read_text())


@pytest.fixture
def images():
    need("buildah")
    if os.geteuid() or "OSARD_IMAGES" not in os.environ:
        pytest.skip("needs root, and OSARD_IMAGES to name a folder from tools/make-images")
    return os.environ["OSARD_IMAGES"]


def status_of(url):
    try:
        with urllib.request.urlopen(url) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


def test_the_image_runs_the_daemon_on_an_rtsp_camera(images, rig, model, tmp_path):
    cameras, broker = rig.cameras().start(), rig.broker().start()
    subscriber = rig.subscriber(broker)
    cameras.publish("porch", LOOP)
    settings, state = tmp_path / "settings", tmp_path / "state"
    config = yaml.safe_load((EXAMPLE / "settings/osard.yaml").read_text())
    config["sources"]["porch"]["url"] = cameras.url("porch")
    config |= {"mqtt": broker.config, "console": {"port": free_port()}}
    settings.mkdir()
    (settings / "osard.yaml").write_text(json.dumps(config))
    shutil.copytree(model, state / "model")
    for path in (state, *state.rglob("*")):  # as an engine does for a new volume
        os.chown(path, USER_ID, USER_ID)
    volumes = {"/etc/osard:ro": settings, "/var/lib/osard": state}
    service = yaml.safe_load((EXAMPLE / "compose.yaml").read_text())["services"]["osard"]
    assert set(volumes) < {volume.partition(":")[2] for volume in service["volumes"]}
    container = rig.keep(Container(rig.place("container"), images, "osard", volumes)).start()

    until(lambda: container.check_health().returncode == 0)
    until(lambda: {"knock", "whistle"} <= set(subscriber.labels()))
    assert set(container.daemon.uids()) == {USER_ID}
    assert "glass_break" in container.output_of("osard", "status")  # which needs the backbone
    assert "source porch" in container.output_of("osard", "check")
    link = container.output_of("osard", "console").strip()
    assert link.startswith("http://127.0.0.1:")
    assert (status_of(link), status_of(link.partition("?")[0])) == (200, 401)

    cameras.kill()
    assert "porch" in until(lambda: container.check_health().stderr)
    assert container.check_health().returncode == 1
    assert container.stop() == 0
    assert list(container.image["Volumes"]) == ["/var/lib/osard"]
    events = container.output_of("osard", "events", "--config", "/etc/osard/osard.yaml")
    assert "whistle" in events
    assert (state / "journal.sqlite").stat().st_uid == USER_ID


def test_the_addon_takes_the_supervisors_broker_and_answers_ingress(images, rig, model, tmp_path):
    cameras, broker = rig.cameras().start(), rig.broker(password="0123 #é@:").start()
    subscriber, port = rig.subscriber(broker), free_port()
    supervisor = rig.keep(Supervisor(port, broker))
    cameras.publish("porch", LOOP)
    data = tmp_path / "data"
    shutil.copytree(model, data / "state/model")
    options = MANIFEST["options"] | {
        "sources": [{"name": "porch", "url": cameras.url("porch")}],
        "clip_url": f"http://127.0.0.1:{port}",
        "more_settings": "labels: {knock: {enabled: false}}\nclips: {keep_speech: true}",
    }
    (data / "options.json").write_text(json.dumps(options))
    (data / "options.json").chmod(0o600)
    variables = {"SUPERVISOR_TOKEN": stand_in.TOKEN}
    addon = rig.keep(
        Container(rig.place("addon"), images, "osard-addon", {"/data": data}, variables)
    )
    addon.start(
        f"--supervisor={supervisor.url}",
        f"--ingress-from={stand_in.INGRESS_ADDRESS}",
        "--host=127.0.0.1",
        f"--port={port}",
    )

    until(lambda: addon.check_health().returncode == 0)
    until(lambda: subscriber.labels(0, "osard/home/porch/event").count("whistle") >= 2)
    assert "knock" not in subscriber.labels()
    assert set(addon.daemon.uids()) == {USER_ID}
    assert "SUPERVISOR_TOKEN" not in addon.daemon.environ()
    assert status_of(f"{supervisor.url}{stand_in.INGRESS_PATH}/") == 200
    assert status_of(f"http://127.0.0.1:{port}/") == 401
    assert status_of(subscriber.alerts(1, "osard/home/porch/event")[-1]["clip_url"]) == 200
    assert addon.stop() == 0
    assert (data / "state/journal.sqlite").exists()


def test_the_addon_folder(tmp_path):
    command = [ROOT / "tools/make-addon", tmp_path / "osard"]
    subprocess.run(command, check=True)
    [path] = tmp_path.rglob("config.*")  # the Supervisor would take any other for an add-on too
    manifest = yaml.safe_load(path.read_text())
    assert manifest["version"] == osard.__version__
    assert f"{manifest['ingress_port']}/tcp" in manifest["ports"]  # for links to clips
    assert manifest["options"].keys() <= manifest["schema"].keys()
    keys = {key for kind in KINDS.values() for key in kind.model_fields}
    assert manifest["schema"]["sources"][0].keys() - keys == {"name"}
    assert "exists" in subprocess.run(command, capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "start the Mosquitto add-on"),
        ({"more_settings": "mqtt: {host: a}\nlabel: {}"}, "did you mean 'labels'"),
        ({"more_settings": "mqtt: ["}, "more_settings: line 1: not valid YAML"),
        ({"sources": [{"name": "hall", "device": each} for each in "ab"]}, "two sources have one"),
    ],
)
def test_the_addon_explains_bad_options(rig, monkeypatch, changes, message):
    monkeypatch.setenv("SUPERVISOR_TOKEN", stand_in.TOKEN)
    with pytest.raises(UserError, match=message):
        settings_from(MANIFEST["options"] | changes, rig.keep(Supervisor(0)).url, {})
