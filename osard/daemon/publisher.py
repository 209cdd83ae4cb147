"""The thread that owns the journal and the broker's session. Others hand it work through a queue."""

import json
import queue
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from osard.core.types import Alert, Clip, Event
from osard.daemon.event_store import EventStore
from osard.daemon.listener import Listener
from osard.outputs.discovery import Announcer
from osard.outputs.outbox import Outbox
from osard.outputs.view import View
from osard.storage.journal import Delivery, Record

if TYPE_CHECKING:
    from osard.outputs.broker import Connector, Login, Session

MOST_QUEUED = 500
GOODBYE_SECONDS = 1.0


class Publisher(threading.Thread):
    def __init__(
        self, event_store: EventStore, announcer: Announcer, on_message: Callable[[Any], None]
    ) -> None:
        super().__init__(name="publisher", daemon=True)
        self.outbox = Outbox(event_store.journal.update)
        self.fault: str | None = None
        self.turns = self.dropped = self.connections = 0
        self.session: Session | None = None
        self.connector: Connector | None = None
        self._event_store, self._announcer, self._on_message = event_store, announcer, on_message
        self._work: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._login: Login | None = None
        self._view = View("", {})
        self._topics: tuple[str, ...] = ()

    @property
    def queued(self) -> int:
        return self._work.qsize()

    def post(self, work: Callable[..., object], *arguments: Any) -> None:
        self._work.put(partial(work, *arguments))

    def offer(self, work: Callable[..., object], *arguments: Any) -> bool:
        """Like `post`, for work that may be dropped."""
        if has_room := self.queued < MOST_QUEUED:
            self.post(work, *arguments)
        return has_room

    def wait_for(self, work: Callable[[], object], seconds: float) -> None:
        done = threading.Event()
        self.post(work)
        self.post(done.set)
        done.wait(seconds)

    def deliver(self, listener: Listener, event: Event, age_seconds: float) -> None:
        """For the classifier: it never waits. An end is never dropped, or its sensor would stay on."""
        source = listener.source.name
        if isinstance(event, Alert):
            if not self.offer(self._begin, source, event, time.monotonic() - age_seconds):
                self.dropped += 1
                listener.unannounced.add(event.number)
        elif isinstance(event, Clip):
            self.offer(self._event_store.keep, source, event)
        elif event.alert.number in listener.unannounced:
            listener.unannounced.remove(event.alert.number)
        else:
            self.post(
                lambda rate: self._send(self._event_store.end(source, event, rate), is_end=True),
                listener.rate,
            )

    def run(self) -> None:
        while True:
            self._work.get()()
            self.turns += 1

    # All that follows runs on this thread.

    def resume(self) -> None:
        """Take up what the last run left: events still open, and alerts that the broker never got."""
        for record in self._event_store.journal.unfinished():
            if record.duration is None:
                record.duration = 0.0
                self._event_store.journal.update(record)
            if record.delivery == Delivery.WAITING:
                self.outbox.add(record, is_end=False)
            if record.delivery <= Delivery.ANNOUNCED:
                self.outbox.add(record, is_end=True)

    def configure(self, login: "Login | None", view: View, topics: tuple[str, ...]) -> None:
        if (login, view.name, topics) != (self._login, self._view.name, self._topics):
            self.say_goodbye()
            self._login, self._topics = login, topics
            if login:
                from osard.outputs.broker import Connector, Session

                self.outbox.max_age_seconds = login.config.max_alert_age_seconds
                new_session = partial(
                    Session,
                    login,
                    self._on_message,
                    partial(self.post, self._acknowledge),
                    f"{view.base}/status",
                )
                self.connector = Connector(
                    new_session, partial(self.post, self._connection_changed)
                )
                self.connector.start()
        self.show(view)

    def show(self, view: View) -> None:
        self._view = view
        if self.session and self._login:
            sounding = {f"{view.base}/{topic}" for topic in self.outbox.sounding()}
            for topic, payload in self._announcer.changes(view, self._login.config):
                if topic not in sounding:
                    self.session.publish(topic, payload, retain=True)

    def announce_again(self, hub_returned: bool = False) -> None:
        self._announcer.forget_sent(hub_returned)
        self.show(self._view)
        self.publish("status", "online", retain=True)
        self.repeat_states({}, 0)

    def repeat_states(self, levels: dict[str, dict[str, float]], older_seconds: float) -> None:
        for topic in self.outbox.sounding(older_seconds):
            self.publish(topic, "ON")
        for source, level in levels.items():
            self.publish(f"{source}/level", json.dumps(level), qos=0)

    def publish(self, topic: str, payload: str, retain: bool = False, qos: int = 1) -> int:
        return (
            self.session.publish(f"{self._view.base}/{topic}", payload, retain, qos)
            if self.session
            else 0
        )

    def say_goodbye(self) -> None:
        """A clean disconnect sends no will, so the box says itself that it is going."""
        if self.connector:
            self.connector.stop()
        if session := self.session:
            for topic in self.outbox.sounding():
                self.publish(topic, "OFF", retain=True)
            for source in self._view.sources:
                self.publish(f"{source}/status", "offline", retain=True)
            session.close(f"{self._view.base}/status", GOODBYE_SECONDS)
        self.session = self.connector = self.fault = None
        self.outbox.connect(None)

    def _connection_changed(
        self, connector: "Connector", session: "Session | None", fault: str | None
    ) -> None:
        if connector is not self.connector:
            if session:
                session.close()
            return
        self.session, self.fault = session, fault
        self.outbox.connect(None)
        if session:
            self.connections += 1
            session.client.subscribe([(topic, 1) for topic in self._topics])
            self.announce_again()
            self.outbox.connect(self.publish)

    def _acknowledge(self, session: "Session", number: int) -> None:
        if session is self.session:
            self.outbox.acknowledge(number)

    def _begin(self, source: str, alert: Alert, began_uptime: float) -> None:
        self._send(self._event_store.begin(source, alert, began_uptime), is_end=False)

    def _send(self, record: Record | None, is_end: bool) -> None:
        if record is None or record.delivery > Delivery.ANNOUNCED:
            return
        if self._login:
            self.outbox.add(record, is_end)
        elif not is_end:
            print(json.dumps(record.alert()), flush=True)
            record.delivery = Delivery.DELIVERED
            self._event_store.journal.update(record)
