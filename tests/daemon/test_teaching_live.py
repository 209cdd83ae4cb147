import csv
import io
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from osard.sources.decoding import read_clip
from osard.storage.files import locked
from rig.daemon import OSARD
from rig.process import until
from support import RATE, laid, shared, tone, write_clips


def audio_on_disk(daemon):
    return sorted(path.relative_to(daemon.state).parts[0] for path in daemon.state.rglob("*.flac"))


def test_a_group_is_named_from_the_command_line(rig, tmp_path):
    hall = rig.pipe(opening=("doorbell", "rattle", "doorbell", "doorbell"))
    daemon = rig.daemon(sources={"hall": hall.config}).start()
    events = daemon.events(4)
    assert [(e["group"] == events[0]["group"], e["group_size"]) for e in events] == [
        (True, 1),
        (False, 1),
        (True, 2),
        (True, 3),
    ]
    assert events[0]["group"] in daemon.cli("groups").stdout
    assert audio_on_disk(daemon) == []
    assert (
        "taught '=bell' from 3 clips"
        in daemon.cli("teach", "=bell", "--group", events[0]["group"]).stdout
    )
    assert audio_on_disk(daemon) == ["model"] * 3
    assert (
        "taught 'knock' from 4"
        in daemon.cli("teach", "knock", write_clips(tmp_path / "clips", "knock")).stdout
    )
    assert daemon.cli("teach", "ignored", "--event", events[1]["id"]).returncode == 0
    assert daemon.ask("groups")["groups"] == []

    hall.play("doorbell", "rattle", "knock")
    assert [e["event_type"] for e in daemon.events(7)[4:]] == ["=bell", "ignored", "knock"]
    assert [json.loads(line)["event_type"] for line in daemon.out.splitlines()[4:]] == [
        "=bell",
        "knock",
    ]
    assert daemon.source()["audio_dropped_seconds"] == 0
    rows = csv.DictReader(
        io.StringIO(daemon.cli("events", "--format", "csv", "--since", "1h", "-n", "3").stdout)
    )
    assert [row["event_type"] for row in rows] == ["'=bell", "ignored", "knock"]


def test_record_the_next_sound_while_following_the_journal(rig):
    daemon = rig.daemon().start()
    command = [*OSARD, "events", "--follow", "--label", "whistle", "--config", daemon.path]
    with (
        subprocess.Popen(command, env=daemon.environment, stdout=subprocess.PIPE) as follower,
        ThreadPoolExecutor() as pool,
    ):
        try:
            recording = pool.submit(daemon.ask, "record", label="whistle")
            until(lambda: daemon.source()["audio_received_seconds"] > 3.5)
            daemon.hall.send(laid(daemon.hall.room[:RATE], (0.3, whistle := tone(0.5))))
            assert recording.result(40)["labels"]["whistle"]["clips"] == 1
            daemon.hall.send(laid(daemon.hall.room[: 6 * RATE], (2.5, whistle)))
            assert json.loads(follower.stdout.readline())["event_type"] == "whistle"
        finally:
            follower.kill()


@pytest.mark.parametrize(
    ("with_yamnet", "clips", "in_memory", "on_disk"),
    [
        (True, {}, [True, False], 0),
        (True, {"keep": True}, [True, False], 1),
        (True, {"keep": True, "keep_speech": True}, [True, True], 2),
        (False, {"keep": True}, [True, True], 0),
        (
            False,
            {"keep": True, "keep_speech": True, "memory_megabytes": 0, "quota_megabytes": 0.1},
            [False, True],
            1,
        ),
    ],
)
def test_what_audio_is_kept(rig, yamnet, with_yamnet, clips, in_memory, on_disk):
    speech = read_clip(min(shared("data/office/speech").iterdir())).at(RATE)
    daemon = rig.daemon(yamnet=with_yamnet and yamnet, clips=clips).start()
    daemon.hall.play("doorbell")
    daemon.hall.send(laid(daemon.hall.room[: 7 * RATE], (1, speech * 0.3 / np.abs(speech).max())))
    assert [event["has_audio"] for event in daemon.events(2)] == in_memory
    assert audio_on_disk(daemon) == ["clips"] * on_disk


class Hub:
    def __init__(self, subscriber):
        self._subscriber, self._number = subscriber, 0

    def send(self, **fields):
        self._number += 1
        self._subscriber.publish("osard/box/command", json.dumps({"id": self._number, **fields}))
        return until(
            lambda: next(
                (
                    m.json
                    for m in self._subscriber.on("osard/box/reply")
                    if m.json["id"] == self._number
                ),
                None,
            )
        )


def test_commands_over_mqtt(rig, model):
    broker = rig.broker().start()
    subscriber = rig.subscriber(broker)
    hub = Hub(subscriber)
    subscriber.publish("osard/box/command", '{"command": "forget", "label": "knock"}', retain=True)
    daemon = rig.daemon(model=model, mqtt=broker.config).start()
    until(lambda: subscriber.latest("osard/box/status") == "online")
    subscriber.publish("osard/box/command", '{"command": "forget", "label": "whistle"}')
    daemon.hall.play("rattle", "rattle")
    until(lambda: len(subscriber.on("osard/box/hall/event/end")) == 2)
    daemon.reload(mqtt=broker.config | {"commands": True})
    until(
        lambda: (
            [m.text for m in subscriber.on("osard/box/status")] == ["online", "offline", "online"]
        )
    )

    assert list(
        hub.send(command="teach", label="keys", group=subscriber.alerts()[0]["group"])["result"][
            "labels"
        ]
    ) == ["doorbell", "knock", "whistle", "keys"]
    assert len(subscriber.on("osard/box/reply")) == 1
    assert hub.send(command="rename", label="keys", to="clés")["ok"]
    daemon.hall.play("rattle")
    assert subscriber.labels(3)[-1] == "clés"
    assert "cannot be sent over MQTT" in hub.send(command="teach", label="a", clips=[])["error"]
    assert "path: unknown key" in hub.send(command="teach", label="a", path="/tmp/a.wav")["error"]
    assert "no command 'console'" in hub.send(command="console")["error"]
    assert hub.send(command="erase", label="clés")["ok"]
    assert [event["has_audio"] for event in daemon.events(3)] == [False] * 3

    daemon.hall.play("whistle")
    daemon.events(4)
    with locked(model):
        job = hub.send(command="forget", label="knock", wait=False)["result"]["job"]
        assert hub.send(command="jobs")["result"]["jobs"][-1]["id"] == job
        hub.send(command="cancel", job=job)
        until(lambda: daemon.ask("job", job=job)["state"] == "cancelled")
    assert hub.send(command="correct", label="whistle")["result"]["labels"]["ignored"]["heard_as"]
    [sound] = hub.send(command="ignored")["result"]["ignored"]
    assert "ignored" not in hub.send(command="unignore", sound=sound["id"])["result"]["labels"]

    subscriber.publish("osard/box/command", b" " * 20_000)
    for _ in range(60):
        subscriber.client.publish("osard/box/command", '{"command": "groups"}')
    for refusal in ("16384 bytes at most", "more than 20 commands"):
        until(
            lambda refusal=refusal: any(refusal in m.text for m in subscriber.on("osard/box/reply"))
        )
