"""An RTSP camera with the faults of real ones, which a well-made server such as MediaMTX lacks."""

import re
import socket
import socketserver
import struct
import threading
import time
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from http.client import parse_headers
from itertools import count

import numpy as np

RATE, PACKET_SAMPLES = 16_000, 320


@dataclass
class Quirks:
    """They may be changed while it runs."""

    without_video: str = "plays"  # or "hangs up", or "stays mute"
    over_tcp: str = "plays"  # or "refuses", or "stays mute"
    answer_seconds: float = 0
    name: bytes = b"Porch"
    password: str | None = None
    jitter_seconds: float = 0
    packets_to_lose: int = 0
    packets_to_damage: int = 0
    hang_up: bool = False


class QuirkyCamera(socketserver.ThreadingTCPServer):
    """Loops the samples in real time. `plays` has the transport and tracks of each session."""

    daemon_threads = True

    def __init__(self, samples, **quirks):
        super().__init__(("127.0.0.1", 0), _Session)
        self.quirks, self.plays, self.wrong_passwords = Quirks(**quirks), [], 0
        self.samples, self.began, self.closed = samples, time.monotonic(), False
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def url(self, password=None):
        login = f"viewer:{password}@" if password else ""
        return f"rtsp://{login}127.0.0.1:{self.server_address[1]}/live"

    def close(self):
        self.closed = True
        self.shutdown()
        self.server_close()


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        self.quirks, self.tracks, self.over = self.server.quirks, {}, False
        self.sending = threading.Lock()
        with suppress(OSError):
            while start := self.rfile.peek(1)[:1]:
                if start == b"$":  # the client's report on what it received
                    self.rfile.read(struct.unpack("!2xH", self.rfile.read(4))[0])
                else:
                    method, target, _ = self.rfile.readline().decode().split()
                    self.headers = parse_headers(self.rfile)
                    self.obey(method, target)
        self.over = True

    def obey(self, method, target):
        if method == "DESCRIBE":
            time.sleep(self.quirks.answer_seconds)
            if self.is_let_in():
                self.answer(body=self.description(), Content_Type="application/sdp")
        elif method == "SETUP":
            transport = self.headers["Transport"]
            if "TCP" in transport and self.quirks.over_tcp == "refuses":
                self.answer("461 Unsupported Transport")
            else:
                self.tracks[target.rpartition("/")[2]] = transport
                self.answer(Transport=transport)
        else:
            self.answer()
            if method == "PLAY":
                threading.Thread(target=self.play, daemon=True).start()

    def is_let_in(self):
        given = self.headers["Authorization"]
        right = "Basic " + b64encode(f"viewer:{self.quirks.password}".encode()).decode()
        if self.quirks.password is None or given == right:
            return True
        self.server.wrong_passwords += given is not None
        self.answer("401 Unauthorized", WWW_Authenticate='Basic realm="camera"')
        return False

    def description(self):
        codec = b"L16/%d/%d" % (RATE, self.server.samples[0].size)
        lines = [b"v=0", b"o=- 0 0 IN IP4 127.0.0.1", b"s=" + self.quirks.name, b"t=0 0"]
        lines += [b"m=video 0 RTP/AVP 96", b"a=rtpmap:96 H264/90000", b"a=control:video"]
        lines += [b"m=audio 0 RTP/AVP 98", b"a=rtpmap:98 " + codec, b"a=control:audio"]
        return b"".join(line + b"\r\n" for line in lines)

    def answer(self, status="200 OK", body=b"", **more):
        fields = {"CSeq": self.headers["CSeq"], "Session": 7, "Content_Length": len(body)} | more
        lines = [f"{key.replace('_', '-')}: {value}\r\n" for key, value in fields.items()]
        self.send(f"RTSP/1.0 {status}\r\n{''.join(lines)}\r\n".encode() + body)

    def send(self, content):
        with self.sending:
            self.connection.sendall(content)

    def play(self):
        transport = self.tracks["audio"]
        is_tcp, has_video = "TCP" in transport, "video" in self.tracks
        self.server.plays.append(("TCP" if is_tcp else "UDP", sorted(self.tracks)))
        manner = "plays" if has_video else self.quirks.without_video
        if "stays mute" in (manner, is_tcp and self.quirks.over_tcp):
            return
        address = int(re.search(r"(?:interleaved|client_port)=(\d+)", transport)[1])
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as udp:
            udp.bind(("127.0.0.1", 0))
            for packet in self.packets(most=50 if manner == "hangs up" else None):
                if is_tcp:
                    self.send(b"$" + struct.pack("!BH", address, len(packet)) + packet)
                else:
                    udp.sendto(packet, ("127.0.0.1", address))
            self.connection.shutdown(socket.SHUT_RDWR)

    def packets(self, most):
        quirks, server, rng = self.quirks, self.server, np.random.default_rng(0)
        first = int((time.monotonic() - server.began) * RATE)
        for number in count():
            if number == most or self.over or server.closed or quirks.hang_up:
                quirks.hang_up = False
                return
            start = first + number * PACKET_SAMPLES
            stop = start + PACKET_SAMPLES
            time.sleep(max(server.began + stop / RATE - time.monotonic(), 0))
            if quirks.packets_to_lose:
                quirks.packets_to_lose -= 1
                continue
            stamp = start + int(rng.uniform(0, quirks.jitter_seconds) * RATE)
            pcm = server.samples.take(range(start, stop), axis=0, mode="wrap") * 32_767
            head = struct.pack("!BBHII", 0x80, 98, number % 65_536, stamp, 1)
            is_damaged = quirks.packets_to_damage > 0
            quirks.packets_to_damage -= is_damaged
            yield head + pcm.astype(">i2").tobytes()[: 1 if is_damaged else None]
