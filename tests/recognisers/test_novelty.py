import json

import numpy as np
import pytest
import soundfile

from osard.assembly.usual import UsualSounds
from osard.generated import devices, synthetic
from osard.recognisers import novelty
from osard.recognisers.everyday import unit
from osard.recognisers.novelty import HOUR, MINUTE, Novelty
from support import RATE, heard, laid, listening_to, noise

DAY, SIZE = 24 * HOUR, 320
RNG = np.random.default_rng(0)
KINDS = unit(RNG.normal(size=(20, SIZE)))
USUAL, GLASS, BIN_LORRY = KINDS[:8], KINDS[8], KINDS[9]


def like(kind, rng=RNG):
    return unit(kind + rng.normal(0, 0.02, SIZE)).astype("f4")


def live(memory, seconds, every=60):
    """How many of the usual sounds were unusual."""
    alerts = 0
    for _ in range(int(seconds // every)):
        memory.pass_time(every)
        alerts += memory.hear(like(USUAL[RNG.integers(len(USUAL))])) >= 0.5
    return alerts


@pytest.fixture
def settled():
    memory = Novelty(None)
    live(memory, DAY, every=300)
    return memory


def test_it_settles_before_it_alerts_and_says_how_far_it_is():
    memory = Novelty(None)
    assert live(memory, 10 * MINUTE, every=10) == 0
    assert (memory.settled, memory.hear(like(KINDS[10]))) == (0.5, 0)
    assert live(memory, HOUR, every=10) == 0
    assert memory.settled == 1
    assert memory.hear(like(GLASS)) > 0.9


def test_one_break_in_does_not_make_the_next_one_usual(settled):
    for _ in range(2):
        scores = []
        for _ in range(60):
            settled.pass_time(10)
            scores.append(settled.hear(like(GLASS)))
        assert scores[0] > 0.5 > max(scores[1:])
        live(settled, 2 * HOUR)


def test_what_recurs_becomes_usual_and_is_forgotten_after_weeks_without_it(settled):
    alerts = []
    for days in (1, 1, 1, 1, 7, 30):
        live(settled, days * DAY, every=2 * HOUR)
        alerts.append(settled.hear(like(BIN_LORRY)) >= 0.5)
    assert alerts == [True, True, True, False, False, True]


def test_a_flood_of_common_sounds_pushes_out_no_rare_one(settled, monkeypatch):
    for _ in range(3):
        live(settled, HOUR)
        settled.hear(like(BIN_LORRY))
    monkeypatch.setattr(novelty, "MOST_SOUNDS", len(settled.arrays()["times"]))
    live(settled, DAY, every=40)
    assert len(settled.arrays()["times"]) == novelty.MOST_SOUNDS
    assert settled.hear(like(BIN_LORRY)) < 0.5


def test_a_place_where_every_sound_is_new_raises_few_alerts():
    memory, alerts = Novelty(None), 0
    for _ in range(12 * 60):
        memory.pass_time(MINUTE)
        alerts += memory.hear(like(0 * GLASS)) >= 0.5
    assert alerts < 12 * 12


def test_it_survives_a_restart_and_can_be_erased(tmp_path):
    before = UsualSounds(tmp_path)
    live(before.own("hall/1", Novelty(None)), 2 * HOUR)
    before.save()
    after = UsualSounds(tmp_path)
    hall, porch = (after.own(name, Novelty(None)) for name in ("hall/1", "porch"))
    assert (after.settled("hall/1"), after.settled("porch"), porch is hall) == (1, 0, False)
    assert (live(hall, HOUR), hall.hear(like(GLASS)) > 0.5) == (0, True)
    after.erase(None)
    after.save()
    assert (after.settled("hall/1"), list(tmp_path.iterdir())) == (0, [])


def test_a_damaged_memory_is_reported_and_learnt_again(tmp_path):
    before = UsualSounds(tmp_path)
    live(before.own("hall", Novelty(None)), HOUR)
    before.save()
    next(tmp_path.iterdir()).write_bytes(b"PK\3\4 cut short")
    after = UsualSounds(tmp_path)
    assert (after.own("hall", Novelty(None)).settled, "learns" in after.fault) == (0, True)


def knocks_and_then(sound):
    rng = np.random.default_rng(0)
    knocks = [(5 + 30 * k, synthetic.sound("knock", rng, rng.uniform(0.1, 0.3))) for k in range(44)]
    return laid(noise(1340), *knocks, (1310, sound))


@pytest.mark.parametrize("with_backbone", [True, False])
def test_a_new_sound_is_unusual_beside_unknown(request, with_backbone):
    backbone = request.getfixturevalue("backbone") if with_backbone else None
    samples = knocks_and_then(0.1 * devices.siren(np.random.default_rng(0))[: 2 * RATE])
    events = heard(samples, listening_to("unusual", backbone=backbone))
    assert [label for label, *_ in events] == ["unknown"] * 45 + ["unusual"]
    assert events[-1][1] == events[-2][1] == pytest.approx(1310, abs=0.1)


def test_a_taught_sound_is_not_unusual_and_each_file_is_a_new_place(osard, model, tmp_path):
    rng = np.random.default_rng(1)
    late = laid(
        noise(1240), (1210, synthetic.sound("whistle", rng)), (1230, synthetic.sound("rattle", rng))
    )
    soundfile.write(tmp_path / "late.wav", late, RATE)
    soundfile.write(tmp_path / "early.wav", laid(noise(9), (3, noise(1, 0.1, seed=1))), RATE)
    lines = osard("detect", tmp_path / "late.wav", tmp_path / "early.wav", "--model", model)
    labels = [json.loads(line)["label"] for line in lines.splitlines()]
    assert labels == ["whistle", "unknown", "unusual", "unknown"]
