"""The manual's site, built with its real settings and hooks from a few made-up pages."""

import re
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from browsers import SIZES, chromium
from markdown import markdown
from markdown_it import MarkdownIt
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort
from playwright.sync_api import expect

ROOT = Path(__file__).parent.parent
GUIDE = """# Guide

## `bz.env`, and a seat's *view*

```python
a = "<b>"
```

<!-- a comment -->
| Flag | Meaning |
|---|--:|
| `--a` | `&lt;` |

## Again

[home](../README.md#home), [code](../examples/bot.py), [folder](../examples/), [data](../a.gz)
"""


def built(root, more=""):
    shutil.copytree(ROOT / "docs" / "hooks", root / "docs" / "hooks")
    for name in ("mkdocs.yml", "docs/site.css", "docs/site.js"):
        shutil.copy(ROOT / name, root / name)
    (root / "examples").mkdir()
    (root / "CHANGELOG.md").write_text("# Changelog")
    for name, text in {
        "README.md": "# Home\n\n[view](docs/guide.md#bzenv-and-a-seats-view)",
        "docs/guide.md": GUIDE + more,
        "examples/bot.py": '"""\n```\n<script>[no link](missing.md)\n"""\n',
        "examples/other.toml": "seeds = 3\n",
        "a.gz": "bytes",
        "unlinked.txt": "private",
    }.items():
        (root / name).write_text(text, encoding="utf-8")
    config = load_config(
        str(root / "mkdocs.yml"), nav=["README.md", "docs/guide.md", "CHANGELOG.md"]
    )
    build(config)
    return root / "site"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return built(tmp_path_factory.mktemp("repository"))


def text_of(file):
    return file.read_text(encoding="utf-8")


def test_headings_get_the_anchors_that_github_gives_them(site):
    assert 'id="bzenv-and-a-seats-view"' in text_of(site / "docs" / "guide.html")


@pytest.mark.parametrize(
    "page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_the_site_finds_the_lists_tables_and_code_that_github_does(page):
    site = markdown(text_of(page), extensions=["tables", "pymdownx.superfences"])
    github = MarkdownIt("commonmark").enable("table").render(text_of(page))
    tags = r"<(li|tr|pre|h\d)\b"
    assert re.findall(tags, site) == re.findall(tags, github)


def test_linked_files_are_in_the_site_and_no_others(site):
    links = re.findall(r'href="\.\./([^"#]+)', text_of(site / "docs" / "guide.html"))
    assert {"index.html", "examples/bot.py.html", "examples.html", "a.gz"} <= set(links)
    assert [link for link in links if not (site / link).is_file()] == []
    assert 'href="examples/other.toml.html"' in text_of(site / "examples.html")
    assert "&lt;script&gt;[no link]" in text_of(site / "examples" / "bot.py.html")
    assert not [*site.glob("unlinked*"), *site.rglob("hooks")]


def test_search_covers_the_pages_and_not_the_code(site):
    index = text_of(site / "search" / "search_index.json")
    assert "docs/guide.html#again" in index and "bot.py" not in index
    assert "Flag Meaning" in index


def test_no_page_loads_anything_from_another_host(site):
    pages = [text_of(page) for page in site.rglob("*.html")]
    loads = [tag for page in pages for tag in re.findall(r"<(?:link|script|img)\b[^>]*>", page)]
    assert loads and [tag for tag in loads if "//" in tag] == []


@pytest.mark.parametrize(
    "link", ["missing.md", "#missing", "../README.md#missing", "../examples/gone.py", "../gone"]
)
def test_a_broken_link_fails_the_build(link, tmp_path, caplog):
    with pytest.raises(Abort, match="1 warnings in strict mode"):
        built(tmp_path, f"\n[broken]({link})\n")
    assert link in caplog.text


@pytest.mark.slow
def test_the_search_finds_a_flag_and_a_task(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for browser in chromium():
            for words, among in (("--resume", 5), ("resume a run", 2)):
                page = browser.new_page(viewport=SIZES["laptop"])
                page.goto(f"http://127.0.0.1:{server.server_port}/")
                page.locator("[name=query]").press_sequentially(words, delay=30)
                first = page.locator(f".md-search-result__item:nth-child(-n+{among})")
                expect(first.filter(has_text="Stop and resume a run")).to_be_visible(timeout=60_000)
        server.shutdown()
