"""The connection to the MQTT broker.

Each attempt uses a new paho client. One that reconnects by itself would resend, however much
later, what it still holds, and would not say why a connection failed.
"""

import math
import secrets
import ssl
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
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
HEAD_START_SECONDS, GRACE_SECONDS = 1.0, 0.2
MOST_UNACKNOWLEDGED = 10
HEADER_BYTES = 10  # the most that a packet adds to its topic and payload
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


class Handshake:
    """A client that has asked to connect, and the broker's answer if it has given one."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self.reason: Any = None
        self.properties: Any = None
        self.is_over, self.lost = threading.Event(), threading.Event()
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect

    @property
    def is_accepted(self) -> bool:
        return self.reason is not None and not self.reason.is_failure and not self.is_unsuitable

    @property
    def is_unsuitable(self) -> bool:
        """Whether another version of the protocol might do better."""
        takes = getattr(self.properties, "ReceiveMaximum", math.inf)
        return self.reason in (None, UNSUPPORTED_VERSION) or takes < MOST_UNACKNOWLEDGED

    @property
    def refusal(self) -> str:
        if self.reason is None:
            return "did not answer as an MQTT broker; check the port and `tls`"
        if self.reason in (BAD_LOGIN, NOT_AUTHORIZED):
            return "refused the user name or password"
        return f"refused the connection: {self.reason}"

    def _on_connect(self, client: Client, data: Any, flags: Any, reason: Any, told: Any) -> None:
        self.reason, self.properties = reason, told
        self.is_over.set()

    def _on_disconnect(self, client: Client, *details: Any) -> None:
        # These tie the client in a cycle, which would keep paho's sockets open.
        client.on_connect = client.on_disconnect = client.on_publish = client.on_message = None
        self.lost.set()
        self.is_over.set()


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
        """An older broker refuses MQTT 5, hangs up, or says nothing, as a slow one does too."""
        chosen = newer = self._connect(MQTTProtocolVersion.MQTTv5)
        newer.is_over.wait(HEAD_START_SECONDS)
        with ExitStack() as unless_accepted:
            unless_accepted.callback(newer.client.disconnect)
            if newer.is_unsuitable:
                older = self._connect(MQTTProtocolVersion.MQTTv311)
                older.is_over.wait(TIMEOUT_SECONDS)
                newer.is_over.wait(GRACE_SECONDS)
                chosen, spare = (older, newer) if newer.is_unsuitable else (newer, older)
                spare.client.disconnect()
                unless_accepted.callback(chosen.client.disconnect)
            if not chosen.is_accepted:
                raise UserError(f"the broker {self.login} {chosen.refusal}")
            unless_accepted.pop_all()
        self.client, self.lost = chosen.client, chosen.lost
        self.version = "MQTT 5" if chosen is newer else "MQTT 3.1.1"
        self.largest_bytes = getattr(chosen.properties, "MaximumPacketSize", math.inf)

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

    def _connect(self, version: MQTTProtocolVersion) -> Handshake:
        handshake = Handshake(client := self._new_client(version))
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
        return handshake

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
