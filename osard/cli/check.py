from pathlib import Path

import click

from osard.cli.shared import config_option, notice, table
from osard.errors import UserError


@click.command()
@config_option
def check(config_path: Path | None) -> None:
    """Check a configuration and the files it names. On an installed box, the service's."""
    from osard.assembly.tuning import Tuning
    from osard.config import installed
    from osard.config.schema import load_config
    from osard.daemon.setup import prepare
    from osard.storage.overrides import Overrides

    config_path = installed.act_as_service(config_path)
    if config_path is None and installed.is_installed():
        raise UserError("run `sudo osard check` to check the service, or give --config a file")
    config = load_config(config_path)
    setup = prepare(config)
    tuning = Tuning(config, Overrides(None), setup.taught(None), setup.listening)
    own = setup.own and setup.own.manifest
    rows = [
        (
            "model",
            f"version {own.version}, {own.recipe.method}, in {config.model_dir}"
            if own
            else "none: nothing has been taught",
        ),
        ("alerts", f"osard/{config.name}/ on {setup.login}" if setup.login else "standard output"),
        *((f"source {name}", ", ".join(tuning.defaults(name))) for name in config.sources),
    ]
    click.echo(f"{config_path or 'The default configuration'} is valid.\n{table(rows)}")
    for text in [*setup.notices, *tuning.unused_keys()]:
        notice(text)
