"""The thread that owns the journal and the broker's session. Others hand it work through a queue."""

import json
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from osard.core.types import Alert, Clip, Event
from osard.daemon.event_store import EventStore
from osard.daemon.listener import Listener
from osard.outputs.discovery import Announcer
from osard.outputs.hub import Hub
from osard.outputs.levels import Level, LevelSummary
from osard.outputs.outbox import Outbox
from osard.outputs.receipts import Receipts
from osard.outputs.topics import Subscriptions
from osard.outputs.view import View
from osard.storage.journal import Delivery, Record

if TYPE_CHECKING:
    from osard.outputs.broker import Connector, Login, Session
    from osard.outputs.model_feed import ModelFeed

MOST_QUEUED = 500
GOODBYE_SECONDS = 1.0


class Publisher(threading.Thread):
    def __init__(
        self, event_store: EventStore, state_dir: Path, on_message: Callable[[Any], None]
    ) -> None:
        super().__init__(name="publisher", daemon=True)
        self.outbox = Outbox(event_store.journal.update)
        self.turns = self.dropped = self.connections = 0
        self.session: Session | None = None
        self.connector: Connector | None = None
        self._event_store, self._on_message = event_store, on_message
        event_store.post, event_store.send = self.post, self._send
        self._announcer = Announcer(state_dir / "announced.json")
        self._hub = Hub(state_dir / "hub-seen")
        self._receipts = Receipts()
        self._summaries: defaultdict[str, LevelSummary] = defaultdict(LevelSummary)
        self._model_feed: ModelFeed | None = None
        self._outage: str | None = None
        self._work: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._login: Login | None = None
        self._view = View("", {})
        self._topics = Subscriptions()

    @property
    def fault(self) -> str | None:
        if not self.session:
            return self._outage
        complaint = self._receipts.complaint
        if complaint:
            return f"the broker {self._login} {complaint}"
        return self._announcer.shortfall or (self._model_feed.fault if self._model_feed else None)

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

    def configure(self, login: "Login | None", view: View, topics: Subscriptions) -> None:
        if (login, view.name, topics) != (self._login, self._view.name, self._topics):
            self.say_goodbye()
            self._login, self._topics = login, topics
            if login:
                from osard.outputs.broker import Connector, Session
                from osard.outputs.model_feed import ModelFeed

                if topics.model_topic:
                    self._model_feed = ModelFeed(login, topics.model_topic, self._on_message)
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
            changes = self._announcer.changes(view, self._login.config, self.session.fits)
            for topic, payload in changes:
                if topic not in sounding:
                    self._publish(topic, payload, retain=True)

    def greet_hub(self, is_fresh: bool) -> None:
        missed = self._hub.saw_birth(is_fresh)
        if is_fresh:
            self._announce_again(hub_returned=True)
            for topic, payload in missed:
                self.publish(topic, payload)
            self.tick()

    def tick(self) -> None:
        self.outbox.drop_stale()
        if self._receipts.has_relented:
            self._receipts.has_relented = False
            self._announce_again()
            self.outbox.retry_refused()
        if self.session and not self.outbox.is_connected and not self._hub.is_awaited:
            self.outbox.connect(self._publish_from_outbox)
        if self.session and self._model_feed:
            self._model_feed.keep_open()

    def repeat_states(self, levels: Mapping[str, Level], older_seconds: float) -> None:
        for topic in self.outbox.sounding(older_seconds):
            self.publish(topic, "ON")
        for source, level in levels.items():
            self.publish(f"{source}/level", json.dumps(level), qos=0)
            if self._summaries[source].add(level):
                self._publish_summary(source)
        if refused := self._receipts.refused:
            self._announcer.forget_refused(refused)
            self.show(self._view)
            self.publish("status", "online", retain=True)
            self.outbox.retry_refused()

    def publish(self, topic: str, payload: str, retain: bool = False, qos: int = 1) -> int:
        return self._publish(f"{self._view.base}/{topic}", payload, retain, qos)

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
        self.connector = self._outage = None
        self._drop_session()
        self._receipts, self._model_feed = Receipts(), None

    def _publish(self, topic: str, payload: str, retain: bool, qos: int = 1) -> int:
        if not self.session:
            return 0
        number = self.session.publish(topic, payload, retain, qos)
        if qos:
            self._receipts.expect(number, topic, self.session.packet_bytes(topic, payload))
        return number

    def _publish_from_outbox(self, topic: str, payload: str, retain: bool) -> int:
        if topic.partition("/")[2] == "event":
            self._hub.note_alert(topic, payload)
        return self.publish(topic, payload, retain)

    def _publish_summary(self, source: str) -> None:
        if summary := self._summaries[source].latest:
            self.publish(f"{source}/level/summary", json.dumps(summary), qos=0)

    def _announce_again(self, hub_returned: bool = False) -> None:
        self._announcer.forget_sent(hub_returned)
        self.show(self._view)
        self.publish("status", "online", retain=True)
        for topic in self.outbox.sounding():
            self.publish(topic, "ON")
        for source in self._view.sources:
            self._publish_summary(source)

    def _drop_session(self) -> None:
        self.session = None
        self.outbox.connect(None)
        self._receipts.connection_ended()
        if self._model_feed:
            self._model_feed.close()

    def _connection_changed(
        self, connector: "Connector", session: "Session | None", fault: str | None
    ) -> None:
        if connector is not self.connector:
            if session:
                session.close()
            return
        if not session:
            self._outage = fault
            self._drop_session()
            return
        if self._outage and session.login.config.discovery:
            self._hub.expect_birth()
        self.session, self._outage = session, None
        self.connections += 1
        session.largest_bytes = min(session.largest_bytes, self._receipts.largest_bytes)
        # At QoS 1, Mosquitto 2.0 waits for ever for the receipts of what it dropped as too large.
        session.client.subscribe([(topic, 0) for topic in self._topics.topics])
        self._announce_again()
        self.tick()

    def _acknowledge(self, session: "Session", number: int, refusal: str | None) -> None:
        if session is self.session:
            self.outbox.acknowledge(number, refused=bool(refusal))
            self._receipts.settle(number, refusal)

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
