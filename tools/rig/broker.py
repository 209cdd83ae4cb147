import getpass
import json
import subprocess
import threading
import time
from typing import NamedTuple

from paho.mqtt.client import Client, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from osard.tls import client_context
from rig.process import PATIENCE_SECONDS, Program, find_program, free_port, is_listening, until


def make_certificate(folder):
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    options = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1"
    subprocess.run(
        [
            "openssl",
            *options.split(),
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-out",
            certificate,
            "-keyout",
            key,
        ],
        check=True,
        capture_output=True,
    )
    return certificate, key


def make_private_ca(folder):
    """A CA and a server's certificate and key, with none of the extensions that are optional."""
    (folder / "names").write_text("subjectAltName=IP:127.0.0.1")
    for command in (
        "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=home -out ca.pem -keyout ca.key",
        "req -newkey rsa:2048 -nodes -subj /CN=broker -out request.pem -keyout key.pem",
        "x509 -req -in request.pem -CA ca.pem -CAkey ca.key -extfile names -out server.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    return folder / "ca.pem", folder / "server.pem", folder / "key.pem"


class Mosquitto(Program):
    def __init__(self, folder, password=None, tls=False, extra=(), for_listener=(), lasting=False):
        """With `lasting`, it keeps a subscriber's messages through its own restart."""
        super().__init__(folder)
        self.port, self.password, self.certificate = free_port(), password, None
        lines = [
            f"user {getpass.getuser()}",
            *extra,
            f"listener {self.port} 127.0.0.1",
            *for_listener,
            "set_tcp_nodelay true",
        ]
        lines.append(f"allow_anonymous {'false' if password else 'true'}")
        if lasting:
            lines += [
                "persistence true",
                f"persistence_location {folder}/",
                "max_queued_messages 0",
            ]
        if password:
            subprocess.run(
                ["mosquitto_passwd", "-b", "-c", folder / "passwords", "osard", password],
                check=True,
                capture_output=True,
            )
            lines.append(f"password_file {folder / 'passwords'}")
        if tls:
            self.certificate, own, key = make_private_ca(folder)
            lines += [f"certfile {own}", f"keyfile {key}"]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    @property
    def config(self):
        return {"host": "127.0.0.1", "port": self.port}

    def start(self):
        self.spawn([find_program("mosquitto"), "-c", self.folder / "mosquitto.conf"])
        until(lambda: is_listening(self.port))
        return self


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    received: float

    @property
    def text(self):
        return self.payload.decode()

    @property
    def json(self):
        return json.loads(self.payload)


class Subscriber:
    """With `lasting`, the broker keeps its messages while it is away."""

    def __init__(self, broker, topic="#", lasting=False):
        self.messages = []
        subscribed = threading.Event()
        self.client = Client(
            CallbackAPIVersion.VERSION2, "lasting" * lasting, clean_session=not lasting
        )
        self.client.reconnect_delay_set(0.05, 0.05)
        self.client.on_connect = lambda *_: self.client.subscribe(topic, 1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _, __, m: self.messages.append(
            Message(m.topic, m.payload, m.retain, time.monotonic())
        )
        if broker.password:
            self.client.username_pw_set("osard", broker.password)
        if broker.certificate:
            self.client.tls_set_context(client_context(broker.certificate))
        self.client.connect("127.0.0.1", broker.port)
        self.client.loop_start()
        assert subscribed.wait(PATIENCE_SECONDS)

    def on(self, pattern):
        return [
            message for message in self.messages[:] if topic_matches_sub(pattern, message.topic)
        ]

    def latest(self, topic):
        return next((message.text for message in reversed(self.on(topic))), None)

    def alerts(self, count=0, pattern="osard/+/+/event"):
        until(lambda: len(self.on(pattern)) >= count)
        return [message.json for message in self.on(pattern)]

    def labels(self, count=0, pattern="osard/+/+/event"):
        return [alert["event_type"] for alert in self.alerts(count, pattern)]

    def publish(self, topic, payload, retain=False):
        self.client.publish(topic, payload, 1, retain).wait_for_publish(PATIENCE_SECONDS)

    def close(self):
        self.client.disconnect()
