"""The share of sounds found and the false alerts an hour, in rooms where life goes on.

DATA holds everyday/test, office and alarms; docs/accuracy.md says where those come from. Nothing
that osard ships was fitted on them.
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from everyday.homes import homes
from everyday.material import ACTIVITIES, RATE, load
from everyday.signatures import drifted, take_of
from osard.assembly.listening import listening
from osard.assembly.loading import load_model
from osard.assembly.usual import UsualSounds
from osard.backbone.network import find_backbone
from osard.core.scorer import DetectorConfig
from osard.evaluation.days import Tally
from osard.evaluation.scenes import alerts_in
from osard.generated import devices
from osard.names import IGNORED, UNUSUAL
from osard.recognisers.catalogue import ALARMS, ENTRIES
from osard.recognisers.everyday import unit
from osard.recognisers.novelty import Novelty
from osard.recognisers.recipe import Recipe
from osard.storage.clips import Audio
from osard.storage.models import ModelStore
from osard.teaching.examples import Example
from osard.teaching.teacher import Teacher, default_method

BUSY = ACTIVITIES[1:]
# These recordings hold that sound for real, with no marks to say where.
HOLDS_UNMARKED = {"speech": ("talk", "television", "places"), "water": ("kitchen", "places")}


def taught(examples):
    backbone = find_backbone()
    clips = [Example(k, "", "", Audio(samples, RATE).to_flac()) for k, samples in examples]
    with tempfile.TemporaryDirectory() as folder:
        Teacher(Path(folder), backbone).train(clips, Recipe(default_method(backbone)))
        return DetectorConfig(load_model(ModelStore(Path(folder)), backbone).scorers)


def ready(names):
    return DetectorConfig(listening(names, find_backbone(), print).scorers)


def score(tally, config, day, after_seconds=0):
    audio, truth, during = day

    def counts(alert):
        unmarked = HOLDS_UNMARKED.get(alert.label, ())
        return alert.decided > after_seconds and not any(
            span.label in unmarked and span.start <= alert.decided < span.end + 2 for span in during
        )

    wanted = [sound for sound in truth if counts(replace(sound, decided=sound.start))]
    alerts = filter(counts, alerts_in(audio, RATE, config))
    tally.add(wanted, alerts, len(audio) / RATE - after_seconds)


def report(name, tally, each=False):
    figures = tally.figures()
    for label, row in [("all", figures["all"]), *(figures["labels"].items() if each else ())]:
        print(
            f"{name}, {label}: {row['found_share'] or 0:.0%} of {row['sounds']} found, "
            f"{row['false_alerts_per_hour']:.1f} false an hour over {figures['hours']:.1f} h, "
            f"{row['delay_median_seconds'] or 0:.2f} s",
            flush=True,
        )


def alarms(data):
    tally = Tally()
    for home in homes(data):
        rng, (smoke, monoxide) = home.rng, ALARMS
        sounds = [(smoke, np.resize(load(path), 20 * RATE)) for path in home.files("alarms")]
        sounds += [(smoke, devices.smoke_alarm(rng, 20, low)) for low in (False, True)]
        sounds += [
            (smoke, devices.even_alarm(rng, 20)),
            (monoxide, devices.monoxide_alarm(rng, 20)),
        ]
        alike = [("", make(rng)) for make in [devices.beeps, devices.tune] * 15] + home.others(35)
        alike += [("", load(path)) for path in home.files("everyday/test/signals")]
        played = home.shuffled(alike)
        for number, alarm in enumerate(home.shuffled(sounds * 5)):
            played.insert(4 * number, alarm)
        score(tally, ready(ALARMS), home.day(played, (-5, 10)))
    report("alarms", tally, each=True)


def signals_of(home, count):
    """Some to teach, and the ringtones that are left."""
    recorded = [load(path) for path in home.shuffled(home.files("everyday/test/signals"))]
    made = [make(home.rng) for make in (devices.chime, devices.beeps, devices.tune)]
    wanted = made + [recorded.pop() for _ in range(count - len(made))]
    return {f"signal {number}": sound for number, sound in enumerate(wanted)}, recorded


def signatures(data):
    tallies = {3: Tally(), 1: Tally()}
    for home in homes(data):
        wanted, rest = signals_of(home, 6)
        sounds = [(label, drifted(s, home.rng)) for label, s in wanted.items() for _ in range(15)]
        sounds += [("", sound) for sound in rest] + home.others(90)
        sounds += [
            ("", make(home.rng)) for make in [devices.chime, devices.beeps, devices.tune] * 4
        ]
        day = home.day(home.shuffled(sounds), (-5, 10))
        for takes, tally in tallies.items():
            examples = [
                (k, take_of(s, home, home.rng)) for k, s in wanted.items() for _ in range(takes)
            ]
            score(tally, taught(examples), day)
    for takes, tally in tallies.items():
        report(f"signatures from {takes}", tally)


def office(home, kinds, half):
    return [(kind, load(path)) for kind in kinds for path in home.files(f"office/{kind}")[half::2]]


def kinds(data):
    tally, labels = Tally(), ("knock", "doorslam", "cough", "phone")
    config = taught(office(next(homes(data)), labels, 0))
    same = ("knock", "door_slam", "door_opening", "cough", "sneeze", "clock_alarm")
    for home in homes(data):
        sounds = office(home, labels, 1) * 2 + home.others(150, without=same)
        score(tally, config, home.day(home.shuffled(sounds), (0, 15)))
    report("kinds", tally, each=True)


def ignored(data):
    """Eight of the office's kinds are ignored, and nothing else is taught."""
    wanted, alerted, played = ("knock", "phone"), Counter(), Counter()
    eight = [
        p.name for p in sorted((data / "office").iterdir()) if p.name not in (*wanted, "speech")
    ]
    config = taught([(IGNORED, clip) for _, clip in office(next(homes(data)), eight, 0)])
    for home in homes(data):
        audio, truth, _ = home.day(
            home.shuffled(office(home, [*wanted, *eight], 1)), (0, 0), ["quiet"]
        )
        alerts = alerts_in(audio, RATE, config)
        for sound in truth:
            group = sound.label if sound.label in wanted else "ignored"
            played[group] += 1
            alerted[group] += any(sound.start - 0.5 < alert.start < sound.end for alert in alerts)
    shares = {group: alerted[group] / count for group, count in played.items()}
    print("with eight kinds ignored, the share that alerts:", shares, flush=True)
    return shares


