"""A sound's vector, and its sketch: the same folded to a kilobyte, which is all that is stored.

The likeness of two sketches differs from that of their vectors by about 0.03.
"""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from osard.core.types import Floats

LENGTH = 1024


@cache
def _signs(count: int) -> Floats:
    """From a hash, since stored sketches must outlast any change to NumPy's generators."""
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"osard").digest(count // 8), np.uint8))
    return bits.astype(np.float32) * 2 - 1


def _sketch(vector: Floats) -> NDArray[np.int8]:
    padded = np.pad(vector, (0, -len(vector) % LENGTH))
    folded = (padded * _signs(len(padded))).reshape(-1, LENGTH).sum(axis=0)
    return np.asarray(np.rint(127 * folded / np.abs(folded).max(initial=1e-9)), np.int8)


@dataclass(frozen=True, eq=False)
class Vector:
    backbone: str  # the id of the network that it came from, if any
    length: int
    sketched: NDArray[np.int8]
    whole: Floats | None = None  # lost at a restart

    @classmethod
    def of(cls, whole: Floats, backbone: str) -> Self:
        if not np.isfinite(whole).all():
            raise ValueError("a vector that is not finite would spoil every later grouping")
        return cls(backbone, len(whole), _sketch(whole), whole.astype(np.float32))

    @cached_property
    def folded(self) -> Floats:
        vector = self.sketched.astype(np.float32)
        return np.asarray(vector / np.sqrt(vector @ vector + 1e-12))

    def likeness(self, other: Self) -> float:
        if (self.backbone, self.length) != (other.backbone, other.length):
            return 0.0
        if self.whole is None or other.whole is None:
            return float(self.folded @ other.folded)
        return float(self.whole @ other.whole)
