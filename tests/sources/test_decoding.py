import json
import sys

import av
import numpy as np
import pytest
import soundfile
import soxr

from osard.errors import UserError
from osard.sources.decoding import open_recording, read_clip
from support import RATE, noise, scene, shared

PLAYED = scene("knock", "doorbell")


def encode(path, container, codec, samples=PLAYED, rate=RATE, **options):
    with av.open(str(path), "w", format=container, container_options=options) as output:
        output.metadata["title"] = "Cafe"
        stream = output.add_stream(codec, rate=rate, layout="mono")
        if codec == "libmp3lame":
            stream.codec_context.options = {"abr": "1", "b": "128k"}
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = RATE, 0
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
    path = encode(tmp_path / "Memo 1.M4A", "ipod", "aac")
    assert detected(osard, path, pristine_model) == [("knock", 2), ("doorbell", 5)]
    monkeypatch.setitem(sys.modules, "av", None)
    assert "'streams' extra" in osard("detect", path, fails=True)


@pytest.mark.parametrize(
    ("name", "container", "codec"),
    [
        ("memo.caf", "caf", "alac"),
        ("memo.caf", "ipod", "aac"),
        ("download.mp3", "webm", "libopus"),
        ("download.m4a", "wav", "pcm_s16le"),
        ("no suffix", "adts", "aac"),
        ("lossless.ogg", "ogg", "flac"),
        ("camera.ts", "mpegts", "aac"),
        ("camera.avi", "avi", "pcm_mulaw"),
    ],
)
def test_what_is_in_a_file_picks_its_decoder(
    osard, pristine_model, tmp_path, name, container, codec
):
    path = encode(tmp_path / name, container, codec)
    assert detected(osard, path, pristine_model) == [("knock", 2), ("doorbell", 5)]


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    path = encode(tmp_path / "a.m4a", "ipod", "aac")
    assert b"Cafe" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Cafe", b"Caf\xe9"))
    assert len(read_clip(path).samples) >= len(PLAYED)


def test_an_mp3_that_does_not_state_its_length_is_read_whole_or_refused(tmp_path, monkeypatch):
    """Its loud start takes many bits, so that a guess from the first frame is far too short."""
    samples = np.concatenate([noise(1, 0.3), np.zeros(29 * RATE, "f4")])
    guessed = encode(tmp_path / "a.mp3", "mp3", "libmp3lame", samples, write_xing="0")
    stated = encode(tmp_path / "b.mp3", "mp3", "libmp3lame", samples)
    assert soundfile.info(guessed).duration < 15
    assert len(read_clip(guessed).samples) / RATE == pytest.approx(30, abs=0.2)
    monkeypatch.setitem(sys.modules, "av", None)
    assert len(read_clip(stated).samples) / RATE == pytest.approx(30, abs=0.2)
    with pytest.raises(UserError, match="does not state its length needs the 'streams' extra"):
        read_clip(guessed)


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
