import numpy as np
import pytest
import soundfile

from osard.daemon.incidents import Incidents
from osard.generated import synthetic
from osard.storage.journal import Record
from support import RATE, laid, noise


@pytest.mark.parametrize(
    ("alerts", "expected"),
    [
        ("hall knock 0 1, porch knock 0.3 1, yard knock -0.2 1", "000"),
        ("hall knock 0 1, porch knock 3 1", "01"),
        ("hall knock 0 1, hall knock 1.5 1", "01"),
        ("hall knock 0 1, porch whistle 0 1", "01"),
        ("hall knock 0 1, porch unknown 0.2 1", "00"),
        ("hall unknown 0 1, porch knock 0 1, yard whistle 0 1", "002"),
        ("hall siren 0 open, porch siren 20 2, porch siren 40 2", "000"),
        ("hall unknown 0 open, porch unknown 20 1", "01"),
        ("hall unknown 0 1, hall unusual 0 1", "00"),
        ("hall knock 0 1, hall knock 3 1, porch knock 0.1 1, porch knock 3.1 1", "0101"),
    ],
)
def test_which_alerts_are_one_incident(alerts, expected):
    """Each alert is a source, a label, a start and a duration; its id is its place in the list."""
    incidents, found = Incidents(), ""
    for number, alert in enumerate(alerts.split(", ")):
        source, label, start, duration = alert.split()
        record = Record(str(number), 0, source, label, 1, -20, uptime=float(start))
        found += incidents.join(record)
        if duration != "open":
            incidents.leave(record, float(duration))
    assert found == expected


def test_two_microphones_share_an_incident_and_its_ends_name_the_louder(rig, model, tmp_path):
    rng = np.random.default_rng(3)
    knock, whistle = (synthetic.sound(name, rng) for name in ("knock", "whistle"))
    for name, gains in {"hall": (1, 0.3), "porch": (0.3, 1)}.items():
        samples = laid(noise(9), (2, gains[0] * knock), (5, gains[1] * whistle))
        soundfile.write(tmp_path / f"{name}.wav", samples, RATE)
    broker = rig.broker().start()
    subscriber = rig.subscriber(broker)
    sources = {name: {"file": tmp_path / f"{name}.wav"} for name in ("hall", "porch")}
    rig.daemon(model=model, mqtt=broker.config, sources=sources).start()
    ends, alerts = subscriber.alerts(4, "osard/+/+/event/end"), subscriber.alerts(4)
    incidents = {alert["id"]: alert["incident"] for alert in alerts}
    assert len(incidents) == 4 and len(set(incidents.values())) == 2
    assert all(end["incident"] == incidents[end["id"]] for end in ends)
    assert len({(end["event_type"], end["incident"]) for end in ends}) == 2
    assert {(end["event_type"], end["loudest"]) for end in ends} == {
        ("knock", "hall"),
        ("whistle", "porch"),
    }
