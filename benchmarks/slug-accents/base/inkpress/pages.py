"""Source files: front matter and a Markdown body."""

from dataclasses import dataclass
from pathlib import PurePosixPath


class PageError(ValueError):
    """A source file cannot be read as a page."""


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    slug: str
    tags: tuple
    body: str


def _split(path, text):
    lines = text.splitlines()
    if not lines or lines[0] != "---":
        return {}, text
    if "---" not in lines[1:]:
        raise PageError(f"{path}: the front matter is never closed")
    end = lines.index("---", 1)
    fields = {}
    for line in filter(str.strip, lines[1:end]):
        name, colon, value = line.partition(":")
        if not colon:
            raise PageError(f"{path}: expected 'name: value', found {line!r}")
        fields[name.strip().lower()] = value.strip()
    return fields, "\n".join(lines[end + 1 :])


def parse_page(path, text):
    """Read one source file."""
    fields, body = _split(path, text)
    tags = (tag.strip() for tag in fields.get("tags", "").split(","))
    return Page(
        path=path,
        title=fields.get("title") or PurePosixPath(path).stem,
        slug=fields.get("slug", ""),
        tags=tuple(tag for tag in tags if tag),
        body=body,
    )
