"""Pushed models come on a connection of their own, so that none holds up an alert or a ping."""

import time
from collections.abc import Callable
from typing import Any

from osard.outputs.broker import FOR_MODELS, Connector, Login, Session

SETTLE_SECONDS = 2.5  # waiting alerts go first
TAKEOVER_SECONDS, MOST_TAKEOVERS = 1.0, 2


class ModelFeed:
    """It is open only while the connection for alerts is, since its own pings are so rare."""

    def __init__(self, login: Login, topic: str, on_message: Callable[[Any], None]) -> None:
        self.fault: str | None = None
        self._login, self._topic, self._on_message = login, topic, on_message
        self._connector: Connector | None = None
        self._session: Session | None = None
        self._wanted_since: float | None = None
        self._opened_at = 0.0
        self._takeovers = 0

    def keep_open(self) -> None:
        now = time.monotonic()
        self._wanted_since = self._wanted_since or now
        if self._connector or now - self._wanted_since < SETTLE_SECONDS:
            return
        if self._takeovers >= MOST_TAKEOVERS:
            self.fault = (
                f"pushed models cannot be received: the broker {self._login} allows this user "
                "only one connection; lift that, and restart osard"
            )
            return
        self._opened_at = now
        self._connector = Connector(
            lambda: Session(self._login, self._on_message, terms=FOR_MODELS), self._changed
        )
        self._connector.start()

    def close(self) -> None:
        if self._connector:
            self._connector.stop()
            took_over = time.monotonic() - self._opened_at < TAKEOVER_SECONDS
            self._takeovers = self._takeovers + 1 if took_over else 0
        if session := self._session:
            session.close()
        self._connector = self._session = self._wanted_since = self.fault = None

    def _changed(self, connector: Connector, session: Session | None, fault: str | None) -> None:
        if connector.finished:
            if session:
                session.close()
            return
        self._session, self.fault = session, fault and f"pushed models cannot be received: {fault}"
        if session:
            session.client.subscribe(self._topic, 1)
