"""Microphones that send to a port of this machine: bare samples over UDP or TCP, and RTP.

The port stays open between connections. Whatever does not come from the named sender is dropped.
"""

import select
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain

from osard.config.sources import NetworkConfig, RtpConfig, TcpConfig, UdpConfig
from osard.errors import UserError
from osard.sources import arrivals, rtp
from osard.sources.connection import STALL_SECONDS, Connection, Frames, Gap, NoSenderError
from osard.sources.pcm import Samples

TCP_PATIENCE_SECONDS = 10.0  # resending over poor Wi-Fi can take several seconds
MOST_BYTES, QUEUE_BYTES = 65_536, 1_000_000
SO_TIMESTAMP, TIMEVAL = 29, struct.Struct("ll")  # Linux's; Python does not name the option
PACE_SECONDS, SLOWEST_PACE, FASTEST_PACE = 10.0, 0.7, 1.3
CHECK_ENCODING = "set `rate`, `channels` and `format` to what it sends"


class Port:
    def __init__(self, config: NetworkConfig) -> None:
        self._config = config
        host, port = config.address
        self._family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._place = f"{config.transport} port {port}"
        self._socket: socket.socket | None = None
        self._senders: set[object] = set()
        self._stranger: str | None = None  # the first since the sender was last heard

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def _prepare(self, kind: socket.SocketKind, *options: tuple[int, int]) -> socket.socket:
        """A name is looked up for each connection, since a board's address may change."""
        try:
            found = socket.getaddrinfo(
                self._config.sender, None, self._family, flags=socket.AI_V4MAPPED
            )
        except socket.gaierror:
            raise UserError(
                f"cannot find the sender {self._config.sender} for {self._place}; give its IP "
                "address, in the same IP version as this machine's"
            ) from None
        self._senders = {address[0] for *_, address in found}
        if self._socket is None:
            opened = socket.socket(self._family, kind | socket.SOCK_NONBLOCK)
            try:
                for option in options:
                    opened.setsockopt(socket.SOL_SOCKET, *option)
                opened.bind(self._config.address)
            except OSError as error:
                opened.close()
                raise UserError(
                    f"cannot listen on {self._config.address[0]}, {self._place}: {error.strerror}; "
                    "choose an address of this machine and a free port"
                ) from None
            self._socket = opened
        return self._socket

    def _is_sender(self, host: str) -> bool:
        is_sender = host in self._senders
        self._stranger = None if is_sender else self._stranger or host
        return is_sender

    def _nothing_came(self) -> NoSenderError:
        remedy = (
            f"{self._stranger} sends to it and is ignored; if that is the microphone, correct `sender`"
            if self._stranger
            else "check the address that it sends to, and the firewall"
        )
        return NoSenderError(f"nothing from {self._config.sender} on {self._place}; {remedy}")

    def _connection(
        self, protocol: str, encoding: rtp.Encoding, pieces: Iterator[Frames | Gap]
    ) -> Connection:
        sender, rate = self._config.sender, encoding.rate

        def watching_the_pace() -> Iterator[Frames | Gap]:
            """Nothing else shows that bare samples are being read as the wrong kind."""
            since, samples = time.monotonic(), 0
            for piece in pieces:
                samples += 0 if isinstance(piece, Gap) else len(piece)
                if (seconds := time.monotonic() - since) > PACE_SECONDS:
                    pace = samples / rate / seconds
                    connection.warning = (
                        f"{sender} sends too much audio for {rate} Hz; {CHECK_ENCODING}"
                        if pace > FASTEST_PACE
                        else f"{sender} sends too little audio for {rate} Hz; improve its "
                        f"reception, or {CHECK_ENCODING}"
                        if pace < SLOWEST_PACE
                        else None
                    )
                    since, samples = since + seconds, 0
                yield piece

        description = f"{sender}, {protocol} on {self._place}, {encoding.format} at {rate} Hz"
        connection = Connection(rate, watching_the_pace(), description)
        return connection


def _readable(sockets: list[socket.socket], deadline: float) -> list[socket.socket]:
    """Those with something to read. None only once the deadline has passed."""
    poll = select.poll()
    for each in sockets:
        poll.register(each, select.POLLIN)
    ready = dict(poll.poll(1000 * max(deadline - time.monotonic(), 0)))
    return [each for each in sockets if each.fileno() in ready]


