"""Loss and order, on packets whose arrival times are given."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from osard.sources import arrivals, rtp
from osard.sources.connection import Gap
from rig.board import rtp_packet

RATE, SIZE, SECONDS = 16_000, 320, 0.02


def spelt(pieces):
    """Each packet's number, which its samples hold, and None for each packet's worth of gap."""
    return [
        item
        for piece in pieces
        for item in (
            [None] * round(piece.seconds / SECONDS) if isinstance(piece, Gap) else [int(piece[0])]
        )
    ]


def through_rtp(numbers, first=0, stamp_step=SIZE):
    datagrams = [
        (at * SECONDS, rtp_packet(first + n, (first + n) * stamp_step, np.full(SIZE, n).tobytes()))
        for at, n in enumerate(numbers)
    ]
    packets = rtp.audio_packets(datagrams)
    return spelt(rtp.with_losses(packets, lambda payload: np.frombuffer(payload, int), RATE))


@pytest.mark.parametrize("first", [0, 2**16 - 3, 2**32 // SIZE - 3])
@pytest.mark.parametrize(
    ("sent", "heard"),
    [
        ([0, 1, 4, 3, 2, 5], [0, 1, 2, 3, 4, 5]),
        ([0, 1, 1, 3, 3, 2, 0, 4], [0, 1, 2, 3, 4]),
        ([0, 1, 4, 5], [0, 1, None, None, 4, 5]),
        ([0, 1, *range(3, 12), 2, 12], [0, 1, None, *range(3, 13)]),
        ([0, 1, 2, 9000, 9001], [0, 1, 2]),
    ],
    ids=["swapped", "repeated", "lost", "too late", "restarted"],
)
def test_rtp_is_put_in_order_with_gaps(sent, heard, first):
    assert through_rtp(sent, first) == heard


@pytest.mark.parametrize("stamp_step", [0, 20, 2 * SIZE])
def test_a_gap_has_its_length_although_the_timestamps_do_not_count_samples(stamp_step):
    assert through_rtp([0, 1, 2, 5], stamp_step=stamp_step) == [0, 1, 2, None, None, 5]


def test_contributors_extensions_and_padding_are_not_audio():
    extras = b"from" + b"\xbe\xde\x00\x01" + b"more"
    content = b"\xb1" + rtp_packet(1, 2, extras + b"audio!" + b"\x00\x02")[1:]
    assert rtp.parse(0, content).payload == b"audio!"
    assert rtp.parse(0, rtp_packet(1, 2, bytes(16), payload_type=200)) is None  # a report


@given(st.binary(max_size=40))
def test_any_datagram_is_parsed_or_passed_over(content):
    packet = rtp.parse(0, b"\xb2" + content)
    assert packet is None or (packet.payload and packet.payload in content)


def through_udp(numbers, times):
    packets = zip(times, (np.full(SIZE, n) for n in numbers), strict=True)
    return spelt(arrivals.with_losses(packets, RATE))


def test_bare_packets_that_are_lost_leave_gaps_in_their_places():
    rng = np.random.default_rng(0)
    kept = [n for n in range(3000) if rng.random() > 0.05 or not 10 < n < 2980]
    times = np.array(kept) * SECONDS + rng.uniform(0, 0.008, len(kept))
    assert through_udp(kept, times) == [n if n in kept else None for n in range(3000)]


@pytest.mark.parametrize("clock", [0.997, 1, 1.003])
def test_bursts_stalls_and_a_drifting_clock_are_not_loss(clock):
    times = np.ceil(np.arange(3000) / 5) * 5 * SECONDS * clock  # five at a time
    times[1000:1050] = times[1050]
    assert through_udp(range(3000), times) == list(range(3000))
