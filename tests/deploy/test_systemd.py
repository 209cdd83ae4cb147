import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import pytest

from support import ROOT, need


@pytest.fixture
def unit(tmp_path):
    need("systemd-analyze")
    text = (ROOT / "systemd/osard.service").read_text()
    (tmp_path / "osard.service").write_text(
        text.replace("/opt/osard/current/bin", os.path.dirname(sys.executable))
    )
    return tmp_path / "osard.service"


def test_the_unit_is_valid_and_hardened(unit):
    subprocess.run(["systemd-analyze", "verify", "--recursive-errors=yes", unit], check=True)
    subprocess.run(
        ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit], check=True
    )


@pytest.mark.parametrize(
    "worker",
    [
        "osard.core.tracker as m\nm.Tracker._open",
        "osard.daemon.event_store as m\nm.EventStore.begin",
    ],
    ids=["classifier", "publisher"],
)
def test_ready_reloading_and_a_watchdog_that_is_fed_only_by_progress(rig, worker):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0osard-test-{os.getpid()}")
        systemd.settimeout(30)
        stuck = f"import time, {worker} = lambda *a: time.sleep(999)\nfrom osard.cli import main\nmain()"
        daemon = rig.daemon(
            environment={"NOTIFY_SOCKET": f"@osard-test-{os.getpid()}", "WATCHDOG_USEC": "1000000"}
        )
        daemon.start([sys.executable, "-c", stuck])
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        daemon.process.send_signal(signal.SIGHUP)
        news = (
            message for message in iter(lambda: systemd.recv(99), None) if message != b"WATCHDOG=1"
        )
        assert next(news).startswith(b"RELOADING=1\nMONOTONIC_USEC=")
        assert next(news) == b"READY=1"

        daemon.hall.play("knock")
        systemd.settimeout(3)
        fed = []
        with suppress(TimeoutError):
            while len(fed) < 100:
                fed.append(systemd.recv(99))
        assert len(fed) < 100
        assert daemon.process.poll() is None
