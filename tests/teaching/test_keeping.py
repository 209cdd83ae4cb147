"""What a model folder keeps, what it says of it, and how labels are spelt and heard."""

import json
from dataclasses import replace

import pytest

from osard.assembly.loading import load_model
from osard.errors import UserError
from osard.recognisers.recipe import Recipe
from osard.storage.models import ClipEntry, Manifest, ModelStore
from osard.teaching.outcome import outcome
from osard.teaching.teacher import Teacher
from support import TAUGHT, examples


def audio_in(folder):
    return len(list(folder.rglob("*.flac")))


def test_erasing_one_sound_does_not_strand_a_forgotten_one(osard, model):
    def held():
        return json.loads(osard("audio", "--model", model, "--json"))

    osard("rename", "whistle", "private", "--model", model)
    osard("forget", "private", "--model", model)
    osard("forget", "knock", "--erase", "--model", model)
    assert held() == {"taught": {"doorbell": 4}, "forgotten": {"private": 4}, "backgrounds": 0}
    osard("forget", "private", "--erase", "--model", model)
    assert (held()["forgotten"], audio_in(model)) == ({}, 4)
    osard("forget", "doorbell", "--erase", "--model", model)
    assert audio_in(model) == 0
    assert all(path.name.startswith("strangers") for path in model.glob("cache/*"))


def test_removed_examples_can_be_erased_while_the_sound_stays(osard, model):
    Teacher(model, None).forget("knock", [ModelStore(model).current().clips_of("knock")[0].id])
    osard("forget", "knock", "--erase", "--keep-current", "--model", model)
    assert (audio_in(model), ModelStore(model).current().labels) == (11, TAUGHT)


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_failed_teach_leaves_no_clip_and_takes_none(model, monkeypatch, is_damaged):
    teacher = Teacher(model, None)
    teacher.forget("knock")
    (model / "clips/mine.flac").touch()
    if is_damaged:
        (model / "versions/1.json").write_text("{")
    monkeypatch.setattr("osard.learning.fitting.fit", lambda *given: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        teacher.teach("rattle", examples("rattle"))
    assert audio_in(model) == 13


def test_a_refused_training_leaves_no_clip(tmp_path):
    [clip] = examples("knock", count=1)
    with pytest.raises(UserError, match="same audio under two labels"):
        Teacher(tmp_path, None).train([clip, replace(clip, label="rap")], Recipe("spectral"))
    assert audio_in(tmp_path) == 0


def test_case_makes_no_second_label(model):
    teacher, (first, second) = Teacher(model, None), examples("rattle", count=2)
    teacher.teach("Knock", [first])
    assert list(teacher.teach("Ignored", [second])["labels"]) == [*TAUGHT, "ignored"]
    assert "Knock" in teacher.rename("KNOCK", "Knock")["labels"]


def test_a_model_that_holds_both_spellings_opens_and_can_be_mended(model):
    store = ModelStore(model)
    old, names = store.current(), {"doorbell": "Ignored", "knock": "desk", "whistle": "Desk"}
    clips = tuple(replace(clip, label=names[clip.label]) for clip in old.clips)
    store.commit(replace(old, labels=tuple(names.values()), clips=clips), store.arrays(old))
    assert load_model(store, None).summary()["labels"] == ["Ignored", "desk", "Desk"]
    Teacher(model, None).rename("Ignored", "ignored")
    merged = Teacher(model, None).rename("Desk", "desk")["labels"]
    assert {label: row["clips"] for label, row in merged.items()} == {"ignored": 4, "desk": 8}


def test_a_result_says_how_each_label_is_heard(capsys):
    from osard.cli.shared import print_outcome

    signatures = {"bell": [1, 1, 1], "tune": [1], "knock": [0, 0], "door": [1, 1, 0]}
    clips = tuple(
        ClipEntry(f"{label}{at}", label, "", "", bool(signature))
        for label, each in signatures.items()
        for at, signature in enumerate(each)
    )
    result = outcome(Manifest(Recipe("spectral"), tuple(signatures), clips=clips), None)
    assert [(row["heard_as"], bool(row["advice"])) for row in result["labels"].values()] == [
        ("pattern", False),
        ("pattern", True),
        ("kind", False),
        ("both", False),
    ]
    print_outcome(result)
    shown = capsys.readouterr().out
    assert "by its pattern and as a kind of sound" in shown
    assert "'tune': it has a single clip, so confidence is lower; add two more" in shown


def test_ignored_sounds_are_listed_and_removed_one_by_one(osard, model):
    store = ModelStore(model)
    Teacher(model, None).teach("ignored", examples("rattle", count=3))
    old = store.current()
    first, second, third = (clip.id for clip in old.clips_of("ignored"))
    clips = tuple(replace(c, signature=False, sound=int(c.id == second)) for c in old.clips)
    store.commit(replace(old, clips=clips), store.arrays(old))
    listed = json.loads(osard("ignored", "--model", model, "--json"))
    assert [(s["id"], len(s["examples"])) for s in listed] == [(first, 2), (second, 1)]
    osard("ignored", "--remove", third, "--model", model)
    assert [clip.id for clip in store.current().clips_of("ignored")] == [second]
    assert "no ignored sound" in osard("ignored", "--remove", first, "--model", model, fails=True)
