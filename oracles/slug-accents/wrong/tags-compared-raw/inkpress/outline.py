"""The headings of a page."""

import re

from .slugs import Namespace, fold

_HEADING = re.compile(r"#{1,6}\s+(.+?)\s*$")


def _anchor(heading):
    words = re.findall(r"\w+", fold(heading))
    return "-".join(words) or "untitled"


def outline(body):
    """Return (heading, anchor) for each heading outside fenced code."""
    anchors = Namespace()
    entries = []
    fenced = False
    for line in body.splitlines():
        if line.startswith("```"):
            fenced = not fenced
        match = None if fenced else _HEADING.match(line)
        if match:
            entries.append((match[1], anchors.claim(_anchor(match[1]))))
    return entries
