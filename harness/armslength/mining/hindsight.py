"""Evidence that a layer was written with a commit's change in view, and tells of it."""

import posixpath
import re

from armslength.mining.commits import LONG_LINE, Candidate
from armslength.text_search import not_in, squeeze, text_of

DEFINITION = re.compile(
    r"\b(?:def|class|function|func|fn|struct|interface) +(\w+)|^([A-Z_]+) *[:=]"
)
SEVERAL_WORDS = re.compile(r"[A-Za-z]_[A-Za-z]|[a-z][A-Z]")  # one word may be there by chance
CODE_IN_PROSE = re.compile(r"`([\w.]{4,})|(\w{3,})\(")


def hindsight(candidate: Candidate, layer: str) -> str | None:
    """What in the text of today's layer tells of the change, if anything evidently does."""
    change = candidate.change
    if re.search(rf"\b{change.commit.hexsha[:7]}[0-9a-f]*\b", layer):
        return "It names the commit."
    words = set(re.findall(r"\w+", layer))
    defined: set[str] = set()
    for line in change.lines("+", *candidate.sources):
        defined.update("".join(name) for name in DEFINITION.findall(line))
    named = [name for name in defined & words if SEVERAL_WORDS.search(name)]
    if new := not_in(named, candidate.parent):
        return f"It names {min(new)}, which this commit introduces."
    layer = squeeze(layer)
    for line in map(squeeze, change.lines("+", *candidate.layer_paths)):
        is_kept = len(line) >= LONG_LINE and line in layer
        if is_kept and _is_about(candidate, line) and not_in([line], candidate.layer_then):
            return f"This commit itself wrote: {line}"
    return None


def _is_about(candidate: Candidate, line: str) -> bool:
    """Whether it names a source file that the commit changes, or code in one."""
    names = ["".join(name) for name in CODE_IN_PROSE.findall(line)]
    for path in candidate.sources:
        code = text_of(candidate.changed[path]) if path in candidate.changed else ""
        if posixpath.basename(path) in line or any(name in code for name in names):
            return True
    return False
