import json
import time
from itertools import count

import pytest

from osard.outputs import outbox as module
from osard.outputs.outbox import MOST_IN_FLIGHT, Outbox
from osard.storage.journal import Delivery, Record


class Broker:
    """Takes notes, and acknowledges only when it is told to."""

    def __init__(self, outbox):
        self.messages, self._outbox, self._numbers, self._open = [], outbox, count(1), []
        outbox.connect(self.publish)

    def publish(self, topic, payload, retain):
        self.messages.append((topic.removeprefix("hall/"), payload, retain))
        self._open.append(number := next(self._numbers))
        return number

    def acknowledge_all(self, refusing=()):
        while self._open:
            number = self._open.pop(0)
            self._outbox.acknowledge(number, refused=self.messages[number - 1][0] in refusing)

    def ids(self, topic="event"):
        return [json.loads(payload)["id"] for name, payload, _ in self.messages if name == topic]

    def states(self, label="knock"):
        return [(text, kept) for name, text, kept in self.messages if name == f"sound/{label}"]


@pytest.fixture
def saved():
    return []


@pytest.fixture
def outbox(saved):
    outbox = Outbox(lambda record: saved.append((record.id, record.delivery)))
    outbox.max_age_seconds = 120
    return outbox


def begin(outbox, name, label="knock", seconds_ago=0):
    record = Record(name, 0, "hall", label, 0.9, -20, uptime=time.monotonic() - seconds_ago)
    outbox.add(record, is_end=False)
    return record


def end(outbox, record):
    record.duration = 1.0
    outbox.add(record, is_end=True)
    return record


def test_an_event_is_delivered_only_once_it_is_acknowledged(outbox, saved):
    broker = Broker(outbox)
    end(outbox, begin(outbox, "a"))
    topics = [topic for topic, *_ in broker.messages]
    assert topics == ["event", "sound/knock", "event/end", "sound/knock"]
    assert broker.states() == [("ON", False), ("OFF", True)]
    assert (len(outbox), saved) == (2, [])
    broker.acknowledge_all()
    assert (len(outbox), saved) == (0, [("a", Delivery.ANNOUNCED), ("a", Delivery.DELIVERED)])


def test_a_backlog_goes_out_in_order_a_few_at_a_time(outbox):
    names = [begin(outbox, str(number)).id for number in range(35)]
    broker = Broker(outbox)
    assert broker.ids() == names[:MOST_IN_FLIGHT]
    broker.acknowledge_all()
    assert broker.ids() == names


def test_what_was_not_acknowledged_goes_first_on_the_next_connection(outbox):
    first = Broker(outbox)
    begin(outbox, "a")
    first.acknowledge_all()
    begin(outbox, "b")
    begin(outbox, "c")
    outbox.connect(None)
    begin(outbox, "d")
    assert Broker(outbox).ids() == ["b", "c", "d"]


def test_a_sensor_is_on_until_the_last_of_its_events_ends(outbox):
    broker = Broker(outbox)
    first, second = begin(outbox, "a"), begin(outbox, "b")
    end(outbox, begin(outbox, "c", "bell"))
    end(outbox, first)
    assert outbox.sounding() == ["hall/sound/knock"]
    assert ("OFF", True) not in broker.states()
    end(outbox, second)
    assert (outbox.sounding(), broker.states()[-1]) == ([], ("OFF", True))


def test_only_a_long_sound_has_its_state_repeated(outbox):
    Broker(outbox)
    begin(outbox, "a", "alarm", seconds_ago=30)
    begin(outbox, "b")
    assert outbox.sounding(10) == ["hall/sound/alarm"]


@pytest.mark.parametrize("swept", [False, True])
def test_an_old_event_is_marked_and_counted_and_never_sent(outbox, saved, swept, caplog):
    end(outbox, begin(outbox, "old", seconds_ago=200))
    begin(outbox, "new", "bell")
    if swept:
        outbox.drop_stale()
        assert len(outbox) == 1
    broker = Broker(outbox)
    assert (broker.ids(), broker.ids("event/end"), broker.states()) == (["new"], [], [])
    assert (outbox.expired, saved) == (1, [("old", Delivery.EXPIRED)])
    assert "hall: the knock alert old expired" in caplog.text


@pytest.mark.parametrize("duration", [None, 3590], ids=["still ringing", "just over"])
def test_an_alarm_that_rang_through_the_outage_does_not_expire(outbox, duration):
    begin(outbox, "a", "alarm", seconds_ago=3600).duration = duration
    outbox.drop_stale()
    broker = Broker(outbox)
    assert (broker.ids(), broker.states("alarm"), outbox.expired) == (["a"], [("ON", False)], 0)


def test_a_refused_alert_waits_holds_up_no_other_and_rings_its_sensor_once(outbox, saved):
    broker = Broker(outbox)
    end(outbox, begin(outbox, "a"))
    for _ in range(3):
        broker.acknowledge_all(refusing=["event"])
        assert (saved, len(outbox)) == ([], 2)
        outbox.retry_refused()
    broker.acknowledge_all(refusing=["event"])
    begin(outbox, "b", "bell")
    broker.acknowledge_all()
    outbox.retry_refused()
    broker.acknowledge_all()
    assert [(name, delivery.name) for name, delivery in saved] == [
        ("b", "ANNOUNCED"),
        ("a", "ANNOUNCED"),
        ("a", "DELIVERED"),
    ]
    assert broker.states() == [("ON", False), ("OFF", True)]


def test_the_end_of_an_announced_event_is_sent_however_late(outbox):
    broker = Broker(outbox)
    record = begin(outbox, "a")
    broker.acknowledge_all()
    outbox.connect(None)
    record.uptime -= 3600
    end(outbox, record)
    outbox.drop_stale()
    broker = Broker(outbox)
    assert (broker.ids("event/end"), broker.states()) == (["a"], [("OFF", True)])


def test_the_oldest_that_is_over_makes_way_when_too_many_wait(outbox, monkeypatch):
    monkeypatch.setattr(module, "MOST_WAITING", 5)
    begin(outbox, "ringing", "alarm")
    for name in "abc":
        end(outbox, begin(outbox, name))
    broker = Broker(outbox)
    assert (broker.ids(), broker.ids("event/end"), outbox.expired) == (
        ["ringing", "b", "c"],
        ["b", "c"],
        1,
    )
