import json
import sys

import av
import numpy as np
import pytest
import soundfile
import soxr

from osard.errors import UserError
from osard.sources.decoding import open_recording, read_clip
from support import RATE, scene, shared

PLAYED = scene("knock", "doorbell")


def write_m4a(path):
    with av.open(str(path), "w", format="ipod") as output:
        stream = output.add_stream("aac", rate=RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(PLAYED[None], format="fltp", layout="mono")
        frame.sample_rate = RATE
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def detected(osard, path, model):
    alerts = map(json.loads, osard("detect", path, "--model", model).splitlines())
    return [(alert["label"], round(alert["start"])) for alert in alerts]


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "channels"),
    [
        ("a.wav", "PCM_U8", 16_000, 1),
        ("a.wav", "PCM_24", 96_000, 2),
        ("a.wav", "PCM_32", 22_050, 6),
        ("a.wav", "FLOAT", 48_000, 1),
        ("a.wav", "DOUBLE", 11_025, 1),
        ("a.wav", "ULAW", 8000, 1),
        ("Été à l'entrée.WAV", "PCM_16", 44_100, 2),
        ("a.flac", "PCM_24", 48_000, 2),
        ("a.ogg", "VORBIS", 32_000, 1),
        ("a.MP3", "MPEG_LAYER_III", 44_100, 2),
    ],
)
def test_ordinary_audio_gives_the_same_alerts(
    osard, pristine_model, tmp_path, name, subtype, rate, channels
):
    samples = np.tile(soxr.resample(PLAYED * 3, RATE, rate)[:, None], channels)
    soundfile.write(tmp_path / name, samples, rate, subtype)
    assert detected(osard, tmp_path / name, pristine_model) == [("knock", 2), ("doorbell", 5)]


def test_a_phones_m4a_works_or_names_the_extra(osard, pristine_model, tmp_path, monkeypatch):
    path = write_m4a(tmp_path / "Memo 1.M4A")
    assert detected(osard, path, pristine_model) == [("knock", 2), ("doorbell", 5)]
    monkeypatch.setitem(sys.modules, "av", None)
    assert "'streams' extra" in osard("detect", path, fails=True)


def test_wav_dialects_are_read_or_refused_by_name():
    refused = []
    for path in shared("data/formats").iterdir():
        try:
            with open_recording(path) as recording:
                assert np.isfinite(np.concatenate(list(recording.blocks))).all()
        except UserError as error:
            assert path.name in str(error)
            refused.append(path.stem.rpartition("-")[2])
    assert set(refused) <= {"36bit", "45bit", "53bit", "64bit"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.wav", b"", "not readable"),
        ("a.mp3", b"notes", "not readable"),
        ("a.m4a", b"#EXTM3U\n#EXTINF:1,\nb.wav\n", "not readable"),
    ],
)
def test_what_is_not_audio_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}: {message}"):
        read_clip(tmp_path / name)
