"""Adds LiteRT to the dependencies wherever it has a wheel, so that it stops no installation.

No environment marker can see musl, or a 32-bit system on a 64-bit kernel. osard is installed
from a clone, so the Python that runs this is the one that it is installed for.
"""

import platform
import sys

from hatchling.metadata.plugin.interface import MetadataHookInterface

PLATFORMS = (("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64"))
FIRST_PYTHON_WITHOUT = "3.15"


def litert_requirements(requirement: str) -> list[str]:
    is_musl = sys.platform == "linux" and platform.libc_ver()[0] != "glibc"
    if is_musl or sys.maxsize < 2**32:
        return []
    places = " or ".join(
        f"(sys_platform == '{system}' and platform_machine == '{machine}')"
        for system, machine in PLATFORMS
    )
    return [f"{requirement}; python_version < '{FIRST_PYTHON_WITHOUT}' and ({places})"]


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict) -> None:
        [litert] = metadata["optional-dependencies"]["litert"]
        metadata["dependencies"] = self.config["dependencies"] + litert_requirements(litert)
