import os
import shutil

import pytest

from rig.box import Box
from rig.process import until
from support import need, shared, write_scene

INSTALL = "/opt/checkout/tools/install"
CONFIG = """name: mine
sources:
  replay: {file: /opt/checkout/knock.wav}
  hall: {device: default}
"""
LOGIN = "mqtt: {host: 127.0.0.1, username: osard, password_file: mqtt.password}\n"


@pytest.fixture
def box(rig, checkout):
    need("systemctl", "unshare", "nsenter")
    if os.geteuid():
        pytest.skip("needs root, to start systemd in namespaces")
    write_scene(checkout / "knock.wav", "knock")
    shutil.copy(shared("models/yamnet.tflite"), checkout)
    return rig.keep(Box(rig.place("box"), checkout)).start()


def test_the_life_of_an_installed_box(box):
    def run(script, fails=False, **variables):
        settings = {"OSARD_EXTRAS": "", "OSARD_YAMNET_URL": "file:///none", "PIP_NO_COMPILE": "0"}
        done = box.run(script, **settings, **variables)
        assert bool(done.returncode) == fails, (
            done.stdout + box.run("cat /var/log/osard.log").stdout
        )
        return done.stdout.strip()

    def configure(text):
        run('printf %s "$TEXT" > /etc/osard/osard.yaml', TEXT=text)

    def release():
        [only] = run("ls -d /opt/osard/release-*").split()
        assert run("readlink /opt/osard/current") == only
        assert run("systemctl is-active osard") == "active"
        return only

    # .ci/run has installed the packages, and apt would take most of this test's time.
    run("ln -s /bin/true /usr/local/sbin/apt-get")

    # The download fails, and is made up for later.
    assert "copy it to /usr/local/share/osard/yamnet.tflite" in run(INSTALL)
    run("test -d /usr/local/share/osard")
    first = release()
    run("test /run/loaded-snd -ot /run/osard/control.sock -a -e /run/loaded-snd")
    assert "glass_break" not in run("osard check").partition("Note")[0]
    run("umask 077; osard fetch --url file:///opt/checkout/yamnet.tflite")
    assert "YAMNet: now in use" in run("osard reload")
    assert "glass_break" in run("osard check").partition("Note")[0]

    # Commands mean the service, also while it is stopped.
    configure(CONFIG)
    run("systemctl reload osard")
    events = until(lambda: run("osard events --format csv | sed 1d | cut -d, -f1,2"))
    run("systemctl stop osard")
    assert run("osard events --format csv | sed 1d | cut -d, -f1,2") == events
    assert "source replay" in run("osard check")
    assert "sudo osard check" in run("runuser -u nobody osard check", fails=True)
    assert "/run/osard/control.sock" in run("osard status", fails=True)
    assert "unknown," in run("cd /root; osard report unknown -o heard.csv; cat heard.csv")
    run("osard teach knock /opt/checkout/knock.wav")
    assert run("find /var/lib/osard/model -name '*.flac'")
    assert "knock" in run("osard audio")
    run("osard forget knock --erase")
    assert "/var/lib/osard/usual" in run("osard erase-usual")
    assert run("find /var/lib/osard -user root -o -name '*.flac'") == ""
    run("systemctl start osard")

    # An upgrade is checked as the service's user.
    run("umask 077; echo secret > /etc/osard/mqtt.password")
    configure(CONFIG + LOGIN)
    refusal = run(INSTALL, fails=True)
    assert "mqtt.password: Permission denied" in refusal
    assert "nothing was changed" in refusal
    assert release() == first

    # A release that passes the check and then does not start is taken back, with its unit.
    configure(CONFIG)
    run("sed -i 's/osard run/osard walk/' /opt/checkout/systemd/osard.service")
    assert "the old one is back" in run(INSTALL, fails=True)
    assert release() == first
    run("sed -i 's/osard walk/osard run/' /opt/checkout/systemd/osard.service")
    run(INSTALL)
    assert release() != first

    run(f"{INSTALL} --remove")
    run("systemctl is-active osard", fails=True)
    assert run(
        "find /opt /usr/local /etc/systemd -maxdepth 2 -name osard -o -name osard.service"
    ) == ("/opt/checkout/osard")
    assert run("cat /etc/osard/osard.yaml") == CONFIG.strip()
    run("test -s /var/lib/osard/journal.sqlite")
