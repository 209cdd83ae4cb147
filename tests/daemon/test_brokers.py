"""Brokers with access rules, size limits, an old protocol or a slow link, and a hub on them."""

import json
import signal
import ssl
import threading

import pytest

from osard.config.schema import MqttConfig
from osard.errors import UserError
from osard.outputs.broker import FOR_ALERTS, Login, Session
from osard.storage.models import ModelStore
from rig.daemon import patched
from rig.link import Link
from rig.process import until
from support import laid, noise, tone

HUB = "homeassistant/status"


def deliveries(daemon):
    return [event["delivery"] for event in daemon.events()]


@pytest.fixture
def key(tmp_path):
    (tmp_path / "fleet.key").write_text("a shared key of some length\n")
    return {"key_file": tmp_path / "fleet.key"}


def test_an_alarm_that_rings_through_a_long_outage_is_sent_and_stays_on(rig):
    broker = rig.broker(lasting=True).start()
    subscriber = rig.subscriber(broker, lasting=True)
    broker.terminate()
    daemon = rig.daemon(mqtt=broker.config | {"max_alert_age_seconds": 1}).start()
    daemon.hall.play("knock")
    until(lambda: "the unknown alert" in daemon.log and "expired" in daemon.log)
    daemon.hall.room = laid(noise(4), *((second, tone(0.5)) for second in range(3)))
    ringing = until(lambda: [e for e in daemon.events() if e["event_type"] == "smoke_alarm"])[0]
    broker.start()
    assert ringing["id"] in until(lambda: [alert["id"] for alert in subscriber.alerts()])
    until(lambda: subscriber.latest("osard/box/hall/sound/smoke_alarm") == "ON")


@pytest.mark.parametrize("is_born", [True, False], ids=["birth", "timeout"])
def test_after_an_outage_alerts_wait_for_a_hub_that_was_ever_seen(rig, is_born):
    broker = rig.broker(lasting=True).start()
    hub = rig.subscriber(broker, lasting=True)
    daemon = rig.daemon(mqtt=broker.config).start()
    until(lambda: hub.latest("osard/box/status"))
    hub.publish(HUB, "online", retain=True)  # the retained copy is no birth
    until(lambda: len(hub.on("osard/box/status")) == 2)
    daemon.terminate()
    broker.terminate()
    daemon.start(
        patched(f"import osard.outputs.hub as h\nh.BIRTH_SECONDS = {999 if is_born else 2}")
    )
    daemon.hall.play("knock")
    daemon.events(1)
    broker.start()
    if is_born:
        until(lambda: hub.latest("osard/box/status") == "online")
        daemon.hall.play("whistle")
        assert [event["delivery"] for event in daemon.events(2)] == ["waiting"] * 2
        hub.publish(HUB, "online")
    assert hub.alerts(1)[0]["id"] == daemon.events()[0]["id"]


def test_a_hub_that_is_first_seen_just_after_an_outage_is_sent_what_it_missed(rig):
    broker = rig.broker(lasting=True).start()
    hub = rig.subscriber(broker, lasting=True)
    broker.terminate()
    daemon = rig.daemon(mqtt=broker.config).start()
    daemon.hall.play("knock")
    daemon.events(1)
    broker.start()
    [missed] = hub.alerts(1)
    hub.publish(HUB, "online")
    assert hub.alerts(2) == [missed] * 2


def test_alerts_that_access_rules_deny_are_a_problem_and_go_out_once_allowed(rig, tmp_path):
    (rules := tmp_path / "rules").write_text("topic read #\n")
    broker = rig.broker(extra=[f"acl_file {rules}"]).start()
    subscriber = rig.subscriber(broker)
    daemon = rig.daemon(mqtt=broker.config).start()
    daemon.hall.play("knock")
    daemon.events(1)
    until(lambda: "not authorized; let this user write there" in daemon.problems())
    assert deliveries(daemon) == ["waiting"]
    rules.write_text("topic readwrite #\n")
    broker.process.send_signal(signal.SIGHUP)
    until(lambda: deliveries(daemon) == ["delivered"] and not daemon.problems())
    assert subscriber.labels(1) == ["unknown"]
    until(lambda: subscriber.latest("osard/box/status") == "online")
    assert subscriber.on("homeassistant/device/+/config")


@pytest.mark.parametrize("on_mqtt_5", ["refuses", "hangs up", "says nothing"])
def test_a_broker_from_before_mqtt_5_works(rig, on_mqtt_5):
    broker = rig.broker().start()
    subscriber = rig.subscriber(broker)
    daemon = rig.daemon(mqtt=rig.keep(Link(broker, on_mqtt_5=on_mqtt_5)).config).start()
    daemon.hall.play("knock")
    subscriber.alerts(1)
    assert "connected by MQTT 3.1.1" in daemon.cli("status").stdout
    assert not daemon.problems()


