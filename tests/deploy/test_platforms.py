import json
import os
import platform
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from packaging.requirements import Requirement

from osard.sources.decoding import read_clip
from support import RATE, ROOT, laid, need, noise, scene, shared, write_clips


@pytest.mark.parametrize(
    ("machine", "bits", "libc", "python", "has_wheel"),
    [
        ("x86_64", 64, "glibc", "3.11", True),
        ("aarch64", 64, "glibc", "3.14", True),
        ("aarch64", 64, "glibc", "3.15", False),
        ("aarch64", 32, "glibc", "3.11", False),
        ("armv7l", 32, "glibc", "3.11", False),
        ("x86_64", 64, "", "3.12", False),
    ],
)
def test_litert_is_required_only_where_it_has_a_wheel(
    monkeypatch, machine, bits, libc, python, has_wheel
):
    requirements = runpy.run_path(str(ROOT / "hatch_build.py"))["litert_requirements"]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "maxsize", 2 ** (bits - 1) - 1)
        patch.setattr(platform, "libc_ver", lambda: (libc, ""))
        lines = requirements("ai-edge-litert")
    there = {"sys_platform": "linux", "platform_machine": machine, "python_version": python}
    assert any(Requirement(line).marker.evaluate(there) for line in lines) == has_wheel


@pytest.mark.skipif(
    "OSARD_ARM_ROOT" not in os.environ,
    reason="needs tools/make-arm-root's folder in OSARD_ARM_ROOT",
)
def test_64_bit_arm_gives_the_same_labels(osard, yamnet, tmp_path):
    need("qemu-aarch64")
    root = Path(os.environ["OSARD_ARM_ROOT"])
    clips = write_clips(tmp_path / "clips", "knock", "whistle")
    osard("train", clips, "--model", tmp_path / "model", "--method", "embedding")
    bark = read_clip(min(shared("data/home/dog_bark").iterdir()))
    barking = laid(noise(10), (2, soxr.resample(bark.samples, bark.rate, RATE) / 2))
    soundfile.write(
        tmp_path / "a.wav", np.hstack([scene("knock", "whistle", "rattle"), barking]), RATE
    )
    words = ["detect", tmp_path / "a.wav", "--model", tmp_path / "model", "--listen", "dog_bark"]

    emulator = ["qemu-aarch64", "-cpu", "cortex-a72", "-L", root, root / "usr/bin/python3.11"]
    on_arm = subprocess.run(
        [*emulator, "-m", "osard", *words],
        env=os.environ | {"PYTHONPATH": f"{root / 'site'}:{ROOT}"},
        capture_output=True,
        text=True,
    )
    assert on_arm.returncode == 0, on_arm.stderr
    arm, native = (
        [json.loads(a) for a in out.splitlines()] for out in (on_arm.stdout, osard(*words))
    )
    assert {"knock", "whistle", "dog_bark"} <= {alert["label"] for alert in native}
    assert [alert["label"] for alert in arm] == [alert["label"] for alert in native]
    assert [a["start"] for a in arm] == pytest.approx([a["start"] for a in native], abs=0.1)