class DatagramPort(Port):
    @contextmanager
    def open(self) -> Iterator[Connection]:
        port = self._prepare(socket.SOCK_DGRAM, (socket.SO_RCVBUF, QUEUE_BYTES), (SO_TIMESTAMP, 1))
        if isinstance(self._config, RtpConfig):
            yield self._rtp(self._config, self._datagrams(port))
        elif isinstance(self._config, UdpConfig):
            yield self._bare(self._config, self._datagrams(port))

    def _datagrams(self, port: socket.socket) -> Iterator[tuple[float, bytes]]:
        """Until the sender falls silent. The kernel says when each came, for they are read late."""
        deadline, is_first = time.monotonic() + STALL_SECONDS, True
        while _readable([port], deadline):
            with suppress(BlockingIOError):  # its checksum was wrong
                content, notes, _, address = port.recvmsg(
                    MOST_BYTES, socket.CMSG_SPACE(TIMEVAL.size)
                )
                if self._is_sender(address[0]) and content:
                    seconds, microseconds = TIMEVAL.unpack(notes[0][2])
                    age = time.time() - seconds - microseconds / 1e6
                    # The wall clock may have been set meanwhile.
                    yield time.monotonic() - min(max(age, 0), STALL_SECONDS), content
                    deadline, is_first = time.monotonic() + STALL_SECONDS, False
            if time.monotonic() > deadline:
                break
        if is_first:
            raise self._nothing_came()

    def _whole_samples(self, samples: Samples, content: bytes) -> Frames:
        if len(content) % samples.row_bytes:
            raise UserError(
                f"{self._config.sender} sends packets that end within a sample; {CHECK_ENCODING}"
            )
        return samples.feed(content)

    def _bare(self, config: UdpConfig, datagrams: Iterator[tuple[float, bytes]]) -> Connection:
        samples = Samples(config.format, config.channels)
        packets = (
            (arrived, self._whole_samples(samples, content))
            for arrived, content in chain([next(datagrams)], datagrams)
        )
        encoding = rtp.Encoding(config.format, config.rate, config.channels)
        return self._connection("PCM", encoding, arrivals.with_losses(packets, config.rate))

    def _rtp(self, config: RtpConfig, datagrams: Iterator[tuple[float, bytes]]) -> Connection:
        packets = rtp.audio_packets(datagrams)
        if (first := next(packets, None)) is None:
            raise UserError(
                f"{config.sender} sends no RTP audio to {self._place}; for bare samples, write "
                "`udp` in place of `rtp`"
            )
        payload_type = first.stream[1]
        usual = rtp.STATIC_TYPES.get(payload_type, rtp.DYNAMIC_TYPE)
        if (
            payload_type < rtp.FIRST_DYNAMIC_TYPE
            and usual is rtp.DYNAMIC_TYPE
            and not config.format
        ):
            raise UserError(
                f"{config.sender} sends RTP payload type {payload_type}; have it send L16 or G.711"
            )
        encoding = usual._replace(**config.model_dump(include={*usual._fields}, exclude_none=True))
        samples = Samples(encoding.format, encoding.channels)
        pieces = rtp.with_losses(
            chain([first], packets), partial(self._whole_samples, samples), encoding.rate
        )
        return self._connection("RTP", encoding, pieces)


class TcpPort(Port):
    def __init__(self, config: TcpConfig) -> None:
        super().__init__(config)
        self._encoding = rtp.Encoding(config.format, config.rate, config.channels)
        self._next: socket.socket | None = None  # accepted, and not yet read

    def close(self) -> None:
        super().close()
        if self._next:
            self._next.close()

    @contextmanager
    def open(self) -> Iterator[Connection]:
        port = self._prepare(socket.SOCK_STREAM, (socket.SO_REUSEADDR, 1))
        port.listen()
        deadline = time.monotonic() + STALL_SECONDS
        while not self._next:
            if not _readable([port], deadline) or time.monotonic() > deadline + STALL_SECONDS:
                raise self._nothing_came()
            self._accept(port)
        link, self._next = self._next, None
        with link:
            connection = self._connection("PCM", self._encoding, self._frames(port, link))
            connection.can_wait = True
            yield connection

    def _accept(self, port: socket.socket) -> None:
        with suppress(BlockingIOError, ConnectionError):
            link, address = port.accept()
            if self._is_sender(address[0]):
                self._next = link
            else:
                link.close()

    def _frames(self, port: socket.socket, link: socket.socket) -> Iterator[Frames]:
        """A board that restarts never closes its old connection, so a new one replaces it."""
        samples = Samples(self._encoding.format, self._encoding.channels)
        deadline = time.monotonic() + TCP_PATIENCE_SECONDS
        while not self._next and time.monotonic() < deadline:
            ready = _readable([link, port], deadline)
            if link in ready:
                if not (content := link.recv(MOST_BYTES)):
                    return
                yield samples.feed(content)
                deadline = time.monotonic() + TCP_PATIENCE_SECONDS
            if port in ready:
                self._accept(port)
