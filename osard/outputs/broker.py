"""The connection to the MQTT broker.

Each attempt uses a new paho client. One that reconnects by itself would resend, however much
later, what it still holds, and would not say why a connection failed.
"""

import secrets
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion

from osard.config.schema import MqttConfig, read_secret
from osard.errors import UserError

KEEPALIVE_SECONDS = 5
TIMEOUT_SECONDS = 5.0
RETRY_SECONDS = (0.2, 0.5, 1.0, 2.0, 3.0)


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
        context = ssl.create_default_context(cafile=self.config.ca_file)
        if self.config.cert_file:
            context.load_cert_chain(self.config.cert_file, self.config.key_file, password="")
        return context


class Session:
    """One connection. The callbacks run on paho's thread, which an exception would kill."""

    def __init__(
        self,
        login: Login,
        on_message: Callable[[MQTTMessage], None],
        on_ack: Callable[["Session", int], None] = lambda session, number: None,
        will_topic: str | None = None,
    ) -> None:
        self.login = login
        self.lost = threading.Event()
        self._answered = threading.Event()
        self._refusal: str | None = "did not answer as an MQTT broker; check the port and `tls`"
        # Boxes with one name must not throw each other off the broker, or neither could say so.
        self.client = Client(
            CallbackAPIVersion.VERSION2, f"osard-{secrets.token_hex(8)}", reconnect_on_failure=False
        )
        self.client.connect_timeout = TIMEOUT_SECONDS
        self.client.on_connect, self.client.on_disconnect = self._on_connect, self._on_disconnect
        self.client.on_message = lambda client, data, message: on_message(message)
        self.client.on_publish = lambda client, data, number, reason, properties: on_ack(
            self, number
        )
        if login.config.username:
            self.client.username_pw_set(login.config.username, login.password)
        if will_topic:
            self.client.will_set(will_topic, "offline", qos=1, retain=True)

    def open(self) -> None:
        try:
            if context := self.login.tls_context():
                self.client.tls_set_context(context)
            self.client.connect(*self.login.config.address, keepalive=KEEPALIVE_SECONDS)
        except ssl.SSLCertVerificationError as error:
            raise UserError(
                f"the broker {self.login} has an untrusted certificate "
                f"({error.verify_message}); name its issuer in mqtt.ca_file"
            ) from None
        except (OSError, UnicodeError) as error:
            raise UserError(
                f"the broker {self.login} is unreachable: "
                f"{getattr(error, 'strerror', None) or error}"
            ) from None
        self.client.loop_start()
        self._answered.wait(TIMEOUT_SECONDS)
        if refusal := self._refusal:
            self.close()
            raise UserError(f"the broker {self.login} {refusal}")

    def publish(self, topic: str, payload: str | bytes, retain: bool = False, qos: int = 1) -> int:
        return self.client.publish(topic, payload, qos, retain).mid

    def close(self, status_topic: str | None = None, wait_seconds: float = 0) -> None:
        """Does not wait for paho's thread, which a frozen broker can block."""
        if status_topic:
            with suppress(RuntimeError):  # paho's word for a lost connection
                self.client.publish(status_topic, "offline", 1, True).wait_for_publish(wait_seconds)
        self.client.disconnect()

    def _on_connect(
        self, client: Client, data: Any, flags: Any, reason: Any, properties: Any
    ) -> None:
        if not reason.is_failure:
            self._refusal = None
        elif reason.value in (134, 135):
            self._refusal = "refused the user name or password"
        else:
            self._refusal = f"refused the connection: {reason}"
        self._answered.set()

    def _on_disconnect(self, *details: Any) -> None:
        # These tie the session and its client in a cycle, which would keep paho's sockets open.
        self.client.on_connect = self.client.on_disconnect = self.client.on_publish = None
        self.lost.set()
        self._answered.set()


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
