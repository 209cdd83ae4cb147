"""Commands and pages at their usual size, and at ten times that."""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
import soundfile

import osard
from bench.material import RATE, report, seconds_of
from osard.backbone.files import backbone_file
from osard.generated import strangers
from osard.sources.decoding import read_clip
from osard.storage.journal import FILE_NAME, Delivery, Journal, Record
from osard.storage.models import ModelStore
from osard.teaching.job import clip_to_send
from rig.daemon import OSARD, Daemon, Pipe
from rig.journals import fill_journal
from rig.process import until

FIRST_RELEASE = "f60060c"  # the commit of 0.1.0


@contextmanager
def timed(measure):
    began = time.perf_counter()
    yield
    report(measure, time.perf_counter() - began, unit=" s")


@contextmanager
def running(folder, **config):
    """A daemon that hears `daemon.hall`, a pipe."""
    folder.mkdir(exist_ok=True)
    with closing(Pipe(folder / "pipe")) as pipe:
        config = {"sources": {"hall": pipe.config}} | config
        with closing(Daemon(folder, backbone_file(), **config)) as daemon:
            daemon.hall = pipe
            yield daemon.start()


def time_command(daemon, size, *words):
    seconds = seconds_of(*OSARD, *words, "--config", daemon.path)
    shown = " ".join(word.name if isinstance(word, Path) else str(word) for word in words)
    report(f"`osard {shown}`, {size}", seconds, unit=" s")


def visit(daemon, path="", query="", **command):
    link = daemon.ask("console")["console"][0].replace("/?", f"/{path}?{query}&")
    with urllib.request.urlopen(link, json.dumps(command).encode() if command else None) as answer:
        return answer.read()


def recording(material, seconds):
    """Dense: a sound about every 5 s."""
    if not (path := material.folder / f"dense{seconds}.wav").exists():
        soundfile.write(path, material.scene(seconds)[0], RATE)
    return path


def strange_sounds(count):
    """Each of its own kind, 3 s apart."""
    rng, step = np.random.default_rng(0), 3 * strangers.RATE
    samples = rng.standard_normal((count + 1) * step, np.float32) / 500
    for start in range(step, len(samples), step):
        sound = strangers.stranger(rng)[: strangers.RATE]
        samples[start : start + len(sound)] += 0.2 * sound / np.abs(sound).max()
    return samples


