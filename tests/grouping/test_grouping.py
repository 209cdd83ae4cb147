import numpy as np
import pytest
from scipy.cluster import hierarchy

import accuracy
from osard.core.framing import FRAME_RATE
from osard.evaluation.scenes import compose
from osard.grouping import groups as grouping
from osard.grouping.clustering import in_context, ward
from osard.grouping.groups import Groups
from osard.grouping.likeness import fingerprint
from osard.sources.decoding import read_clip
from osard.storage.clips import Audio
from support import RATE, scene, shared


def near(centre, rng, spread=0.03):
    vector = np.eye(64)[centre] + rng.normal(0, spread, 64)
    return vector / np.linalg.norm(vector)


def members(groups):
    return sorted([event["id"] for event in group["events"]] for group in groups.listing())


def test_ward_equals_scipys():
    rng = np.random.default_rng(0)
    vectors = np.array([near(number % 5, rng, 0.12) for number in range(80)])
    ours = ward(vectors @ vectors.T, np.zeros(80, int), -1, 1)
    theirs = hierarchy.fcluster(hierarchy.ward(vectors), np.sqrt(2), "distance")
    assert 5 <= len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True))) < 40


def test_sounds_that_others_link_grow_alike_and_a_stranger_does_not():
    angles = np.linspace(0, np.pi / 2, 12)
    chain = np.c_[np.cos(angles), np.sin(angles), np.zeros((12, 98))]
    vectors = np.r_[chain, np.eye(100)[2:]]
    likeness = in_context(vectors @ vectors.T)
    assert likeness[0, 11] > 0.15  # the chain's ends have nothing in common
    assert np.allclose(likeness[12:], np.eye(110)[12:])


def test_an_id_stays_with_the_sounds_that_were_announced_with_it(monkeypatch):
    groups, rng = Groups(), np.random.default_rng(0)
    clusters = iter([[0], [0, 0], [0, 0, 2], [0, 0, 2, 2], [0] * 5, [0, 0, 2, 2, 0, 2]])
    monkeypatch.setattr(grouping, "clusters_of", lambda likeness, pins: np.array(next(clusters)))
    first, _, second, _, merged, parted = (
        groups.add({"id": name}, near(0, rng))[0] for name in "abcdef"
    )
    assert first != second
    assert (merged, parted) == (first, second)
    assert groups.events_of(second) == ["c", "d", "f"]


def test_a_sound_that_repeats_keeps_its_group_and_crowds_out_no_other():
    groups, rng = Groups(), np.random.default_rng(0)
    rare, _ = groups.add({"id": "rare"}, near(0, rng))
    answers = [groups.add({"id": str(number)}, near(1, rng)) for number in range(400)]
    assert answers == [(answers[0][0], heard) for heard in range(1, 401)]
    assert groups.add({"id": "again"}, near(0, rng)) == (rare, 2)


def test_a_group_sounds_like_most_of_its_members():
    groups, rng = Groups(), np.random.default_rng(0)
    for number, guess in enumerate(["Chicken, Fowl", "Knock, Door", "Thump, Door", "Door, Knock"]):
        groups.add({"id": number, "sounds_like": guess}, near(0, rng))
    groups.add({"id": "without YAMNet"}, near(1, rng))
    assert [group["sounds_like"] for group in groups.listing()] == ["", "Door, Knock"]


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


@pytest.mark.parametrize("rate", [8000, 16_000, 48_000])
@pytest.mark.parametrize("with_yamnet", [True, False])
def test_three_of_each_sound_make_a_group_each(request, with_yamnet, rate):
    backbone = request.getfixturevalue("backbone") if with_yamnet else None
    names = ["doorbell", "knock", "rattle"] * 3
    alerts, groups = accuracy.alerts_with_looks(Audio(scene(*names), RATE).at(rate), rate), Groups()
    for name, alert in zip(names, alerts, strict=True):
        groups.add({"id": name}, fingerprint(alert.look, backbone))
    assert members(groups) == [[name] * 3 for name in names[:3]]


def test_one_sound_heard_often_at_many_levels_stays_one_group(yamnet, tmp_path):
    data, groups = accuracy.Data(shared("data"), tmp_path), Groups()
    bell = read_clip(min(shared("data/office/phone").iterdir()))
    background, room = data.recordings("backgrounds")[0], data.recordings("rooms")[0]
    heard = compose(
        [("bell", bell)] * 100, background, [room], np.random.default_rng(0), room_share=1
    )
    alerts = accuracy.alerts_with_looks(heard.samples, FRAME_RATE)
    answers = [groups.add({"id": a.number}, fingerprint(a.look, data.backbone)) for a in alerts]
    assert answers == [(answers[0][0], count) for count in range(1, 101)]


def test_office_sounds_make_few_and_pure_groups(yamnet, tmp_path):
    """The first three scenes of tools/accuracy.py: one in each room."""
    data = accuracy.Data(shared("data"), tmp_path)
    background = data.recordings("backgrounds")[0]
    figures = [
        accuracy.group_figures(
            accuracy.unknown_sounds(data, "office", background, room, seed), data.backbone
        )[0]
        for seed, room in enumerate(data.recordings("rooms"))
    ]
    purity, groups = np.mean(figures, axis=0)
    assert purity >= 0.9
    assert groups <= 3 * 11