def test_a_broker_that_is_slow_to_answer_is_not_taken_for_an_old_one(rig, monkeypatch):
    monkeypatch.setattr("osard.outputs.broker.GRACE_SECONDS", 20)
    broker = rig.broker().start()
    broker.freeze()
    threading.Timer(2, broker.thaw).start()
    (session := Session(Login.read(MqttConfig(**broker.config)), print)).open()
    session.close()
    assert session.version == "MQTT 5"


@pytest.mark.parametrize(
    ("limit", "on_mqtt_5", "most_reconnects"),
    [
        ("max_packet_size", "passes", 0),
        ("max_packet_size", "refuses", 4),
        ("message_size_limit", "passes", 4),
    ],
)
def test_discovery_that_is_too_large_gives_way_to_alerts(rig, limit, on_mqtt_5, most_reconnects):
    broker = rig.broker(extra=[f"{limit} 65536"]).start()
    subscriber = rig.subscriber(broker)
    link = rig.keep(Link(broker, on_mqtt_5=on_mqtt_5))
    more_labels = (
        "import osard.daemon.info as r\nreal = r.SourceView\nr.SourceView = lambda labels, *a: "
        "real(labels | {f'sound_{n}': r.LabelView(0.5, True) for n in range(60)}, *a)"
    )
    daemon = rig.daemon(mqtt=link.config | {"commands": True}).start(patched(more_labels))
    until(lambda: "Home Assistant is not shown the controls of hall" in daemon.problems())
    daemon.hall.play("knock")
    subscriber.alerts(1)
    shown = subscriber.on("homeassistant/device/+/config")[-1].json["components"].values()
    assert sum(component.get("device_class") == "sound" for component in shown) > 60
    assert daemon.status()["broker_reconnects"] <= most_reconnects


def test_an_oversized_command_is_never_read(rig):
    broker = rig.broker().start()
    subscriber, link = rig.subscriber(broker, topic="osard/box/+"), rig.keep(Link(broker))
    rig.daemon(mqtt=link.config | {"commands": True}).start()
    until(lambda: subscriber.latest("osard/box/status"))
    for _ in range(30):  # more than may be unacknowledged at once
        subscriber.publish("osard/box/command", bytes(200_000))
    subscriber.publish("osard/box/command", json.dumps({"id": 1, "command": "groups"}))
    assert until(lambda: subscriber.on("osard/box/reply"))[0].json["ok"]
    assert link.bytes_from_broker < 200_000


@pytest.mark.parametrize(
    ("setting", "on_mqtt_5", "reason"),
    [
        ("message_size_limit 10000", "passes", "larger than the broker's limit"),
        ("message_size_limit 10000", "refuses", "cannot be read back"),
        ("max_packet_size 10000", "passes", "larger than the broker's limit"),
        ("acl_file {rules}", "passes", "not authorized"),
    ],
)
def test_a_push_that_is_not_retained_fails(rig, osard, model, key, setting, on_mqtt_5, reason):
    (rules := rig.folder / "rules").write_text("topic read #\n")
    broker = rig.broker(extra=[setting.format(rules=rules)]).start()
    box = rig.daemon(mqtt=rig.keep(Link(broker, on_mqtt_5=on_mqtt_5)).config, fleet=key)
    assert reason in osard("push", "--model", model, "--config", box.path, fails=True)


def test_a_model_that_takes_longer_than_a_ping_is_pushed_and_received(rig, osard, model, key):
    size = ModelStore(model).arrays_path(1).stat().st_size
    broker = rig.broker().start()
    link = rig.keep(Link(broker, bytes_per_second=size / (2.4 * FOR_ALERTS.keepalive_seconds)))
    box = rig.daemon(mqtt=link.config, fleet=key).start()
    osard("push", "--model", model, "--config", box.path)
    assert until(lambda: box.status()["pushed"])["version"] == 1
    assert box.status()["broker_reconnects"] == 0


def test_a_broker_that_allows_one_connection_for_each_user_still_gets_alerts(rig, key):
    broker = rig.broker(password="pw", for_listener=["use_username_as_clientid true"]).start()
    box = rig.daemon(
        mqtt=broker.config | {"username": "osard", "password": "pw"}, fleet=key
    ).start()
    until(lambda: "only one connection" in box.problems())
    box.hall.play("knock")
    until(lambda: deliveries(box) == ["delivered"])


def test_an_ordinary_private_ca_is_trusted_and_a_wrong_name_is_explained(rig, monkeypatch):
    real = ssl.create_default_context

    def as_from_python_3_13(**options):
        context = real(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_from_python_3_13)
    broker = rig.broker(tls=True).start()

    def connect(host):
        config = MqttConfig(host=host, port=broker.port, tls=True, ca_file=broker.certificate)
        (session := Session(Login.read(config), print)).open()
        session.close()
        return session.version

    assert connect("127.0.0.1") == "MQTT 5"
    with pytest.raises(UserError, match="connect by a name that is in the certificate"):
        connect("localhost")
