"""A MkDocs hook that reads the pages as GitHub does, with markdown-it's parser.

MkDocs's own parser differs over nested lists, code in lists, tables and anchors. Only that step is
replaced, so MkDocs still checks the links and makes the tables of contents.
"""

import re
from collections import Counter
from collections.abc import Iterable
from xml.etree.ElementTree import Element, ElementTree, SubElement

from markdown import Markdown
from markdown.blockparser import BlockParser
from markdown.extensions import Extension
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from mkdocs.config.defaults import MkDocsConfig
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, get_lexer_by_name
from pygments.util import ClassNotFound

_READER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def on_config(config: MkDocsConfig) -> None:
    config.markdown_extensions.append(_GitHubMarkdown())


class _GitHubMarkdown(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.parser = _Parser(md)
        for name in ("fenced_code_block", "html_block"):
            md.preprocessors.deregister(name)
        for name in ("inline", "prettify"):
            md.treeprocessors.deregister(name)


class _Parser(BlockParser):
    def parseDocument(self, lines: Iterable[str]) -> ElementTree:
        self._anchors: Counter[str] = Counter()
        root = Element(self.md.doc_tag)
        self._add(root, SyntaxTreeNode(_READER.parse("\n".join(lines))))
        return ElementTree(root)

    def _add(self, parent: Element, node: SyntaxTreeNode) -> None:
        if node.type in ("text", "softbreak"):
            _write(parent, node.content if node.type == "text" else "\n")
        elif node.type in ("html_block", "html_inline"):
            _write(parent, self.md.htmlStash.store(node.content))
        elif node.type in ("fence", "code_block"):
            _write(parent, self.md.htmlStash.store(_highlighted(node.content, node.info)))
        elif node.type == "code_inline":
            _write(SubElement(parent, "code"), node.content)
        elif node.type == "image":
            SubElement(parent, "img", src=str(node.attrs["src"]), alt=node.content)
        else:
            if node.type not in ("root", "inline") and not node.hidden:
                parent = SubElement(parent, node.tag, {k: str(v) for k, v in node.attrs.items()})
            for child in node.children:
                self._add(parent, child)
            if node.type == "heading":
                parent.set("id", self._anchor(node))
            elif node.type in ("th", "td"):
                parent.tail = "\n"  # or search would run the cells' words together

    def _anchor(self, heading: SyntaxTreeNode) -> str:
        words = (one.content for one in heading.walk() if one.type in ("text", "code_inline"))
        anchor = re.sub(r"[^\w\- ]", "", "".join(words).lower()).replace(" ", "-")
        earlier = self._anchors[anchor]
        self._anchors[anchor] += 1
        return f"{anchor}-{earlier}" if earlier else anchor


def _write(parent: Element, text: str) -> None:
    text = text.replace("&", "&amp;")  # the serializer would take `&lt;` for an entity
    if len(parent):
        parent[-1].tail = (parent[-1].tail or "") + text
    else:
        parent.text = (parent.text or "") + text


def _highlighted(code: str, language: str) -> str:
    try:
        lexer = get_lexer_by_name(language.strip())
    except ClassNotFound:
        lexer = TextLexer()
    return highlight(code, lexer, HtmlFormatter(wrapcode=True))
