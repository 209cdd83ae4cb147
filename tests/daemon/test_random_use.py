"""Random commands against the daemon's real parts, in this process, beside a model of what is true.

Events are handed in where the classifier would, and training runs here instead of in a child.
"""

import json
import random
import time
from collections import Counter
from contextlib import suppress
from itertools import count

import numpy as np
import pytest

from osard.config.schema import load_config
from osard.core.types import Alert, Clip, End
from osard.daemon.commands import Commands
from osard.daemon.runtime import Runtime
from osard.daemon.setup import prepare
from osard.errors import UserError
from osard.generated import synthetic
from osard.recognisers.model import trial_look
from osard.recognisers.recipe import Recipe
from osard.storage.clips import Audio
from osard.teaching.job import clip_to_send
from osard.teaching.teacher import Teacher
from rig.process import until
from support import RATE, laid, noise

LABELS = ("a", "b", "c", "d")
STEPS = ("teach", "teach", "record", "hear", "hear", "set", "set", "rename", "rename", "correct")
STEPS += ("forget", "undo", "undo", "erase", "fail", "restart")


class Box:
    def __init__(self, folder, seed, monkeypatch):
        self.random, self.monkeypatch, self.numbers = random.Random(seed), monkeypatch, count(1)
        self.path, self.state = folder / "osard.yaml", folder / "state"
        clips = {"keep": True, "keep_speech": True}
        config = {"state_dir": "state", "sources": {"hall": {"pipe": "none"}}, "clips": clips}
        self.path.write_text(json.dumps(config))
        # What is true. A sound is a number, so that it outlasts its names.
        self.labels = {}  # label: (the sounds merged under it, its own first; its clips' names)
        self.thresholds, self.heard, self.undo_steps, self.clips_made = {}, {}, [], 0
        self.start()

    def start(self):
        self.runtime = Runtime(self.path, prepare(load_config(self.path)), print)
        self.runtime.start()

    def close(self):
        self.runtime.stop_listening()
        self.runtime.publisher.wait_for(self.runtime.event_store.journal.close, 10)

    def ask(self, command, **fields):
        return Commands(self.runtime).execute({"command": command, **fields})

    def new_audio(self):
        number = next(self.numbers)
        sound = synthetic.sound("knock", np.random.default_rng(number))
        return number, laid(noise(3, seed=number), (1, 0.2 * sound / np.abs(sound).max()))

    def changed(self, labels):
        self.undo_steps.append(("model", self.labels))
        self.labels = {label: held for label, held in labels.items() if held[1]}

    def taught(self, label, name):
        self.clips_made += name not in self.kept_events
        others = {key: (sounds, names - {name}) for key, (sounds, names) in self.labels.items()}
        sounds, names = others.get(label, ((next(self.numbers),), set()))
        self.changed(others | {label: (sounds, names | {name})})

    def teach(self, label):
        number, samples = self.new_audio()
        self.ask(
            "teach", label=label, clips=[clip_to_send(Audio(samples, RATE).to_flac(), str(number))]
        )
        self.taught(label, str(number))

    def hear(self, label):
        (number, samples), store = self.new_audio(), self.runtime.event_store
        raised = label if label in self.labels else "unknown"
        alert = Alert(number, raised, number, number, 0.9, -20, {}, True, look=trial_look(2))
        self.runtime.publisher.post(store.begin, "hall", alert, time.monotonic())
        self.runtime.publisher.post(store.keep, "hall", Clip(number, RATE, samples))
        self.runtime.publisher.wait_for(lambda: store.end("hall", End(alert, number), RATE), 10)
        until(lambda: self.ask("events", limit=1)["events"][0]["duration"] is not None, every=0.005)
        event = self.ask("events", limit=1)["events"][0]["id"]
        self.heard[event] = self.labels[label][0][0] if label in self.labels else None
        return event

    def record(self, label):
        job = self.ask("record", label=label, wait=False)["job"]
        until(lambda: self.runtime.event_store.audio._awaited, every=0.005)
        event = self.hear(None)
        self.runtime.jobs.get(job).outcome.result(40)
        self.taught(label, f"event {event}")

    def correct(self, label):
        held = [e["id"] for e in self.ask("events")["events"] if e["has_audio"]]
        event = self.random.choice(held) if held else self.hear(None)
        self.ask("teach", label=label, events=[event])
        self.taught(label, f"event {event}")

    def set(self, label):
        self.ask("set", label=label, threshold=(value := next(self.numbers) / 1000))
        self.undo_steps.append(("set", self.thresholds))
        self.thresholds = self.thresholds | {self.labels[label][0][0]: value}

    def rename(self, label):
        to = self.random.choice([other for other in LABELS if other != label])
        self.ask("rename", label=label, to=to.upper() if to in self.labels else to)
        (sounds, names), (own, more) = self.labels[label], self.labels.get(to, ((), set()))
        self.changed(self.labels | {label: ((), set()), to: (own + sounds, names | more)})

    def forget(self, label):
        self.ask("forget", label=label)
        self.changed(self.labels | {label: ((), set())})

    def undo(self, _):
        if not self.undo_steps:
            with pytest.raises(UserError, match="nothing to undo"):
                self.ask("undo")
            return
        self.ask("undo")
        kind, earlier = self.undo_steps.pop()
        setattr(self, "labels" if kind == "model" else "thresholds", earlier)

    def erase(self, label):
        before = self.ask("audio")
        with suppress(UserError):
            if "labels" in self.ask("erase", label=label):
                self.undo_steps = []
        self.clips_made -= sum(before[kind].pop(label, 0) for kind in ("taught", "forgotten"))
        after = self.ask("audio")
        assert (after["taught"], after["forgotten"]) == (before["taught"], before["forgotten"])
        sounds, names = self.labels.get(label, ((), set()))
        self.labels = {key: held for key, held in self.labels.items() if key != label}
        taught = self.runtime.model.held.events()
        for event in self.ask("events")["events"]:
            is_its = self.heard[event["id"]] in sounds and event["id"] not in taught
            assert not (event["has_audio"] and (is_its or f"event {event['id']}" in names))

    def fail(self, label):
        with self.monkeypatch.context() as patch, pytest.raises(UserError, match="failed"):
            patch.setattr("osard.learning.fitting.fit", lambda *given: 1 / 0)
            self.teach(label)

    def restart(self, _):
        self.close()
        self.start()
        self.undo_steps = [step for step in self.undo_steps if step[0] == "model"]

    def step(self, name):
        needs_one = name in ("set", "rename", "forget")
        name = "teach" if needs_one and not self.labels else name
        self.kept_events = {f"event {event}" for event in self.runtime.model.held.events()}
        getattr(self, name)(
            self.random.choice(sorted(self.labels) if needs_one and self.labels else LABELS)
        )
        self.check()
        return name

    def check(self):
        said, sounds = self.ask("audio"), [s for s in self.ask("sounds")["sounds"] if s["examples"]]
        assert {
            s["label"]: ({e["name"] for e in s["examples"]}, s["threshold"]["value"])
            for s in sounds
        } == {
            label: (names, self.thresholds.get(own[0], 0.5))
            for label, (own, names) in self.labels.items()
        }
        in_model = {path.stem for path in self.state.glob("model/clips/*")}
        in_events = {path.stem for path in self.state.glob("clips/*")}
        assert said["taught"] == {label: len(names) for label, (_, names) in self.labels.items()}
        assert (Counter(said["taught"]) + Counter(said["forgotten"])).total() == len(in_model)
        assert len(in_model) == self.clips_made  # so none was lost either
        assert {e["id"] for s in sounds for e in s["examples"]} <= in_model
        assert {path.name[:20] for path in self.state.glob("model/cache/[0-9a-f]*")} <= in_model
        assert in_events == {e["id"] for e in self.ask("events")["events"] if e["has_audio"]}
        assert len(in_events) == said["events_on_disk"]
        assert len(list(self.state.rglob("*.flac*"))) == len(in_model) + len(in_events)


@pytest.mark.parametrize("seed", range(2))
def test_the_disk_holds_what_is_said_and_no_sound_has_anothers_settings(rig, seed, monkeypatch):
    quickest = Recipe("evm", variant="paper")
    monkeypatch.setattr("osard.teaching.teacher.Recipe", lambda method: quickest)
    monkeypatch.setattr(
        "osard.daemon.model_keeper.run_in_child",
        lambda folder, operation, cancelled: operation.apply(Teacher(folder, None)),
    )
    box = rig.keep(Box(rig.folder, seed, monkeypatch))
    steps = box.random.sample(STEPS * 3, len(STEPS) * 3)
    assert {box.step(name) for name in steps} == set(STEPS)
    for label in LABELS:
        box.erase(label)
    box.check()
    assert box.clips_made == 0
    left = {path.stem for path in box.state.rglob("*.flac")}
    assert all(box.heard[event] is None for event in left)
