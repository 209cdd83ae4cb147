"""Commands and pages at their usual size, and at ten times that."""

import json
import shutil
import subprocess
import time
import urllib.request

import numpy as np
import psutil
import soundfile

from bench.material import RATE, report, seconds_of
from osard.backbone.files import backbone_file
from osard.sources.decoding import read_clip
from osard.storage.journal import FILE_NAME, Delivery, Journal, Record
from osard.storage.models import ModelStore
from osard.teaching.job import clip_to_send
from rig.daemon import OSARD, Daemon, Pipe
from rig.journals import fill_journal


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
        pipe = Pipe(folder / "pipe")
        daemon = Daemon(
            folder, backbone_file(), model="model", sources={"hall": pipe.config}
        ).start()
        began = time.perf_counter()
        daemon.ask("teach", label="new", clips=clips)
        seconds, dropped = time.perf_counter() - began, daemon.source()["audio_dropped_seconds"]
        report(
            f"teach to live, {method}, {classes} sounds of {each} clips, {dropped} s dropped",
            seconds,
            unit=" s",
        )
        daemon.close()
        pipe.close()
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
        pipe = Pipe(folder / "pipe")
        daemon = Daemon(
            folder, backbone_file(), model=material.model(), sources={"hall": pipe.config}
        ).start()
        link, times = daemon.ask("console")["console"][0], []
        filters = [
            {},
            {"label": "label3"},
            {"source": "nowhere"},
            {"until": now - count + 50},
            {"since": now + 99},
        ]
        for request in [
            None,
            *({"command": name} for name in ("groups", "sounds", "live")),
            *({"command": "events", **f} for f in filters),
        ]:
            began = time.perf_counter()
            urllib.request.urlopen(
                link.replace("/?", "/api?") if request else link,
                request and json.dumps(request).encode(),
            ).read()
            times.append(1000 * (time.perf_counter() - began))
        report(f"console, {count} events, first visit", times[0], unit=" ms")
        report(
            f"console, {count} events, slowest request after that", np.max(times[1:]), unit=" ms"
        )
        for words in (["-n", 30], ["--format", "csv"]):
            report(
                f"`osard events {' '.join(map(str, words))}`, {count} events",
                seconds_of(*OSARD, "events", *words, "--config", daemon.path),
                unit=" s",
            )
        daemon.close()
        pipe.close()
    _label_report(material)


def _label_report(material):
    """The worst case: every event has the label, which is a taught one."""
    count, folder, label = 500_000, material.folder / "report", material.taught[0]
    (folder / "state").mkdir(parents=True)
    identity = ModelStore(material.model()).current().identity(label)
    details = {"identity": identity, "scores": dict.fromkeys("abcde", 0.123)}
    fill_journal(folder / "state" / FILE_NAME, count, time.time() - 15 * count, 15, label, details)
    pipe = Pipe(folder / "pipe")
    daemon = Daemon(
        folder, backbone_file(), model=material.model(), sources={"hall": pipe.config}
    ).start()
    for name in ("report.html", "report.csv"):
        seconds = seconds_of(*OSARD, "report", label, "-o", folder / name, "--config", daemon.path)
        report(f"`osard report -o {name}`, {count} events", seconds, unit=" s")
    daemon.close()
    pipe.close()
