"""What the daemon says of itself: to `osard status`, the console, health checks and metrics."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from osard import __version__
from osard.core.logmel import mel_magnitudes, picture
from osard.daemon.listener import Listener
from osard.daemon.report import info_of, source_state
from osard.daemon.runtime import Runtime

LIVE_COLUMNS_EVERY = 2


def _source_status(runtime: Runtime, name: str, listener: Listener | None) -> dict[str, Any]:
    connection = listener.source.connection if listener else None
    return {
        "state": source_state(runtime, name),
        "online": bool(listener and listener.online),
        "input": connection and connection.description,
        "problem": listener and listener.problem,
        **(
            listener.levels()
            if listener
            else dict.fromkeys(("level_dbfs", "noise_floor_dbfs", "gate_dbfs"))
        ),
        "audio_received_seconds": listener.received_seconds if listener else 0,
        "audio_dropped_seconds": listener.dropped_seconds if listener else 0,
        "queued_seconds": listener.queued_seconds() if listener else 0,
        "input_overflows": listener.source.overflows if listener else 0,
        "input_gaps": listener.source.gaps if listener else 0,
        "input_gap_seconds": listener.source.gap_seconds if listener else 0,
        "source_reconnects": listener.source.reconnects if listener else 0,
        "events": dict(listener.events) if listener else {},
        "labels": list(runtime.tuning.labels(name)),
    }


def status_of(runtime: Runtime) -> dict[str, Any]:
    publisher, listeners, info = runtime.publisher, runtime.classifier.listeners, info_of(runtime)
    session = publisher.session
    return info | {
        "name": runtime.setup.config.name,
        "version": __version__,
        "healthy": not info["problems"],
        "notices": runtime.notices,
        "sources": {
            name: _source_status(runtime, name, listeners.get(name)) for name in info["sources"]
        },
        "broker": runtime.setup.login and str(runtime.setup.login),
        "broker_connected": bool(session),
        "broker_protocol": session and session.version,
        "broker_reconnects": max(publisher.connections - 1, 0),
        "outbox": len(publisher.outbox),
        "alerts_expired": publisher.outbox.expired,
        "publisher_queue": publisher.queued,
        "events_dropped": publisher.dropped,
        "reloads": runtime.reloads,
        "reloads_refused": runtime.reloads_refused,
        "training": runtime.jobs.running,
        "delay_counts": list(runtime.event_store.delay_counts),
        "delay_sum": runtime.event_store.delay_sum,
    }


def live_view(runtime: Runtime, seen: Mapping[str, float]) -> dict[str, Any]:
    """The status, with the spectrogram columns that the page has yet to draw."""
    status = status_of(runtime)
    for name, listener in runtime.classifier.listeners.items():
        recent = list(listener.recent)
        if not recent or name not in seen or name not in status["sources"]:
            continue
        since = seen[name] if seen[name] <= recent[-1][0] else 0  # the source was opened again
        if blocks := [block for position, block in recent if position > since]:
            samples = np.nan_to_num(np.concatenate(blocks), posinf=0, neginf=0).clip(-1, 1)
            magnitudes = mel_magnitudes(
                np.pad(samples, (0, listener.rate // 50), "reflect"),
                listener.rate,
                every=LIVE_COLUMNS_EVERY,
            )
            floor_dbfs = status["sources"][name]["noise_floor_dbfs"] or -60
            columns = picture(
                magnitudes[: len(samples) * 50 // listener.rate], 10 ** (floor_dbfs / 20) * 5000
            )
            status["sources"][name] |= {
                "columns": base64.b64encode(columns.tobytes()).decode(),
                "seen": recent[-1][0],
            }
    return status
