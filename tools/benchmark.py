"""Runs osard beside the Frigate approach on the same audio, and prints ratios.

Needs YAMNet, ffmpeg, mosquitto, PulseAudio and MediaMTX, and an otherwise idle machine.
"""

import argparse
import tempfile
from pathlib import Path

from bench import live, offline, scaling
from bench.material import Material

ROWS = [
    live.delay,
    live.quiet_microphone,
    live.television,
    live.idle_console,
    live.sixteen_streams,
    live.many_streams,
    live.start_and_reload,
    offline.detect,
    offline.busy_day,
    offline.frame_methods,
    scaling.train,
    scaling.teach,
    scaling.evaluate,
    scaling.journal,
    scaling.rules,
    scaling.reports,
    scaling.inbox,
    scaling.unusual,
    scaling.api,
    scaling.many_files,
    scaling.first_release_model,
]


def main():
    rows = {row.__name__: row for row in [*ROWS, live.thirty_two_streams]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds office, backgrounds and everyday/test")
    parser.add_argument("--rows", nargs="+", choices=rows, default=[row.__name__ for row in ROWS])
    parser.add_argument(
        "--seconds", type=int, default=40, help="how long each live measurement lasts"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        material = Material(arguments.data, Path(scratch), arguments.seconds)
        for name in arguments.rows:
            rows[name](material)


if __name__ == "__main__":
    main()
