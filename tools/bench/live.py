"""Rows in which osard and the baseline hear the same live audio at the same time."""

import json
import os
import signal
import socket
import subprocess
import threading
import time
import urllib.request
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import psutil
import soundfile

from bench.material import BASELINE, RATE, report, seconds_of
from osard.backbone.files import backbone_file
from osard.evaluation.scenes import looped
from rig.broker import Mosquitto, Subscriber
from rig.camera import Cameras
from rig.daemon import OSARD, Daemon, Pipe
from rig.microphone import Microphone
from rig.process import Program, until

FRIGATE_GATE = 500
SETTLE_SECONDS = 16  # a new input is listened to closely for its first 14 s
G711 = ("pcm_mulaw", 8000)
MIXED_CODECS = [G711, ("aac", 16_000)]
AUDIOSET_NAMES = {
    "knock": "Knock",
    "speech": "Speech",
    "phone": "Telephone",
    "laughter": "Laughter",
    "cough": "Cough",
}
READY_MADE = {"phone": "phone_ring"}


class Baseline(Program):
    def start(self, broker, sources, environment, gate):
        self.spawn(
            [*BASELINE, gate, broker.port, *sources],
            env=os.environ | dict(environment),
            start_new_session=True,
        )
        return self

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class LiveBench(ExitStack):
    def __init__(self, material):
        super().__init__()
        self.folder = material.folder / str(time.monotonic_ns())
        self.broker = self.keep(Mosquitto(self.folder / "broker")).start()

    def keep(self, part):
        return self.enter_context(closing(part))

    def osard(self, name="box", **config):
        return self.keep(
            Daemon(
                self.folder / name, backbone_file(), name=name, mqtt=self.broker.config, **config
            )
        )

    def baseline(self, sources, environment=(), gate=FRIGATE_GATE):
        return self.keep(Baseline(self.folder / "baseline")).start(
            self.broker, sources, environment, gate
        )

    def microphone_playing(self, samples):
        microphone = self.keep(Microphone(self.folder / "microphone")).start()
        soundfile.write(self.folder / "played.wav", samples, RATE)
        return microphone, lambda: microphone.play(self.folder / "played.wav")


def costs(programs, seconds):
    """For each process tree, its percentage of one core and its PSS in MB."""
    time.sleep(SETTLE_SECONDS)
    trees = [
        [root := psutil.Process(program.process.pid), *root.children(recursive=True)]
        for program in programs
    ]

    def nanoseconds():
        return np.array(
            [
                sum(
                    int(path.read_text().split()[0])
                    for p in tree
                    for path in Path(f"/proc/{p.pid}/task").glob("*/schedstat")
                )
                for tree in trees
            ]
        )

    before = nanoseconds()
    time.sleep(seconds)
    return (nanoseconds() - before) / 1e7 / seconds, [
        sum(p.memory_full_info().pss for p in tree) / 1e6 for tree in trees
    ]


def one_microphone(material, name, audio, gate):
    with LiveBench(material) as stage:
        microphone, play = stage.microphone_playing(audio)
        play()
        ours = stage.osard(environment=microphone.environment).start()
        theirs = stage.baseline(["pulse"], microphone.environment, gate)
        cpu, memory = costs([ours, theirs], material.seconds)
        assert ours.source("microphone")["online"]
    report(f"{name}, CPU", *cpu, "% of a core")
    report(f"{name}, memory", *memory, " MB")


def quiet_microphone(material):
    noise = looped(material.backgrounds[0], (material.seconds + 30) * RATE)
    one_microphone(material, "one quiet microphone", noise, FRIGATE_GATE)


