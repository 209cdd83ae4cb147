import json
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soundfile

from osard.assembly.loading import load_model
from osard.learning import head
from osard.learning.learner import learner_for
from osard.learning.takes import Takes
from osard.storage.clips import clip_id
from osard.storage.holdings import holdings_of
from osard.storage.models import ModelStore
from osard.teaching.job import sweep_if_free
from osard.teaching.teacher import Teacher
from support import RATE, ROOT, TAUGHT, examples, noise, write_clips, write_scene


@pytest.fixture
def hears(osard, model, tmp_path):
    path = write_scene(tmp_path / "scene.wav", "knock", "rattle", spacing_seconds=4)
    return lambda: [
        json.loads(line)["label"] for line in osard("detect", path, "--model", model).splitlines()
    ]


def test_training_reports_each_class_and_what_it_is_confused_with(osard, tmp_path):
    clips = write_clips(tmp_path / "clips", "knock", "whistle")
    (write_clips(tmp_path / "more", "knock", seed=1) / "knock").rename(clips / "rap")
    soundfile.write(tmp_path / "room.wav", noise(3), RATE)
    report = osard("train", clips, "--model", tmp_path / "m", "--background", tmp_path / "room.wav")
    rows = {line.split()[0]: line for line in report.splitlines() if line}
    assert rows["whistle"].split()[1] == "4"
    assert int(rows["whistle"].split()[2].rstrip("%")) > 80
    assert "rap" in rows["knock"]
    assert len(ModelStore(tmp_path / "m").current().backgrounds) == 1


def test_teach_rename_forget_and_undo(osard, model, hears, tmp_path):
    assert hears() == ["knock", "unknown"]
    osard("teach", "rattle", write_clips(tmp_path / "clips", "rattle") / "rattle", "--model", model)
    assert hears() == ["knock", "rattle"]
    osard("rename", "rattle", "keys", "--model", model)
    assert hears() == ["knock", "keys"]
    osard("forget", "knock", "--model", model)
    assert hears() == ["unknown", "keys"]
    for expected in (["knock", "keys"], ["knock", "rattle"], ["knock", "unknown"]):
        osard("undo", "--model", model)
        assert hears() == expected
    assert "no model" in osard("undo", "--model", model)
    assert "nothing to undo" in osard("undo", "--model", model, fails=True)


def test_cached_takes_equal_fresh_ones_once_there_is_one_for_each_clip(model, monkeypatch):
    store = ModelStore(model)
    manifest = store.current()
    monkeypatch.setattr(head, "TAKES_IN_ALL", len(manifest.clips))

    def rows():
        takes = Takes(learner_for(manifest.recipe, None), store).dataset(manifest.clips).takes
        return np.concatenate([take.rows for take in takes[: len(manifest.clips)]])

    cached = rows()
    shutil.rmtree(model / "cache")
    assert np.array_equal(cached, rows())


def test_an_ignored_sound_raises_nothing(model, hears):
    Teacher(model, None).teach(
        "ignored", [replace(example, label="ignored") for example in examples("rattle")]
    )
    assert hears() == ["knock"]


def test_a_new_sound_that_is_an_old_one_gets_a_warning(model):
    outcome = Teacher(model, None).teach(
        "rap", [replace(example, label="rap") for example in examples("knock", seed=9)]
    )
    assert any("'rap'" in warning and "'knock'" in warning for warning in outcome["warnings"])
    assert (
        outcome["labels"]["knock"]["recognised"]
        < outcome["labels"]["knock"]["recognised_before"] - 0.2
    )


def test_audio_taught_again_under_another_label_moves(model):
    outcome = Teacher(model, None).teach("rap", [replace(examples(*TAUGHT)[4], label="rap")])
    assert {label: row["clips"] for label, row in outcome["labels"].items()} == {
        "doorbell": 4,
        "knock": 3,
        "whistle": 4,
        "rap": 1,
    }


