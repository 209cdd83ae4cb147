"""Days of busy generated audio through the real daemon, with reloads, teaching and faults on the way.

Prints the daemon's memory, threads, descriptors and disk after each day. Fails if they grow.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from osard.backbone.files import backbone_file
from osard.errors import UserError
from osard.generated import synthetic
from osard.generated.activity import activity
from osard.storage.clips import Audio
from osard.teaching.job import clip_to_send
from rig.broker import Mosquitto
from rig.daemon import Daemon, Pipe
from rig.process import free_port, until

HOUR_SECONDS, SOUNDS_PER_HOUR = 3600, 40
ACTIVITY_SECONDS, ACTIVITY_RMS = 30, 0.01
RULES = {
    "knock": {"cooldown_seconds": 120, "min_level_dbfs": -60, "hours": ["00:00-24:00"]},
    "unknown": {"min_seconds": 0.5},
}
ALLOWED_GROWTH = {"memory MB": 8, "threads": 2, "descriptors": 3, "disk MB": 3}


def clips_of(name, rng):
    return [
        clip_to_send(Audio(synthetic.sound(name, rng), synthetic.RATE).to_flac(), name)
        for _ in range(3)
    ]


def quarter_hour(is_busy, rng):
    """A busy one has talk, music or clatter throughout."""
    names = rng.choice(list(synthetic.SOUNDS), SOUNDS_PER_HOUR // 4)
    samples = synthetic.scene(names, rng, HOUR_SECONDS / SOUNDS_PER_HOUR, 0)
    length = ACTIVITY_SECONDS * synthetic.RATE
    for start in range(0, len(samples) if is_busy else 0, length):
        part = samples[start : start + length]
        part += ACTIVITY_RMS * activity(len(part), rng)
    return samples.clip(-1, 1)


def make_trouble(hour, daemon, broker, pipe, taught):
    daemon.reload(labels=RULES | {"knock": RULES["knock"] | {"threshold": 0.4 + hour % 2 / 10}})
    if hour == 2:
        broker.kill()
    elif hour == 4:
        broker.start()
    elif hour in (6, 18):
        daemon.ask("teach", label="whistle", clips=taught)
    elif hour in (9, 21):
        daemon.ask("forget", label="whistle")
    elif hour == 11:
        pipe.send(np.zeros(60 * synthetic.RATE))
    elif hour == 13:
        daemon.path.write_text("{")
        with suppress(UserError):
            daemon.ask("reload")
    elif hour == 15:
        broker.freeze()
    elif hour == 17:
        broker.thaw()
    elif hour == 19:
        daemon.ask("report", label="knock")
        waiting = [event["id"] for event in daemon.ask("groups")["groups"][0]["events"]]
        daemon.ask("dismiss", events=waiting)
        daemon.ask("undo")


def usage(daemon):
    process = daemon.tree()[0]
    disk = sum(path.stat().st_size for path in daemon.state.rglob("*") if path.is_file())
    return dict(
        zip(
            ALLOWED_GROWTH,
            (
                process.memory_info().rss // 10**6,
                process.num_threads(),
                process.num_fds(),
                round(disk / 1e6, 1),
            ),
            strict=True,
        )
    )


def soak(days, folder, stack):
    rng = np.random.default_rng(0)
    broker = stack.enter_context(closing(Mosquitto(folder / "broker"))).start()
    pipe = stack.enter_context(closing(Pipe(folder / "pipe")))
    port = free_port()
    settings = {
        "labels": RULES,
        "console": {"port": port, "clip_url": f"http://127.0.0.1:{port}"},
        "journal": {"max_events": 1000},
        "clips": {
            "keep": True,
            "keep_speech": True,
            "quota_megabytes": 5,
            "labels": ["knock", "unusual"],
        },
    }
    daemon = stack.enter_context(
        closing(
            Daemon(
                folder / "daemon",
                backbone_file(),
                sources={"hall": pipe.config},
                mqtt=broker.config,
                **settings,
            )
        )
    ).start()
    for label in ("knock", "doorbell"):  # a kind and a pattern
        daemon.ask("teach", label=label, clips=clips_of(label, rng))
    taught, began, by_day = clips_of("whistle", rng), time.monotonic(), []
    for hour in range(24 * days):
        if hour % 24 == 0:  # each day brings sounds that are new to the place
            quarters = [quarter_hour(is_busy, rng) for is_busy in (False, True, False, True)]
        for quarter in quarters:
            pipe.send(quarter)
        make_trouble(hour % 24, daemon, broker, pipe, taught)
        sent_seconds = HOUR_SECONDS * (hour + 1)
        until(lambda s=sent_seconds: daemon.source()["audio_received_seconds"] >= s, 900, every=0.5)
        if hour % 24 == 23:
            by_day.append(usage(daemon))
            print(f"day {len(by_day)}: {by_day[-1]}", flush=True)
    until(lambda: not daemon.status()["outbox"])
    status, source = daemon.status(), daemon.source()
    print(
        f"{sum(source['events'].values())} events, {status['reloads']} reloads, "
        f"{status['broker_reconnects']} reconnects; "
        f"{source['audio_dropped_seconds']} s and {status['events_dropped']} events dropped, "
        f"{status['alerts_expired']} expired; "
        f"{24 * HOUR_SECONDS * days / (time.monotonic() - began):.0f} times real time"
    )
    held_back = sum("held_back" in event for event in daemon.events())
    print(
        f"events by label: {source['events']}; {held_back} of those in the journal were held back; "
        f"{len(daemon.ask('groups')['groups'])} groups; {daemon.ask('audio')['events_on_disk']} clips"
    )
    settled = by_day[min(2, days - 1)]  # the bounded stores take until then to fill
    return [
        name
        for name, allowed in ALLOWED_GROWTH.items()
        if by_day[-1][name] > settled[name] + allowed
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=7)
    days = parser.parse_args().days
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        grown = soak(days, Path(scratch), stack)
    sys.exit(f"These grew: {', '.join(grown)}" if grown else 0)


if __name__ == "__main__":
    main()
