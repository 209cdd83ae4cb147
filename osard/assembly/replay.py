"""What a detector listens with away from the daemon: a model and labels, or a configuration's."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from osard.assembly.from_config import assemble
from osard.assembly.tuning import Tuning
from osard.assembly.usual import UsualSounds
from osard.config import installed
from osard.config.hours import local_minute
from osard.config.schema import Config, load_config
from osard.config.sources import SourceConfig
from osard.core.rules import LocalMinute
from osard.core.scorer import DetectorConfig
from osard.errors import UserError, suggest
from osard.storage.models import ModelStore
from osard.storage.overrides import Overrides

NO_SOURCE = "recording"


def replay_config(
    model: Path | None,
    listen: str | Sequence[str] | None,
    config_path: Path | None,
    source: str | None,
    notify: Callable[[str], None],
) -> DetectorConfig:
    """`model` and `listen` replace the file's. Live changes are left out, so that edits show."""
    config = load_config(config_path)
    if source and not config_path:
        raise UserError(f"the source '{source}' needs the configuration that has it; give that too")
    name, own = _source_of(config, source)
    if (
        config_path
        and installed.is_meant(config_path)
        and "state_dir" not in config.model_fields_set
    ):
        config = config.model_copy(update={"state_dir": installed.STATE_DIR})
    if model and not ModelStore(model).current():
        raise UserError(
            f"there is no model in {model}; make one with `osard train CLIPS --model {model}`"
        )
    if listen is not None:
        names = listen.split(",") if isinstance(listen, str) else listen
        own = own.model_copy(update={"listen": tuple(filter(None, map(str.strip, names)))})
    config = config.model_copy(update={"model": model or config.model, "sources": {name: own}})
    parts = assemble(config, with_model=bool(model or config_path))
    tuning = Tuning(config, Overrides(None), [parts.own] if parts.own else [], parts.listening)
    for text in (*parts.notices, *tuning.unused_keys()):
        notify(text)
    return tuning.detector_config(name, UsualSounds(None))


def replay_clock(start: datetime | None, rate: int) -> LocalMinute | None:
    """For audio that began at `start`, which is local time unless it has a zone."""
    if start is None:
        return None
    began = start.timestamp()
    return lambda position: local_minute(began + position / rate)


def _source_of(config: Config, name: str | None) -> tuple[str, SourceConfig]:
    """With several and none named, only the top-level settings apply."""
    if name is None:
        only = len(config.sources) == 1
        return next(iter(config.sources.items())) if only else (NO_SOURCE, SourceConfig())
    if name not in config.sources:
        raise UserError(f"there is no source '{name}'; {suggest(name, config.sources)}")
    return name, config.sources[name]
