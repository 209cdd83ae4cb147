import json
import os
import queue
import select
import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np
import psutil

from osard.daemon.control import NotRunningError, ask
from osard.generated import synthetic
from rig.process import Program, free_port, until

OSARD = [sys.executable, "-m", "osard"]


def patched(code):
    """The real command, with one thing about it changed."""
    return [sys.executable, "-c", f"{code}\nfrom osard.cli import main\nmain()"]


def environment_at(home, yamnet=None):
    """Nothing of the user's own, or of an installed service, is seen."""
    inherited = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(("XDG_", "NOTIFY_", "JOURNAL_"))
    }
    return inherited | {"HOME": str(home), "OSARD_YAMNET": str(yamnet or "none")}


class Daemon(Program):
    def __init__(self, folder, yamnet=None, environment=None, **config):
        super().__init__(folder)
        self.path, self.state = folder / "osard.yaml", folder / "state"
        self.environment = environment_at(folder, yamnet) | (environment or {})
        self.config = {
            "name": "box",
            "state_dir": "state",
            "control_socket": "control.sock",
            "console": {"port": free_port()},
        }
        self.configure(**config)

    def configure(self, **changes):
        self.config |= changes
        self.path.write_text(json.dumps(self.config, default=str, ensure_ascii=False))

    def start(self, command=OSARD, **options):
        self.spawn([*command, "run", "--config", self.path], env=self.environment, **options)

        def answers():
            assert self.process.poll() is None, self.log
            with suppress(NotRunningError):
                return self.status()

        until(answers)
        return self

    def ask(self, command, **fields):
        return ask(self.folder / self.config["control_socket"], {"command": command, **fields})

    def status(self):
        return self.ask("status")

    def source(self, name="hall"):
        return self.status()["sources"][name]

    def problems(self):
        return "\n".join(self.status()["problems"])

    def reload(self, **changes):
        self.configure(**changes)
        return self.ask("reload")["changes"]

    def events(self, count=0):
        """Oldest first, once that many have ended."""
        until(
            lambda: (
                sum(e["duration"] is not None for e in self.ask("events", limit=5000)["events"])
                >= count
            )
        )
        return self.ask("events", after=0, limit=5000)["events"]

    def cli(self, *words):
        command = [*OSARD, *map(str, words), "--config", self.path]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def tree(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]


class Pipe(threading.Thread):
    """A named pipe that carries a quiet room in real time, and whatever is played, at once."""

    def __init__(self, path, format="s16le", opening=()):
        super().__init__(daemon=True)
        os.mkfifo(path)
        self.config = {"pipe": str(path), "format": format}
        self._descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._played, self._closing = queue.SimpleQueue(), threading.Event()
        self._rng = np.random.default_rng(1)
        self.room = synthetic.scene([], self._rng, lead_seconds=10)
        if opening:  # before any idle audio, so that every run hears the very same samples
            self.play(*opening)
        self.start()

    def play(self, *names):
        self.send(synthetic.scene(names, self._rng, spacing_seconds=3.5))

    def send(self, samples):
        self._played.put(samples)

    def run(self):
        position = 0
        while not self._closing.is_set():
            try:
                samples = self._played.get(timeout=0.05)
            except queue.Empty:
                samples = self.room.take(range(position, position := position + 800), mode="wrap")
            as_float = self.config["format"] == "f32le"
            content = memoryview(
                (samples.astype("<f4") if as_float else (samples * 32_767).astype("<i2")).tobytes()
            )
            while content and not self._closing.is_set():
                try:
                    content = content[os.write(self._descriptor, content) :]
                except BlockingIOError:
                    select.select([], [self._descriptor], [], 0.05)
        os.close(self._descriptor)

    def close(self):
        self._closing.set()
        self.join()