def ready_made(data):
    conditions = {"quiet": (["quiet"], False), "busy": (BUSY, False), "G.711": (ACTIVITIES, True)}
    label_of = {kind: label for label, entry in ENTRIES.items() for kind in entry.kinds}
    for name, (activities, camera) in conditions.items():
        tally = Tally(ENTRIES)
        for home in homes(data):
            clips = home.library.clips
            sounds = [
                (label_of[kind], load(path))
                for kind in sorted(clips.keys() & label_of.keys())
                for path in home.shuffled(clips[kind])[:10]
            ]
            sounds += [("speech", clip) for _, clip in office(home, ["speech"], 1)]
            sounds += [("phone_ring", clip) for _, clip in office(home, ["phone"], 1)]
            sounds += [("doorbell", devices.chime(home.rng)) for _ in range(10)]
            sounds += home.others(140, without=label_of)
            score(
                tally,
                ready([*ENTRIES]),
                home.day(home.shuffled(sounds), (0, 15), activities, camera),
            )
        report(f"ready-made, {name}", tally, each=True)


def unusual(data):
    """An office's sounds, talk and music; after half an hour, among them, sounds new to it."""
    tally = Tally()
    like_office = {
        "knock",
        "door_slam",
        "door_opening",
        "cough",
        "sneeze",
        "clock_alarm",
        "gunshot",
    }
    like_office |= {"laughter", "keys", "paper", "keyboard_typing", "mouse_click", "breathing"}
    for home in homes(data):
        usual = home.shuffled([("", load(path)) for path in sorted((data / "office").glob("*/*"))])
        new = home.shuffled([kind for kind in home.library.clips if kind not in like_office])[:30]
        later = usual[140:] + [(UNUSUAL, home.library.clip(kind, home.rng)) for kind in new]
        day = home.day(
            usual[:140] + home.shuffled(later), (5, 20), ("quiet", "talk", "quiet", "music")
        )
        score(tally, ready([UNUSUAL]), day, after_seconds=day[1][0].start - 1)
    report("unusual", tally)