def test_erasing_leaves_no_trace_even_of_a_forgotten_sound(osard, model):
    doomed = [clip.id for clip in ModelStore(model).current().clips if clip.label == "knock"]
    osard("forget", "knock", "--model", model)
    assert len(list((model / "clips").iterdir())) == 12
    osard("forget", "knock", "--erase", "--model", model)
    assert len(list((model / "clips").iterdir())) == 8
    traces = "".join(
        path.name + (path.read_text() if path.suffix == ".json" else "")
        for path in model.rglob("*")
    )
    assert not any(name in traces for name in doomed)
    assert "nothing to undo" in osard("undo", "--model", model, fails=True)


def test_a_model_is_rebuilt_with_another_method_from_its_own_clips(
    osard, model, hears, yamnet, monkeypatch
):
    assert "embedding" in osard("rebuild", "--method", "embedding", "--model", model)
    assert hears() == ["knock", "unknown"]
    monkeypatch.setenv("OSARD_YAMNET", "none")
    assert "osard fetch" in osard("detect", "any.wav", "--model", model, fails=True)


def test_undo_past_the_kept_arrays_rebuilds_them(model, hears):
    teacher, names = Teacher(model, None), ["knock", *(f"k{number}" for number in range(11))]
    for old, new in pairwise(names):
        teacher.rename(old, new)
    assert not ModelStore(model).arrays_path(1).exists()
    for _ in range(11):
        teacher.undo()
    assert hears() == ["knock", "unknown"]


# Each child is forked from a process that has done its imports, and kills itself at one moment:
# before a write takes its place, just after, or in the midst of fitting.
KILLER = """
import os, shutil, signal, sys
from itertools import count
from pathlib import Path
from osard.learning import fitting, head
from osard.teaching.teacher import Teacher
from support import examples

head.HeadLearner.strangers, head.TAKES_IN_ALL = 20, 40
clips, root = examples("rattle", count=3), Path(sys.argv[1])

def teach(folder, fatal):
    moments, sync = count(), os.fsync
    def moment(*given):
        if next(moments) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
    os.fsync = lambda descriptor: (moment(), sync(descriptor))
    Teacher(folder, None, lambda doing, done, total: done == total and moment()).teach("rattle", clips)

for fatal in count():
    folder = shutil.copytree(root / "model", root / f"killed{fatal}", copy_function=os.link)
    if not (child := os.fork()):
        teach(folder, fatal)
        os._exit(0)
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
        shutil.rmtree(folder)
        sys.exit(status)
"""


def test_kill_9_at_every_write_leaves_a_whole_model_and_every_clip(model, tmp_path):
    subprocess.run(
        [sys.executable, "-c", KILLER, tmp_path],
        cwd=ROOT / "tests",
        env={"PYTHONPATH": str(ROOT / "tools"), "OPENBLAS_NUM_THREADS": "1"},
        check=True,
    )
    folders = sorted(
        tmp_path.glob("killed*"), key=lambda path: int(path.name.removeprefix("killed"))
    )
    versions = []
    for folder in folders:
        store = ModelStore(folder)
        manifest = load_model(store, None).manifest
        versions.append(manifest.version)
        assert manifest.labels == {1: TAUGHT, 2: (*TAUGHT, "rattle")}[manifest.version]
        assert len(manifest.clips) == {1: 12, 2: 15}[manifest.version]
        assert all(
            clip_id(store.clip_path(clip.id).read_bytes()) == clip.id for clip in manifest.clips
        )
        sweep_if_free(folder)
        assert {path.stem for path in folder.glob("clips/*")} == holdings_of(store).clips.keys()
    assert versions == sorted(versions)
    assert (versions.count(1) >= 10, versions[-1]) == (True, 2)
    interrupted = folders[versions.index(2) - 1]
    assert (
        "rattle"
        in Teacher(interrupted, None).teach("rattle", examples("rattle", count=3))["labels"]
    )