def made_up_classes(material, classes, clips):
    """The real classes again at other speeds, when more are needed than there are."""
    folder, real = material.folder / f"{classes}x{clips}", list(material.classes.values())
    for label in range(0 if folder.exists() else classes):
        (folder / f"c{label}").mkdir(parents=True)
        for number in range(clips):
            paths = real[label % len(real)]
            speed = 1.12 ** (label // len(real)) * 1.005 ** (number // len(paths))
            soundfile.write(
                folder / f"c{label}/{number}.wav",
                read_clip(paths[number % len(paths)]).at(int(RATE / speed)) / 2,
                RATE,
            )
    return folder


def train(material):
    for classes, clips in ((6, 10), (30, 20), (50, 50)):
        command = [
            *OSARD,
            "train",
            made_up_classes(material, classes, clips),
            "--model",
            material.folder / f"trained{classes}",
        ]
        began, peak_bytes = time.perf_counter(), 0
        with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
            while child.poll() is None:  # the kernel's own peak would count this process's memory
                peak_bytes = max(peak_bytes, child.memory_info().rss)
                time.sleep(0.01)
        assert child.returncode == 0
        report(
            f"train, {classes} classes of {clips} clips, peak {peak_bytes / 1e6:.0f} MB",
            time.perf_counter() - began,
            unit=" s",
        )


def teach(material):
    clips = [
        clip_to_send(read_clip(path).to_flac(), path.name)
        for path in material.classes[material.taught[0]][-3:]
    ]
    for method, classes, each in (
        ("embedding", 10, 3),
        ("embedding", 10, 10),
        ("spectral", 10, 10),
        ("embedding", 100, 10),
    ):
        folder = material.folder / f"teach-{method}-{classes}-{each}"
        seconds_of(
            *OSARD,
            "train",
            made_up_classes(material, classes, each),
            "--model",
            folder / "model",
            "--method",
            method,
        )
        with running(folder, model="model") as daemon:
            began = time.perf_counter()
            daemon.ask("teach", label="new", clips=clips)
            seconds, dropped = time.perf_counter() - began, daemon.source()["audio_dropped_seconds"]
        report(
            f"teach to live, {method}, {classes} sounds of {each} clips, {dropped} s dropped",
            seconds,
            unit=" s",
        )
        shutil.rmtree(folder)


def evaluate(material):
    for classes, clips in ((6, 10), (30, 20)):
        report(
            f"evaluate, {classes} classes of {clips} clips",
            seconds_of(*OSARD, "evaluate", made_up_classes(material, classes, clips)),
            unit=" s",
        )


def journal(material):
    for count in (10_000, 100_000):
        folder = material.folder / f"journal{count}"
        (folder / "state").mkdir(parents=True)
        events, now = Journal(folder / "state" / FILE_NAME), time.time()
        for k in range(count):
            events.add(
                Record(
                    f"{k:016x}",
                    now - count + k,
                    "hall",
                    f"label{k % 9}",
                    0.9,
                    -30,
                    {"scores": {"a": 0.9}},
                    1,
                    Delivery.DELIVERED,
                )
            )
        events.close()
        filters = [
            {},
            {"label": "label3"},
            {"source": "nowhere"},
            {"until": now - count + 50},
            {"since": now + 99},
        ]
        with running(folder, model=material.model()) as daemon:
            times = []
            for request in [
                {},
                *({"command": name} for name in ("groups", "sounds", "live")),
                *({"command": "events", **f} for f in filters),
            ]:
                began = time.perf_counter()
                visit(daemon, "api" * bool(request), **request)
                times.append(1000 * (time.perf_counter() - began))
            report(f"console, {count} events, first visit", times[0], unit=" ms")
            report(
                f"console, {count} events, slowest request after that", max(times[1:]), unit=" ms"
            )
            for words in (["-n", 30], ["--format", "csv"]):
                time_command(daemon, f"{count} events", "events", *words)


def rules(material):
    """Every label has every rule."""
    every_rule = {
        "min_seconds": 0.5,
        "min_level_dbfs": -50,
        "cooldown_seconds": 20,
        "hours": ["22:00-07:00"],
    }
    labels = dict.fromkeys([*material.taught, "unknown", "unusual"], every_rule)
    for count in (2, 20):
        sources = {f"s{number}": {"pipe": f"absent{number}"} for number in range(count)}
        with running(
            material.folder / f"rules{count}", model=material.model(), sources=sources
        ) as daemon:
            for name, ruled in (("no rules", {}), ("rules", labels)):
                daemon.configure(labels=ruled)
                time_command(daemon, f"{count} sources, {name}", "reload")
        words = ("detect", recording(material, 30 * count), "--start", "2030-01-31T23:00")
        for name, ruled in (("no rules", {}), ("rules", labels)):
            daemon.configure(labels=ruled)
            time_command(daemon, name, *words)


def reports(material):
    """The worst case: every event has the label, which is a taught one."""
    label = material.taught[0]
    identity = ModelStore(material.model()).current().identity(label)
    details = {"identity": identity, "scores": dict.fromkeys("abcde", 0.123)}
    flac = read_clip(material.classes[label][0]).to_flac()
    for count, clips in ((50_000, 100), (500_000, 1000)):
        folder, size = material.folder / f"report{count}", f"{count} events, {clips} clips"
        (folder / "state/clips").mkdir(parents=True)
        fill_journal(
            folder / "state" / FILE_NAME, count, time.time() - 15 * count, 15, label, details
        )
        for number in range(clips):
            (folder / f"state/clips/{number:016x}.flac").write_bytes(flac)
        with running(folder, model=material.model()) as daemon:
            for form in ("html", "csv", "zip"):
                time_command(daemon, size, "report", label, "-o", folder / f"report.{form}")
            with timed(f"console's report, {size}"):
                visit(daemon, "report", f"label={label}")
            with timed(f"console's timeline, {size}"):
                visit(daemon, "api", command="timeline", label=label)
        shutil.rmtree(folder)


def inbox(material):
    """It holds 256 sounds at most."""
    for count in (25, 256):
        with running(material.folder / f"inbox{count}", listen=[]) as daemon:
            daemon.hall.send(strange_sounds(count))
            until(lambda n=count: daemon.source()["audio_received_seconds"] > 3 * n + 6, 300)
            groups = json.loads(visit(daemon, "api", command="groups"))["groups"]
            size = f"{sum(len(group['events']) for group in groups)} sounds in {len(groups)} groups"
            with timed(f"console's inbox, {size}"):
                visit(daemon, "api", command="groups")
            for words in (["groups"], ["groups", "--dismiss", groups[0]["id"]], ["undo"]):
                time_command(daemon, size, *words)


def unusual(material):
    """A source remembers 1,500 sounds at most."""
    for count in (150, 1500):
        soundfile.write(
            path := material.folder / "strange.wav", strange_sounds(count), strangers.RATE
        )
        for listen in ("none", "unusual"):
            seconds = seconds_of(*OSARD, "detect", path, "--listen", listen)
            report(f"`osard detect --listen {listen}`, {count} sounds", seconds, unit=" s")


def api(material):
    more_seconds = seconds_of(sys.executable, "-c", "import osard") - seconds_of(
        sys.executable, "-c", ""
    )
    report("`import osard`", more_seconds, unit=" s")
    paths = [path for label in list(material.classes)[:2] for path in material.classes[label]]
    for seconds, clips in ((60, 3), (600, 30)):
        samples = soundfile.read(recording(material, seconds), dtype="float32")[0]
        model = shutil.copytree(material.model(), material.folder / f"api{seconds}")
        with timed(f"`osard.detect`, an array of {seconds} s"):
            list(osard.detect(samples, RATE, model=model))
        with timed(f"`osard.Detector`, {seconds} s in blocks of 1,024"):
            detector = osard.Detector(RATE, model=model)
            for start in range(0, len(samples), 1024):
                detector.feed(samples[start : start + 1024])
        with timed(f"`osard.teach`, {clips} clips"):
            osard.teach("new", *paths[:clips], model=model)


def many_files(material):
    one_core = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    for count in (4, 40):
        command = [
            *OSARD,
            "detect",
            *[recording(material, 30)] * count,
            "--model",
            material.model(),
        ]
        for name, prefix in (("one core", one_core), ("every core", ())):
            report(
                f"detect, {count} files of 30 s, {name}", seconds_of(*prefix, *command), unit=" s"
            )


def first_release_model(material):
    """The models are trained by 0.1.0 itself, which comes from the clone's history."""
    old, clone = material.folder / "0.1.0", Path(__file__).parents[2]
    subprocess.run(
        ["git", "-C", clone, "archive", "-o", f"{old}.tar", FIRST_RELEASE, "osard"], check=True
    )
    shutil.unpack_archive(f"{old}.tar", old)
    for classes in (5, 50):
        model, size = old / f"model{classes}", f"a 0.1.0 model of {classes} sounds of 10 clips"
        clips = made_up_classes(material, classes, 10)
        subprocess.run(
            [*OSARD, "train", clips, "--model", model], cwd=old, check=True, capture_output=True
        )
        assert ModelStore(model).current().is_outdated
        began = time.perf_counter()
        with running(old / f"daemon{classes}", model=model) as daemon:
            report(f"start until it answers, {size}", time.perf_counter() - began, unit=" s")
            with timed(f"then until it is rebuilt, {size}"):
                until(
                    lambda: not any(job["seconds_ago"] is None for job in daemon.status()["jobs"]),
                    600,
                    every=0.25,
                )
            assert not ModelStore(model).current().is_outdated, daemon.log
