"""The results that a commit's tests expect, and that its words do not settle."""

import re
from dataclasses import dataclass, field

from armslength.languages.names import EXPECTED, CaseTitle, Excerpt, Expectation
from armslength.mining.prompts.code_change import CodeChange

MAX_ASSERTION_CHARACTERS = 1000  # with its set-up
MAX_CHARACTERS = 4000  # of all examples
EXPECTS_AN_ERROR = re.compile(
    r"raises|Raises|warns|[tT]hrow|rejects|is_err|unwrap_err|Error(Is|As)|errors\.(Is|As)"
)
USUAL_LITERAL = re.compile(r"[01]|\W?")


@dataclass
class Examples:
    """Pieces of the tests that a prompt shows, by the file and the test that they are in."""

    by_test: dict[tuple[str, CaseTitle | None], set[Excerpt]] = field(default_factory=dict)
    left_out: int = 0  # for lack of room

    @property
    def text(self) -> str:
        return "\n".join(map(code_of, self.by_test.values()))

    def add(self, expectation: Expectation) -> None:
        place = expectation.path, expectation.test
        shown = self.by_test.get(place, set())
        new = {*expectation.set_up, expectation.excerpt} - shown
        size = len(code_of(new))
        is_long = size > MAX_ASSERTION_CHARACTERS and not expectation.is_table
        if is_long or len(self.text) + size > MAX_CHARACTERS:
            self.left_out += 1
        else:
            self.by_test[place] = shown | new


def code_of(excerpts: set[Excerpt]) -> str:
    return "\n".join(excerpt.code for excerpt in sorted(excerpts))


def find_examples(code: CodeChange, said: str) -> Examples:
    """`said` is the rest of the prompt."""
    assertions = [each for each in code.expectations if not each.is_table]
    known = _known_text(code, assertions, said)
    examples = Examples()
    for table in code.expectations:
        if table.is_table:
            examples.add(table)
    with_tables = set(examples.by_test)
    # Those in old tests have the first claim to the room that is left.
    for assertion in sorted(assertions, key=lambda each: not each.is_in_old_test):
        if (assertion.path, assertion.test) in with_tables or _is_news(assertion, known):
            examples.add(assertion)
    return examples


def _known_text(code: CodeChange, assertions: list[Expectation], said: str) -> str:
    """A test that only gets its own input back asks for nothing that has to be guessed."""
    asserted = {literal for each in assertions for literal in each.literals}
    asserting = "\n".join(each.excerpt.code for each in assertions)
    inputs = [line for line in code.new_tests.lines if line not in asserting]
    inputs = [line for line in inputs if not EXPECTED.search(line)]
    echoed = [literal for literal in asserted if any(literal in line for line in inputs)]
    return "\n".join([said, *echoed])


def _is_news(expectation: Expectation, known: str) -> bool:
    if expectation.is_in_old_test:  # no title tells of it, and the visible test may say otherwise
        return True
    if EXPECTS_AN_ERROR.search(expectation.excerpt.code):
        return True
    literals = [text for text in expectation.literals if not USUAL_LITERAL.fullmatch(text)]
    return any(text not in known for text in literals)
