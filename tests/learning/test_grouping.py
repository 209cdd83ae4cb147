import numpy as np
from scipy.cluster import hierarchy

from osard.learning import grouping
from osard.learning.grouping import Groups, ward


def near(centre, rng, spread=0.03):
    vector = np.eye(64)[centre] + rng.normal(0, spread, 64)
    return vector / np.linalg.norm(vector)


def members(groups):
    return sorted([event["id"] for event in group["events"]] for group in groups.listing())


def test_ward_equals_scipys(monkeypatch):
    monkeypatch.setattr(grouping, "LEAST_LIKENESS", -1)
    rng = np.random.default_rng(0)
    vectors = np.array([near(number % 5, rng, 0.12) for number in range(80)])
    ours = ward(vectors @ vectors.T, np.zeros(80, int))
    theirs = hierarchy.fcluster(
        hierarchy.ward(vectors), np.sqrt(2 * grouping.MOST_SPREAD), "distance"
    )
    assert 5 <= len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True))) < 40


def test_a_sound_that_repeats_keeps_its_group_and_crowds_out_no_other():
    groups, rng = Groups(), np.random.default_rng(0)
    rare, _ = groups.add({"id": "rare"}, near(0, rng))
    answers = [groups.add({"id": str(number)}, near(1, rng)) for number in range(400)]
    assert answers == [(answers[0][0], heard) for heard in range(1, 401)]
    assert groups.add({"id": "again"}, near(0, rng)) == (rare, 2)


def test_memory_is_bounded():
    groups, rng = Groups(), np.random.default_rng(0)
    for number in range(300):
        groups.add({"id": str(number)}, near(0, rng, 9))
    assert sum(map(len, members(groups))) == grouping.MOST_SOUNDS


def test_a_split_lasts():
    groups, rng = Groups(), np.random.default_rng(0)
    for name in "abcd":
        groups.add({"id": name}, near(0, rng))
    name = groups.split(["b", "d"])
    groups.add({"id": "e"}, near(1, rng))
    assert members(groups) == [["a", "c"], ["b", "d"], ["e"]]
    assert groups.events_of(name) == ["b", "d"]
