"""Parsing and ordering of versions."""

import re
from functools import total_ordering

from .errors import InvalidVersion

_NUMBER = r"(0|[1-9][0-9]*)"
_DOTTED = r"([0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)"
_VERSION = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-{_DOTTED})?(?:\+{_DOTTED})?")


@total_ordering
class Version:
    def __init__(self, major, minor, patch, prerelease="", build=""):
        self.core = (major, minor, patch)
        self.prerelease = prerelease
        self.build = build

    @classmethod
    def parse(cls, text):
        match = _VERSION.fullmatch(text.strip())
        if match is None:
            raise InvalidVersion(f"not a version: {text!r}")
        major, minor, patch, prerelease, build = match.groups("")
        return cls(int(major), int(minor), int(patch), prerelease, build)

    def _key(self):
        identifiers = tuple(
            (0, int(part)) if part.isdigit() else (1, part) for part in self.prerelease.split(".")
        )
        return (self.core, not self.prerelease, identifiers)

    def __eq__(self, other):
        if not isinstance(other, Version):
            return NotImplemented
        return self._key() == other._key()

    def __lt__(self, other):
        if not isinstance(other, Version):
            return NotImplemented
        return self._key() < other._key()

    def __hash__(self):
        return hash(self._key())

    def __str__(self):
        text = ".".join(map(str, self.core))
        if self.prerelease:
            text += f"-{self.prerelease}"
        if self.build:
            text += f"+{self.build}"
        return text

    def __repr__(self):
        return f"Version({str(self)!r})"
