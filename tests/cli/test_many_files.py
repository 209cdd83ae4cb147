import json
import os
import signal
import subprocess

import psutil
import pytest
import soundfile

from osard.cli.cores import usable_cores
from rig.daemon import OSARD
from rig.process import PATIENCE_SECONDS, until
from support import RATE, noise, write_scene

CORES = os.sched_getaffinity(0)
pytestmark = pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")


def test_every_core_says_what_one_does_in_the_same_order(pristine_model, tmp_path, yamnet):
    config, quiet = tmp_path / "osard.yaml", tmp_path / "quiet.wav"
    config.write_text("labels: {whistle: {min_seconds: 60}}")
    soundfile.write(quiet, noise(2), RATE)
    files = [
        write_scene(tmp_path / "long.wav", *["knock", "whistle", "doorbell"] * 5),
        tmp_path / "missing.wav",
        quiet,
        write_scene(tmp_path / "short.wav", "doorbell"),
        config,
    ]

    def run(cores):
        return subprocess.run(
            [*OSARD, "detect", *files, "--model", pristine_model, "--config", config],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )

    one, every = run({min(CORES)}), run(CORES)
    assert (every.returncode, every.stdout) == (1, one.stdout)
    said = ['"knock"', "held back whistle", "quiet.wav: no sound", "short.wav", "missing.wav: can"]
    places = [every.stdout.index(words) for words in said]
    assert places == sorted(places)
    assert "osard.yaml: not readable" in every.stdout.splitlines()[-1]


@pytest.fixture
def unfinished(tmp_path):
    """A `detect` and its workers, with files to go that never open, since nothing writes to them."""
    os.mkfifo(never := tmp_path / "never.wav")
    first = write_scene(tmp_path / "first.wav", "knock")

    def start(stdout=subprocess.PIPE):
        # A shell's background job would hand down its deafness to Ctrl-C.
        command = ["env", "--default-signal=INT", *OSARD, "detect", first, *[never] * 20]
        options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        started.append(subprocess.Popen(command, stdout=stdout, **options))
        return started[0]

    started = []
    yield start
    with started[0]:
        if started[0].poll() is None:
            os.killpg(started[0].pid, signal.SIGKILL)


def last_words(process):
    """Standard error ends only once every worker, which holds it too, has gone."""
    return process.communicate(timeout=PATIENCE_SECONDS)[1].splitlines()[1:]  # after the notice


@pytest.mark.parametrize(
    ("stop", "words"),
    [
        (lambda process: os.killpg(process.pid, signal.SIGINT), ["", "Aborted!"]),
        (subprocess.Popen.terminate, []),
        (subprocess.Popen.kill, []),
    ],
    ids=["Ctrl-C", "terminated", "killed"],
)
def test_no_worker_outlives_the_command(unfinished, stop, words):
    process = unfinished()
    assert json.loads(process.stdout.readline())["file"].endswith("first.wav")
    workers = psutil.Process(process.pid).children()
    assert len(workers) == min(usable_cores(), 21)
    until(lambda: all(worker.num_threads() > 1 for worker in workers))  # each has begun
    stop(process)
    assert last_words(process) == words


def test_a_closed_pipe_ends_the_workers(unfinished):
    reader, writer = os.pipe()
    os.close(reader)
    process = unfinished(writer)
    os.close(writer)
    assert (last_words(process), process.returncode) == ([], 1)


def test_a_killed_worker_is_reported(unfinished):
    process = unfinished()
    process.stdout.readline()
    psutil.Process(process.pid).children()[0].kill()
    [message] = last_words(process)
    assert "a worker was killed" in message
    assert "never.wav" in message
