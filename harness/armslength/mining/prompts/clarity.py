"""How well a prompt says what is wanted: a guess from 0 to 1, by which commits are ordered."""

import math
import re

from armslength.mining.prompts.code_change import CodeChange, words_in
from armslength.mining.prompts.free_prompt import FreePrompt, as_words

ENOUGH_WORDS = 40
USUAL_FIX_LINES = 60
USUAL_TEST_LINES = 100
ENOUGH_LOGIC_LINES = 12
SMALL_FUNCTION_LINES = 15
FEW_LINES = 5
MIN_LITERAL_LENGTH = 3
LONG_BODY_CHARACTERS = 1200  # so long an account seldom keeps to the symptom
MOCKED_CALL = re.compile(r"assert_(called|awaited|has_calls)|toHaveBeen\w*Called|\.mock\.calls")
EXPECTED_TEXT = re.compile(r"""(?:== |to(?:Be|Equal)\(|Equal\(t, )(["'])(.+?)\1""")
FOR_SPEED = re.compile(r"(?i)^perf\b|performance|speed up|faster")
SNAPSHOT = re.compile(r"(?i)snapshot|\.snap\b|golden")


def clarity_of(prompt: FreePrompt) -> float:
    """Each factor is for one way in which tests ask for more than a prompt says, or it for less."""
    code = prompt.code
    needs = prompt.needs
    fix_lines = len(code.fix.lines)
    factors = [
        min(1, 0.3 + 0.7 * prompt.word_count / ENOUGH_WORDS),
        _at_most(USUAL_FIX_LINES, fix_lines),
        math.sqrt(_at_most(USUAL_TEST_LINES, len(code.new_tests.lines))),
        min(1, max(len(prompt.logic), 1) / ENOUGH_LOGIC_LINES),  # or to say what is to say how
        0.93**needs.count,
    ]
    doubts = [
        (0.3, needs.private),
        (0.4, _compares_snapshots(code)),
        (0.5, code.changes_dependencies),
        (0.6, any(map(MOCKED_CALL.search, code.new_tests.lines))),
        (0.7, len(code.replaced_tests.lines) > FEW_LINES),
        (0.4, prompt.subject_says_how),
        (0.4, _tests_inner_function(prompt)),
        (0.4, _only_adds_a_small_function(prompt)),
        (0.7, not (prompt.cases or prompt.examples.by_test)),
        (0.8, len(prompt.body) > LONG_BODY_CHARACTERS),
        (0.7, not (prompt.body or prompt.changelog)),
        (0.5, prompt.examples.left_out),
        (0.3, FOR_SPEED.search(prompt.subject)),  # its tests are likely to pass without it
        (0.7, _has_unexplained_numbers(prompt)),
        (0.6, _has_unexplained_texts(prompt)),
        (0.6, _has_unexplained_literals(prompt)),
        (0.5, _only_adapts_old_tests(code)),
        (0.7, prompt.squashed_commits > 2),
    ]
    factors += [factor for factor, holds in doubts if holds]
    return math.prod(factors)


def _at_most(usual: int, size: int) -> float:
    return usual / max(size, usual)


def _compares_snapshots(code: CodeChange) -> bool:
    if any(SNAPSHOT.search(file.path) or file.old for file in code.test_data):
        return True
    return any(map(SNAPSHOT.search, code.new_tests.lines))


def _has_unexplained_numbers(prompt: FreePrompt) -> bool:
    """Such as a limit or a status that the fix chose, and that the tests expect."""
    code = prompt.code
    shared = words_in(*code.fix.lines) & code.words_of_new_tests
    unexplained = shared - words_in(prompt.text, *code.replaced.lines)
    return any(word.isdecimal() and len(word) > 1 for word in unexplained)


def _has_unexplained_texts(prompt: FreePrompt) -> bool:
    """Whether a test expects a word that neither its input, the prompt nor the old code has."""
    code = prompt.code
    lines = "\n".join(code.new_tests.lines)
    expected = words_in(*(text for _, text in EXPECTED_TEXT.findall(lines)))
    given = words_in(EXPECTED_TEXT.sub("", lines), prompt.text, *code.new_data)
    given |= words_in(*(file.old for file in code.tests)) | code.words_before
    return any(word.isalpha() for word in expected - given)


def _has_unexplained_literals(prompt: FreePrompt) -> bool:
    """Such as the way of escaping that the fix chose. Words and messages are stated."""
    code = prompt.code
    in_tests = "\n".join(code.new_tests.strings)
    known = "\n".join([prompt.text, *(file.old for file in (*code.sources, *code.tests))])
    literals = [text for text in code.new_strings if len(text) >= MIN_LITERAL_LENGTH]
    return any(text in in_tests and text not in known for text in literals)


def _tests_inner_function(prompt: FreePrompt) -> bool:
    """Whether a case has the words of a private function's name, and so points at the edit."""
    code = prompt.code
    cases = " ".join(prompt.cases).lower()
    called = code.private_names_before & code.new_tests.most_arguments.keys()
    names = [as_words(name).lower() for name in called]
    return any(" " in name and name in cases for name in names)


def _only_adds_a_small_function(prompt: FreePrompt) -> bool:
    """Its signature and its rule then leave nothing to work out."""
    code = prompt.code
    is_small = len(code.fix.lines) <= SMALL_FUNCTION_LINES
    return is_small and not code.replaced.lines and bool(prompt.needs.definitions)


def _only_adapts_old_tests(code: CodeChange) -> bool:
    """As to a new parameter. Such tests may not check the change at all."""
    return not code.titles and 2 * len(code.replaced_tests.lines) > len(code.new_tests.lines)
