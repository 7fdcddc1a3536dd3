"""Evidence that a layer was written after a commit, and describes the commit's change."""

import posixpath
import re

from armslength.mining.candidate import Candidate
from armslength.mining.prompts.prompt_checks import MIN_QUOTED_LENGTH
from armslength.text_search import not_in, squeeze, text_of

DEFINITION = re.compile(
    r"\b(?:def|class|function|func|fn|struct|interface) +(\w+)|^([A-Z_]+) *[:=]"
)
SEVERAL_WORDS = re.compile(r"[A-Za-z]_[A-Za-z]|[a-z][A-Z]")  # one word may be there by chance
CODE_IN_PROSE = re.compile(r"`([\w.]{4,})|(\w{3,})\(")


def find_hindsight(candidate: Candidate, layer_text: str) -> str | None:
    """A sentence on how today's layer describes the change, if it evidently does."""
    if re.search(rf"\b{candidate.commit_id[:7]}[0-9a-f]*\b", layer_text):
        return "It names the commit."
    names = _introduced_names(candidate, layer_text)
    if names:
        return f"It names {min(names)}, which this commit introduces."
    line = _line_from_commit(candidate, layer_text)
    if line:
        return f"This commit itself wrote: {line}"
    return None


def _introduced_names(candidate: Candidate, layer_text: str) -> set[str]:
    """Names in the layer that the commit defines, and that the project did not have before."""
    defined = set()
    for line in candidate.change.added_lines(candidate.roles.sources):
        for function, constant in DEFINITION.findall(line):
            defined.add(function or constant)
    in_layer = defined & set(re.findall(r"\w+", layer_text))
    return not_in(filter(SEVERAL_WORDS.search, in_layer), candidate.files.parent)


def _line_from_commit(candidate: Candidate, layer_text: str) -> str | None:
    """A line about the changed code that the commit added to the layer, and is still there."""
    squeezed = squeeze(layer_text)
    for line in map(squeeze, candidate.change.added_lines(candidate.files.layer_paths)):
        if len(line) < MIN_QUOTED_LENGTH or line not in squeezed:
            continue
        if _is_about_change(candidate, line) and not_in([line], candidate.files.layer_then):
            return line
    return None


def _is_about_change(candidate: Candidate, line: str) -> bool:
    """Whether the line names a source file that the commit changes, or code in one."""
    names = ["".join(groups) for groups in CODE_IN_PROSE.findall(line)]
    changed = candidate.files.changed
    for path in candidate.roles.sources:
        code = text_of(changed[path]) if path in changed else ""
        if posixpath.basename(path) in line or any(name in code for name in names):
            return True
    return False
