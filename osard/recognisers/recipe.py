"""The choices with which a model is trained. They are recorded in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from osard.errors import UserError, suggest

FEATURES = (
    "mfcc", "mfcc-delta", "gtcc", "gtcc-delta", "zcr", "hartley",
    "centroid", "rolloff", "flux", "sparsity",
)  # fmt: skip
PRESETS = {
    "chapter5": ("mfcc", "mfcc-delta", "sparsity", "flux", "centroid"),
    "chapter6": ("mfcc", "mfcc-delta", "gtcc", "gtcc-delta", "flux", "centroid"),
    "chapter7": ("mfcc", "mfcc-delta", "gtcc", "gtcc-delta", "flux", "centroid"),
}
WINDOWS = ("hamming", "hann", "sqrt-hann")
HOPS = (512, 1536)
DISTANCES = ("euclidean", "cosine", "hybrid")
INCREMENTS = ("iomsvm", "iomsvm-knn", "retrain")


@dataclass(frozen=True)
class Method:
    scorer: str  # a module of osard.recognisers with `load`
    learner: str  # a module of osard.learning with `LEARNER`
    signatures: bool = False  # the papers' methods hear every sound as a kind


METHODS = {
    "embedding": Method("head", "head", signatures=True),
    "spectral": Method("head", "head", signatures=True),
    "psr-svm": Method("svm", "svm"),
    "evm": Method("evm", "evm"),
    "svm-evm": Method("svm", "svm"),
    "cnn-evm": Method("cnn", "cnn"),
}
COMPARED_METHODS = ("linear-platt", "rbf-platt", "1-vs-set", "w-svm", "osnn", "osmil")


@dataclass(frozen=True)
class Recipe:
    method: str
    features: tuple[str, ...] = PRESETS["chapter5"]
    window: str = "hamming"
    hop_samples: int = 512
    distance: str = "hybrid"
    increment: str = "iomsvm"
    augment: bool | None = None  # by default only the two methods that are not the papers'

    def __post_init__(self) -> None:
        if self.augment is None:
            object.__setattr__(self, "augment", self.method in ("embedding", "spectral"))

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**{**fields, "features": tuple(fields["features"])})


def parse_features(text: str) -> tuple[str, ...]:
    """Features and presets, separated by commas."""
    chosen: list[str] = []
    for word in (part.strip().lower() for part in text.split(",")):
        if word not in FEATURES and word not in PRESETS:
            raise UserError(f"no feature '{word}': {suggest(word, [*PRESETS, *FEATURES])}")
        chosen += PRESETS.get(word, (word,))
    return tuple(dict.fromkeys(chosen))
