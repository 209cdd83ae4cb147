import json
import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT, need, shared


def run(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def checkout(tmp_path):
    need("git")
    for name in ("osard", "configs", "systemd", "tools"):
        shutil.copytree(
            ROOT / name, tmp_path / "checkout" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "checkout")
    return tmp_path / "checkout"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_once_installed_outside_the_checkout(checkout, tmp_path, origin):
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", checkout)
        address = next((checkout / "dist").iterdir()).as_uri()
    else:
        for words in (
            "init",
            "add .",
            "-c user.name=test -c user.email=test@example.org commit -m all",
        ):
            run("git", "-C", checkout, *words.split())
        address = f"git+file://localhost{checkout}"
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv/bin/pip", "install", "--no-compile", f"osard[demo] @ {address}")
    shutil.rmtree(checkout)
    output = run(tmp_path / "venv/bin/osard", "demo", cwd=tmp_path)
    alerts = [
        json.loads(line.partition(" ")[2])
        for line in output.splitlines()
        if line.startswith("osard/demo/hall/event ")
    ]
    assert [alert["event_type"] for alert in alerts] == ["knock", "doorbell", "unknown", "whistle"]
    assert "synthetic" in output
    assert list((tmp_path / "venv").glob("lib/*/site-packages/osard/console/static/index.html"))


def test_install_upgrade_and_remove_keep_the_configuration_and_state(checkout, tmp_path):
    """Under a prefix, with the commands that would change this machine replaced by ones that take notes."""
    (tools := tmp_path / "bin").mkdir()
    for name in ("apt-get", "systemctl", "useradd", "chgrp"):
        (tools / name).write_text(f'#!/bin/sh\necho "{name} $*" >> {tmp_path}/calls\n')
        (tools / name).chmod(0o755)
    root = tmp_path / "root"
    environment = os.environ | {
        "PATH": f"{tools}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
        "DESTDIR": str(root),
        "OSARD_EXTRAS": "",
        "OSARD_YAMNET_URL": shared("models/yamnet.tflite").resolve().as_uri(),
        "PIP_NO_COMPILE": "0",
    }
    install, config, current = (
        checkout / "tools/install",
        root / "etc/osard/osard.yaml",
        root / "opt/osard/current",
    )
    assert "smoke_alarm" in run(install, env=environment)
    assert "osard, version" in run(root / "usr/local/bin/osard", "--version")
    first = current.resolve()
    (root / "var/lib/osard").mkdir(parents=True)
    (state := root / "var/lib/osard/overrides.json").write_text("kept")

    config.write_text("nme: mine\n")
    assert (
        "nothing was changed"
        in subprocess.run([install], env=environment, capture_output=True, text=True).stderr
    )
    assert sorted(current.parent.iterdir()) == [current, first]
    config.write_text("name: mine\n")
    run(install, env=environment)
    assert sorted(current.parent.iterdir()) == [current, current.resolve()] != [current, first]

    run(install, "--remove", env=environment)
    assert {path for path in root.rglob("*") if not path.is_dir()} == {config, state}
    assert (config.read_text(), state.read_text()) == ("name: mine\n", "kept")
    calls = (tmp_path / "calls").read_text()
    assert (
        calls.count("systemctl restart osard"),
        calls.count("systemctl disable --now osard"),
    ) == (2, 1)
