import json
import shutil
import subprocess
from datetime import datetime

import jsonschema
import numpy as np
import pytest
import soundfile

from osard.evaluation.scenes import compose
from osard.sources.decoding import read_clip
from osard.storage.clips import Audio
from rig.daemon import OSARD, environment_at
from rig.process import until
from support import RATE, ROOT, laid, noise, scene, shared, tone, write_scene

SCHEMA = json.loads((ROOT / "osard/outputs/payloads.schema.json").read_text())
TOPICS = {
    "+/event": "event",
    "+/event/end": "event_end",
    "+/level": "level",
    "+/level/summary": "level_summary",
    "+/health": "health",
    "info": "info",
    "command": "command",
    "reply": "reply",
}


@pytest.mark.parametrize("method", ["embedding", "psr-svm", "evm"])
def test_held_out_office_clips_from_a_microphone_to_a_subscriber(
    rig, osard, tmp_path, yamnet, method
):
    office, taught = shared("data/office"), ["knock", "phone", "speech", "keysDrop"]
    for label in taught:
        (tmp_path / "clips" / label).mkdir(parents=True)
        for clip in sorted((office / label).iterdir())[:16]:
            shutil.copy(clip, tmp_path / "clips" / label)
    osard("train", tmp_path / "clips", "--model", tmp_path / "model", "--method", method)
    played = [*taught, "pageturn", "laughter"]
    samples = noise(4 + 4.5 * len(played), 0.0005, rate=44_100)
    for number, label in enumerate(played):
        clip = read_clip(max((office / label).iterdir())).samples[: 2 * 44_100]
        samples[int((3 + 4.5 * number) * 44_100) :][: len(clip)] += clip * 0.4 / np.abs(clip).max()
    soundfile.write(tmp_path / "scene.wav", samples, 44_100)
    broker, microphone = rig.broker().start(), rig.microphone().start()
    subscriber = rig.subscriber(broker)
    microphone.play(write_quiet(tmp_path))
    rig.daemon(
        sources={"hall": {"device": "hall micro"}},
        model=tmp_path / "model",
        listen=[],
        yamnet=yamnet,
        mqtt=broker.config,
        environment=microphone.environment,
    ).start()
    until(lambda: subscriber.latest("osard/box/hall/status") == "online")
    microphone.play(tmp_path / "scene.wav").wait()
    labels = subscriber.labels(len(played))
    assert labels[: len(taught)] == taught
    assert set(labels[len(taught) :]) == {"unknown"}


def test_an_alarm_that_rings_under_music_at_the_start_reaches_a_subscriber(rig, tmp_path):
    music = read_clip(min(shared("data/everyday/test/long/music").iterdir()), first_seconds=60)
    alarm = read_clip(shared("data/alarms/smoke-1151.wav")).at(RATE)
    for name, samples in (("music", music.at(RATE)), ("alarm", alarm)):
        soundfile.write(tmp_path / f"{name}.wav", 0.05 * samples / samples.std(), RATE)
    broker, microphone = rig.broker().start(), rig.microphone().start()
    subscriber = rig.subscriber(broker)
    microphone.play(tmp_path / "music.wav")
    ringing = microphone.play(tmp_path / "alarm.wav")
    rig.daemon(
        sources={"hall": {"device": "hall micro"}},
        mqtt=broker.config,
        environment=microphone.environment,
    ).start()
    until(lambda: subscriber.latest("osard/box/hall/sound/smoke_alarm") == "ON", 40)
    ringing.terminate()
    until(lambda: subscriber.latest("osard/box/hall/sound/smoke_alarm") == "OFF", 20)
    [alert], [end] = (
        [m.json for m in subscriber.on(topic) if m.json["event_type"] == "smoke_alarm"]
        for topic in ("osard/box/hall/event", "osard/box/hall/event/end")
    )
    assert end["id"] == alert["id"]


def write_quiet(folder):
    soundfile.write(folder / "quiet.wav", noise(60, 0.0005, seed=9, rate=44_100), 44_100)
    return folder / "quiet.wav"


def test_the_daemon_and_detect_agree_on_one_recording(rig, osard, model, tmp_path, yamnet):
    clips = [
        ("", read_clip(min(folder.iterdir()))) for folder in sorted(shared("data/office").iterdir())
    ]
    clips += [("", Audio(scene("doorbell", lead_seconds=0), RATE))]
    recording = compose(
        clips, read_clip(shared("data/backgrounds/dryer.mp3")), [], np.random.default_rng(0)
    )
    soundfile.write(tmp_path / "hall.wav", recording.samples, 44_100)
    listen = ["speech", "phone_ring"]
    daemon = rig.daemon(
        sources={"hall": {"file": tmp_path / "hall.wav", "speed": 20}},
        model=model,
        listen=listen,
        yamnet=yamnet,
    ).start()
    assert daemon.process.wait(40) == 0
    detected = [
        json.loads(line)
        for line in osard(
            "detect", tmp_path / "hall.wav", "--model", model, "--listen", ",".join(listen)
        ).splitlines()
    ]
    journalled = [
        json.loads(line) for line in osard("events", "--config", daemon.path).splitlines()
    ]
    assert len({alert["label"] for alert in detected}) >= 3
    assert [json.loads(line)["id"] for line in daemon.out.splitlines()] == [
        event["id"] for event in journalled
    ]
    assert [
        (e["event_type"], e["confidence"], e["level_dbfs"], e["duration"]) for e in journalled
    ] == [
        (
            a["label"],
            a["confidence"],
            a["level_dbfs"],
            pytest.approx(a["end"] - a["start"], abs=0.002),
        )
        for a in detected
    ]


