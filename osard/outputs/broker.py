"""The connection to the MQTT broker.

Each attempt uses a new paho client. One that reconnects by itself would resend, however much
later, what it still holds, and would not say why a connection failed.
"""

import math
import queue
import secrets
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from osard import limits
from osard.config.schema import MqttConfig, read_secret
from osard.errors import UserError
from osard.tls import client_context, distrust

TIMEOUT_SECONDS = 5.0
RETRY_SECONDS = (0.2, 0.5, 1.0, 2.0, 3.0)
MOST_UNACKNOWLEDGED = 10
HEADER_BYTES = 10  # the most that a packet adds to its topic and payload
VERSIONS = {MQTTProtocolVersion.MQTTv5: "MQTT 5", MQTTProtocolVersion.MQTTv311: "MQTT 3.1.1"}
UNSUPPORTED_VERSION, BAD_LOGIN, NOT_AUTHORIZED = 132, 134, 135
TOO_LARGE = "it is larger than the broker's limit; raise that"


class Terms(NamedTuple):
    keepalive_seconds: int
    largest_received_bytes: int  # an MQTT 5 broker drops what is larger, so it is never read


# A command that is only a little too large is still read, so that it can be told so.
FOR_ALERTS = Terms(5, 4 * limits.MQTT_COMMAND_BYTES)
# A ping waits behind a model, and the largest takes 400 s at 1 Mbit/s.
FOR_MODELS = Terms(600, limits.PUSHED_MODEL_BYTES + 4096)


@dataclass(frozen=True)
class Login:
    """A broker's settings with the files that they name read, so that a new password is a change."""

    config: MqttConfig
    password: str | None
    certificates: tuple[bytes, ...]

    @classmethod
    def read(cls, config: MqttConfig) -> "Login":
        password = config.password.get_secret_value() if config.password else None
        if config.password_file:
            password = read_secret(config.password_file, "mqtt.password_file")
        try:
            files = (config.ca_file, config.cert_file, config.key_file)
            login = cls(config, password, tuple(path.read_bytes() for path in files if path))
            login.tls_context()
        except ssl.SSLError as error:
            raise UserError(
                f"mqtt: ca_file, cert_file and key_file must be in PEM format: {error.reason}"
            ) from None
        except OSError as error:
            raise UserError(f"mqtt: cannot read {error.filename}: {error.strerror}") from None
        return login

    def __repr__(self) -> str:
        return "{}:{}".format(*self.config.address)

    def tls_context(self) -> ssl.SSLContext | None:
        if not self.config.tls:
            return None
        context = client_context(self.config.ca_file)
        if self.config.cert_file:
            context.load_cert_chain(self.config.cert_file, self.config.key_file, password="")
        return context


