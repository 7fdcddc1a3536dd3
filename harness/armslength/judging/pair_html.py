"""A pair as HTML. All that it shows is untrusted, and both sides go through the same code."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, unquote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from armslength.judging.side_files import SideFiles, media_type
from armslength.report.sharing import UNSEEN
from armslength.results.judgements import OutputFile, Pair

MAX_CHARACTERS = 200_000
MAX_SIDE_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class FilePreview:
    """What the page shows of one file."""

    file: OutputFile
    url: str
    kind: str  # a media type, or "absent" if the folder does not have it
    text: str | None = None  # None for a binary
    is_cut: bool = False


def pair_html(pair: Pair, sides: Mapping[str, SideFiles]) -> str:
    html = _templates.get_template("pair.html").render(pair=pair, sides=sides)
    # Last, since Markdown turns an entity such as &#x202e; into its character.
    return escape_invisible(html)


def escape_invisible(text: str) -> str:
    """Write each character that would not show, or would reorder others, as its escape."""
    return UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def _previews(side: SideFiles) -> Iterator[FilePreview]:
    characters_left = MAX_SIDE_CHARACTERS
    for file in side.outputs.files:
        url = f"{side.url}{quote(file.path)}?stored={file.stored}"
        content = side.read(file)
        if content is None:
            yield FilePreview(file, url, "absent")
            continue
        kind = media_type(file.path)
        text = content.decode("utf-8-sig", errors="replace")
        if _is_binary(text):
            yield FilePreview(file, url, kind)
            continue
        start = text[: min(MAX_CHARACTERS, characters_left)]
        characters_left -= len(start)
        yield FilePreview(file, url, kind, text=start, is_cut=len(start) < len(text))


def _is_binary(decoded: str) -> bool:
    start = decoded[:8000]
    if "\0" in start or start.startswith("%PDF"):
        return True
    return start.count("\ufffd") > len(start) / 10


def _markdown(parser: MarkdownIt, text: str, side: SideFiles, path: str = "") -> Markup:
    tokens = parser.parse(escape_invisible(text))
    for token in tokens:
        if token.children:
            token.children = [_made_safe(child, side, path) for child in token.children]
    return Markup(parser.renderer.render(tokens, parser.options, {}))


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


def _parser(breaks: bool) -> MarkdownIt:
    options = {"html": False, "breaks": breaks}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"])


_templates = Environment(
    loader=PackageLoader("armslength.judging", "static"),
    undefined=StrictUndefined,
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["previews"] = _previews
_templates.filters["document"] = partial(_markdown, _parser(breaks=False))
_templates.filters["message"] = partial(_markdown, _parser(breaks=True))
