import os
import signal
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile

from osard.daemon.control import ask
from osard.errors import UserError
from osard.teaching.teacher import Teacher
from rig.process import until
from support import RATE, examples, scene


def next_label(daemon, sound):
    before = len(daemon.events())
    daemon.hall.play(sound)
    return daemon.events(before + 1)[-1]["event_type"]


def test_100_reloads_during_live_capture_lose_no_sample(rig, model, tmp_path):
    microphone = rig.microphone().start()
    daemon = rig.daemon(
        sources={"hall": {"device": "default"}}, model=model, environment=microphone.environment
    ).start()
    until(lambda: daemon.source()["online"])
    samples = np.tile(scene("knock", lead_seconds=2, spacing_seconds=1), 8)
    soundfile.write(tmp_path / "knocks.wav", samples, RATE)
    player = microphone.play(tmp_path / "knocks.wav")
    start = daemon.source()["audio_received_seconds"]
    for number in range(100):
        daemon.reload(
            labels={"knock": {"threshold": 0.3 + number / 1000}}, vad={"margin_db": 10 + number % 2}
        )
        until(
            lambda number=number: daemon.source()["audio_received_seconds"] > start + 0.17 * number
        )
    player.wait()
    knocks = [event for event in daemon.events(6) if event["event_type"] == "knock"]
    source = daemon.source()
    assert daemon.status()["reloads"] == 100
    assert (
        source["audio_dropped_seconds"],
        source["input_overflows"],
        source["source_reconnects"],
    ) == (0, 0, 0)
    assert len(knocks) >= 5
    assert len({event["level_dbfs"] // 1.5 for event in knocks}) <= 2


def test_a_threshold_changes_the_next_verdict_and_a_broken_file_changes_nothing(rig, model):
    daemon = rig.daemon(model=model).start()
    assert next_label(daemon, "knock") == "knock"
    assert daemon.cli("reload").stdout == "Nothing changed.\n"
    daemon.configure(labels={"knock": {"threshold": 1}})
    assert daemon.cli("reload").stdout == "labels.knock.threshold: unset -> 1.0\n"
    assert next_label(daemon, "knock") == "unknown"

    daemon.configure(labels={"knock": {"treshold": 0.5}})
    refusal = daemon.cli("reload")
    assert refusal.returncode == 1
    assert "labels.knock.treshold: unknown key; did you mean 'threshold'?" in refusal.stderr
    daemon.path.write_text("{")
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: "not valid YAML" in daemon.problems())
    assert next_label(daemon, "knock") == "unknown"

    daemon.configure(labels={})
    daemon.process.send_signal(signal.SIGHUP)
    until(lambda: not daemon.problems())
    assert next_label(daemon, "knock") == "knock"


def test_the_model_and_the_gate_are_reloaded(rig, model):
    daemon = rig.daemon(model=model).start()
    Teacher(model, None).teach("rattle", examples("rattle"))
    assert daemon.reload() == ["model: now version 2, taught 'rattle' from 4 clips"]
    assert next_label(daemon, "rattle") == "rattle"
    before = daemon.source()
    daemon.reload(vad={"margin_db": 30.5})
    after = daemon.source()
    assert after["noise_floor_dbfs"] == pytest.approx(before["noise_floor_dbfs"], abs=1)
    assert after["gate_dbfs"] == pytest.approx(before["gate_dbfs"] + 20, abs=1)
    with pytest.raises(UserError, match="state_dir: changing this needs a restart"):
        daemon.reload(state_dir="elsewhere")


def test_sources_and_the_broker_change_without_disturbing_the_rest(rig, model):
    first, second, porch = rig.broker().start(), rig.broker().start(), rig.pipe()
    old, new = rig.subscriber(first), rig.subscriber(second)
    daemon = rig.daemon(model=model, mqtt=first.config).start()
    until(lambda: old.latest("osard/box/hall/status") == "online")
    hall, heard = {"hall": daemon.hall.config}, daemon.source()["audio_received_seconds"]
    changes = daemon.reload(
        sources=hall | {"porch": porch.config | {"labels": {"knock": {"threshold": 1}}}},
        mqtt=second.config,
    )
    assert changes == ["sources.porch: added", f"mqtt.port: {first.port} -> {second.port}"]
    until(lambda: old.latest("osard/box/status") == "offline")
    porch.play("knock")
    daemon.hall.play("knock")
    assert {a["source"]: a["event_type"] for a in new.alerts(2)} == {
        "hall": "knock",
        "porch": "unknown",
    }
    assert daemon.reload(sources=hall) == ["sources.porch: removed"]
    until(lambda: new.latest("osard/box/porch/status") == "")
    assert daemon.source()["audio_received_seconds"] > heard + 5
    assert [message.text for message in new.on("osard/box/hall/status")] == ["online"]


def test_a_live_threshold_survives_a_restart_and_yields_to_an_edit(rig, model):
    daemon = rig.daemon(model=model, labels={"knock": {"threshold": 0.4}}).start()

    def threshold():
        return next(
            tuple(s["threshold"].values())
            for s in daemon.ask("sounds")["sounds"]
            if s["label"] == "knock"
        )

    assert threshold() == (0.4, "file")
    assert daemon.cli("set", "knock", "--threshold", "1").returncode == 0
    daemon.terminate()
    daemon.start().reload(vad={"margin_db": 11})
    assert threshold() == (1, "live")
    assert "1.00 (live)" in daemon.cli("status").stdout
    assert next_label(daemon, "knock") == "unknown"
    assert "replaces the live one" in daemon.reload(labels={"knock": {"threshold": 0.6}})[-1]
    assert threshold() == (0.6, "file")
    daemon.reload(labels={"knok": {"threshold": 0.6}})
    assert threshold() == (0.5, "trained")
    assert "did you mean 'knock'" in daemon.status()["notices"][-1]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other users")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_sockets_group_gets_in_and_another_user_does_not(rig):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        path = Path(folder) / "control.sock"
        daemon = rig.daemon(control_socket=path).start(group=54_321)

        def as_user(groups):
            if not (child := os.fork()):
                status = 9
                try:
                    os.setgroups(groups)
                    os.setgid(65_534)
                    os.setuid(65_534)
                    status = len(ask(path, {"command": "reload"})["changes"])
                except UserError as error:
                    status = 2 if "no permission" in str(error) else 3
                finally:
                    os._exit(status)
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

        assert (as_user([54_321]), as_user([])) == (0, 2)
        assert daemon.status()["reloads"] == 1
    assert {
        stat.S_IMODE(p.stat().st_mode) & 0o077 for p in [daemon.state, *daemon.state.rglob("*")]
    } == {0}
