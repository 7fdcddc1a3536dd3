"""A pair as HTML. All that it shows is untrusted, and both sides go through the same code."""

import posixpath
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, unquote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

from armslength.judging.judges_folder import JudgesFolder
from armslength.judging.links import candidates
from armslength.report.sharing import UNSEEN
from armslength.results.judgements import OutputFile, Outputs, Pair

INPUTS = "inputs"
SHOWN = (INPUTS, "A", "B")
MAX_CHARACTERS = 200_000
MAX_SIDE_CHARACTERS = 2_000_000
# Our own table, since the system's differs from one machine to the next.
TYPES = {
    **{kind: f"image/{kind}" for kind in ("png", "apng", "gif", "jpeg", "webp", "avif", "bmp")},
    **{kind: f"font/{kind}" for kind in ("woff", "woff2", "ttf", "otf")},
    **{kind: f"text/{kind}" for kind in ("html", "css", "markdown")},
    **{kind: f"application/{kind}" for kind in ("pdf", "json", "wasm")},
    **dict.fromkeys(("js", "mjs"), "text/javascript"),
    **dict.fromkeys(("txt", "csv"), "text/plain"),
    **{kind: f"video/{kind}" for kind in ("mp4", "webm")},
    "mp3": "audio/mpeg",
    "wav": "audio/wav",
    "htm": "text/html",
    "md": "text/markdown",
    "jpg": "image/jpeg",
    "ico": "image/x-icon",
    "svg": "image/svg+xml",
}


def media_type(path: str) -> str:
    return TYPES.get(posixpath.splitext(path)[1][1:].lower(), "application/octet-stream")


def visible(text: str) -> str:
    """With each character that would not show, or would reorder others, as its escape."""
    return UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


@dataclass(frozen=True)
class Shown:
    file: OutputFile
    url: str
    kind: str  # a media type, or "absent" if the folder does not have it
    text: str | None = None  # None for a binary
    is_cut: bool = False


@dataclass(frozen=True)
class Shelf:
    """The files of one side, or the inputs, and the address that they are served under."""

    folder: JudgesFolder
    pair: Pair
    side: str
    token: str

    @property
    def url(self) -> str:
        return f"/files/{self.token}/"

    @property
    def outputs(self) -> Outputs:
        sides = {str(side): outputs for side, outputs in self.pair.sides.items()}
        return self.pair.inputs if self.side == INPUTS else sides.get(self.side, Outputs())

    def read(self, file: OutputFile) -> bytes | None:
        return self.folder.read(self.pair.id, self.side, file)

    def find(self, path: str, stored: str | None = None) -> "tuple[Shelf, OutputFile] | None":
        """By the agent's name for it, or by ours, since masking can make two names the same."""
        paths = (path, posixpath.join(path, "index.html"), f"{path}.html")
        for file in (*self.outputs.files, *self.outputs.linked):
            if (file.stored == stored) if stored else (file.path in paths):
                return self, file
        if self.side == INPUTS or stored or path in self.outputs.deleted:
            return None
        # The agent also had the inputs that it left as they were.
        return Shelf(self.folder, self.pair, INPUTS, self.token).find(path)

    def follow(self, address: str, source: str) -> "tuple[Shelf, OutputFile] | None":
        """The file that an address in the file `source` leads to."""
        for path in candidates(address, source):
            if found := self.find(path):
                return found
        return None

    def shown(self) -> Iterator[Shown]:
        room = MAX_SIDE_CHARACTERS
        for file in self.outputs.files:
            url = f"{self.url}{quote(file.path)}?stored={file.stored}"
            if (content := self.read(file)) is None:
                yield Shown(file, url, "absent")
            elif (text := _text(content)) is None:
                yield Shown(file, url, media_type(file.path))
            else:
                start = text[: min(MAX_CHARACTERS, room)]
                room -= len(start)
                yield Shown(file, url, media_type(file.path), start, len(start) < len(text))


def _text(content: bytes) -> str | None:
    text = content.decode("utf-8-sig", errors="replace")
    start = text[:8000]
    is_binary = "\0" in start or start.startswith("%PDF") or start.count("\ufffd") > len(start) / 10
    return None if is_binary else text


def _markdown(parser: MarkdownIt, text: str, shelf: Shelf, path: str = "") -> Markup:
    """A link goes nowhere, and an image is shown only if it is one of the side's files."""
    tokens = parser.parse(visible(text))
    for inline in (token for token in tokens if token.children):
        inline.children = [_disarmed(child, shelf, path) for child in inline.children or []]
    return Markup(parser.renderer.render(tokens, parser.options, {}))


def _disarmed(token: Token, shelf: Shelf, path: str) -> Token:
    if token.type == "link_open":
        token.attrs = {"title": token.attrs["href"]}
    if token.type == "image":
        source = unquote(str(token.attrs["src"]))
        if not (found := shelf.follow(source, path)):
            return Token("code_inline", "code", 0, content=f"![{token.content}]({source})")
        token.attrs["src"] = shelf.url + quote(found[1].path)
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
_templates.filters["document"] = partial(_markdown, _parser(breaks=False))
_templates.filters["message"] = partial(_markdown, _parser(breaks=True))


def pair_html(pair: Pair, shelves: Mapping[str, Shelf]) -> str:
    # Last, since Markdown turns an entity such as &#x202e; into its character.
    return visible(_templates.get_template("pair.html").render(pair=pair, shelves=shelves))
