import csv
import io
import zipfile
from datetime import UTC, datetime

import numpy as np
import pytest
import soundfile

from osard.config.schema import ClipsConfig, Config
from osard.config.validation import validate
from osard.core.detector import Detector
from osard.core.scorer import DetectorConfig
from osard.core.types import Alert, Clip, Evidence
from osard.daemon.erasure import erase_events
from osard.daemon.event_store import EventStore
from osard.errors import UserError
from osard.generated import synthetic
from osard.sources.decoding import read_clip
from osard.storage.journal import FILE_NAME, Journal, Record
from rig.journals import fill_journal
from rig.process import until
from support import RATE, laid, noise, shared, tone

MARKUP = "=1<img src=x>"


def seconds_in(flac):
    return soundfile.info(io.BytesIO(flac)).duration


def rows_of(text):
    return [row for row in csv.DictReader(io.StringIO(text)) if float(row["minutes"])]


@pytest.fixture
def stopped(tmp_path):
    """The options that name a daemon which is not running, whose state is in `tmp_path`."""
    (tmp_path / "osard.yaml").write_text("state_dir: .")
    return "--config", tmp_path / "osard.yaml"


def journal_with(folder, *events):
    journal = Journal(folder / FILE_NAME)
    for number, (began, source, label, duration) in enumerate(events):
        journal.add(Record(f"{number}", began.timestamp(), source, label, 1, -20, {}, duration))
    journal.close()


@pytest.mark.parametrize(("max_seconds", "seconds"), [(120, 8 + 28), (15, 8 + 15)])
def test_an_event_is_cut_whole_with_its_lead_in_up_to_the_stated_length(max_seconds, seconds):
    samples = laid(noise(55), (20, tone(28)))
    evidence = Evidence(frozenset(["unknown"]), 8, max_seconds)
    detector = Detector(RATE, DetectorConfig(evidence=evidence), clips=True)
    events = [e for block in np.split(samples, 110) for e in detector.feed(block)]
    whole = next(event for event in events if isinstance(event, Clip) and event.whole)
    assert seconds <= len(whole.samples) / RATE <= min(seconds + 1, 8 + max_seconds)
    first = events[0].start - 8 * RATE
    assert np.array_equal(whole.samples, samples[first : first + len(whole.samples)])


@pytest.mark.parametrize(
    ("case", "kept_seconds"),
    [("plain", [30]), ("speech", [5]), ("over quota", [5]), ("erased", []), ("unchecked", [])],
)
def test_what_stops_a_whole_event_from_being_written(tmp_path, backbone, case, kept_seconds):
    quota = 0.3 if case == "over quota" else 200
    clips = {"keep": True, "labels": ["hum"], "quota_megabytes": quota}
    store = EventStore(Config(state_dir=tmp_path, clips=clips))
    store.post, store.audio.backbone = print, None if case == "unchecked" else backbone
    samples = tone(30, 300, 0.01) + noise(30)
    if case == "speech":
        speech = read_clip(min(shared("data/office/speech").iterdir())).at(RATE)
        samples = laid(samples, (24, speech * 0.3 / np.abs(speech).max()))
    record = store.begin("hall", Alert(1, "hum", 0, 9, 1, -20, {}), 0)
    store.keep("hall", Clip(1, RATE, samples[: 5 * RATE]))
    store.audio.settle(40)
    if case == "erased":
        erase_events(store, [record.id])
    store.keep("hall", Clip(1, RATE, samples, whole=True))
    store.audio.settle(40)
    store.journal.close()
    assert [seconds_in(path.read_bytes()) for path in tmp_path.rglob("*.flac")] == kept_seconds


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"labels": ["dog_bark"]}, "without `keep: true`"),
        ({"keep": True, "labels": []}, "labels is empty"),
        ({"keep": True, "max_seconds": 60}, "max_seconds does nothing without labels"),
    ],
)
def test_settings_that_would_keep_nothing_more_are_refused(keys, words):
    with pytest.raises(UserError, match=words):
        validate(ClipsConfig, keys, "clips")


