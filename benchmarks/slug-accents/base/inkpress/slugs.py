"""Slugs for pages and tags."""

import re

MAX_LENGTH = 60

_SPELLINGS = {
    "a": "àáâãäå",
    "ae": "æ",
    "c": "ç",
    "d": "đ",
    "e": "èéêë",
    "i": "ìíîï",
    "l": "ł",
    "n": "ñ",
    "o": "òóôõöø",
    "oe": "œ",
    "ss": "ß",
    "u": "ùúûü",
    "y": "ýÿ",
}
PLAIN = {ord(letter): plain for plain, letters in _SPELLINGS.items() for letter in letters}


def slugify(text):
    """Return the URL path segment for a title or a tag."""
    text = text.lower().translate(PLAIN)
    slug = re.sub(r"[\W_]+", "-", text).strip("-")
    return slug[:MAX_LENGTH].rstrip("-") or "untitled"


class Namespace:
    """Hands out names, numbering those that are already taken."""

    def __init__(self):
        self._taken = set()

    def claim(self, name):
        candidate, number = name, 1
        while candidate in self._taken:
            number += 1
            candidate = f"{name}-{number}"
        self._taken.add(candidate)
        return candidate
