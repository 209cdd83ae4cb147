import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

from osard.errors import UserError
from osard.evaluation import experiments
from osard.evaluation.metrics import Outcomes, figures_of
from osard.evaluation.scenes import Score, Span
from osard.evaluation.splits import openness, splits_of
from osard.learning.head import HeadLearner
from osard.recognisers.recipe import COMPARED_METHODS
from osard.storage.models import ClipEntry
from support import RATE, TAUGHT, noise, shared, write_clips

CLIPS = [
    ClipEntry(f"{label}{k}", label, f"{label}/{k}.wav", f"{label}-{k // 2}")
    for label in "abc"
    for k in range(20)
]


@pytest.fixture
def clips(tmp_path, monkeypatch):
    monkeypatch.setattr(HeadLearner, "strangers", 60)
    monkeypatch.setattr("osard.learning.head.TAKES_IN_ALL", 60)
    return write_clips(tmp_path / "clips", *TAUGHT, "rattle", count=3)


def test_openness_gives_table_5_3():
    assert [round(openness(*row), 3) for row in [(5, 6, 9), (4, 6, 4), (6, 6, 4), (3, 6, 9)]] == [
        0.31,
        0.293,
        0.134,
        0.465,
    ]


def test_folds_are_stratified_and_keep_recordings_whole():
    splits = splits_of(CLIPS, seed=0)
    assert sorted(clip.id for _, test in splits for clip in test) == sorted(
        clip.id for clip in CLIPS
    )
    for training, test in splits:
        assert sorted(clip.label for clip in test) == sorted("abc" * 4)
        assert not {clip.recording for clip in training} & {clip.recording for clip in test}
    with pytest.raises(UserError, match="single recording"):
        splits_of([replace(clip, recording="one") for clip in CLIPS], 0)


def test_a_fold_list_is_followed_unless_it_cuts_a_recording(tmp_path):
    path = tmp_path / "folds.csv"
    path.write_text("filename,fold\n" + "".join(f"{k}.wav,{k // 10}\n" for k in range(20)))
    assert [{clip.name[2:] for clip in test} for _, test in splits_of(CLIPS, 0, path)][1] == {
        f"{k}.wav" for k in range(10, 20)
    }
    path.write_text("".join(f"{k}.wav\t{k % 2}\n" for k in range(20)))
    with pytest.raises(UserError, match="cuts of one recording"):
        splits_of(CLIPS, 0, path)


def test_figures_of_a_small_example():
    truth, said = (
        np.array([{"?": "unknown"}.get(c, c) for c in text]) for text in ("aaabb???", "ab?bbaa?")
    )
    figures = figures_of(Outcomes(truth, said, np.array([9, 8, 2, 7, 6, 5, 4, 1])))
    assert (figures["misclassified"], figures["false_unknown"], figures["false_known"]) == (1, 1, 2)
    assert (figures["accuracy"], figures["aeer"], figures["auroc"]) == pytest.approx(
        (4 / 8, 3 / 8, 13 / 15)
    )
    assert (figures["macro_f1"], figures["reduced_f1"]) == pytest.approx(
        ((2 / 6 + 4 / 5 + 2 / 5) / 3, 8 / 11)
    )


def test_every_wrong_label_in_a_scene_counts():
    score = Score()
    alerts = [
        Span("a", 1, 2, 1.3),
        Span("b", 1.5, 2, 1.8),
        Span("a", 5, 6, 5.3),
        Span("a", 20, 21, 20.3),
    ]
    score.add([Span("a", 1, 2), Span("unknown", 5, 6), Span("b", 9, 10)], alerts)
    assert score.f1_by_label() == {"a": 0.5, "b": 0, "unknown": 0}
    assert +score.errors == {"confused": 1, "unknown_accepted": 1, "missed": 1, "stray": 1}


