import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from rig.process import Program, until


class Microphone(Program):
    """A PulseAudio sink that PortAudio records from. Killing the server unplugs it."""

    def __init__(self, folder, rate=44_100, channels=1):
        super().__init__(folder)
        self.rate, self.channels = rate, channels
        self._home = Path(tempfile.mkdtemp())  # short enough for a socket's address
        self._players = []
        (self._home / "client.conf").write_text("autospawn = no\n")
        self.name_inputs("USB Hall Microphone")
        self.environment = {
            "XDG_RUNTIME_DIR": str(self._home),
            "PULSE_SERVER": f"unix:{self._home}/socket",
            "PULSE_COOKIE": str(self._home / "cookie"),
            "PULSE_CLIENTCONFIG": str(self._home / "client.conf"),
            "ALSA_CONFIG_PATH": str(self._home / "asound.conf"),
            "DBUS_SESSION_BUS_ADDRESS": "unix:path=/nonexistent",
            "DBUS_SYSTEM_BUS_ADDRESS": "unix:path=/nonexistent",
        }

    def name_inputs(self, *names):
        """Their order sets PortAudio's indices."""
        lines = [
            f'pcm."{name}" {{ type pulse device "mic.monitor" }}' for name in (*names, "default")
        ]
        (self._home / "asound.conf").write_text("\n".join([*lines, "ctl.default { type pulse }\n"]))

    def _environ(self):
        return os.environ | self.environment | {"HOME": str(self._home)}

    def start(self):
        options = (
            "-n --daemonize=no --exit-idle-time=-1 --use-pid-file=no --realtime=no "
            "--high-priority=no --disable-shm"
        )
        sink = (
            f"module-null-sink sink_name=mic rate={self.rate} channels={self.channels} "
            "format=s16le norewinds=1"
        )
        self.spawn(
            [
                "pulseaudio",
                *options.split(),
                "-L",
                f"module-native-protocol-unix socket={self._home}/socket",
                "-L",
                sink,
            ],
            env=self._environ(),
        )
        until(lambda: "mic.monitor" in self.pactl("list", "short", "sources"))
        return self

    def pactl(self, *words):
        return subprocess.run(
            ["pactl", *words], env=self._environ(), capture_output=True, text=True
        ).stdout

    def play(self, path):
        self._players.append(
            subprocess.Popen(
                ["paplay", "-d", "mic", path], env=self._environ(), stderr=subprocess.DEVNULL
            )
        )
        return self._players[-1]

    def close(self):
        for player in self._players:
            player.kill()
            player.wait()
        self.kill()
        shutil.rmtree(self._home)


class SoundCards:
    """Hardware inputs, for a recorder that is started in `environment`."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "devices").mkdir(parents=True)
        self.environment = {
            "PYTHONPATH": str(Path(__file__).with_name("fake_portaudio")),
            "SOUND_CARDS": str(folder),
        }

    def plug_in(self, cards):
        """Each card's name and channels, or the words with which PortAudio fails to start."""
        (self.folder / "devices/new").write_text(json.dumps(cards))
        (self.folder / "devices/new").rename(self.folder / "cards.json")
