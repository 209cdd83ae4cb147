"""Each refusal runs under a memory cap that the input, if it were taken in whole, would break."""

import os
import resource
import socket
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from osard import limits
from rig.daemon import OSARD
from support import RATE, ROOT, scene, write_clips

MEMORY_CAP_BYTES = 500_000_000


def refusal(*words):
    done = subprocess.run(
        [*OSARD, *map(str, words)],
        capture_output=True,
        text=True,
        timeout=60,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES,) * 2),
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def long_wav(path, seconds, first):
    """Mostly a hole in the file, so it takes no disk."""
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        file.write(first)
    content = bytearray(path.read_bytes())
    content[4:8], content[40:44] = (
        np.uint32(2 * RATE * seconds + extra).tobytes() for extra in (36, 0)
    )
    path.write_bytes(content)
    os.truncate(path, 44 + 2 * RATE * seconds)
    return path


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k},' * 30}]\n" for k in range(9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: " + "[" * 100_000, "12 levels"),
        (BOMB, "50000 values"),
        ("a: &a [*a]", "12 levels"),
        (None, "larger than 1000000 bytes"),
        ("name: " + "x" * 65, "64 characters"),
    ],
    ids=["deep", "aliases", "cycle", "large", "name"],
)
def test_configuration(tmp_path, text, message):
    (path := tmp_path / "osard.yaml").write_text(text or "")
    if text is None:
        os.truncate(path, 4 * MEMORY_CAP_BYTES)
    assert message in refusal("check", "--config", path)


def test_clips_labels_and_label_files(tmp_path):
    clip = long_wav(tmp_path / "long.wav", 36_000, scene("knock"))
    assert "longer than 120 s" in refusal("teach", "knock", clip, "--model", tmp_path / "m")
    (tmp_path / "long.txt").touch()
    os.truncate(tmp_path / "long.txt", 4 * MEMORY_CAP_BYTES)
    assert "larger than" in refusal("train", clip, "--model", tmp_path / "m")
    one = write_clips(tmp_path / "clips", "knock", count=1) / "knock"
    for number in range(limits.LABELS):
        one.with_name(str(number)).symlink_to(one)
    assert "201 labels" in refusal("train", tmp_path / "clips", "--model", tmp_path / "m")


def test_a_command_on_the_socket(rig):
    daemon = rig.daemon().start()
    resource.prlimit(
        daemon.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP_BYTES + 200_000_000,) * 2
    )
    with socket.socket(socket.AF_UNIX) as connection, pytest.raises(ConnectionError):
        connection.connect(f"/proc/self/fd/{os.open(daemon.folder, os.O_RDONLY)}/control.sock")
        for _ in range(2000):
            connection.sendall(b"x" * 1_000_000)
    assert daemon.status()["healthy"]


def test_ten_hours_take_the_memory_of_a_minute(pristine_model, tmp_path):
    # The kernel's figure for a child would include this process's memory at the fork.
    code = (
        "import atexit\nfrom osard.cli import main\natexit.register(lambda: "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]))\nmain()"
    )

    def peak_kilobytes(seconds):
        path = long_wav(tmp_path / f"{seconds}.wav", seconds, scene(*["knock", "rattle"] * 9))
        lines = subprocess.run(
            [sys.executable, "-c", code, "detect", path, "--model", pristine_model],
            capture_output=True,
            check=True,
        ).stdout.splitlines()
        assert len(lines) > 10
        return int(lines[-1])

    assert peak_kilobytes(36_000) < peak_kilobytes(60) + 5000


def test_every_limit_is_documented():
    page = (ROOT / "docs/operations.md").read_text().partition("## Limits")[2].replace(",", "")
    stated = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert [
        name
        for name, value in stated.items()
        if f"{value} " not in page and f"{value / 1e6:g} MB" not in page
    ] == []