def television(material):
    audio = material.day(material.seconds // 10 + 4, ["television"]).at(RATE)
    one_microphone(material, "one microphone with the television on", audio, gate=0)


def idle_console(material):
    with LiveBench(material) as stage:
        daemons = {}
        for name, config in (("off", {"console": {"enabled": False}}), ("new", {}), ("left", {})):
            pipe = stage.keep(Pipe(stage.folder / f"{name}.pipe"))
            daemons[name] = stage.osard(name, sources={"hall": pipe.config}, **config).start()
        link = daemons["left"].ask("console")["console"][0]
        urllib.request.urlopen(link).read()
        urllib.request.urlopen(link.replace("/?", "/api?"), b'{"command": "live"}').read()
        cpu, _ = costs(daemons.values(), material.seconds)
    for state, share in zip(("off", "never visited", "visited and left"), cpu, strict=True):
        report(f"one quiet pipe, CPU, console {state}", share, unit="% of a core")


def clock_of(microphone):
    """A list that will hold when the first sample that is played leaves the microphone."""
    command = ["parec", "-d", "mic.monitor", f"--rate={RATE}", "--channels=1", "--latency-msec=5"]
    recorder, began = (
        subprocess.Popen(
            command, stdout=subprocess.PIPE, bufsize=0, env=os.environ | microphone.environment
        ),
        [],
    )

    def watch():
        with recorder:
            while not (tail := recorder.stdout.read(1 << 16).lstrip(b"\0")):
                pass
            began.append(time.monotonic() - len(tail) / 2 / RATE)
            recorder.kill()

    threading.Thread(target=watch).start()
    time.sleep(2)
    return began


def delay(material):
    labels = [label for label in material.taught if label in AUDIOSET_NAMES]
    samples, truth = material.scene(3 * material.seconds, labels=labels)
    listen = [READY_MADE.get(label, label) for label in labels]
    with LiveBench(material) as stage:
        model, subscriber = material.model(), stage.keep(Subscriber(stage.broker))
        microphone, play = stage.microphone_playing(samples)
        began, player = clock_of(microphone), play()
        stage.baseline(["pulse"], microphone.environment)
        stage.osard("taught", environment=microphone.environment, model=model).start()
        stage.osard("ready", environment=microphone.environment, listen=listen).start()
        player.wait()
        detected = subprocess.run(
            [*OSARD, "detect", stage.folder / "played.wav", "--model", model],
            capture_output=True,
            check=True,
        ).stdout

    def delays(heard, name_of):
        """For each sound that got its label, how long that took."""
        waits = {
            sound: [
                at - sound.start
                for at, name in heard
                if name == name_of(sound.label) and sound.start < at < sound.end + 2
            ]
            for sound in truth
        }
        return {sound: min(found) for sound, found in waits.items() if found}

    def alerts(box):
        return [
            (m.received - began[0], m.json["event_type"])
            for m in subscriber.on(f"osard/{box}/+/event")
        ]

    theirs = delays(
        [(m.received - began[0], m.text) for m in subscriber.on("baseline/heard")],
        AUDIOSET_NAMES.get,
    )
    taught, ready = (
        delays(alerts("taught"), str),
        delays(alerts("ready"), lambda label: READY_MADE.get(label, label)),
    )
    decided = delays(
        [(alert["decided"], alert["label"]) for alert in map(json.loads, detected.splitlines())],
        str,
    )
    for kind, ours in (("taught", taught), ("ready-made", ready)):
        found = f"{len(ours)} and {len(theirs)} of {len(truth)} sounds named"
        report(
            f"sound to subscriber, {kind} labels ({found})",
            *(np.median(list(d.values())) for d in (ours, theirs)),
            " s",
        )
    report(
        "receipt after `decided`",
        1000 * np.median([taught[s] - decided[s] for s in taught.keys() & decided.keys()]),
        unit=" ms",
    )


def camera_sources(stage, material, count, codecs=MIXED_CODECS, packets_per_second=25):
    """With sound 5% of the time."""
    cameras = stage.keep(Cameras(stage.folder / "cameras", None, packets_per_second)).start()
    for number, (codec, rate) in enumerate(codecs * 2):
        cameras.publish(str(number), material.scene(120, 0.05, seed=number)[0], RATE, codec, rate)
    return {f"camera{number}": {"url": cameras.url(str(number % 4))} for number in range(count)}


def sixteen_streams(material):
    for name, codecs, packets_per_second in (
        ("G.711 in 20 ms packets", [G711] * 2, 50),
        ("half G.711 in 40 ms packets and half AAC", MIXED_CODECS, 25),
    ):
        with LiveBench(material) as stage:
            model = material.model()
            sources = camera_sources(stage, material, 16, codecs, packets_per_second)
            ours = stage.osard(sources=sources, model=model).start()
            theirs = stage.baseline([source["url"] for source in sources.values()])
            cpu, memory = costs([ours, theirs], material.seconds)
            assert all(source["online"] for source in ours.status()["sources"].values())
        report(f"16 streams, {name}, CPU", *cpu, "% of a core")
        report(f"16 streams, {name}, memory", *memory, " MB")


def many_streams(material, counts=(16, 32, 64, 128)):
    for count in counts:
        with LiveBench(material) as stage:
            ours = stage.osard(
                model=material.model(), sources=camera_sources(stage, material, count)
            ).start()
            [cpu], [memory] = costs([ours], material.seconds)
            sources = ours.status()["sources"].values()
        dropped, reconnects = (
            sum(source[key] for source in sources)
            for key in ("audio_dropped_seconds", "source_reconnects")
        )
        least = min(source["audio_received_seconds"] for source in sources)
        print(
            f"{count} streams: {cpu / count:.3f}% of a core each, {memory:.0f} MB; each heard "
            f"{least:.0f} s or more, {dropped} s dropped, {reconnects} reconnects",
            flush=True,
        )


def thirty_two_streams(material):
    many_streams(material, [32])


def start_and_reload(material):
    with LiveBench(material) as stage, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0osard-benchmark-{os.getpid()}")
        microphone = stage.keep(Microphone(stage.folder / "microphone")).start()
        environment = microphone.environment | {"NOTIFY_SOCKET": f"@osard-benchmark-{os.getpid()}"}
        daemon, starts, reloads = (
            stage.osard(model=material.model(), environment=environment),
            [],
            [],
        )

        def seconds_until_ready(action):
            began = time.perf_counter()
            action()
            until(lambda: systemd.recv(200) == b"READY=1", every=0)
            return time.perf_counter() - began

        for _ in range(5):
            daemon.kill()
            starts.append(
                seconds_until_ready(
                    lambda: daemon.spawn(
                        [*OSARD, "run", "--config", daemon.path], env=daemon.environment
                    )
                )
            )
        for number in range(9):
            daemon.configure(labels={material.taught[0]: {"threshold": 0.5 + number / 100}})
            reloads.append(seconds_until_ready(lambda: daemon.process.send_signal(signal.SIGHUP)))
        report("start to READY", np.median(starts), unit=" s")
        report("reload of a threshold, SIGHUP to READY", 1000 * np.median(reloads), unit=" ms")
        report(
            "`osard reload`, the whole command",
            1000 * seconds_of(*OSARD, "reload", "--config", daemon.path, repeats=5),
            unit=" ms",
        )
    report("`osard --help`", seconds_of(*OSARD, "--help", repeats=5), unit=" s")
