"""Each source's thresholds and switches, and where every value came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from osard.assembly.listening import Listening
from osard.assembly.loading import Loaded
from osard.assembly.usual import UsualSounds
from osard.config.detection import RULE_KEYS
from osard.config.hours import minutes_of
from osard.config.schema import Config
from osard.core.rules import Rule
from osard.core.scorer import DEFAULT_THRESHOLD, DetectorConfig
from osard.core.types import Evidence
from osard.core.vad import VadSettings
from osard.errors import suggest
from osard.names import IGNORED, UNKNOWN
from osard.storage.overrides import Key, Overrides, Value


@dataclass(frozen=True)
class Setting:
    value: Any
    origin: str  # live, file, trained or default


def in_file(config: Config, key: Key) -> Value | None:
    """What the file says for this key, counting what a source inherits."""
    source = config.sources.get(key.source or "")
    entries = [
        labels[key.label]
        for labels in (source.labels if source else {}, config.labels)
        if key.label in labels
    ]
    return next(
        (value for entry in entries if (value := getattr(entry, key.setting, None)) is not None),
        None,
    )


class Tuning:
    def __init__(
        self,
        config: Config,
        overrides: Overrides,
        taught: Sequence[Loaded],
        listening: Mapping[str, Listening],
    ) -> None:
        self._config, self._overrides, self._listening = config, overrides, listening
        self._taught = tuple(scorer for loaded in taught for scorer in loaded.scorers)

    def defaults(self, source: str | None) -> dict[str, Setting]:
        """Every label that the source, or any source, can raise, with its own threshold."""
        ready_made = [
            scorer
            for name, listening in self._listening.items()
            if source in (None, name)
            for scorer in listening.scorers
        ]
        found = {
            label: Setting(DEFAULT_THRESHOLD, origin)
            for scorers, origin in ((ready_made, "default"), (self._taught, "trained"))
            for scorer in scorers
            for label in scorer.labels
        }
        return found | {UNKNOWN: Setting(None, "default")}

    def setting(self, key: Key, default: Setting) -> Setting:
        """The source's own value comes before the general one, and at each level live before file."""
        if key.source and (live := self._overrides.get(key)) is not None:
            return Setting(live, "live")
        source = self._config.sources.get(key.source or "")
        if (
            source
            and (own := getattr(source.labels.get(key.label or ""), key.setting, None)) is not None
        ):
            return Setting(own, "file")
        if (live := self._overrides.get(key._replace(source=None))) is not None:
            return Setting(live, "live")
        return (
            default if (general := in_file(self._config, key)) is None else Setting(general, "file")
        )

    def labels(self, source: str | None) -> dict[str, dict[str, Setting]]:
        return {
            label: {
                "threshold": default
                if label == UNKNOWN
                else self.setting(Key(source, label, "threshold"), default),
                "enabled": self.setting(
                    Key(source, label, "enabled"), Setting(label != IGNORED, "default")
                ),
            }
            for label, default in self.defaults(source).items()
        }

    def listening(self, source: str) -> bool:
        return bool(self.setting(Key(source, None, "listening"), Setting(True, "default")).value)

    def detector_config(self, source: str, usual: UsualSounds) -> DetectorConfig:
        labels, clips = self.labels(source), self._config.clips
        vad = {
            **self._config.vad.model_dump(exclude_none=True),
            **self._config.sources[source].vad.model_dump(exclude_none=True),
        }
        holds = {
            label: in_file(self._config, Key(source, label, "hold_seconds")) for label in labels
        }
        return DetectorConfig(
            (
                *self._taught,
                *(usual.own(source, scorer) for scorer in self._listening[source].scorers),
            ),
            {
                label: s["threshold"].value
                for label, s in labels.items()
                if s["threshold"].origin in ("live", "file")
            },
            {label: hold for label, hold in holds.items() if hold is not None},
            frozenset(label for label, settings in labels.items() if not settings["enabled"].value),
            VadSettings(**vad),
            self._listening[source].describe,
            {label: rule for label in labels if (rule := self._rule(source, label)) != Rule()},
            Evidence(
                frozenset(filter(clips.keeps, clips.labels)), clips.lead_seconds, clips.max_seconds
            ),
        )

    def _rule(self, source: str, label: str) -> Rule:
        given: dict[str, Any] = {
            key: value
            for key in RULE_KEYS
            if (value := in_file(self._config, Key(source, label, key))) is not None
        }
        hours = tuple(map(minutes_of, given.pop("hours", ())))
        return Rule(**given, hours=hours)

    def unused_keys(self) -> Iterator[str]:
        """Not an error: forgetting a sound must not stop the next start."""
        sections = [
            ("labels", None, set(self._config.labels)),
            ("clips.labels", None, set(self._config.clips.labels)),
            *(
                (f"sources.{name}.labels", name, set(own.labels))
                for name, own in self._config.sources.items()
            ),
        ]
        for place, source, labels in sections:
            known = self.defaults(source) if labels else {}
            for label in labels - known.keys():
                yield (
                    f"{place}.{label} has no effect: that label is neither taught nor listened "
                    f"for; {suggest(label, known)}"
                )
