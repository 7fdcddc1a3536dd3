"""Tests that a reference solution brings within its source. Other right fixes lack them."""

import re
from collections.abc import Collection, Iterable

from armslength import trees
from armslength.languages.audit_patterns import AuditPatterns
from armslength.languages.junit import function_of
from armslength.languages.known_languages import audit_patterns_for
from armslength.text_search import text_of
from armslength.work.submission import Submission


def brought_by_solution(
    submission: Submission, before: Iterable[str], after: Iterable[str]
) -> set[str]:
    """Of the ids `after` the solution, those that are new, and written in it and in no test file.

    To be new is not enough: a test that cannot load before the fix has no id until then.
    """
    old = set(map(function_of, before))
    new = [test for test in after if function_of(test) not in old]
    if not new:
        return set()
    solution = trees.files(submission.solution)
    in_solution = "\n".join([*solution, *map(text_of, solution.values())])
    tests = {path: entry for path, entry in submission.base.items() if submission.is_test(path)}
    tests |= submission.oracle
    in_tests = "\n".join([*tests, *map(text_of, tests.values())])
    # With a command of its own, a task may be in another language than it says.
    languages = [submission.language.audit_patterns, *map(audit_patterns_for, solution)]
    own = set()
    for test in new:
        is_own = _has_example(languages, function_of(test), solution)
        if is_own is None:
            name = function_of(test).rpartition("::")[2]
            for patterns in languages:
                name = patterns.written_name(name)
            is_own = _mentions(in_solution, name) and not _mentions(in_tests, name)
        if is_own:
            own.add(test)
    return own


def _has_example(languages: list[AuditPatterns], test: str, paths: Collection[str]) -> bool | None:
    for patterns in languages:
        answer = patterns.has_example(test, paths)
        if answer is not None:
            return answer
    return None


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))
