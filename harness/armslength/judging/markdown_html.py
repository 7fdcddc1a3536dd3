"""An agent's Markdown as HTML. Its own HTML stays text, but for a few tags with no attributes."""

import html
import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.front_matter import front_matter_plugin
from mdit_py_plugins.tasklists import tasklists_plugin

from armslength.judging.side_files import SideFiles
from armslength.report.sharing import UNSEEN

HARMLESS_TAG = re.compile(r"&lt;(/?(?:br|details|summary|sub|sup|kbd))(?: open| ?/)?&gt;")
ATTRIBUTES = {
    "a": {"title"},
    "img": {"src", "alt", "title"},
    "input": {"type", "checked", "disabled"},
    "ol": {"start"},
    "td": {"style"},
    "th": {"style"},
}


def escape_invisible(text: str) -> str:
    """Write each character that would not show, or would reorder others, as its escape."""
    return UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def document_html(text: str, side: SideFiles, path: str) -> Markup:
    return _as_html(_DOCUMENTS, text, side, path)


def message_html(text: str, side: SideFiles) -> Markup:
    return _as_html(_MESSAGES, text, side, "")


def _as_html(parser: MarkdownIt, text: str, side: SideFiles, path: str) -> Markup:
    tokens = parser.parse(escape_invisible(text))
    for token in tokens:
        if token.children:
            token.children = [_made_safe(child, side, path) for child in token.children]
    rendered = parser.renderer.render(tokens, parser.options, {})
    # This also closes what was left open, and drops a stray end tag, which would end the page's.
    tags = nh3.ALLOWED_TAGS | {"input"}
    return Markup(nh3.clean(rendered, tags=tags, attributes=ATTRIBUTES, link_rel=None))


def _made_safe(token: Token, side: SideFiles, path: str) -> Token:
    """A link goes nowhere, and an image is shown only if it is one of the side's files."""
    if token.type == "link_open":
        token.attrs = {"title": token.attrs["href"]}
    if token.type == "image":
        source = unquote(str(token.attrs["src"]))
        found = side.follow(source, path)
        if not found:
            return Token("code_inline", "code", 0, content=f"![{token.content}]({source})")
        token.attrs["src"] = side.url + quote(found.file.path)
    return token


def _text(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    return HARMLESS_TAG.sub(r"<\1>", html.escape(tokens[index].content))


def _front_matter(_: object, tokens: Sequence[Token], index: int, *__: object) -> str:
    return f"<pre>{html.escape(tokens[index].content)}</pre>"


def _parser(breaks: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"html": False, "breaks": breaks})
    parser.enable(["table", "strikethrough"]).use(tasklists_plugin)
    parser.add_render_rule("text", _text)
    parser.add_render_rule("front_matter", _front_matter)
    return parser


_DOCUMENTS = _parser(breaks=False).use(front_matter_plugin)
_MESSAGES = _parser(breaks=True)
