import click


@click.command()
def demo() -> None:
    """Show the whole daemon on generated sounds.

    Needs no microphone, network or download.
    """
    from osard.daemon.demo import run_demo

    run_demo(click.echo)
