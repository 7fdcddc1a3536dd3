"""A pair as HTML. All that it shows is untrusted, and both sides go through the same code."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from armslength.judging.markdown_html import document_html, escape_invisible, message_html
from armslength.judging.office_viewer import office_kind
from armslength.judging.side_files import SideFiles, media_type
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
    office_url: str = ""  # of the page that draws it

    @property
    def is_drawn(self) -> bool:
        """By the browser itself."""
        return self.kind.startswith("image/") or self.kind in ("text/html", "application/pdf")


def pair_html(pair: Pair, sides: Mapping[str, SideFiles], shows_office_files: bool) -> str:
    template = _templates.get_template("pair.html")
    html = template.render(pair=pair, sides=sides, shows_office_files=shows_office_files)
    # Last, since Markdown turns an entity such as &#x202e; into its character.
    return escape_invisible(html)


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
            yield FilePreview(file, url, kind, office_url=_office_url(side, file))
            continue
        start = text[: min(MAX_CHARACTERS, characters_left)]
        characters_left -= len(start)
        yield FilePreview(file, url, kind, text=start, is_cut=len(start) < len(text))


def _office_url(side: SideFiles, file: OutputFile) -> str:
    kind = office_kind(file.path)
    return f"{side.viewer_url}office.html?kind={kind}&stored={file.stored}" if kind else ""


def _is_binary(decoded: str) -> bool:
    start = decoded[:8000]
    if "\0" in start or start.startswith("%PDF"):
        return True
    return start.count("\ufffd") > len(start) / 10


_templates = Environment(
    loader=PackageLoader("armslength.judging", "static"),
    undefined=StrictUndefined,
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters["previews"] = _previews
_templates.filters["document"] = document_html
_templates.filters["message"] = message_html
