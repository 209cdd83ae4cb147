"""Makes the weights in osard/recognisers/weights from everyday recordings and generated sounds.

LEARN holds clips/<kind>/ and long/<activity>/; docs/weights.md says where those come from. It
needs YAMNet and the `fit` extra, and takes about two hours on two cores with 24 GB. A stored model
depends on the weights of `looks`, so changing those means raising ARRAYS_FORMAT.
"""

import argparse
import os
from pathlib import Path

from everyday import looks, signatures, windows
from osard.backbone.network import find_backbone, required


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learn", type=Path)
    parts = ("signatures", "looks", "windows")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    # Or the workers give each layer's values back to the system, and fetch them again at every step.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = os.environ["MALLOC_TRIM_THRESHOLD_"] = str(2**31 - 1)
    backbone = required(find_backbone(), "fitting")
    if "signatures" in arguments.parts:
        signatures.fit(arguments.learn)
    if "looks" in arguments.parts:
        looks.fit(arguments.learn, backbone)
    if "windows" in arguments.parts:
        windows.fit(arguments.learn, backbone)


if __name__ == "__main__":
    main()