def month(data):
    """Thirty days of 1,200 sounds, saved every hour: the vectors of a busy hour's, each moved a little."""
    home, first = next(homes(data)), Novelty(find_backbone())
    alerts_in(home.day(home.others(250), (0, 15))[0], RATE, DetectorConfig((first,)))
    vectors = first.arrays()["vectors"].astype("f4")
    with tempfile.TemporaryDirectory() as folder:
        usual = UsualSounds(Path(folder))
        memory = usual.own("hall", first)
        for day in range(1, 31):
            began, written = time.process_time(), 0
            for _ in range(24):
                heard = home.rng.choice(vectors, 50) + home.rng.normal(
                    0, 0.01, (50, vectors.shape[1])
                )
                for vector in unit(heard).astype("f4"):
                    memory.pass_time(72)
                    memory.hear(vector)
                usual.save()
                written += (state := sum(path.stat().st_size for path in Path(folder).iterdir()))
            if day in (2, 10, 20, 30):
                print(
                    f"day {day}: {state / 1e6:.1f} MB of state, {written / 1e6:.0f} MB written, "
                    f"{time.process_time() - began:.1f} s of processor time, "
                    f"{psutil.Process().memory_info().rss / 1e6:.0f} MB resident"
                )


def cost(data):
    """The processor time that each scorer adds to an hour of television and music."""
    home, backbone = next(homes(data)), find_backbone()
    wanted, _ = signals_of(home, 10)
    ten = taught([(k, take_of(s, home, home.rng)) for k, s in wanted.items() for _ in range(3)])
    audio = home.day(home.others(90), (0, 15), ("television", "music"))[0]
    in_backbone, layers = [0.0], type(backbone).layers

    def timed_layers(self, magnitudes):
        in_backbone[0] -= time.process_time()
        found = layers(self, magnitudes)
        in_backbone[0] += time.process_time()
        return found

    def seconds(*configs):
        began = time.process_time()
        alerts_in(audio, RATE, DetectorConfig(sum((config.scorers for config in configs), ())))
        return (time.process_time() - began) * 3600 * RATE / len(audio)

    gate, with_alarms = seconds(), seconds(ready(ALARMS))
    print(f"the gate: {gate:.1f} s; the spectrum and the alarms: {with_alarms - gate:.1f} s")
    for name, config in (("ten signatures", ten), ("unusual", ready([UNUSUAL]))):
        print(f"{name}: {seconds(ready(ALARMS), config) - with_alarms:.1f} s")
    type(backbone).layers = timed_layers
    print(f"ready-made labels: {seconds(ready(ALARMS), ready([*ENTRIES])) - with_alarms:.1f} s")
    print(f"of which the backbone: {in_backbone[0] * 3600 * RATE / len(audio):.1f} s")


def main():
    rows = {
        row.__name__: row
        for row in (alarms, signatures, kinds, ignored, ready_made, unusual, month, cost)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", nargs="+", choices=rows, default=list(rows))
    arguments = parser.parse_args()
    for name in arguments.rows:
        rows[name](arguments.data)


if __name__ == "__main__":
    main()