def test_with_shuffled_labels_results_fall_to_chance(osard, tmp_path):
    labels, rng = ["knock", "phone", "speech", "keyboard"], np.random.default_rng(0)
    paths = [path for label in labels for path in sorted((shared("data/office") / label).iterdir())]
    f1 = {}
    for name, order in (("true", range(80)), ("shuffled", rng.permutation(80))):
        for path, at in zip(paths, order, strict=True):
            (tmp_path / name / labels[at // 20]).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tmp_path / name / labels[at // 20])
        result = json.loads(osard("evaluate", tmp_path / name, "--method", "evm", "--json"))
        f1[name] = result["event"]["macro_f1"], result["frame"]["macro_f1"]
    assert f1["true"][0] > 0.9
    assert max(f1["shuffled"]) < 0.25 + 0.13


def test_training_sees_neither_the_test_fold_nor_the_unknown_classes(
    osard, clips, tmp_path, monkeypatch
):
    fit, seen = HeadLearner.fit, []
    monkeypatch.setattr(
        HeadLearner, "fit", lambda self, data, **more: seen.append(data) or fit(self, data, **more)
    )
    report = tmp_path / "report.html"
    result = json.loads(
        osard("evaluate", clips, "--known", 3, "--draws", 1, "--sweep", "--json", "--html", report)
    )
    assert [sorted(data.labels) for data in seen] == result["known_classes"] * 3
    assert {len({take.recording for take in data.takes if take.label >= 0}) for data in seen} == {6}
    assert (result["openness"], result["event"]["count"]) == (0.074, 12)
    assert result["event"]["macro_f1"] > 0.8
    assert (result["sweep"][0]["openness"], result["sweep"][-1]["openness"]) == (
        0,
        pytest.approx(0.5, abs=0.05),
    )
    assert re.findall(r'src="(\w+):', report.read_text()) == ["data"] * 5


def test_the_thesis_protocol_tunes_each_fold_on_the_others_alone():
    def clip(label, score, fold):
        return experiments.Tested(label, ("a",), np.full((5, 1), score), fold)

    tested = [clip("a", 0.9, 0), clip("new", 0.7, 0), clip("a", 0.4, 1), clip("new", 0.1, 1)]
    accepted = [c.scores.min() >= 0.5 for c in experiments.with_unknowns_in_view(tested)]
    assert accepted == [True, True, False, False]
    accepted = [
        c.scores.min() >= 0.5
        for c in experiments.with_unknowns_in_view(
            [*tested[:2], clip("a", 0.9, 1), clip("new", 0.7, 1)]
        )
    ]
    assert accepted == [True, False, True, False]


def test_both_protocols_are_shown_for_the_papers_own_variant(osard, clips):
    command = ["evaluate", clips, "--method", "evm", "--known", 3, "--draws", 2]
    own = json.loads(osard(*command, "--json"))
    assert (own["variant"], own["protocol"]) == ("paper", "own")
    assert own["event_macro_f1_deviation"] == pytest.approx(
        np.std(own["event_macro_f1_by_draw"], ddof=1), abs=1e-3
    )
    rows = re.findall(r"\n(own|thesis) +(\S+)", osard(*command, "--protocol", "thesis"))
    assert [name for name, _ in rows] == ["own", "thesis"]
    assert float(rows[0][1]) == pytest.approx(own["event"]["macro_f1"], abs=1e-3)


@pytest.mark.parametrize("method", COMPARED_METHODS)
def test_each_comparison_method_names_known_sounds(osard, clips, method, monkeypatch):
    monkeypatch.setattr("osard.learning.frame_learner.FrameLearner.most_frames", 500)
    monkeypatch.setattr("osard.learning.frame_learner.SEARCH_FRAMES", 300)
    result = json.loads(
        osard("evaluate", clips, "--method", method, "--known", 3, "--draws", 1, "--json")
    )
    assert result["event"]["misclassified"] == 0
    assert result["event"]["macro_f1"] > 0.6


def test_classes_added_one_at_a_time(osard, clips):
    table = osard(
        "evaluate", clips, "--method", "evm", "--incremental", "--increment", "iomsvm-knn"
    )
    assert min(map(float, table.splitlines()[-1].split()[1:])) > 0.7
    assert re.search(r"\n4 +1 .*\nall at once +1\n", table)


def test_scenes_over_the_users_own_background(osard, clips, tmp_path):
    soundfile.write(tmp_path / "room.wav", noise(10), RATE)
    command = ["evaluate", clips, "--background", tmp_path / "room.wav", "--json"]
    result = json.loads(osard(*command))
    assert json.loads(osard(*command, "--camera", "--gain-db", 10))["event"] != result["event"]
    assert (result["event"]["count"], result["event"]["stray"]) == (12, 0)
    assert result["event"]["macro_f1"] > 0.6
    assert 0.25 < result["event"]["delay_median_seconds"] < 1
