"""Semantic versions, ranges and a small resolver."""

from .errors import InvalidRange, InvalidVersion, NoMatch
from .index import Index
from .ranges import Range
from .resolver import outdated, resolve
from .version import Version

__all__ = [
    "Index",
    "InvalidRange",
    "InvalidVersion",
    "NoMatch",
    "Range",
    "Version",
    "outdated",
    "resolve",
]
