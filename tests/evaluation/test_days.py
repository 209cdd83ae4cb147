import json

import pytest

from osard.evaluation.days import Tally
from osard.evaluation.scenes import Span
from support import write_scene


def alert(label, decided):
    return Span(label, decided - 0.3, decided + 1, decided)


def test_what_counts_as_found_and_as_false():
    tally = Tally(["cat", "ignored"])
    truth = [Span("knock", 10, 11), Span("knock", 30, 31), Span("bell", 50, 55)]
    alerts = [
        alert("knock", 12.9),
        alert("knock", 29.9),
        alert("knock", 33.1),
        alert("knock", 51),
        alert("unknown", 40),
        alert("bell", 54),
        alert("bell", 50.5),
    ]
    tally.add(truth, iter(alerts), 900)
    tally.add([Span("ignored", 1, 2)], [alert("bell", 52)], 900)
    figures = tally.figures()
    assert figures["all"] == {
        "sounds": 3,
        "found": 2,
        "found_share": 2 / 3,
        "false_alerts": 4,
        "false_alerts_per_hour": 8,
        "delay_median_seconds": pytest.approx((2.9 + 0.5) / 2),
    }
    assert {k: (v["found_share"], v["false_alerts"]) for k, v in figures["labels"].items()} == {
        "bell": (1, 1),
        "cat": (None, 0),
        "knock": (0.5, 3),
    }


def test_evaluate_scores_long_recordings_against_their_label_files(osard, pristine_model, tmp_path):
    (days := tmp_path / "days").mkdir()
    write_scene(days / "monday.wav", "knock", "whistle", lead_seconds=2, spacing_seconds=6)
    (days / "monday.txt").write_text("1.9\t3\tknock\n7.9\t9\tdoorbell\n")
    write_scene(days / "sunday.wav", "knock", lead_seconds=2, spacing_seconds=6)
    words = "evaluate", days, "--model", pristine_model, "--listen", "none"
    assert "sunday.wav: has no label file" in osard(*words, fails=True)
    (days / "sunday.txt").touch()
    result = json.loads(osard(*words, "--json"))
    assert result["hours"] * 3600 == pytest.approx(22, abs=0.1)
    assert {k: (v["found_share"], v["false_alerts"]) for k, v in result["labels"].items()} == {
        "doorbell": (0, 0),
        "knock": (1, 1),
        "whistle": (None, 1),
    }
    assert osard(*words).splitlines()[-1].split()[:5] == ["in", "all", "2", "50%", "2"]
    assert "--sweep has no effect" in osard(*words, "--sweep", fails=True)
