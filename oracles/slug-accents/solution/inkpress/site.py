"""A whole site: page URLs, tables of contents and tag listings."""

import unicodedata
from dataclasses import dataclass

from .outline import outline
from .pages import parse_page
from .slugs import Namespace, slugify


@dataclass(frozen=True)
class Site:
    pages: dict
    urls: dict
    tags: dict

    def toc(self, path):
        """Return (heading, link) for each heading of a page."""
        url = self.urls[path]
        return [(text, f"{url}#{anchor}") for text, anchor in outline(self.pages[path].body)]


def _tag_listings(pages, urls):
    groups = {}
    for page in pages.values():
        for tag in page.tags:
            key = unicodedata.normalize("NFC", tag.lower())
            _, members = groups.setdefault(key, (tag, []))
            if urls[page.path] not in members:
                members.append(urls[page.path])
    names = Namespace()
    return {f"/tags/{names.claim(slugify(tag))}/": members for tag, members in groups.values()}


def build_site(sources):
    """Build a site from a mapping of source paths to their text."""
    pages = {path: parse_page(path, sources[path]) for path in sorted(sources)}
    names = Namespace()
    urls = {
        path: f"/{names.claim(slugify(page.slug or page.title))}/" for path, page in pages.items()
    }
    return Site(pages, urls, _tag_listings(pages, urls))
