"""Live thresholds of format 1, each on its label's own scale, moved to the scale of all scorers."""

from collections.abc import Sequence

from osard.core.scorer import calibrated
from osard.storage.models import Manifest

READY_MADE_DEFAULTS = {
    "smoke_alarm": 0.04,
    **dict.fromkeys(("baby_cry", "laughter", "knock", "cough"), 0.03),
    **dict.fromkeys(("glass_break", "doorbell", "scream"), 0.12),
    **dict.fromkeys(("dog_bark", "phone_ring", "cat", "siren"), 0.2),
    "gunshot": 0.5,
    **dict.fromkeys(("speech", "water"), 0.7),
}
SINGLE_CLASS_DEFAULT = 0.3


def from_format_1(models: Sequence[Manifest], label: str, value: float) -> float:
    """The old default becomes 0.5. A label that was taught had the scale of its first model."""
    taught = (model.thresholds[0] for model in models if label in model.labels)
    default = next(taught, READY_MADE_DEFAULTS.get(label, SINGLE_CLASS_DEFAULT))
    return round(float(calibrated(value, default)), 3)
