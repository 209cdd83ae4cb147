"""Cameras that are less well-behaved than MediaMTX."""

import threading
import time

import numpy as np
import pytest

from osard.config.sources import StreamConfig
from osard.errors import UserError
from osard.sources import stream
from osard.sources.source import Source
from rig.camera import HlsCamera
from rig.process import until
from rig.quirky_camera import QuirkyCamera
from support import RATE, laid, noise, tone

BEEPS = laid(noise(4), (2.5, tone(0.5, hertz=800)))
BOTH = ["audio", "video"]


@pytest.mark.parametrize(
    ("quirks", "way"),
    [
        ({"without_video": "hangs up"}, "TCP, with video"),
        ({"without_video": "stays mute"}, "TCP, with video"),
        ({"answer_seconds": 6}, "TCP, audio only"),
        ({"over_tcp": "refuses"}, "UDP, audio only"),
        ({"name": "Entrée".encode("latin-1")}, "TCP, audio only"),
    ],
    ids=str,
)
def test_the_way_that_works_is_found_and_shown(rig, quirks, way):
    camera = rig.keep(QuirkyCamera(BEEPS, **quirks))
    daemon = rig.daemon(sources={"hall": {"url": camera.url()}}).start()
    daemon.events(1)
    assert f"RTSP over {way}, pcm_s16be at 16000 Hz" in daemon.cli("status").stdout
    assert not daemon.problems()


def test_the_way_that_worked_is_tried_first_after_an_outage(rig, monkeypatch):
    monkeypatch.setattr(stream, "WORKING_SECONDS", 1.5)
    camera = rig.keep(QuirkyCamera(BEEPS, over_tcp="refuses", without_video="hangs up"))
    source = Source("hall", StreamConfig(url=camera.url()), threading.Event())
    source.start()
    try:
        until(lambda: source.rings and source.rings[0].waiting > 3 * RATE)
        camera.quirks.hang_up = True
        until(lambda: len(camera.plays) == 3)
    finally:
        source.stop()
    assert camera.plays == [("UDP", ["audio"]), ("UDP", BOTH), ("UDP", BOTH)]


def test_a_stream_whose_audio_stops_is_given_up_though_its_video_goes_on(rig, monkeypatch):
    monkeypatch.setitem(stream.WAYS, "rtsp", stream.RTSP[1:2])
    cameras = rig.cameras().start()
    published = cameras.publish("porch", BEEPS, video=True)
    with stream.Stream(StreamConfig(url=cameras.url("porch"))).open() as connection:
        published.is_mute = True
        with pytest.raises(UserError, match="sends video and no audio"):
            list(connection.pieces)


def test_a_wrong_password_is_tried_again_only_on_a_reload(rig):
    camera = rig.keep(QuirkyCamera(BEEPS, password="old"))
    sources = {"hall": {"url": camera.url("new")}, "other": {"pipe": "missing"}}
    daemon = rig.daemon(sources=sources).start()
    until(lambda: "refused the user name or password" in daemon.problems())
    daemon.ask("set", label="unknown", enabled=False)
    until(lambda: daemon.source("other")["source_reconnects"] >= 4)
    assert camera.wrong_passwords == 1
    camera.quirks.password = "new"
    daemon.reload()
    until(lambda: daemon.source()["online"], 20)


def test_a_camera_with_a_noise_gate_is_not_dead_while_it_is_quiet(rig):
    camera = rig.keep(QuirkyCamera(np.zeros(RATE)))
    daemon = rig.daemon(sources={"hall": {"url": camera.url()}}).start()
    until(lambda: daemon.source()["audio_received_seconds"] > 6)
    assert not daemon.problems()


def test_hls_is_heard_once_from_its_latest_segment_and_stays_online(rig, tmp_path):
    samples = laid(noise(60), *((at, tone(0.5, hertz=800)) for at in range(3, 60, 6)))
    camera = rig.keep(HlsCamera(tmp_path / "hls", samples, RATE, segment_seconds=6))
    daemon = rig.daemon(sources={"hall": {"url": camera.url}}).start()
    until(lambda: daemon.source()["online"])

    def has_three_segments():
        source = daemon.source()
        assert source["online"]
        return source["audio_received_seconds"] > 17 and source

    source = until(has_three_segments)
    assert source["audio_received_seconds"] <= 6.5 + time.monotonic() - camera.began
    assert (source["source_reconnects"], source["input_gaps"]) == (0, 0)
    assert "HLS" in source["input"]
    assert len(daemon.events(3)) == 3


def test_hls_audio_is_not_heard_again_after_a_reconnection(rig, tmp_path):
    camera = rig.keep(HlsCamera(tmp_path / "hls", noise(20), RATE, segment_seconds=2))
    camera.most_segments = 3
    hls, seconds = stream.Stream(StreamConfig(url=camera.url)), []
    for _ in range(2):
        seconds.append(0)
        with pytest.raises(UserError), hls.open() as connection:
            for frames in connection.pieces:
                seconds[-1] += len(frames) / RATE
                if seconds[-1] > 1.5:
                    camera.requests_to_refuse = 99
        camera.requests_to_refuse = 0
        threading.Timer(1, setattr, (camera, "most_segments", 4)).start()
    assert seconds == pytest.approx([2, 2], abs=0.3)
