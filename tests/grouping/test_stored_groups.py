import numpy as np
import pytest

from osard.grouping import stored
from osard.grouping.groups import MOST_MEMBERS, Groups, Reason
from osard.grouping.stored import GroupsFile
from osard.grouping.vectors import Vector
from osard.storage.journal import iso_time


def unit(rng, centre=0, spread=0.002, length=7000):
    """As long as a fingerprint with the backbone."""
    vector = np.random.default_rng(centre + 1).normal(0, length**-0.5, length) + rng.normal(
        0, spread, length
    )
    return vector / np.linalg.norm(vector)


def event(number):
    return {"id": f"{number:016x}", "time": iso_time(1e9 + number), "sounds_like": "Knock, Door"}


def test_counts_times_splits_and_what_was_put_aside_are_read_back(tmp_path):
    groups, rng, count = Groups(), np.random.default_rng(0), MOST_MEMBERS + 6
    for number in range(count + 3):
        groups.add(event(number), unit(rng, max(number - count + 1, 0) // 2), "net")
    groups.split([event(count - 1)["id"]])
    groups.put_aside([event(count + 1)["id"]], Reason.TAUGHT, "version 2")
    GroupsFile(tmp_path / "groups.npz").save(groups)
    again = GroupsFile(tmp_path / "groups.npz").load()
    for each in (groups, again):
        each.bring_back("version 2")
    assert again.listing() == groups.listing()
    often = max(again.listing(), key=lambda group: group["heard"])
    assert (often["heard"], often["first_heard"]) == (count, event(0)["time"])
    assert again.add(event(99), unit(rng, 1), "net")[1] == 3


def test_a_sketch_keeps_likeness():
    rng = np.random.default_rng(0)
    whole = [Vector.of(unit(rng, number % 3, spread=0.012), "") for number in range(30)]
    stored = [Vector("", vector.length, vector.sketched) for vector in whole]
    errors = [
        a.likeness(c) - b.likeness(c) for a, b in zip(whole, stored, strict=True) for c in whole
    ]
    assert 0 < np.std(errors) < 0.04


def test_vectors_from_different_networks_are_never_compared(tmp_path):
    groups, rng = Groups(), np.random.default_rng(0)
    groups.add(event(0), unit(rng), "old")
    GroupsFile(tmp_path / "groups.npz").save(groups)
    again = GroupsFile(tmp_path / "groups.npz").load()
    assert [again.add(event(1), unit(rng), net)[1] for net in ("new", "old")] == [1, 2]


def test_a_busy_day_writes_little_and_a_quiet_place_is_saved_at_once(tmp_path, monkeypatch):
    clock, written = [0.0], []
    monkeypatch.setattr(stored, "monotonic", lambda: clock[0])
    monkeypatch.setattr(stored, "write_atomically", lambda _, data: written.append(len(data)))
    monkeypatch.setattr("osard.grouping.groups.clusters_of", lambda _, pins: np.arange(len(pins)))
    file, groups, rng = GroupsFile(tmp_path / "groups.npz"), Groups(), np.random.default_rng(0)
    for number in range(86_400 // 5):
        clock[0] += 5
        if number < 300:
            groups.add(event(number), unit(rng, spread=9))
        else:  # a full inbox is as large whatever it holds
            groups.mark_unusual("none")
        if file.is_due(groups):
            file.save(groups)
        assert number >= 5 or len(written) == number + 1
    assert max(written) < 300_000  # so a save is due every hour
    assert 5e6 < sum(written) < 10e6


@pytest.mark.parametrize("content", [b"", b"PK\3\4 cut short"])
def test_a_damaged_file_is_set_aside(tmp_path, content):
    (tmp_path / "groups.npz").write_bytes(content)
    file = GroupsFile(tmp_path / "groups.npz")
    assert file.load().listing() == []
    assert "set aside" in file.fault
    assert [path.read_bytes() for path in tmp_path.glob("groups.npz.corrupt-*")] == [content]
