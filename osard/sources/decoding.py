"""Recordings of any usual kind to mono samples, a block at a time."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile

from osard import limits
from osard.core.types import Floats
from osard.errors import UserError, missing_extra
from osard.sources.connection import Frames
from osard.sources.mono import NOTHING, MonoConverter
from osard.storage.clips import SILENT_PEAK, Audio

# These say which files of a folder are meant as audio. What is in a file says how to decode it.
AUDIO_SUFFIXES = frozenset({
    ".wav", ".wave", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".flac", ".wv",
    ".ogg", ".oga", ".opus", ".mp3", ".aac", ".m4a", ".m4b", ".amr", ".wma", ".ac3", ".mka",
    ".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".avi", ".ts", ".mts", ".flv", ".mpg",
})  # fmt: skip
# Not playlists and the like, which would have FFmpeg open other files or addresses.
PYAV_FORMATS = "mov,aac,ac3,amr,asf,matroska,ogg,mp3,wav,flac,wv,caf,avi,mpeg,mpegts,flv"
TRAILING_TAG_BYTES = 4096
BLOCK_SAMPLES = 1 << 17


@dataclass(frozen=True)
class Recording:
    rate: int
    blocks: Iterator[Floats]


def frames_of(frame: Any) -> Frames:
    """One of PyAV's audio frames. Its own `to_ndarray` takes longer than decoding does."""
    kind, planes, samples = _sample_type(frame.format.name), frame.planes, frame.samples
    if len(planes) > 1:
        return np.stack([np.frombuffer(plane, kind, samples) for plane in planes], axis=1)
    return np.ndarray((samples, frame.layout.nb_channels), kind, planes[0])


@cache
def _sample_type(name: str) -> np.dtype[Any]:
    from av.audio.frame import format_dtypes

    if name not in format_dtypes:
        raise ValueError(f"its samples are of type {name}")
    return np.dtype(format_dtypes[name])


@contextmanager
def open_frames(
    path: Path, content: BinaryIO | None = None
) -> Iterator[tuple[int, Iterator[Frames]]]:
    """The rate and the audio as they are in the file. With `content`, the path is only a name."""
    try:
        file = content or path.open("rb")
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from None
    with file, closing(_decode(file, path)) as pieces:
        rate, first = next(pieces, (0, np.zeros(0)))
        if not len(first):
            raise UserError(f"{path}: holds no audio")
        if not limits.LOWEST_RATE <= rate <= limits.HIGHEST_RATE:
            raise UserError(
                f"{path}: {rate} Hz is outside {limits.LOWEST_RATE} to {limits.HIGHEST_RATE} Hz"
            )

        def at_that_rate() -> Iterator[Frames]:
            yield first
            for later_rate, frames in pieces:
                if later_rate != rate:
                    raise UserError(f"{path}: changes from {rate} to {later_rate} Hz; convert it")
                yield frames

        yield rate, at_that_rate()


@contextmanager
def open_recording(
    path: Path, channel: int | None = None, content: BinaryIO | None = None
) -> Iterator[Recording]:
    with open_frames(path, content) as (rate, pieces):
        yield recording_of(rate, pieces, channel)


def recording_of(rate: int, pieces: Iterator[Frames], channel: int | None = None) -> Recording:
    """There must be at least one piece."""
    converter = MonoConverter(rate, channel)
    first = converter.feed(next(pieces))  # a channel that is not there is refused at once

    def blocks() -> Iterator[Floats]:
        yield first
        yield from map(converter.feed, pieces)
        yield converter.flush()

    return Recording(converter.rate, filter(len, blocks()))


def read_ahead(blocks: Iterator[Floats]) -> Generator[Floats]:
    """Decodes the next block on another core while this one is heard."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = reader.submit(next, blocks, None)
            yield block


def _decode(file: BinaryIO, path: Path) -> Generator[tuple[int, Frames]]:
    """By libsndfile, which is always there and is faster, unless only FFmpeg reads it whole."""
    try:
        sound = soundfile.SoundFile(file)
    except soundfile.LibsndfileError:
        yield from _decode_with_pyav(file, path)
        return
    with sound:
        # libsndfile stops at the length that it expects, which for an MP3 may be a wild guess.
        is_mp3 = sound.subtype.startswith("MPEG")
        if is_mp3 and find_spec("av"):
            yield from _decode_with_pyav(file, path)
            return
        kind = "int16" if sound.subtype == "PCM_16" else "float32"  # NumPy converts it faster
        try:
            while len(frames := sound.read(BLOCK_SAMPLES // sound.channels, kind, always_2d=True)):
                yield sound.samplerate, frames
        except soundfile.LibsndfileError as error:
            raise UserError(f"{path}: not readable as audio: {error.error_string}") from None
        if is_mp3 and len(file.read(TRAILING_TAG_BYTES)) == TRAILING_TAG_BYTES:
            raise missing_extra(f"{path}: an MP3 that does not state its length", "streams")


def _decode_with_pyav(file: BinaryIO, path: Path) -> Iterator[tuple[int, Frames]]:
    try:
        import av
    except ImportError:
        need = f"{path}: not readable as WAV, FLAC, Ogg or MP3; any other kind of audio"
        raise missing_extra(need, "streams") from None
    options = {"format_whitelist": PYAV_FORMATS}
    try:
        file.seek(0)
        with av.open(file, "r", options=options, metadata_errors="replace") as container:
            for frame in decoded(container.demux(audio=0) if container.streams.audio else ()):
                yield frame.sample_rate, frames_of(frame)
    except (av.FFmpegError, OSError, ValueError) as error:  # the last for 64-bit integers
        reason = getattr(error, "strerror", error)
        raise UserError(f"{path}: not readable as audio: {reason}") from None


def decoded(packets: Iterable[Any]) -> Iterator[Any]:
    """PyAV's packets to its frames. A damaged packet or a stray tag does not spoil the rest."""
    import av

    for packet in packets:
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            continue
        yield from frames


def read_clip(
    path: Path, content: BinaryIO | None = None, first_seconds: float | None = None
) -> Audio:
    """A whole clip, or with `first_seconds` the beginning of a recording of any length."""
    with open_recording(path, content=content) as recording:
        return clip_of(recording, str(path), first_seconds)


def clip_of(recording: Recording, name: str, first_seconds: float | None = None) -> Audio:
    most = int((first_seconds or limits.CLIP_SECONDS) * recording.rate)
    blocks: list[Floats] = [NOTHING]
    length = 0
    for block in recording.blocks:
        blocks.append(block)
        length += len(block)
        if length > most:
            break
    if length > most and not first_seconds:
        raise UserError(
            f"{name}: longer than {limits.CLIP_SECONDS} s; cut it to the sound, "
            "or mark the sounds in a label file beside it"
        )
    return audible(np.concatenate(blocks)[:most], recording.rate, name)


def audible(samples: Floats, rate: int, name: str) -> Audio:
    samples = np.nan_to_num(samples, posinf=0, neginf=0)
    if not len(samples) or np.ptp(samples) < 2 * SILENT_PEAK:
        raise UserError(f"{name}: is silent; remove it or record it again")
    return Audio(samples, rate)
