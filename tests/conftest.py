import os
import shutil
from contextlib import ExitStack, closing
from itertools import count
from unittest import mock

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from click.testing import CliRunner
from hypothesis import HealthCheck, settings

from osard.assembly.loading import load_model
from osard.backbone import files
from osard.backbone.network import Backbone
from osard.cli import main
from osard.config import installed, places
from osard.recognisers.recipe import Recipe
from osard.storage.models import ModelStore
from osard.teaching.teacher import Teacher
from rig.broker import Mosquitto, Subscriber
from rig.daemon import Daemon, Pipe
from rig.microphone import Microphone, SoundCards
from support import TAUGHT, examples, need, shared

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("OSARD_FAIL_ON_SKIP"):
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test sees the user's files, or a service that is installed on this machine."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home/state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home/data"))
    monkeypatch.setenv("OSARD_YAMNET", "none")
    monkeypatch.setattr(places, "SERVICE_SOCKET", tmp_path / "no-service/control.sock")
    monkeypatch.setattr(installed, "UNIT", tmp_path / "no-service/osard.service")
    monkeypatch.setattr(files, "SERVICE_FILE", tmp_path / "no-service/yamnet.tflite")


@pytest.fixture
def yamnet(monkeypatch):
    path = shared("models/yamnet.tflite")
    monkeypatch.setenv("OSARD_YAMNET", str(path))
    return path


@pytest.fixture
def backbone(yamnet):
    return Backbone(yamnet)


@pytest.fixture(scope="session")
def pristine_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    Teacher(folder, None).train(examples(*TAUGHT), Recipe("spectral"))
    return folder


@pytest.fixture(scope="session")
def taught(pristine_model):
    return load_model(ModelStore(pristine_model), None).scorers


@pytest.fixture
def model(pristine_model, tmp_path):
    """A spectral model of doorbell, knock and whistle, which the test may change."""
    return shutil.copytree(pristine_model, tmp_path / "model")


@pytest.fixture
def osard():
    """Runs a command in this process. A failure must be a message, never an exception."""

    def run(*words, fails=False):
        # This process has threads, so a worker forked from it could hang.
        with mock.patch("osard.cli.detect.usable_cores", return_value=1):
            result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else result.stdout

    return run


class Rig:
    def __init__(self, folder, stack):
        self.folder, self._stack, self._numbers = folder, stack, count()

    def keep(self, part):
        return self._stack.enter_context(closing(part))

    def place(self, kind):
        return self.folder / f"{kind}{next(self._numbers)}"

    def broker(self, **options):
        need("mosquitto", "openssl")
        return self.keep(Mosquitto(self.place("broker"), **options))

    def subscriber(self, broker, **options):
        return self.keep(Subscriber(broker, **options))

    def microphone(self, **options):
        need("pulseaudio", "paplay")
        return self.keep(Microphone(self.place("microphone"), **options))

    def cameras(self, **options):
        need("mediamtx", "openssl")
        from rig.camera import Cameras

        return self.keep(Cameras(self.place("cameras"), **options))

    def pipe(self, **options):
        return self.keep(Pipe(self.place("pipe"), **options))

    def daemon(self, **config):
        """Unless it is given sources, it hears `daemon.hall`, a pipe."""
        hall = None if "sources" in config else self.pipe()
        daemon = self.keep(
            Daemon(
                self.place("daemon"),
                **({"sources": {"hall": hall.config}} if hall else {}) | config,
            )
        )
        daemon.hall = hall
        return daemon


@pytest.fixture
def sound_cards(tmp_path, monkeypatch):
    """Stand-ins for hardware inputs, for this process and those that it starts."""
    cards = SoundCards(tmp_path / "cards")
    for name, value in cards.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("osard.sources.microphone.SOUND_CARDS", cards.folder / "devices")
    monkeypatch.setattr("osard.sources.sound_inputs.ALSA_SETTINGS", [cards.folder / "asound.conf"])
    return cards


@pytest.fixture
def rig(tmp_path):
    with ExitStack() as stack:
        yield Rig(tmp_path, stack)
