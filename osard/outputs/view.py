"""What a box shows of itself on the broker, as retained topics."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

ROOT = "osard"


@dataclass(frozen=True)
class LabelView:
    threshold: float | None  # `unknown` has none
    enabled: bool


@dataclass(frozen=True)
class SourceView:
    labels: Mapping[str, LabelView]
    online: bool = False
    listening: bool = True
    problem: str | None = None


@dataclass(frozen=True)
class View:
    name: str
    sources: Mapping[str, SourceView]
    info: Mapping[str, Any] = field(default_factory=dict)

    @property
    def base(self) -> str:
        return f"{ROOT}/{self.name}"


def on_off(value: bool) -> str:
    return "ON" if value else "OFF"


def retained_state(view: View) -> dict[str, str]:
    state = {"info": json.dumps(view.info)}
    for name, source in view.sources.items():
        state[f"{name}/status"] = "online" if source.online else "offline"
        state[f"{name}/health"] = json.dumps({"problem": source.problem})
        state[f"{name}/listening"] = on_off(source.listening)
        for label, shown in source.labels.items():
            state[f"{name}/sound/{label}"] = "OFF"
            state[f"{name}/enabled/{label}"] = on_off(shown.enabled)
            if shown.threshold is not None:
                state[f"{name}/threshold/{label}"] = f"{shown.threshold:.3g}"
    return {f"{view.base}/{topic}": payload for topic, payload in state.items()}
