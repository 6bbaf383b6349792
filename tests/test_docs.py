"""Every Python example in the README and the docs runs, top to bottom within its page."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^(<!-- pretrained -->\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples():
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
        if plain := [code for needs_torch, code in blocks if not needs_torch]:
            yield pytest.param(plain, id=page.name)
        if len(plain) < len(blocks):
            yield pytest.param(
                [code for _, code in blocks], id=f"{page.name}-all", marks=pytest.mark.pretrained
            )


@pytest.mark.parametrize("blocks", list(examples()))
def test_examples_run(blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for code in blocks:
        exec(code, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
