"""Cameras and other network streams, through PyAV.

PyAV's exceptions hold the URL with its password, so only words chosen here leave this module.
"""

import errno
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any
from urllib.parse import SplitResult, urlsplit

from osard.config.sources import StreamConfig
from osard.errors import UserError, missing_extra
from osard.sources.connection import Connection, Frames
from osard.sources.decoding import frames_of
from osard.sources.timestamps import with_gaps

TIMEOUT_SECONDS = 4.0
DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}


def require_pyav() -> Any:
    try:
        import av
    except ImportError:
        raise missing_extra("a stream source", "streams") from None
    return av


@contextmanager
def open_stream(config: StreamConfig) -> Iterator[Connection]:
    av = require_pyav()
    url = config.url.get_secret_value()
    parts = urlsplit(url)
    place = f"{parts.hostname}:{parts.port or DEFAULT_PORTS[parts.scheme]}"
    options = {
        "rtsp_transport": "tcp",
        "allowed_media_types": "audio",
        "analyzeduration": "100000",
        "protocol_whitelist": "rtsp,rtsps,rtp,http,https,tcp,tls,crypto",
    }
    if parts.scheme in ("rtsps", "https"):
        options["tls_verify"] = str(int(config.verify))
        if config.verify:
            _check_certificate(parts, place, config)
            options["ca_file"] = str(config.ca_file or ssl.get_default_verify_paths().cafile)
    try:
        with av.open(url, options=options, timeout=TIMEOUT_SECONDS) as container:
            if not container.streams.audio:
                raise UserError(
                    f"{place} has no audio in this stream; turn it on in the camera's settings"
                )
            frames = _frames(av, container, place)
            first = next(frames, None)
            if first is None:
                raise UserError(f"{place} ended the stream before any audio")
            rate = first.sample_rate
            yield Connection(
                rate, with_gaps(_stamped(chain([first], frames), rate, place), rate), place
            )
    except av.FFmpegError as error:
        raise UserError(f"{place} {_explain(av, error)}") from None


def _frames(av: Any, container: Any, place: str) -> Iterator[Any]:
    stream = container.streams.audio[0]
    if stream.codec_context is None:
        raise UserError(
            f"{place} sends audio in a codec that cannot be decoded; choose G.711 or AAC"
        )
    stream.codec_context.thread_count = 1
    for packet in container.demux(stream):
        try:
            yield from packet.decode()
        except av.InvalidDataError:  # one damaged packet is no reason to reconnect; it leaves a gap
            continue


def _stamped(frames: Iterator[Any], rate: int, place: str) -> Iterator[tuple[float | None, Frames]]:
    for frame in frames:
        if frame.sample_rate != rate:
            raise UserError(f"{place} changed its sample rate")
        yield frame.time, frames_of(frame)
    raise UserError(f"{place} ended the stream")


def _check_certificate(parts: SplitResult, place: str, config: StreamConfig) -> None:
    """FFmpeg reports a bad certificate as a plain I/O error, so ask first for the reason."""
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise UserError(f"cannot use ca_file {config.ca_file}: {error.strerror}") from None
    try:
        address = parts.hostname, parts.port or DEFAULT_PORTS[parts.scheme]
        with socket.create_connection(address, TIMEOUT_SECONDS) as connection:
            context.wrap_socket(connection, server_hostname=parts.hostname).close()
    except ssl.SSLCertVerificationError as error:
        raise UserError(
            f"{place} has an untrusted certificate ({error.verify_message}); name its "
            "issuer in ca_file"
        ) from None
    except OSError as error:
        raise UserError(f"{place} is unreachable: {error.strerror or 'no answer'}") from None


def _explain(av: Any, error: Any) -> str:
    if isinstance(error, av.HTTPUnauthorizedError | av.HTTPForbiddenError):
        return "refused the user name or password"
    if isinstance(error, av.HTTPNotFoundError | av.HTTPBadRequestError):
        return "has no stream at that path; check the URL"
    if isinstance(error, av.HTTPServerError):  # what FFmpeg says when there is no track to ask for
        return "has no audio in this stream, or cannot serve it; turn audio on in the camera's settings"
    if isinstance(error, av.ExitError | TimeoutError):
        return f"sent nothing for {TIMEOUT_SECONDS:.0f} s"
    if error.errno in (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EIO):
        return f"is unreachable: {error.strerror}; check the host name and port"
    return f"gave no usable audio: {error.strerror}"
