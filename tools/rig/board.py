"""A stand-in for a Wi-Fi microphone, with the faults of its network."""

import socket
import struct
import threading
import time
from contextlib import suppress

import numpy as np

PACKET_SAMPLES = 320


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def rtp_packet(number, stamp, payload, payload_type=96, sender_id=7):
    header = 0x80, payload_type, number % 2**16, stamp % 2**32, sender_id
    return struct.pack("!BBHII", *header) + payload


class Board(threading.Thread):
    """Loops the samples in real time. `loss` and `swaps` are shares of its packets."""

    def __init__(self, protocol, port, samples, rate=16_000, loss=0, swaps=0, host="127.0.0.1"):
        super().__init__(daemon=True)
        self._protocol, self._address, self._host = protocol, ("127.0.0.1", port), host
        self._pcm = (samples * 32_767).astype(">i2" if protocol == "rtp" else "<i2")
        self._rate, self._loss, self._swaps = rate, loss, swaps
        self._closing = threading.Event()
        self.start()

    def run(self):
        kind = socket.SOCK_STREAM if self._protocol == "tcp" else socket.SOCK_DGRAM
        while not self._closing.wait(0.05):
            with suppress(ConnectionError), socket.socket(type=kind) as link:
                link.bind((self._host, 0))
                link.connect(self._address)
                self._send(link)

    def _send(self, link):
        rng, began, number, late = np.random.default_rng(0), time.monotonic(), 0, []
        seconds = PACKET_SAMPLES / self._rate
        while not self._closing.wait(max(began + (number + 1) * seconds - time.monotonic(), 0)):
            start = number * PACKET_SAMPLES
            content = self._pcm.take(range(start, start + PACKET_SAMPLES), mode="wrap").tobytes()
            if self._protocol == "rtp":  # both counters soon wrap
                content = rtp_packet(number - 50, start - 40_000, content)
            number, chance = number + 1, rng.random()
            if chance >= self._loss:
                late.insert(0, content)
            if chance >= self._loss + self._swaps:
                while late:
                    link.sendall(late.pop(0))

    def close(self):
        self._closing.set()
        self.join()
