"""Tests that a reference solution brings within its source. Other right fixes lack them."""

import re
from collections.abc import Iterable

from armslength import trees
from armslength.languages.junit import function_of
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
    own = set()
    for test in new:
        place, _, name = function_of(test).rpartition("::")
        if _is_doctest(place, name):
            is_own = any(_defines(path, name) for path in solution)
        else:
            is_own = _mentions(in_solution, name) and not _mentions(in_tests, name)
        if is_own:
            own.add(test)
    return own


def _is_doctest(place: str, name: str) -> bool:
    """pytest names one as `src.pkg.module::pkg.module.function`."""
    if not re.fullmatch(r"[\w.]+", place):
        return False
    module = place.removesuffix(".__init__").rpartition(".")[2]
    return module in name.split(".")


def _defines(path: str, dotted_name: str) -> bool:
    if path.rpartition("/")[2] == dotted_name:  # a text file of examples
        return True
    module = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    return path.endswith(".py") and module in dotted_name.split(".")


def _mentions(text: str, name: str) -> bool:
    if name.startswith(("Test", "Example")):
        name = name.partition("/")[0]  # Go puts a subtest after its function
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))
