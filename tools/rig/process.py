import os
import random
import shutil
import signal
import socket
import subprocess
import time
from collections import deque
from contextlib import suppress

PATIENCE_SECONDS = 40
PORTS, MOST_CLAIMS = range(20_000, 32_000), 64
_claims = deque()


def find_program(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")


def free_port():
    """It stays free while its server is down: the kernel gives no connection a port this low, and
    other runs of the rig see the claim."""
    if len(_claims) >= MOST_CLAIMS:
        _claims.popleft().close()
    _claims.append(claim := socket.socket(socket.AF_UNIX))
    for port in random.SystemRandom().sample(PORTS, 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            claim.bind(f"\0osard-rig-{port}")
            return port
    raise OSError("no port is free")


def until(condition, seconds=PATIENCE_SECONDS, every=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still not so after {seconds} s")
        time.sleep(every)
    return value


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


class Program:
    """A process that can be killed, frozen and started again. Its output goes to files."""

    def __init__(self, folder):
        self.folder = folder
        self.process = None
        folder.mkdir(parents=True, exist_ok=True)

    def spawn(self, command, **options):
        with open(self.folder / "out", "ab") as out, open(self.folder / "log", "ab") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": log} | options
            self.process = subprocess.Popen([str(word) for word in command], **options)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def out(self):
        return (self.folder / "out").read_text()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def terminate(self, seconds=PATIENCE_SECONDS):
        self.process.terminate()
        return self.process.wait(seconds)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