class Session:
    """One connection. The callbacks run on paho's thread, which an exception would kill.

    `on_ack` gets a message's number, and why it was refused. Only MQTT 5 has a way to say that.
    """

    client: Client

    def __init__(
        self,
        login: Login,
        on_message: Callable[[MQTTMessage], None],
        on_ack: Callable[["Session", int, str | None], None] = lambda *details: None,
        will_topic: str | None = None,
        terms: Terms = FOR_ALERTS,
    ) -> None:
        self.login = login
        self.version = ""
        self.largest_bytes = math.inf
        self.lost = threading.Event()
        self._on_message, self._on_ack = on_message, on_ack
        self._will_topic, self._terms = will_topic, terms
        self._unsent_numbers = count(-1, -1)

    def open(self) -> None:
        """An older broker may refuse MQTT 5, hang up on it or ignore it."""
        for version in VERSIONS:
            reason, properties = self._connect(version)
            takes_enough = getattr(properties, "ReceiveMaximum", math.inf) >= MOST_UNACKNOWLEDGED
            if reason is not None and not reason.is_failure and takes_enough:
                self.version = VERSIONS[version]
                self.largest_bytes = getattr(properties, "MaximumPacketSize", math.inf)
                return
            self.close()
            if reason is not None and reason.is_failure and reason != UNSUPPORTED_VERSION:
                break
        if reason is None:
            refusal = "did not answer as an MQTT broker; check the port and `tls`"
        elif reason in (BAD_LOGIN, NOT_AUTHORIZED):
            refusal = "refused the user name or password"
        else:
            refusal = f"refused the connection: {reason}"
        raise UserError(f"the broker {self.login} {refusal}")

    @staticmethod
    def packet_bytes(topic: str, payload: str | bytes) -> int:
        return HEADER_BYTES + len(topic.encode()) + len(payload)  # a payload that is text is ASCII

    def fits(self, topic: str, payload: str | bytes) -> bool:
        return self.packet_bytes(topic, payload) <= self.largest_bytes

    def publish(self, topic: str, payload: str | bytes, retain: bool = False, qos: int = 1) -> int:
        if self.fits(topic, payload):
            return self.client.publish(topic, payload, qos, retain).mid
        self._on_ack(self, number := next(self._unsent_numbers), TOO_LARGE)
        return number

    def close(self, status_topic: str | None = None, wait_seconds: float = 0) -> None:
        """Does not wait for paho's thread, which a frozen broker can block."""
        if status_topic:
            with suppress(RuntimeError):  # paho's word for a lost connection
                self.client.publish(status_topic, "offline", 1, True).wait_for_publish(wait_seconds)
        self.client.disconnect()

    def _connect(self, version: MQTTProtocolVersion) -> tuple[Any, Any]:
        """The reason code and properties of the broker's answer, if it gave one."""
        answers: queue.SimpleQueue[tuple[Any, Any]] = queue.SimpleQueue()
        self.client, self.lost = client, lost = self._new_client(version), threading.Event()

        def on_disconnect(*details: Any) -> None:
            # These tie the session and its client in a cycle, which would keep paho's sockets open.
            client.on_connect = client.on_disconnect = client.on_publish = client.on_message = None
            lost.set()
            answers.put((None, None))

        client.on_connect = lambda _, data, flags, reason, told: answers.put((reason, told))
        client.on_disconnect = on_disconnect
        properties = None
        if version == MQTTProtocolVersion.MQTTv5:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.MaximumPacketSize = self._terms.largest_received_bytes
        try:
            if context := self.login.tls_context():
                client.tls_set_context(context)
            host, port = self.login.config.address
            client.connect(host, port, self._terms.keepalive_seconds, properties=properties)
        except ssl.SSLCertVerificationError as error:
            raise UserError(f"the broker {self.login} {distrust(error, 'mqtt.ca_file')}") from None
        except (OSError, UnicodeError) as error:
            raise UserError(
                f"the broker {self.login} is unreachable: "
                f"{getattr(error, 'strerror', None) or error}"
            ) from None
        client.loop_start()
        try:
            return answers.get(timeout=TIMEOUT_SECONDS)
        except queue.Empty:
            return None, None

    def _new_client(self, version: MQTTProtocolVersion) -> Client:
        # Boxes with one name must not throw each other off the broker, or neither could say so.
        name = f"osard-{secrets.token_hex(8)}"
        client = Client(
            CallbackAPIVersion.VERSION2, name, protocol=version, reconnect_on_failure=False
        )
        client.connect_timeout, client.max_inflight_messages = TIMEOUT_SECONDS, MOST_UNACKNOWLEDGED
        client.on_message = lambda _, data, message: self._on_message(message)
        client.on_publish = lambda _, data, number, reason, told: self._on_ack(
            self, number, _refusal(reason)
        )
        if self.login.config.username:
            client.username_pw_set(self.login.config.username, self.login.password)
        if self._will_topic:
            client.will_set(self._will_topic, "offline", qos=1, retain=True)
        return client


def _refusal(reason: Any) -> str | None:
    if reason == NOT_AUTHORIZED:
        return "not authorized; let this user write there in the broker's access rules"
    return str(reason).lower() if reason.is_failure else None


class Connector(threading.Thread):
    """Keeps a session open, and tells `on_change` of each new one, or of None and why."""

    def __init__(
        self,
        new_session: Callable[[], Session],
        on_change: Callable[["Connector", Session | None, str | None], None],
    ) -> None:
        super().__init__(name="broker", daemon=True)
        self._new_session, self._on_change = new_session, on_change
        self._stopping = threading.Event()
        self.finished = False

    def stop(self) -> None:
        self.finished = True
        self._stopping.set()

    def run(self) -> None:
        failures = 0
        while not self._stopping.is_set():
            session = self._new_session()
            try:
                session.open()
            except UserError as error:
                self._on_change(self, None, str(error))
                failures = min(failures + 1, len(RETRY_SECONDS) - 1)
            else:
                failures = 0
                self._on_change(self, session, None)
                session.lost.wait()
                self._on_change(
                    self, None, f"the connection to the broker {session.login} was lost"
                )
            self._stopping.wait(RETRY_SECONDS[failures])
