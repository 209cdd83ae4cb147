import json
import subprocess
import sys
from dataclasses import asdict, replace

import numpy as np
import pytest
import soundfile
import soxr

import osard as api
from osard.config import installed
from osard.generated import synthetic
from support import RATE, scene, smoke_alarm, write_scene

SOUNDS = ["knock", "whistle"]


def labels(detections):
    return [found.label for found in detections]


def test_importing_loads_nothing_else_and_takes_under_a_tenth_of_a_second():
    code = (
        "import sys, time; began = time.process_time(); import osard\n"
        "print(time.process_time() - began, *(m for m in sys.modules if m.startswith(('osard.', 'numpy'))))"
    )
    seconds, *loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert loaded == []
    assert float(seconds) < 0.1


def test_every_public_name_is_there():
    assert [getattr(api, name).__name__ for name in api.__all__] == api.__all__
    assert not hasattr(api, "nothing")


def test_a_file_an_array_and_the_command_agree(osard, model, tmp_path):
    path = write_scene(tmp_path / "hall.wav", *SOUNDS)
    found = list(api.detect(path, model=model))
    assert labels(found) == SOUNDS
    lines = [json.loads(line) for line in osard("detect", path, "--model", model).splitlines()]
    assert lines == [{k: v for k, v in asdict(each).items() if v is not None} for each in found]
    for kind in ("int16", "float64"):
        samples, rate = soundfile.read(path, dtype=kind)
        for array in (samples, np.stack([samples, samples], axis=1)):
            heard = api.detect(array, rate, model=str(model))
            assert list(heard) == [replace(each, file=None) for each in found]


@pytest.mark.parametrize("rate", [RATE, 22_050])
def test_a_stream_tells_at_once_what_detect_tells_later(model, rate):
    samples = soxr.resample(scene(*SOUNDS), RATE, rate)
    detector, buffer, told = api.Detector(rate, model=model), np.zeros(441, "f4"), []
    samples = samples[: len(samples) - len(samples) % len(buffer)]
    for number, block in enumerate(samples.reshape(-1, len(buffer)), 1):
        buffer[:] = block
        for found in detector.feed(buffer):
            told.append(found)
            assert found.end or number * len(buffer) / rate < found.decided + 0.3
    told += detector.flush()
    whole = list(api.detect(samples, rate, model=model))
    assert labels(whole) == SOUNDS
    assert [found for found in told if found.end] == whole
    assert [found for found in told if not found.end] == [replace(f, end=None) for f in whole]


def test_skipped_audio_is_a_jump_in_time(model):
    samples, detector = scene("knock"), api.Detector(RATE, model=model)
    [plain] = api.detect(samples, RATE, model=model)
    told = detector.feed(samples) + detector.skip(60 * RATE) + detector.feed(samples)
    assert told[2].start == pytest.approx(len(samples) / RATE + 60 + plain.start, abs=0.05)


def test_teaching_from_arrays(tmp_path):
    rng = np.random.default_rng(0)
    takes = [synthetic.sound("whistle", rng) for _ in range(3)]
    outcome = api.teach("whistle", *takes, rate=RATE, model=tmp_path / "model")
    assert outcome["labels"]["whistle"]["clips"] == 3
    assert labels(api.detect(scene("whistle"), RATE, model=tmp_path / "model")) == ["whistle"]


@pytest.fixture
def replay(osard, model, tmp_path):
    """The labels that the command prints under these settings."""
    alarm = np.concatenate([smoke_alarm(13), np.zeros(RATE)])
    samples = scene("knock", "knock", "whistle", spacing_seconds=4)
    samples = np.concatenate([samples, np.resize(samples[:RATE], len(alarm)) + alarm])
    soundfile.write(tmp_path / "night.wav", samples, RATE)

    def run(*words, **settings):
        (tmp_path / "osard.yaml").write_text(json.dumps({"model": "model"} | settings))
        out = osard("detect", tmp_path / "night.wav", "--config", tmp_path / "osard.yaml", *words)
        found = (json.loads(line)["label"] for line in out.splitlines())
        return [label for label in found if label != "unknown"]

    return run


def test_a_replay_follows_the_configuration(replay):
    assert replay() == ["knock", "knock", "whistle", "smoke_alarm"]
    tuned = {"knock": {"hold_seconds": 10}, "whistle": {"threshold": 1}}
    assert replay(labels=tuned, listen=[]) == ["knock"]
    off = {"knock": {"enabled": False}}
    assert replay("--listen", "smoke_alarm", labels=off, listen=[]) == ["whistle", "smoke_alarm"]


def test_a_replay_takes_the_named_or_only_sources_settings(replay):
    hall = {"device": "a", "listen": [], "labels": {"knock": {"enabled": False}}}
    both = {"hall": hall, "porch": {"device": "b"}}
    assert replay(sources={"hall": hall}) == ["whistle"]
    assert replay("--source", "hall", sources=both) == ["whistle"]
    assert replay(sources=both) == ["knock", "knock", "whistle", "smoke_alarm"]


def test_a_replay_of_the_services_file_takes_the_services_model(replay, tmp_path, monkeypatch):
    assert replay(model=None) == ["smoke_alarm"]
    monkeypatch.setattr(installed, "CONFIG", tmp_path / "osard.yaml")
    monkeypatch.setattr(installed, "STATE_DIR", tmp_path)
    assert "whistle" in replay(model=None)


def test_a_replay_agrees_with_the_daemon(rig, model, tmp_path):
    path = write_scene(tmp_path / "hall.wav", "knock", *SOUNDS, "doorbell")
    tuned = {
        "knock": {"hold_seconds": 10},
        "doorbell": {"enabled": False},
        "unknown": {"enabled": False},
    }
    daemon = rig.daemon(sources={"hall": {"file": path, "speed": 20}}, model=model, labels=tuned)
    alerts = [json.loads(line) for line in daemon.cli("run").stdout.splitlines()]
    published = [(a["event_type"], a["confidence"]) for a in alerts if "confidence" in a]
    replayed = [(found.label, found.confidence) for found in api.detect(path, config=daemon.path)]
    assert replayed == published
    assert [label for label, _ in replayed] == ["knock", "whistle"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: api.detect(np.zeros(9), 16), "rate is 16; give"),
        (lambda: api.detect([1, 2], RATE), "give floats from -1 to 1"),
        (lambda: api.detect(np.zeros((2, 9000)), RATE), r"or \(samples, channels\)"),
        (lambda: api.detect(np.zeros(0), RATE), "holds no audio"),
        (lambda: api.detect("a.wav", RATE), "leave out `rate`"),
        (lambda: list(api.detect("a.wav")), "a.wav: cannot be read"),
        (lambda: api.detect("a.wav", model="none"), "there is no model in none"),
        (lambda: api.detect("a.wav", source="hall"), "needs the configuration"),
        (lambda: api.detect("a.wav", config="a.yaml", source="hal"), "did you mean 'hall'"),
        (lambda: api.Detector(RATE).skip(-1), "cannot skip -1"),
        (lambda: api.train("clips", model="m", method="spectal"), "did you mean 'spectral'"),
        (lambda: api.teach("bell", model="m"), "give files or arrays"),
        (lambda: api.teach("bell", np.zeros(0), rate=RATE, model="m"), "array 1: is silent"),
    ],
)
def test_bad_input_is_refused_with_a_remedy(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.yaml").write_text("sources: {hall: {device: a}}")
    with pytest.raises(api.UserError, match=message):
        call()
