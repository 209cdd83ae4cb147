import json
import random
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest

from osard.errors import UserError
from osard.storage.history import Query, search
from rig.daemon import OSARD
from rig.process import until
from support import laid, need, noise, tone


def is_delivered(daemon, count):
    events = daemon.events(count)
    return all(event["delivery"] == "delivered" for event in events) and events


def sent_fields(event):
    return event["id"], event["time"], event["event_type"]


@pytest.mark.parametrize("fault", ["down at start", "restarted", "frozen", "refusing"])
def test_alerts_wait_for_the_broker_and_keep_their_order_time_and_id(rig, model, fault):
    broker = rig.broker(password="right", lasting=True).start()
    subscriber = rig.subscriber(broker, lasting=True)
    daemon = rig.daemon(
        model=model, mqtt=broker.config | {"username": "osard", "password_file": "password"}
    )
    (daemon.folder / "password").write_text("wrong" if fault == "refusing" else "right")
    if fault == "down at start":
        broker.terminate()
    daemon.start()
    if fault in ("restarted", "frozen"):
        until(lambda: daemon.status()["broker_connected"])
        broker.freeze() if fault == "frozen" else broker.terminate()
    daemon.hall.play("knock", "doorbell", "whistle")
    assert [event["delivery"] for event in daemon.events(3)] == ["waiting"] * 3
    until(
        lambda: (
            ("refused the user name or password" if fault == "refusing" else "the broker")
            in daemon.problems()
        )
    )

    if fault == "refusing":
        (daemon.folder / "password").write_text("right")
        assert daemon.reload() == ["mqtt: a password or certificate file changed"]
    else:
        broker.thaw() if fault == "frozen" else broker.start()
    events = until(lambda: is_delivered(daemon, 3))
    until(
        lambda: (
            list(dict.fromkeys(map(sent_fields, subscriber.alerts())))
            == list(map(sent_fields, events))
        )
    )
    until(lambda: not daemon.problems() and subscriber.latest("osard/box/status") == "online")


def test_sigterm_ends_it_while_the_broker_is_frozen(rig):
    broker = rig.broker().start()
    daemon = rig.daemon(mqtt=broker.config).start()
    until(lambda: daemon.status()["broker_connected"])
    broker.freeze()
    daemon.hall.play("knock")
    daemon.events(1)
    assert daemon.terminate(5) == 0


def test_an_old_alert_does_not_ring_late(rig, model):
    broker = rig.broker(lasting=True).start()
    subscriber = rig.subscriber(broker, lasting=True)
    broker.terminate()
    daemon = rig.daemon(model=model, mqtt=broker.config | {"max_alert_age_seconds": 5}).start()
    daemon.hall.play("doorbell")
    until(lambda: daemon.status()["alerts_expired"] == 1)
    broker.start()
    until(lambda: daemon.status()["broker_connected"])
    daemon.hall.play("knock")
    assert subscriber.labels(1) == ["knock"]
    assert daemon.events()[0]["delivery"] == "expired"
    assert "ON" not in [message.text for message in subscriber.on("osard/box/hall/sound/doorbell")]


def test_after_kill_9_waiting_alerts_arrive_and_no_sensor_stays_on(rig, model):
    broker = rig.broker(lasting=True).start()
    subscriber = rig.subscriber(broker, lasting=True)
    daemon = rig.daemon(model=model, mqtt=broker.config).start()
    room = daemon.hall.room
    daemon.hall.room = tone(1, amplitude=0.03) + noise(1)
    daemon.hall.send(laid(noise(5), (2, tone(3, amplitude=0.03))))
    until(lambda: subscriber.latest("osard/box/hall/sound/unknown") == "ON")
    broker.terminate()
    daemon.hall.send(laid(noise(14) + tone(14, amplitude=0.03), (11, noise(0.3, 0.1))))
    until(lambda: len(daemon.events()) >= 2)
    daemon.kill()
    daemon.hall.room = room
    broker.start()
    daemon.start()
    events = until(lambda: is_delivered(daemon, 2))
    until(
        lambda: {alert["id"] for alert in subscriber.alerts()} == {event["id"] for event in events}
    )
    until(
        lambda: (
            set({m.topic: m.text for m in subscriber.on("osard/box/hall/sound/+")}.values())
            == {"OFF"}
        )
    )


def test_1000_alerts_through_20_broker_restarts_and_20_kills(rig):
    broker = rig.broker(lasting=True).start()
    subscriber = rig.subscriber(broker, topic="osard/box/hall/event", lasting=True)
    daemon = rig.daemon(mqtt=broker.config | {"max_alert_age_seconds": 3600}).start()
    beeps, rng = np.tile(laid(noise(2.5), (2, tone(0.2))), 30), random.Random(0)
    for fault in rng.sample(["broker", "kill"] * 20, 40):
        before = len(search(daemon.state / "journal.sqlite", Query(limit=5000)))
        daemon.hall.send(beeps)
        wanted = before + rng.randint(15, 25)
        until(
            lambda wanted=wanted: (
                len(search(daemon.state / "journal.sqlite", Query(limit=5000))) >= wanted
            ),
            every=0.002,
        )
        if fault == "kill":
            daemon.kill()
            daemon.start()
        else:
            broker.terminate()
            broker.start()
            until(lambda: daemon.status()["broker_connected"])
    while len(daemon.events()) < 1000:  # a kill loses the audio that was still in the pipe
        daemon.hall.send(beeps)
        daemon.events(len(daemon.events()) + 1)
    events = until(lambda: is_delivered(daemon, 1000))
    until(
        lambda: {alert["id"] for alert in subscriber.alerts()} >= {event["id"] for event in events}
    )
    firsts = {}
    for alert in subscriber.alerts():
        assert firsts.setdefault(alert["id"], alert) == alert
    assert list(firsts)[: len(events)] == [event["id"] for event in events]


