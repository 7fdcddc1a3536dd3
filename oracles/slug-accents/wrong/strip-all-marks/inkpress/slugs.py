"""Slugs for pages and tags."""

import re
import unicodedata

MAX_LENGTH = 60

_SPELLED_OUT = str.maketrans({"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d"})


def fold(text):
    """Lower the text and take its accents off."""
    decomposed = unicodedata.normalize("NFD", text.lower())
    bare = "".join(char for char in decomposed if not unicodedata.combining(char))
    return unicodedata.normalize("NFC", bare).translate(_SPELLED_OUT)


def slugify(text):
    """Return the URL path segment for a title or a tag."""
    text = fold(text)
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
