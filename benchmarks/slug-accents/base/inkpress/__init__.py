"""The core of a small static-site generator."""

from .pages import Page, PageError, parse_page
from .site import Site, build_site
from .slugs import slugify

__all__ = ["Page", "PageError", "Site", "build_site", "parse_page", "slugify"]
