"""The choices with which a model is trained. They are recorded in it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from osard.errors import UserError, suggest

FEATURES = (
    "mfcc", "mfcc-delta", "gtcc", "gtcc-delta", "zcr", "hartley",
    "centroid", "rolloff", "flux", "sparsity",
)  # fmt: skip
YAMNET = "yamnet"  # of the sound so far, and so only for rooms
PRESETS = {
    "chapter5": ("mfcc", "mfcc-delta", "sparsity", "flux", "centroid"),
    "chapter6": ("mfcc", "mfcc-delta", "gtcc", "gtcc-delta", "flux", "centroid"),
    "chapter7": ("mfcc", "mfcc-delta", "gtcc", "gtcc-delta", "flux", "centroid"),
}
FEATURE_NAMES = (*PRESETS, *FEATURES, YAMNET)
WINDOWS = ("hamming", "hann", "sqrt-hann")
HOPS = (512, 1536)
DISTANCES = ("euclidean", "cosine", "hybrid")
INCREMENTS = ("iomsvm", "iomsvm-knn", "retrain")
VARIANTS = ("room", "paper")
FRAME_CHOICES = ("features", "window", "hop_samples", "increment", "variant")


@dataclass(frozen=True)
class Method:
    scorer: str  # a module of osard.recognisers with `load`
    learner: str  # a module of osard.learning with `LEARNER`
    signatures: bool = False  # the papers' methods hear every sound as a kind
    choices: tuple[str, ...] = FRAME_CHOICES  # the fields of a recipe that have an effect on it


METHODS = {
    "embedding": Method("head", "head", signatures=True, choices=()),
    "spectral": Method("head", "head", signatures=True, choices=()),
    "psr-svm": Method("svm", "svm"),
    "evm": Method("evm", "evm"),
    "svm-evm": Method("svm", "svm"),
    "cnn-evm": Method("cnn", "cnn", choices=("distance", "variant")),
}
PAPERS_METHODS = tuple(name for name, method in METHODS.items() if not method.signatures)
COMPARED_METHODS = ("linear-platt", "rbf-platt", "1-vs-set", "w-svm", "osnn", "osmil")


def choices_of(method: str) -> tuple[str, ...]:
    return FRAME_CHOICES if method in COMPARED_METHODS else METHODS[method].choices


@dataclass(frozen=True)
class Recipe:
    method: str
    features: tuple[str, ...] = PRESETS["chapter5"]
    window: str = "hamming"
    hop_samples: int = 512
    distance: str = "hybrid"
    increment: str = "iomsvm"
    augment: bool | None = None  # by default, unless the variant is the papers'
    variant: str = "room"  # of the papers' methods: what they are fed, and how they are calibrated

    def __post_init__(self) -> None:
        if self.augment is None:
            object.__setattr__(self, "augment", self.for_rooms)
        if YAMNET in self.features and not (self.for_rooms and self.features_of_frames):
            raise UserError(
                f"the feature '{YAMNET}' adds to others, and needs the variant for rooms: write "
                f"--features chapter5,{YAMNET} --variant room"
            )

    @property
    def features_of_frames(self) -> tuple[str, ...]:
        return tuple(name for name in self.features if name != YAMNET)

    @property
    def for_rooms(self) -> bool:
        return self.variant == "room"

    def with_method(self, method: str) -> Self:
        """Made for rooms, as a new model of that method is."""
        return replace(self, method=method, variant="room", augment=True)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        # The papers' methods of release 0.1.0 had only the papers' variant.
        earlier = "paper" if fields["method"] in PAPERS_METHODS else "room"
        return cls(**{"variant": earlier, **fields, "features": tuple(fields["features"])})


def parse_features(text: str) -> tuple[str, ...]:
    """Features and presets, separated by commas."""
    chosen: list[str] = []
    for word in (part.strip().lower() for part in text.split(",")):
        if word not in FEATURE_NAMES:
            raise UserError(f"no feature '{word}': {suggest(word, FEATURE_NAMES)}")
        chosen += PRESETS.get(word, (word,))
    return tuple(dict.fromkeys(chosen))
