"""The core's events as detections in seconds, and the one loop that hears a whole recording."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from osard.blas import one_blas_thread
from osard.core.detector import Detector
from osard.core.types import Alert, End, Event, Floats

BLOCK_SECONDS = 2


@dataclass(frozen=True)
class Detection:
    """An alert that the daemon would publish. Times are seconds into the audio."""

    file: str | None
    label: str
    start: float
    end: float | None  # None while the sound goes on
    decided: float  # how much audio had been read when the label was known
    confidence: float
    level_dbfs: float
    nearest: str | None = None
    sounds_like: str | None = None


def _alert_of(event: Alert | End) -> Alert:
    return event if isinstance(event, Alert) else event.alert


def _detection(event: Alert | End, rate: int, file: str | None = None) -> Detection:
    alert = _alert_of(event)
    return Detection(
        file,
        alert.label,
        round(alert.start / rate, 3),
        round(event.end / rate, 3) if isinstance(event, End) else None,
        round(alert.decided / rate, 3),
        round(alert.confidence, 3),
        round(alert.level_dbfs, 1),
        alert.nearest,
        alert.sounds_like,
    )


def _published(events: Iterable[Event]) -> Iterator[Alert | End]:
    for event in events:
        if isinstance(event, Alert | End) and not _alert_of(event).muted:
            yield event


def as_they_happen(events: Iterable[Event], rate: int) -> list[Detection]:
    """Each sound twice: when it is decided, and when it has ended."""
    return [_detection(event, rate) for event in _published(events)]


def detections_in(
    blocks: Iterable[Floats],
    detector: Detector,
    file: str | None = None,
    on_held_back: Callable[[str], None] | None = None,
) -> Iterator[Detection]:
    """In the order in which they were decided, each once its end is known."""

    def events() -> Iterator[Event]:
        for block in blocks:
            with one_blas_thread():
                heard = detector.feed(block)
            yield from heard
        with one_blas_thread():
            heard = detector.flush()
        yield from heard

    def noting_held_back() -> Iterator[Event]:
        for event in events():
            if on_held_back and isinstance(event, Alert) and event.held_back:
                seconds = event.start / detector.rate
                on_held_back(f"held back {event.label} at {seconds:.2f} s: {event.held_back}")
            yield event

    ends: dict[int, End | None] = {}
    for event in _published(noting_held_back()):
        if isinstance(event, Alert):
            ends[event.number] = None
        else:
            ends[event.alert.number] = event
        while end := next(iter(ends.values()), None):
            del ends[end.alert.number]
            yield _detection(end, detector.rate, file)


def blocks_of(samples: Floats, rate: int) -> Iterator[Floats]:
    size = BLOCK_SECONDS * rate
    return (samples[at : at + size] for at in range(0, len(samples), size))
