"""The manual's Python examples. A page's run in order, and each must print the text after it."""

import re

import pytest

from support import ROOT, write_clips, write_scene

EXAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if EXAMPLE.search(page.read_text())
]


def test_the_examples_are_found():
    assert ROOT / "docs/python.md" in PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_print_what_the_manual_says(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_clips(tmp_path / "clips", "doorbell", "knock")
    (write_clips(tmp_path, "whistle") / "whistle").rename("whistles")
    write_scene(tmp_path / "hall.wav", "knock", "whistle", lead_seconds=2, spacing_seconds=4)
    names = {}
    for code, printed in EXAMPLE.findall(page.read_text()):
        exec(compile(code, page, "exec"), names)
        assert capsys.readouterr().out == printed
