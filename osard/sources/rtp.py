"""RTP packets (RFC 3550), put back in order, with a gap for those that never come."""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from osard.sources.connection import STALL_SECONDS, Frames, Gap

HEADER = struct.Struct("!BBHII")
VERSION = 2
RTCP_TYPES = range(64, 96)  # how reports that share the port look (RFC 5761)
COMFORT_NOISE = 13
FIRST_DYNAMIC_TYPE = 96
REORDER_SECONDS = 0.1  # audio is held back this long, and only while a packet is missing
# A number further than this from the expected one is a sender that has started again.
MOST_BEHIND, MOST_AHEAD = 100, 3000
MOST_WITHOUT_AUDIO = 50


class Encoding(NamedTuple):
    format: str
    rate: int
    channels: int


# RFC 3551. A dynamic type says nothing, and small boards mostly use it for L16 at 16 kHz.
STATIC_TYPES = {
    0: Encoding("mulaw", 8000, 1),
    8: Encoding("alaw", 8000, 1),
    10: Encoding("s16be", 44_100, 2),
    11: Encoding("s16be", 44_100, 1),
}
DYNAMIC_TYPE = Encoding("s16be", 16_000, 1)


class Packet(NamedTuple):
    arrived: float
    stream: tuple[int, int]  # the sender's random id, and the payload type
    number: int
    stamp: int
    follows_silence: bool
    payload: bytes


def parse(arrived: float, content: bytes) -> Packet | None:
    """None for a datagram that holds no audio."""
    if len(content) <= HEADER.size or content[0] >> 6 != VERSION:
        return None
    flags, kind, number, stamp, sender_id = HEADER.unpack_from(content)
    is_marked, payload_type = divmod(kind, 128)
    start = HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:  # an extension, whose second field is its length in words
        start += 4 + 4 * int.from_bytes(content[start + 2 : start + 4])
    end = len(content) - (content[-1] if flags & 0x20 else 0)
    if start >= end or payload_type in RTCP_TYPES or payload_type == COMFORT_NOISE:
        return None
    stream = sender_id, payload_type
    return Packet(arrived, stream, number, stamp, bool(is_marked), content[start:end])


def audio_packets(datagrams: Iterable[tuple[float, bytes]]) -> Iterator[Packet]:
    """From the first two in sequence, as bare samples can look like one. Ends if audio does."""
    last, is_steady, without_audio = None, False, 0
    for datagram in datagrams:
        packet = parse(*datagram)
        if packet and not is_steady:
            if last and last.stream == packet.stream and (packet.number - last.number) % 2**16 == 1:
                is_steady = True
                yield last
            last = packet
        if packet and is_steady:
            without_audio = 0
            yield packet
        elif (without_audio := without_audio + 1) > MOST_WITHOUT_AUDIO:
            return


def in_order(packets: Iterable[Packet]) -> Iterator[tuple[int, Packet]]:
    """Each with the count of those lost before it. It ends when the sender starts a new stream."""
    held: dict[int, Packet] = {}  # by numbers that do not wrap
    stream, expected = None, 0
    for packet in packets:
        if stream is None:
            stream, expected = packet.stream, packet.number
        ahead = (packet.number - expected + 2**15) % 2**16 - 2**15
        if packet.stream != stream or not -MOST_BEHIND <= ahead <= MOST_AHEAD:
            break
        if ahead >= 0:
            held.setdefault(expected + ahead, packet)
        while held:
            number, waiting_since = min(held), next(iter(held.values())).arrived
            if number > expected and packet.arrived - waiting_since < REORDER_SECONDS:
                break
            yield number - expected, held.pop(number)
            expected = number + 1
    for number in sorted(held):
        yield number - expected, held[number]
        expected = number + 1


def with_losses(
    packets: Iterable[Packet], decode: Callable[[bytes], Frames], rate: int
) -> Iterator[Frames | Gap]:
    """Timestamps give a gap's length where they are credible; some boards count bytes or time."""
    next_stamp, longest, is_counting_samples = None, 0, True
    for missing, packet in in_order(packets):
        frames = decode(packet.payload)
        longest = max(longest, len(frames))
        skipped = 0 if next_stamp is None else (packet.stamp - next_stamp) % 2**32
        next_stamp = packet.stamp + len(frames)
        is_credible = is_counting_samples and 0 < skipped <= 2 * STALL_SECONDS * rate
        if is_credible and (missing or packet.follows_silence):
            yield Gap(skipped / rate)
        elif missing:
            yield Gap(missing * longest / rate)
        else:
            is_counting_samples = not skipped
        yield frames
