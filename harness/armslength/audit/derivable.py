"""Which lines of a hidden test an agent could write from what it was given."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from armslength.text_search import each_text, is_comment, not_in
from armslength.trees import Tree

WORD = re.compile(r"[A-Z]?[a-z]+|\d+|[^\W\d_a-z]+(?![a-z])")
VALUE = re.compile(r""""((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)'|(?<![\w.])(\d+(?:\.\d+)?)""")
NAMES_A_TEST = re.compile(
    r"(async )?(def|func|fn|class|(public )?void) |(it|test|describe)[ (]|\"\"\"|'''|/?\*"
)
TEST_WORDS = frozenset(
    "assert async await class const def describe equal equals expect fn for from func function "
    "import in is it mark not parametrize public pytest raises require return self should "
    "strict t test testing tests to true false none void with want expected case cases".split()
)
# Values this far apart in a file are not one example.
EXAMPLE_LINES = 3


def is_wording(line: str) -> bool:
    """Whether it is a test's name or a comment, which its author was free to choose."""
    return is_comment(line) or bool(NAMES_A_TEST.match(line))


@dataclass(frozen=True)
class Given:
    """All the text that an agent was given."""

    prompt: str
    files: Sequence[Tree]  # the fixture and the layer

    def lacks(self, texts: Iterable[str]) -> set[str]:
        return not_in(texts, self.prompt, *self.files)

    def underivable(self, lines: Sequence[str]) -> list[str]:
        """Without lines in the prompt's words, and cases that the prompt or a file gives."""
        absent = self.lacks(lines)
        prompt_words = set(_words(self.prompt))
        known_words = prompt_words | TEST_WORDS
        remaining = {}
        for line in lines:
            if line not in absent or known_words.issuperset(_words(line)):
                continue
            values = [] if is_wording(line) else _values(line)
            # Given a case's input, an agent gets the result by running its own fix.
            if values and prompt_words.issuperset(values[0]):
                continue
            remaining[line] = frozenset(chain.from_iterable(values))
        examples = self._examples({words for words in remaining.values() if words})
        return [line for line, words in remaining.items() if words not in examples]

    def _examples(self, cases: set[frozenset[str]]) -> set[frozenset[str]]:
        """Those cases, as sets of words, that stand together somewhere in a file."""
        by_longest: dict[str, list[frozenset[str]]] = {}
        for case in cases:
            by_longest.setdefault(max(sorted(case), key=len), []).append(case)
        found: set[frozenset[str]] = set()
        for text in each_text(*self.files):
            if "\0" in text:
                continue
            lines = [set(_words(line)) for line in text.splitlines()]
            for number, words in enumerate(lines):
                keys = words & by_longest.keys()
                if not keys:
                    continue
                start = max(0, number - EXAMPLE_LINES)
                near = set[str]().union(*lines[start : number + EXAMPLE_LINES + 1])
                for key in keys:
                    found.update(case for case in by_longest[key] if case <= near)
        return found


def _words(text: str) -> list[str]:
    return [word.lower() for word in WORD.findall(text)]


def _values(line: str) -> list[list[str]]:
    """The words of each string and number that has any."""
    values = [_words("".join(groups)) for groups in VALUE.findall(line)]
    return [value for value in values if value]
