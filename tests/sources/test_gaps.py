"""Real inputs through a source and a listener, with this thread as the classifier."""

import os
import threading
import time
from contextlib import nullcontext

import numpy as np
import psutil
import pytest

from osard.config.schema import Config
from osard.core.detector import Detector
from osard.core.scorer import DetectorConfig
from osard.core.types import Alert, End
from osard.daemon.listener import Listener
from osard.errors import UserError
from osard.sources.connection import Connection
from osard.sources.source import Source
from rig.process import until
from rig.quirky_camera import QuirkyCamera
from support import laid, noise, tone


class Watched:
    def __init__(self, monkeypatch, **config):
        self.skips, self.events = [], []
        skip = Detector.skip

        def noted_skip(detector, lost_samples):
            self.skips.append((detector, lost_samples / detector.rate))
            return skip(detector, lost_samples)

        monkeypatch.setattr(Detector, "skip", noted_skip)
        self.source = Source("hall", Config(sources={"a": config}).sources["a"], threading.Event())
        self.listener = Listener(self.source, DetectorConfig(), self._note)
        self.source.start()

    def _note(self, listener, event, age_seconds):
        self.events.append((event, time.monotonic() - age_seconds))

    def starts(self, kind=Alert):
        return [began for event, began in self.events if isinstance(event, kind)]

    def hear_until(self, condition):
        def holds():
            while self.listener.take_turn():
                pass
            return condition()

        until(holds, every=0.02)

    def hear(self, seconds):
        goal = self.listener.received_seconds + seconds
        self.hear_until(lambda: self.listener.received_seconds >= goal)

    def close(self):
        self.source.stop()
        self.source.join(5)


@pytest.fixture
def watch(rig, monkeypatch):
    return lambda **config: rig.keep(Watched(monkeypatch, **config))


@pytest.mark.parametrize(("fault", "jitter_seconds"), [("lose", 0), ("lose", 0.04), ("damage", 0)])
def test_a_cameras_bad_packets_are_one_gap_and_its_jitter_is_none(
    rig, watch, fault, jitter_seconds
):
    camera = rig.keep(QuirkyCamera(noise(2), jitter_seconds=jitter_seconds))
    watched = watch(url=camera.url())
    watched.hear(3)
    assert watched.source.gaps == 0
    setattr(camera.quirks, f"packets_to_{fault}", 20)
    watched.hear_until(lambda: watched.skips)
    assert [seconds for _, seconds in watched.skips] == [pytest.approx(0.4, abs=0.05)]
    assert (watched.source.gaps, watched.source.reconnects) == (1, 0)
    assert watched.listener.dropped_seconds == 0


def test_one_detector_hears_every_connection_and_alerts_keep_their_times(rig, watch):
    camera = rig.keep(QuirkyCamera(noise(2)))
    watched = watch(url=camera.url())
    watched.hear(1.5)
    camera.quirks.answer_seconds = 2
    for outages in (1, 2):
        camera.quirks.hang_up = True
        watched.hear_until(lambda outages=outages: len(watched.skips) == outages)
    (first, first_seconds), (second, _) = watched.skips
    assert first is second
    assert first_seconds > 2

    at = time.monotonic() - camera.began + 2
    camera.samples = laid(noise(at + 60), (at, tone(0.5)))
    watched.hear_until(watched.starts)
    assert watched.starts() == [pytest.approx(camera.began + at, abs=1)]


def test_a_stall_ends_events_and_is_a_gap_once_audio_is_back(watch, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    watched = watch(pipe=tmp_path / "pipe", format="f32le")
    with open(tmp_path / "pipe", "wb", buffering=0) as pipe:
        pipe.write(laid(noise(6), (2, tone(4))).tobytes())
        watched.hear_until(lambda: watched.starts(End))
        assert not watched.listener.online
        time.sleep(0.2)
        pipe.write(laid(noise(6), (3, tone(0.5, hertz=900))).tobytes())
        watched.hear_until(lambda: len(watched.starts()) == 2)
        watched.source.stop()
    assert watched.source.gaps == 1
    assert watched.skips[0][1] > 2


def test_a_drivers_overflow_is_a_gap(watch, sound_cards):
    sound_cards.plug_in({"Overflowing (hw:0,0)": 2})
    watched = watch(device="Overflowing")
    watched.hear(1)
    [recorder] = [c for c in psutil.Process().children() if "recorder.py" in " ".join(c.cmdline())]
    recorder.suspend()
    time.sleep(1)
    recorder.resume()
    watched.hear_until(lambda: any(seconds > 0.9 for _, seconds in watched.skips))
    assert watched.source.overflows >= 1


def test_audio_that_waits_for_the_classifier_is_neither_lost_nor_mixed_up(monkeypatch):
    def pieces():
        yield np.full((160, 1), 8192, np.int16)
        source.rings[-1].wanted = 16_000
        yield np.full((160, 1), 8192, np.int16)
        yield np.full((160, 2), 0.25, np.float32)
        source.stop()
        raise UserError("unplugged")

    def opener(config, held):
        return lambda: nullcontext(Connection(16_000, pieces(), "a stand-in"))

    monkeypatch.setattr("osard.sources.source._opener", opener)
    source = Source("hall", Config().sources["microphone"], threading.Event())
    source.run()
    lost, samples = source.rings[-1].read(1000)
    assert (lost, samples.tolist()) == (0, [0.25] * 480)
    assert (source.fault, source.connected) == ("unplugged", False)
