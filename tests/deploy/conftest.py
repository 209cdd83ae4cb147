import shutil

import pytest

from support import ROOT


@pytest.fixture
def checkout(tmp_path):
    for name in ("osard", "configs", "systemd", "tools"):
        shutil.copytree(
            ROOT / name, tmp_path / "checkout" / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "hatch_build.py", "README.md"):
        shutil.copy(ROOT / name, tmp_path / "checkout")
    return tmp_path / "checkout"
