"""Runs the docs' Python examples and follows their links, so that neither can go stale."""

import re
import sys
import textwrap
import types
from pathlib import Path

import cloudpickle
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(
    r"(?P<skip><!-- not run -->\s*)?^ *```python\n(?P<code>.*?)^ *```", re.MULTILINE | re.DOTALL
)


def examples(text):
    """Each block to run, padded so that a traceback gives the page's line numbers."""
    return [
        "\n" * text.count("\n", 0, block.start("code")) + textwrap.dedent(block["code"])
        for block in BLOCK.finditer(text)
        if not block["skip"]
    ]


def test_blocks_are_found_and_marked_ones_skipped():
    text = "```python\na\n```\n<!-- not run -->\n```python\nb\n```\n- item\n  ```python\n  c\n  ```"
    assert [code.strip() for code in examples(text)] == ["a", "c"]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page.read_text(encoding="utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_run(page, tmp_path, monkeypatch):
    module = types.ModuleType("example")  # a real module, so that a page's classes can be pickled
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.chdir(tmp_path)
    cloudpickle.register_pickle_by_value(module)  # as a script's are
    for code in examples(page.read_text(encoding="utf-8")):
        exec(compile(code, str(page), "exec"), vars(module))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!http)([^) ]+)\)", page.read_text(encoding="utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
