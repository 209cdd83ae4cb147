"""Prometheus metrics, rendered from the daemon's status only when they are asked for."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

DELAY_BUCKETS_SECONDS = (0.25, 0.35, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 5.0, float("inf"))

SOURCE_COUNTERS = {
    "audio_received_seconds": "Audio that reached the classifier",
    "audio_dropped_seconds": "Audio lost because the classifier lagged",
    "input_overflows": "Times that the driver lost audio",
    "input_gaps": "Times that audio did not arrive: overflows, lost packets, stalls and outages",
    "input_gap_seconds": "Audio that did not arrive",
    "source_reconnects": "Attempts to open the input again",
}
SOURCE_GAUGES = {
    "online": "1 while audio flows",
    "queued_seconds": "Audio waiting for the classifier",
    "noise_floor_dbfs": "The background's level",
}
COUNTERS = {
    "alerts_expired": "Alerts that waited too long for the broker",
    "events_dropped": "Events lost because the publisher lagged",
    "broker_reconnects": "Connections to the broker after the first",
    "reloads": "Reloads that were applied",
    "reloads_refused": "Reloads that were refused",
}
GAUGES = {
    "healthy": "1 when there is no problem",
    "broker_connected": "1 while connected to the broker",
    "publisher_queue": "Work waiting for the publisher",
    "outbox": "Messages waiting for the broker",
}


def render(status: Mapping[str, Any]) -> bytes:
    from prometheus_client import generate_latest
    from prometheus_client.core import (
        CounterMetricFamily,
        GaugeMetricFamily,
        HistogramMetricFamily,
        Metric,
    )

    class Snapshot:
        def collect(self) -> Iterator[Metric]:
            for family, keys in ((CounterMetricFamily, COUNTERS), (GaugeMetricFamily, GAUGES)):
                for key, text in keys.items():
                    yield family(f"osard_{key}", text, value=float(status[key]))
            for family, keys in (
                (CounterMetricFamily, SOURCE_COUNTERS),
                (GaugeMetricFamily, SOURCE_GAUGES),
            ):
                for key, text in keys.items():
                    metric = family(f"osard_{key}", text, labels=["source"])
                    for name, source in status["sources"].items():
                        metric.add_metric(
                            [name], float("nan" if source[key] is None else source[key])
                        )
                    yield metric
            events = CounterMetricFamily(
                "osard_events", "Events by label", labels=["source", "label"]
            )
            for name, source in status["sources"].items():
                # Prometheus sees no increase in a counter that first appears at 1.
                for label, count in (dict.fromkeys(source["labels"], 0) | source["events"]).items():
                    events.add_metric([name, label], count)
            yield events
            bounds = [str(bound).replace("inf", "+Inf") for bound in DELAY_BUCKETS_SECONDS]
            buckets = list(zip(bounds, accumulate(status["delay_counts"]), strict=True))
            yield HistogramMetricFamily(
                "osard_decision_delay_seconds",
                "From a sound's start to its alert",
                buckets,
                status["delay_sum"],
            )

    return generate_latest(Snapshot())
