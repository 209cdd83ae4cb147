import time

import pytest

from osard.storage import journal as module
from osard.storage.history import Query, search
from osard.storage.journal import Journal, Record


def add(journal, *labels, **more):
    for label in labels:
        journal.add(
            Record(f"{label}{time.monotonic_ns()}", time.time(), "hall", label, 0.9, -30, **more)
        )


def labels(journal, **query):
    return "".join(record.label for record in search(journal.path, Query(**query)))


@pytest.fixture
def journal(tmp_path):
    journal = Journal(tmp_path / "journal?.sqlite")
    yield journal
    journal.close()


def test_filters_and_pages(journal):
    add(journal, *"abacab")
    assert (labels(journal), labels(journal, label="b"), labels(journal, source="porch")) == (
        "bacaba",
        "bb",
        "",
    )
    assert (
        labels(journal, after=2, limit=2),
        labels(journal, before=3),
        labels(journal, since=time.time() + 1),
    ) == ("ac", "ba", "")


def test_a_journal_that_is_still_being_made_reads_as_empty(journal):
    journal.path.touch()
    assert labels(journal) == ""
    add(journal, "a")
    assert labels(journal) == "a"


def test_it_is_bounded_by_count_and_by_running_time(journal, monkeypatch):
    add(journal, *"abcde")
    journal.prune(keep_days=1, max_events=3)
    assert labels(journal) == "edc"
    monkeypatch.setattr(time, "time", lambda: 4e9)
    journal.prune(keep_days=1, max_events=3)
    assert labels(journal) == "edc"
    monkeypatch.setattr(module, "monotonic", lambda: time.monotonic() + 2 * 86_400)
    add(journal, "f")
    journal.prune(keep_days=1, max_events=3)
    assert labels(journal) == "f"


@pytest.mark.parametrize(("off_seconds", "least_age"), [(3600, 3600), (-3600, float("inf"))])
def test_after_a_reboot_a_waiting_alert_is_as_old_as_the_wall_clock_allows(
    journal, monkeypatch, tmp_path, off_seconds, least_age
):
    add(journal, "a")
    (tmp_path / "boot").write_text("another")
    monkeypatch.setattr(module, "BOOT_ID", tmp_path / "boot")
    monkeypatch.setattr(time, "time", lambda now=time.time(): now + off_seconds)  # noqa: B008
    [record] = Journal(journal.path).unfinished()
    assert time.monotonic() - record.uptime >= least_age