@pytest.mark.parametrize(
    ("options", "reason"), [("size=300k", "disk is full"), ("ro", "unable to open")]
)
def test_alerts_go_out_when_the_disk_is_full_or_read_only(rig, options, reason):
    need("unshare")
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    broker = rig.broker().start()
    subscriber = rig.subscriber(broker)
    daemon = rig.daemon(mqtt=broker.config)
    daemon.state.mkdir()
    mount = f'mount -t tmpfs -o {options} none "$0" && exec "$@"'
    daemon.start(["unshare", "-rm", "sh", "-c", mount, daemon.state, *OSARD])
    filler = Path(f"/proc/{daemon.process.pid}/root{daemon.state}/filler")
    until(lambda: daemon.status()["broker_connected"])
    with suppress(OSError):
        filler.write_bytes(bytes(400_000))
    daemon.hall.play("knock", "knock", "knock")
    subscriber.alerts(3)
    assert "cannot write the journal" in daemon.problems()
    assert reason in daemon.problems()
    with pytest.raises(UserError, match="cannot write the model"):
        daemon.ask("teach", label="knock", group=subscriber.alerts()[0]["group"])
    if options != "ro":
        filler.unlink()
        daemon.hall.play("knock")
        until(lambda: not daemon.problems())


@pytest.mark.parametrize("spared_bytes", [0, 4096])
def test_a_corrupt_journal_is_set_aside(rig, spared_bytes):
    daemon = rig.daemon().start()
    daemon.hall.play("knock")
    daemon.events(1)
    daemon.terminate()
    journal = daemon.state / "journal.sqlite"
    journal.write_bytes(damaged := journal.read_bytes()[:spared_bytes] + b"\xff" * 30_000)
    daemon.start().hall.play("whistle")
    assert len(daemon.events(1)) == 1
    assert len(daemon.out.splitlines()) == 2
    [aside] = [
        path for path in daemon.state.glob("journal.sqlite.corrupt-*") if path.name[-1].isdigit()
    ]
    assert aside.read_bytes() == damaged
    assert str(aside) in daemon.problems()


def test_a_later_releases_journal_is_left_untouched(rig):
    daemon = rig.daemon()
    daemon.state.mkdir()
    with closing(sqlite3.connect(journal := daemon.state / "journal.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    before = journal.read_bytes()
    daemon.start().hall.play("knock")
    until(lambda: daemon.out)
    assert "from a later osard" in daemon.problems()
    assert journal.read_bytes() == before


DAMAGE = {
    "truncated": ("versions/2.npz", lambda content: content[:5000]),
    "altered": ("manifest.json", lambda content: content.replace(b"0.5", b"0.1")),
    "later osard": (
        "manifest.json",
        lambda content: json.dumps(json.loads(content) | {"format": 99}).encode(),
    ),
}


@pytest.mark.parametrize("word", DAMAGE)
def test_a_damaged_model_is_refused_and_a_start_says_how_to_undo(rig, osard, model, word):
    daemon = rig.daemon(model=model).start()
    daemon.freeze()  # or it could adopt the new version while that is still whole
    osard("rename", "knock", "rap", "--model", model)
    name, damage = DAMAGE[word]
    (model / name).write_bytes(damage((model / name).read_bytes()))
    daemon.thaw()
    with pytest.raises(UserError, match=word):
        daemon.reload()
    daemon.hall.play("knock")
    assert daemon.events(1)[0]["event_type"] == "knock"
    daemon.terminate()
    refusal = daemon.cli("run")
    assert refusal.returncode == 1
    assert f"`osard undo --model {model}`" in refusal.stderr
    osard("undo", "--model", model)
    assert "whistle" in daemon.start().status()["model"]["labels"]


def test_a_second_daemon_with_the_same_state_or_name_says_so(rig):
    broker = rig.broker().start()
    first = rig.daemon(mqtt=broker.config).start()
    refusal = first.cli("run")
    assert refusal.returncode == 1
    assert "another osard is using the state directory" in refusal.stderr
    until(lambda: first.status()["broker_connected"])
    second = rig.daemon(mqtt=broker.config).start()
    until(lambda: "is also named 'box'" in second.log)
    assert first.status()["broker_reconnects"] == 0


def test_a_fault_that_repeats_does_not_flood_the_log(rig):
    daemon = rig.daemon(
        sources={"hall": {"pipe": "missing"}},
        mqtt=rig.broker().config,
        environment={"JOURNAL_STREAM": "1:1"},
    ).start()
    until(lambda: daemon.source()["source_reconnects"] >= 3)
    lines = daemon.log.splitlines()
    assert [
        sum(words in line for line in lines) for words in ("<4>hall: cannot read", "is unreachable")
    ] == [1, 1]


def test_refused_connections_leak_no_descriptors(rig):
    broker = rig.broker(password="right").start()
    daemon = rig.daemon(mqtt=broker.config).start()
    counts = []
    for attempts in (1, 5):
        until(lambda attempts=attempts: broker.log.count("not authorised") >= attempts)
        counts.append(daemon.tree()[0].num_fds())
    assert counts[1] <= counts[0] + 3