def test_the_topics_their_schema_and_what_is_retained(rig, model):
    broker = rig.broker().start()
    subscriber = rig.subscriber(broker)
    daemon = rig.daemon(model=model, mqtt=broker.config | {"commands": True}).start()
    until(lambda: subscriber.on("osard/box/hall/level"))
    daemon.hall.play("knock", "rattle")
    subscriber.publish("osard/box/command", json.dumps({"command": "status", "id": 7}))
    until(
        lambda: (
            len(subscriber.on("osard/box/hall/event/end")) == 2 and subscriber.on("osard/box/reply")
        )
    )
    for topic, definition in TOPICS.items():
        assert subscriber.on(f"osard/box/{topic}")
        for message in subscriber.on(f"osard/box/{topic}"):
            jsonschema.validate(message.json, SCHEMA | {"$ref": f"#/$defs/{definition}"})
            assert (
                definition == "reply"
                or message.json.keys() <= SCHEMA["$defs"][definition]["properties"].keys()
            )
    assert subscriber.labels() == ["knock", "unknown"]
    assert [m.json["id"] for m in subscriber.on("osard/box/hall/event/end")] == [
        a["id"] for a in subscriber.alerts()
    ]
    until(
        lambda: (
            [m.text for m in subscriber.on("osard/box/hall/sound/unknown")] == ["OFF", "ON", "OFF"]
        )
    )

    daemon.hall.send(laid(noise(6), (1, tone(5))))
    subscriber.alerts(3)
    late = rig.subscriber(broker, topic="osard/#")
    until(
        lambda: (
            late.latest("osard/box/status") == "online"
            and late.latest("osard/box/hall/status") == "online"
        )
    )
    assert not [
        m
        for m in late.messages
        if m.retained and ("/event" in m.topic or ("/sound/" in m.topic and m.text == "ON"))
    ]
    assert daemon.terminate() == 0
    until(lambda: subscriber.latest("osard/box/status") == "offline")
    assert (
        subscriber.latest("osard/box/hall/status"),
        subscriber.latest("osard/box/hall/sound/unknown"),
    ) == ("offline", "OFF")


def test_tls_with_a_password_from_a_file_and_the_last_will(rig):
    broker = rig.broker(password="p@ss wörd", tls=True).start()
    subscriber = rig.subscriber(broker)
    login = broker.config | {"tls": True, "username": "osard", "password_file": "password"}
    daemon = rig.daemon(mqtt=login)
    (daemon.folder / "password").write_text("p@ss wörd\r\n", encoding="utf-8-sig")
    daemon.start()
    until(lambda: "untrusted certificate" in daemon.problems())
    daemon.reload(mqtt=login | {"ca_file": broker.certificate})
    until(lambda: subscriber.latest("osard/box/status") == "online")
    daemon.kill()
    until(lambda: subscriber.latest("osard/box/status") == "offline")


def test_with_no_configuration_the_default_microphone_prints_alerts(rig, tmp_path):
    microphone = rig.microphone(rate=48_000, channels=2).start()
    environment = environment_at(tmp_path) | microphone.environment

    def run(*words):
        return subprocess.run(
            [*OSARD, *words], env=environment, capture_output=True, text=True, check=True
        ).stdout

    assert "USB Hall Microphone" in run("devices")
    with subprocess.Popen(
        [*OSARD, "run"], env=environment, stdout=subprocess.PIPE, text=True
    ) as daemon:
        try:
            microphone.play(write_scene(tmp_path / "knocks.wav", *["knock"] * 9))
            assert (
                max(
                    float(line.split()[0])
                    for line in run("devices", "--level", "--seconds", "4").splitlines()
                )
                > -40
            )
            alert = json.loads(daemon.stdout.readline())
        finally:
            daemon.terminate()
    assert (alert["event_type"], alert["source"]) == ("unknown", "microphone")
    assert datetime.fromisoformat(alert["time"]).tzinfo


def test_raw_pcm_on_standard_input_with_one_channel_picked(rig, model):
    daemon = rig.daemon(
        sources={"hall": {"pipe": "-", "channels": 2, "channel": 2}}, model=model
    ).start(stdin=subprocess.PIPE)
    daemon.process.communicate(
        (np.stack([scene("whistle"), scene("knock")], axis=1) * 32_767).astype("<i2").tobytes(), 40
    )
    assert [json.loads(line)["event_type"] for line in daemon.out.splitlines()] == ["knock"]
    assert daemon.process.returncode == 0


def test_the_daemon_loads_no_training_library(rig, model, yamnet):
    daemon = rig.daemon(model=model, yamnet=yamnet).start()
    daemon.hall.play("knock", "rattle")
    daemon.events(2)
    mapped = " ".join(region.path for region in daemon.tree()[0].memory_maps())
    assert "ai_edge_litert" in mapped
    assert not any(
        f"site-packages/{name}/" in mapped
        for name in ("sklearn", "scipy", "av", "jaxlib", "markupsafe")
    )
