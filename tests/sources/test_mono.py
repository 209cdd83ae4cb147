import json

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from osard.errors import UserError
from osard.sources.mono import MonoConverter
from rig.process import until
from rig.quirky_camera import QuirkyCamera
from support import RATE, laid, noise, scene, tone

PLAYED = scene("knock", "doorbell")
HISS = [noise(len(PLAYED) / RATE + 1, 0.001, seed)[: len(PLAYED)] for seed in range(4)]


def converted(frames, sizes=(8000,), rate=RATE, channel=None):
    converter = MonoConverter(rate, channel)
    cuts = np.cumsum(np.resize(sizes, len(frames) // min(sizes)))
    blocks = [converter.feed(part) for part in np.split(frames, cuts[cuts < len(frames)])]
    return np.concatenate([*blocks, converter.flush()])


def wired(*gains):
    return np.stack([gain * PLAYED + hiss for gain, hiss in zip(gains, HISS, strict=False)], 1)


def test_channels_are_mixed_or_picked():
    frames = np.array([[16_384, 0], [0, -8192]], np.int16)
    assert converted(frames).tolist() == [0.25, -0.125]
    assert converted(frames, channel=2).tolist() == [0, -0.25]
    with pytest.raises(UserError, match="channel 3"):
        converted(frames, channel=3)


@pytest.mark.parametrize("gains", [(1, -1), (1, -0.9), (1, 1, -1, -1), (0, 1, -1)], ids=str)
def test_a_file_with_inverted_channels_gives_its_alerts(osard, pristine_model, tmp_path, gains):
    soundfile.write(tmp_path / "a.wav", wired(*gains), RATE)
    lines = osard("detect", tmp_path / "a.wav", "--model", pristine_model).splitlines()
    assert [json.loads(line)["label"] for line in lines] == ["knock", "doorbell"]


def test_a_pipe_with_an_inverted_channel_gives_its_alerts(rig, model):
    pipe = rig.pipe()
    pipe.room = np.repeat(pipe.room, 2)
    daemon = rig.daemon(sources={"hall": pipe.config | {"channels": 2}}, model=model).start()
    pipe.send(wired(1, -1))
    # The hiss that comes with the sounds may be an unknown one, if the idle room was heard first.
    until(lambda: "doorbell" in daemon.source()["events"])
    assert daemon.source()["events"] | {"unknown": 0} == {"knock": 1, "doorbell": 1, "unknown": 0}


def test_a_microphone_with_an_inverted_channel_is_heard(rig, tmp_path):
    microphone = rig.microphone(rate=RATE, channels=2).start()
    sources = {"hall": {"device": "default"}}
    daemon = rig.daemon(sources=sources, environment=microphone.environment).start()
    until(lambda: daemon.source()["online"])
    soundfile.write(tmp_path / "a.wav", np.stack([tone(30), -tone(30)], 1), RATE)
    microphone.play(tmp_path / "a.wav")
    until(lambda: (daemon.source()["level_dbfs"] or -99) > -20)


def test_a_camera_with_an_inverted_channel_is_heard(rig):
    camera = rig.keep(QuirkyCamera(np.stack([tone(1), -tone(1)], 1)))
    daemon = rig.daemon(sources={"hall": {"url": camera.url()}}).start()
    assert until(lambda: daemon.source()["level_dbfs"]) == pytest.approx(-17, abs=1)


def test_a_tone_that_reaches_two_microphones_out_of_phase_is_kept():
    room, beep = noise(4), tone(1, hertz=3200)
    frames = np.stack([laid(room, (1, beep)), laid(room, (1, -beep))], 1)
    mixed = converted(frames)
    assert mixed[RATE : 2 * RATE].std() == pytest.approx(beep.std(), rel=0.02)
    assert np.allclose(mixed[3 * RATE :], room[3 * RATE :])


def test_ordinary_stereo_is_the_plain_mean():
    frames = wired(1, 0.5) + np.array([0.1, -0.1], "f4")  # opposite offsets are not opposite sound
    assert np.allclose(converted(frames), frames.mean(axis=1), atol=1e-7)


@given(st.lists(st.integers(50, 9000), min_size=1, max_size=5), st.sampled_from([RATE, 22_050]))
def test_any_split_into_blocks_gives_the_same_samples(sizes, rate):
    frames = wired(1, -1)[: 3 * RATE + 7]
    assert np.allclose(converted(frames, sizes, rate), converted(frames, rate=rate), atol=1e-6)


def test_samples_that_are_not_numbers_spoil_nothing_after_them():
    frames = wired(1, -1)
    frames[100:200] = [np.nan, np.inf]
    assert converted(frames)[RATE:].std() == pytest.approx(PLAYED[RATE:].std(), rel=0.02)
