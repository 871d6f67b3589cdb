"""A MkDocs hook that lays the site out as the repository is, so that the same links work in both.

The site holds the pages, with those at the top level, and whatever they link to: a folder as a
list, a text file as a page of code, and any other file as a download.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

# A file of any other kind is offered as a download.
_LANGUAGES = {
    ".py": "python",
    ".js": "javascript",
    ".json": "json",
    ".jsonl": "json",
    ".toml": "toml",
    ".cff": "yaml",
    ".yml": "yaml",
    ".txt": "text",
    "": "text",
}
_UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n"


class _MadePage(File):
    """A page that goes by the path of the file or folder that it shows."""

    def is_documentation_page(self) -> bool:
        return True


def on_files(files: Files, config: MkDocsConfig) -> Files:
    docs = Path(config.docs_dir).resolve()
    root = docs.parent
    pages = [*sorted(root.glob("*.md")), *sorted(docs.glob("*.md"))]
    found: dict[Path, File] = {}
    assets = [root / str(name) for name in (*config.extra_css, *config.extra_javascript)]
    waiting = [*pages, *docs.glob("images/*.*"), *assets]
    while waiting:
        path = waiting.pop()
        # What is missing is left for MkDocs to report.
        if path in found or not (path.exists() and root in path.parents):
            continue
        file = found[path] = _file(path, root, config, is_shown=path not in assets)
        file.inclusion = InclusionLevel.INCLUDED if path in pages else InclusionLevel.NOT_IN_NAV
        if file.is_documentation_page():
            waiting += _targets(file.content_string, path.parent)
    of_the_theme = [file for file in files if file.src_dir != config.docs_dir]
    return Files([*of_the_theme, *found.values()])


def _file(path: Path, root: Path, config: MkDocsConfig, is_shown: bool) -> File:
    name = path.relative_to(root).as_posix()
    if path.is_dir():
        inside = sorted(one.name for one in path.glob("[!.]*") if one.name != "__pycache__")
        body = "".join(f"- [`{one}`]({quote(f'{path.name}/{one}')})\n" for one in inside)
    elif is_shown and path.suffix in _LANGUAGES:
        code = path.read_text(encoding="utf-8")
        fence = "```" + max(re.findall("`+", code), key=len, default="")
        body = f"{fence}{_LANGUAGES[path.suffix]}\n{code.rstrip()}\n{fence}\n"
    else:
        return File(name, str(root), config.site_dir, config.use_directory_urls)
    page = _MadePage(name, None, config.site_dir, False, dest_uri=f"{name}.html")
    page.content_string = f"{_UNSEARCHED}# `{name}`\n\n{body}"
    return page


def _targets(markdown: str, folder: Path) -> Iterator[Path]:
    for node in SyntaxTreeNode(MarkdownIt().parse(markdown)).walk():
        if node.type in ("link", "image"):
            address = urlsplit(str(node.attrs.get("href") or node.attrs.get("src", "")))
            if address.path and not address.scheme:
                yield Path(os.path.normpath(folder / unquote(address.path)))
