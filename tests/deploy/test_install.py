import json
import shutil
import subprocess
import sys

import pytest

from support import need


def run(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_once_installed_outside_the_checkout(checkout, tmp_path, origin):
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--wheel", checkout)
        address = next((checkout / "dist").iterdir()).as_uri()
    else:
        need("git")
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
