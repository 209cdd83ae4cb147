"""Finds a stream's lost packets from its timestamps.

A packet's lead is its timestamp less the audio that came before it. A loss raises the lead for
good. Cameras also stamp packets late, in bursts, or by a clock that drifts or is set, so a rise
counts only if it stands clear of the recent swing, lasts, and took that long to arrive.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from osard.sources.connection import Frames, Gap

FIRST_PACKETS, REMEMBERED_PACKETS = 10, 100
LASTING_SECONDS = 0.25  # audio is held back this long, and only after a rise
ARRIVAL_SLACK_SECONDS = 0.5


def with_gaps(
    packets: Iterable[tuple[float | None, Frames]],
    rate: int,
    clock: Callable[[], float] = time.monotonic,
) -> Iterator[Frames | Gap]:
    """Each packet comes with its timestamp in seconds, if it has one."""
    recent: deque[float] = deque(maxlen=REMEMBERED_PACKETS)
    held: deque[tuple[float, Frames]] = deque()
    received = lead = settled = lost = 0.0  # `settled` is all the rises that have been dealt with
    least_delay = float("inf")
    for stamp, frames in packets:
        lead = lead if stamp is None else stamp - received
        received += len(frames) / rate
        delay = clock() - received - lost
        least_delay = min(least_delay, delay)
        held.append((lead, frames))
        while held:
            if rise := _rise(held, recent, settled, rate):
                if len(held) < 2 or sum(len(part) for _, part in held) < LASTING_SECONDS * rate:
                    break
                settled += rise
                if rise <= delay - least_delay + ARRIVAL_SLACK_SECONDS:
                    lost += rise
                    yield Gap(rise)
            first_lead, first = held.popleft()
            recent.append(first_lead - settled)
            yield first
    yield from (frames for _, frames in held)


def _rise(
    held: deque[tuple[float, Frames]], recent: deque[float], settled: float, rate: int
) -> float:
    """By how much all that is held lies above the recent leads, or 0 if that may be jitter."""
    if len(recent) < FIRST_PACKETS:
        return 0
    first_lead, first = held[0]
    half_packet = len(first) / rate / 2
    if first_lead - settled - recent[-1] <= half_packet:  # nearly every packet
        return 0
    rise = min(lead for lead, _ in held) - settled - max(recent)
    return rise if rise > max(half_packet, max(recent) - min(recent)) else 0
