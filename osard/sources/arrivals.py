"""Finds the losses among datagrams that carry no numbers, from when the others arrive.

A packet's delay is its arrival time less all the audio up to its end. A packet that is merely late
is followed by others that are on time again. After a loss, none is.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator

from osard.sources.connection import Frames, Gap

CATCH_UP_SECONDS = 0.2  # audio is held back this long, and only after a late packet
CLOCK_ERROR = 0.005  # a board's sample clock may be this slow without seeming to lose audio
LEAST_LOSS_SECONDS = 0.004  # below this, jitter cannot be told from loss


def with_losses(packets: Iterable[tuple[float, Frames]], rate: int) -> Iterator[Frames | Gap]:
    """Each packet comes with its arrival time in seconds."""
    held: deque[tuple[float, float, Frames]] = deque()
    received, on_time = 0.0, math.inf  # `on_time` is the delay of a packet that nothing held up
    before = -math.inf
    for now, newest in packets:
        # Amid a burst, the delay may yet fall.
        settled_until = before if now - before > len(newest) / rate / 2 else -math.inf
        before = now
        received += len(newest) / rate
        held.append((now, now - received, newest))
        while held:
            arrived, _, frames = held[0]
            seconds, least = len(frames) / rate, min(delay for _, delay, _ in held)
            if least - on_time > max(seconds / 2, LEAST_LOSS_SECONDS):
                if settled_until - arrived < CATCH_UP_SECONDS:
                    break
                lost = round((least - on_time) / seconds) * seconds
                on_time += lost
                yield Gap(lost)
            on_time = min(least, on_time + CLOCK_ERROR * seconds)
            yield held.popleft()[2]
    yield from (frames for _, _, frames in held)
