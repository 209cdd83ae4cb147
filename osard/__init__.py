"""osard: an open-set audio recognition daemon. docs/python.md describes what can be imported."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.3"
__all__ = ["Detection", "Detector", "Outcome", "UserError", "detect", "teach", "train"]

if TYPE_CHECKING:
    from osard.api.detection import Detector, detect
    from osard.api.teaching import teach, train
    from osard.assembly.detections import Detection
    from osard.errors import UserError
    from osard.teaching.outcome import Outcome
else:
    # Loaded on first use, since every command imports this package and few need NumPy.
    _MODULES = {
        "Detection": "assembly.detections",
        "Detector": "api.detection",
        "Outcome": "teaching.outcome",
        "UserError": "errors",
        "detect": "api.detection",
        "teach": "api.teaching",
        "train": "api.teaching",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'osard' has no attribute '{name}'")
        return getattr(importlib.import_module(f"osard.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