def test_a_week_of_one_sound_as_a_report(rig, osard, model, tmp_path):
    """The manual's barking, played by knocks: six days from the journal, and the seventh heard."""
    rng = np.random.default_rng(2)
    bout = [(3 + 1.5 * k, synthetic.sound("knock", rng)) for k in range(19)]
    samples = laid(noise(43), *bout, (38, synthetic.sound("whistle", rng)))
    daemon = rig.daemon(
        model=model,
        labels={"knock": {"hold_seconds": 4}},
        clips={"keep": True, "keep_speech": True, "labels": ["knock"]},
    )
    daemon.state.mkdir()
    six_days_ago = datetime.now().timestamp() - 6 * 86_400
    fill_journal(daemon.state / FILE_NAME, 60, six_days_ago, 8640, "knock", {})
    daemon.start().hall.send(samples)
    until(lambda: [e for e in daemon.ask("events", label="whistle")["events"] if e["has_audio"]])
    words = ("report", "knock", "--since", "7d", "--config", daemon.path, "-o")
    osard(*words, tmp_path / "running.zip")
    daemon.terminate()
    osard(*words, tmp_path / "stopped.zip")
    assert len(list(daemon.state.glob("clips/*"))) == 1
    for name in ("running.zip", "stopped.zip"):
        with zipfile.ZipFile(tmp_path / name) as archive:
            [clip] = csv.DictReader(io.StringIO(archive.read("clips.csv").decode()))
            assert 29 < seconds_in(archive.read(clip["file"])) < 32
            rows = rows_of(archive.read("hours.csv").decode())
            assert sum(int(row["events"]) for row in rows) == 61
            assert sum(float(row["minutes"]) for row in rows) == pytest.approx(3.46, abs=0.03)
            page = archive.read("report.html").decode()
            assert "Events: 61." in page and page.count("<svg") == 4

    store = EventStore(Config(state_dir=daemon.state))
    assert seconds_in(store.audio.flac(*store.audio.recent.on_disk())) == 15  # to teach from


def test_minutes_fall_in_local_hours_and_shared_time_counts_once(
    osard, stopped, tmp_path, central_europe
):
    journal_with(
        tmp_path,
        (datetime(2030, 10, 24, 23, 58), "yard", "bark", 300),
        (datetime(2030, 10, 25, 0, 1), "porch", "bark", 180),
        (datetime(2030, 10, 25, 5, 0), "yard", "siren", 60),
        (datetime(2030, 10, 27, 0, 30, tzinfo=UTC), "yard", "bark", 60),  # 02:30, twice over
        (datetime(2030, 10, 27, 1, 30, tzinfo=UTC), "yard", "bark", 30),
    )

    def rows(*more):
        text = osard("report", "bark", *more, *stopped)
        return [" ".join(list(row.values())[1:]) for row in rows_of(text)]

    assert rows() == ["2030-10-24 23 1 2.0", "2030-10-25 0 1 4.0", "2030-10-27 2 2 1.5"]
    assert rows("--source", "porch") == ["2030-10-25 0 1 3.0"]
    assert rows("--until", "2030-10-25") == ["2030-10-24 23 1 2.0"]
    assert rows("--since", "2031-01-01") == []
    assert "2030-10-26" in osard("report", "bark", "--format", "html", *stopped)
    assert "has no such events" in osard("report", "cat", "--format", "html", *stopped)
    assert ".html, .csv or .zip" in osard("report", "bark", "-o", "a.pdf", *stopped, fails=True)


def test_an_earlier_report_is_replaced_only_by_a_new_one(osard, stopped, tmp_path):
    (report := tmp_path / "bark.csv").write_text("earlier")
    assert "not running" in osard("report", "bark", "-o", report, *stopped, fails=True)
    assert report.read_text() == "earlier"
    journal_with(tmp_path, (datetime(2030, 1, 31), "yard", "bark", 60))
    osard("report", "bark", "-o", report, *stopped)
    assert report.read_text().startswith("label,date")


def test_a_report_over_500_000_events_counts_each_and_its_label_stays_text(
    osard, stopped, tmp_path
):
    fill_journal(tmp_path / FILE_NAME, 500_000, 1.9e9, 15, MARKUP, {})
    osard("report", MARKUP, "-o", tmp_path / "all.zip", *stopped)
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        rows, page = rows_of(archive.read("hours.csv").decode()), archive.read("report.html")
    assert sum(int(row["events"]) for row in rows) == 500_000
    assert sum(float(row["minutes"]) for row in rows) == pytest.approx(25_000)
    assert {row["label"] for row in rows} == {f"'{MARKUP}"}
    assert b"<img" not in page and b"=1&lt;img src=x&gt;" in page
