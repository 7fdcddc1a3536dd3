"""Version ranges."""

import operator
import re

from .errors import InvalidRange, InvalidVersion
from .version import Version

_TERM = re.compile(r"(<=|>=|<|>|=|\^|~)?(.+)")
_OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


def _ceiling(sign, version):
    major, minor, patch = version.core
    if sign == "^" and major:
        return Version(major + 1, 0, 0)
    if sign == "~" or minor:
        return Version(major, minor + 1, 0)
    return Version(0, 0, patch + 1)


def _expand(term):
    """Turn one term into (operator, bound) pairs."""
    if term == "*":
        return [(operator.ge, Version(0, 0, 0))]
    sign, text = _TERM.fullmatch(term).groups("=")
    try:
        version = Version.parse(text)
    except InvalidVersion as error:
        raise InvalidRange(f"not a range term: {term!r}") from error
    if sign in ("^", "~"):
        return [(operator.ge, version), (operator.lt, _ceiling(sign, version))]
    return [(_OPERATORS[sign], version)]


class Range:
    def __init__(self, alternatives):
        self.alternatives = alternatives

    @classmethod
    def parse(cls, text):
        alternatives = []
        for part in text.split("||"):
            terms = part.split()
            if not terms:
                raise InvalidRange(f"empty alternative in {text!r}")
            alternatives.append([pair for term in terms for pair in _expand(term)])
        return cls(alternatives)

    def wants_prereleases_of(self, core):
        return any(
            bound.prerelease and bound.core == core
            for pairs in self.alternatives
            for _, bound in pairs
        )

    def spans(self, version):
        return any(
            all(compare(version, bound) for compare, bound in pairs) for pairs in self.alternatives
        )

    def __contains__(self, version):
        if version.prerelease and not self.wants_prereleases_of(version.core):
            return False
        return self.spans(version)
