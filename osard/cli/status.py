import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from osard.cli.client import ask_daemon
from osard.cli.shared import config_option, json_option, table


def _model(model: dict[str, Any] | None, with_labels: bool = True) -> str:
    if not model:
        return "none"
    version = f"version {model['version']}" + (
        f" (serial {model['serial']})" if "serial" in model else ""
    )
    return f"{version}, {model['method']}: {', '.join(model['labels'])}" if with_labels else version


def _about_sources(sources: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, source in sources.items():
        if (settled := source["settled"]) is not None and settled < 1:
            yield "settling", f"{name}: {int(100 * settled)}%; until then nothing is unusual there"
        for label, reason in dict.fromkeys((h["label"], h["reason"]) for h in source["held_back"]):
            yield "held back", f"{name}: {label}, because {reason}"
        for outage in source["outages"]:
            if outage["ended"]:
                span = f"{outage['began'][:19]}Z to {outage['ended'][:19]}Z"
                yield "outage", f"{name}: {span}: {outage['problem']}"


def _describe(status: dict[str, Any], sounds: list[dict[str, Any]]) -> str:
    link = f"connected by {status['broker_protocol']}" if status["broker_connected"] else None
    broker = status["broker"] and f"{status['broker']}, {link or 'not connected'}"
    head = [
        (
            status["name"],
            f"osard {status['version']}, {'healthy' if status['healthy'] else 'has problems'}",
        ),
        ("model", _model(status["model"])),
        *([("pushed", _model(status["pushed"]))] if status["pushed"] else []),
        (
            "broker",
            f"{broker}; {status['outbox']} waiting, {status['alerts_expired']} expired"
            if broker
            else "none: alerts go to standard output",
        ),
        *(
            ("job", f"{job['text']} ({job['state']})")
            for job in status["jobs"]
            if job["seconds_ago"] is None
        ),
        *_about_sources(status["sources"]),
        *(("problem", text) for text in status["problems"]),
        *(("note", text) for text in status["notices"]),
    ]
    sources: list[tuple[object, ...]] = [
        ("source", "state", "level", "floor", "heard", "dropped", "gaps", "events", "input")
    ]
    for name, s in status["sources"].items():
        seconds = (f"{s[f'audio_{kind}_seconds']:.1f} s" for kind in ("received", "dropped"))
        sources.append(
            (
                name,
                s["state"],
                s["level_dbfs"],
                s["noise_floor_dbfs"],
                *seconds,
                f"{s['input_gaps']} ({s['input_gap_seconds']:.1f} s)",
                sum(s["events"].values()),
                s["input"],
            )
        )
    labels = [("label", "threshold", "alerts")]
    for sound in sounds:
        for source, row in {"": sound, **sound["by_source"]}.items():
            threshold, enabled = row["threshold"], row["enabled"]
            labels.append(
                (
                    sound["label"] + f" at {source}" * bool(source),
                    ""
                    if threshold["value"] is None
                    else (f"{threshold['value']:.2f} ({threshold['origin']})"),
                    f"{'on' if enabled['value'] else 'off'} ({enabled['origin']})",
                )
            )
    return f"{table(head)}\n\n{table(sources)}\n\n{table(labels)}"


@click.command()
@click.option("--all", "every_box", is_flag=True, help="Every box on the configuration's broker.")
@json_option
@config_option
def status(every_box: bool, as_json: bool, config_path: Path | None) -> None:
    """Show the daemon's health, or every box's."""
    if not every_box:
        own, sounds = ask_daemon(config_path, "status"), ask_daemon(config_path, "sounds")["sounds"]
        click.echo(json.dumps(own | {"sounds": sounds}) if as_json else _describe(own, sounds))
        return
    from osard.config.schema import load_config
    from osard.outputs.fleet_client import boxes

    found = boxes(load_config(config_path)) if config_path else ask_daemon(None, "boxes")
    rows = [("box", "status", "sources", "model", "pushed", "health")]
    for name, box in found.items():
        online = box["status"] == "online"
        sources = ", ".join(
            f"{source} {state if online else 'offline'}" for source, state in box["sources"].items()
        )
        health = "; ".join(box["problems"]) or "healthy" * online
        rows.append(
            (
                name,
                box["status"],
                sources,
                _model(box["model"], False),
                _model(box["pushed"], False),
                health,
            )
        )
    click.echo(json.dumps(found) if as_json else table(rows))
