"""Cameras and other network streams, through PyAV."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from osard.config.sources import StreamConfig
from osard.errors import UserError, missing_extra
from osard.sources.connection import STALL_SECONDS, Connection, Frames
from osard.sources.decoding import decoded, frames_of
from osard.sources.stream_faults import NoAudioFlowError, explain, tls_options
from osard.sources.timestamps import with_gaps

OPEN_SECONDS = 10.0  # a relay such as go2rtc first has to reach the camera itself
READ_SECONDS = 4.0
SEGMENT_SECONDS = 30.0  # HLS sends nothing between two segments
WORKING_SECONDS = 10.0
TRIES_OF_A_WORKING_WAY = 3
GATED_SECONDS = 86_400.0  # a noise gate sends digital silence for as long as the place is quiet
DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}


class Way(NamedTuple):
    """How a stream is asked for."""

    description: str
    options: dict[str, str]
    read_seconds: float = READ_SECONDS


def _rtsp(transport: str, media: str) -> Way:
    options = {
        "rtsp_transport": transport,
        "allowed_media_types": media,
        "protocol_whitelist": "rtsp,rtsps,rtp,tcp,udp,tls",
    }
    tracks = "audio only" if media == "audio" else "with video"
    return Way(f"RTSP over {transport.upper()}, {tracks}", options)


# Cheapest first. Some cameras hang up or stay mute unless they may send their video too.
RTSP = [
    _rtsp(transport, media) for transport in ("tcp", "udp") for media in ("audio", "audio+video")
]
HTTP = Way(
    "HTTP",
    {
        "protocol_whitelist": "http,https,tcp,tls,crypto",
        "timeout": str(int(OPEN_SECONDS * 1e6)),
        "live_start_index": "-1",
    },
    SEGMENT_SECONDS,
)
WAYS = {"rtsp": RTSP, "rtsps": RTSP[:2], "http": [HTTP], "https": [HTTP]}


def require_pyav() -> Any:
    try:
        import av
    except ImportError:
        raise missing_extra("a stream source", "streams") from None
    return av


class Stream:
    """Tries each way of asking until one works, and keeps to that one."""

    def __init__(self, config: StreamConfig) -> None:
        self._config = config
        parts = urlsplit(config.url.get_secret_value())
        self._address = parts.hostname or "", parts.port or DEFAULT_PORTS[parts.scheme]
        self._place = "{}:{}".format(*self._address)
        self._is_encrypted = parts.scheme in ("rtsps", "https")
        self._ways = list(WAYS[parts.scheme])  # the first is the next to be tried
        self._tries_left = 1
        self._first_complaint: str | None = None
        self._heard_until: float | None = None  # an HLS stream's timestamp

    @contextmanager
    def open(self) -> Iterator[Connection]:
        av, way = require_pyav(), self._ways[0]
        try:
            try:
                with self._container(av, way) as container:
                    yield self._connection(container, way)
            except av.FFmpegError as error:
                raise explain(av, error, self._place) from None
        except NoAudioFlowError as error:
            self._tries_left = max(self._tries_left - 1, 0)
            if not self._tries_left:
                self._ways.append(self._ways.pop(0))
            # That a camera also refuses the other ways is not what is wrong with it.
            self._first_complaint = self._first_complaint or str(error)
            raise UserError(self._first_complaint) from None

    def _container(self, av: Any, way: Way) -> Any:
        options = way.options | {"analyzeduration": "100000"}
        if self._is_encrypted:
            options |= tls_options(self._config, self._address, OPEN_SECONDS)
        return av.open(
            self._config.url.get_secret_value(),
            options=options,
            timeout=(OPEN_SECONDS, way.read_seconds),
            metadata_errors="replace",
        )

    def _connection(self, container: Any, way: Way) -> Connection:
        is_hls = container.format.name == "hls"
        frames = decoded(self._audio_packets(container, way.read_seconds))
        if is_hls:
            frames = self._not_yet_heard(frames)
        first = next(frames)
        rate, codec = first.sample_rate, container.streams.audio[0].codec_context.name
        return Connection(
            rate,
            with_gaps(self._stamped(chain([first], frames), rate), rate),
            f"{self._place}, {'HLS' if is_hls else way.description}, {codec} at {rate} Hz",
            can_wait=is_hls,
            stall_seconds=SEGMENT_SECONDS if is_hls else STALL_SECONDS,
            silent_seconds=GATED_SECONDS,
        )

    def _audio_packets(self, container: Any, patience_seconds: float) -> Iterator[Any]:
        """It ends only by raising."""
        if not container.streams.audio:
            raise UserError(
                f"{self._place} has no audio in this stream; turn it on in the camera's settings"
            )
        audio = container.streams.audio[0]
        if audio.codec_context is None:
            raise UserError(
                f"{self._place} sends audio in a codec that cannot be decoded; choose G.711 or AAC"
            )
        audio.codec_context.thread_count = 1
        asked = time.monotonic()
        for packet in container.demux():
            if packet.stream is audio:
                yield packet
                asked = time.monotonic()
            elif time.monotonic() - asked > patience_seconds:  # video keeps PyAV's timeout at bay
                raise NoAudioFlowError(f"{self._place} sends video and no audio")
        raise NoAudioFlowError(f"{self._place} ended the stream")

    def _not_yet_heard(self, frames: Iterator[Any]) -> Iterator[Any]:
        """A new connection begins with the latest segment, which the last may have ended with."""
        heard_until = self._heard_until
        for frame in frames:
            if None not in (heard_until, frame.time) and (
                0 <= heard_until - frame.time < SEGMENT_SECONDS
            ):
                continue
            heard_until, self._heard_until = None, frame.time
            yield frame

    def _stamped(self, frames: Iterator[Any], rate: int) -> Iterator[tuple[float | None, Frames]]:
        samples = 0
        for frame in frames:
            if frame.sample_rate != rate:
                raise UserError(f"{self._place} changed its sample rate")
            if (samples := samples + frame.samples) > WORKING_SECONDS * rate:
                self._tries_left, self._first_complaint = TRIES_OF_A_WORKING_WAY, None
            yield frame.time, frames_of(frame)
