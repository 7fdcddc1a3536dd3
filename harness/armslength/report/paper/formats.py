"""The paper's Markdown as HTML and as PDF."""

import base64
import re
from collections.abc import Mapping
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from armslength.builds.late_packages import TYPST
from armslength.report.sharing import templates

LONG_WORD = re.compile(r"\S{18}")
CALLS = {"paragraph": "prose", "strong": "strong", "em": "emph", "blockquote": "notice"}


def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable("table")


def as_html(markdown: str, charts: Mapping[str, str], title: str) -> str:
    """One file, with its charts inside."""
    parser = _parser()
    tokens = parser.parse(markdown)
    for token in tokens:
        for child in token.children or ():
            if child.type == "image":
                svg = base64.b64encode(charts[str(child.attrs["src"])].encode()).decode()
                child.attrs["src"] = f"data:image/svg+xml;base64,{svg}"
    for cell, content in pairwise(tokens):
        if cell.type not in ("th_open", "td_open"):
            continue
        # In print, a long name or a hash must break for its table to fit. A number never may.
        if LONG_WORD.search(content.content):
            cell.attrSet("class", "long")
        elif content.content.startswith("< "):
            cell.attrSet("class", "whole")
    body = parser.renderer.render(tokens, parser.options, {})
    return templates.get_template("paper.html").render(title=title, body=body).rstrip() + "\n"


def as_pdf(markdown: str, charts: Mapping[str, str], title: str, mark: str) -> bytes:
    """`mark` heads every page."""
    TYPST.make_importable()
    import typst

    assert templates.loader
    style = templates.loader.get_source(templates, "paper.typ")[0]
    body = _typst(SyntaxTreeNode(_parser().parse(markdown)), charts)
    source = f"{style}\n#paper({_literal(title)}, {_literal(mark)}, {body})\n"
    # Tags for each cell would more than double its size. The HTML is for screen readers.
    return typst.compile(source.encode(), ignore_system_fonts=True, pdf_tags=False)


def _literal(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _typst(node: SyntaxTreeNode, charts: Mapping[str, str]) -> str:
    """An expression in Typst's code mode, where text is only ever a string literal."""
    parts = [_typst(child, charts) for child in node.children]
    listed = "".join(f"{part}, " for part in parts)
    joined = f"joined({listed})"
    match node.type:
        case "text":
            return _literal(node.content)
        case "softbreak":
            return '" "'
        case "code_inline" | "fence":
            is_block = str(node.type == "fence").lower()
            return f"raw({_literal(node.content.rstrip())}, block: {is_block})"
        case "image":
            svg = _literal(charts[str(node.attrs["src"])])
            alt = _literal(node.content)
            return f"chart({svg}, {alt})"
        case "paragraph" if node.hidden or node.children[0].children[0].type == "image":
            return joined
        case "heading":
            return f"heading(level: {node.tag[1]}, {joined})"
        case "bullet_list":
            return f"list({listed})"
        case "table":
            return f"sheet({listed})"
        case "thead" | "tbody" | "tr":
            return f"({listed})"
    return f"{CALLS[node.type]}({joined})" if node.type in CALLS else joined
