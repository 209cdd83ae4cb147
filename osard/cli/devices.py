import sys

import click

from osard.cli.shared import notice, table

METER_WIDTH, QUIETEST_DBFS = 40, -80


@click.command()
@click.option(
    "--level",
    "device",
    is_flag=False,
    flag_value="default",
    metavar="[NAME]",
    help="Show this input's live level.",
)
@click.option(
    "--seconds",
    type=click.FloatRange(min=0),
    default=float("inf"),
    help="Stop the level after this long.",
)
def devices(device: str | None, seconds: float) -> None:
    """Name the microphones, or show one's level."""
    from osard.config.sources import MicrophoneConfig
    from osard.core.framing import decibels
    from osard.errors import UserError
    from osard.sources.connection import Gap
    from osard.sources.microphone import Microphone, list_microphones
    from osard.sources.mono import MonoConverter
    from osard.sources.sound_inputs import default_input

    if not device:
        if not (inputs := list_microphones()):
            raise UserError(
                "no free input was found; is it plugged in, is your user in the audio group, "
                "and is osard stopped?"
            )
        default = default_input(inputs)
        rows = [(d.name, d.rate, d.channels, "default" * (d is default)) for d in inputs]
        click.echo(table([("name", "rate", "channels", ""), *rows]))
        return
    on_terminal = sys.stdout.isatty()
    with Microphone(MicrophoneConfig(device=device)).open() as connection:
        notice(connection.warning or f"listening to {connection.description!r}")
        converter = MonoConverter(connection.rate)
        blocks = (converter.feed(p) for p in connection.pieces if not isinstance(p, Gap))
        for block in filter(len, blocks):
            level = decibels(float(block.var()))
            bar = "#" * round(METER_WIDTH * min(1 - level / QUIETEST_DBFS, 1))
            click.echo(
                f"{level:6.1f} dBFS |{bar:{METER_WIDTH}}|" + ("\r" if on_terminal else "\n"),
                nl=False,
            )
            if (seconds := seconds - len(block) / converter.rate) <= 0:
                break
    click.echo(nl=on_terminal)
