"""Which files hold tests. Mining and the test command must agree on that."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

CODE = r"\.[cm]?[jt]sx?"
TEST_NAME = re.compile(rf"(.*[._-])?(test|spec)(-d)?{CODE}")
IN_TEST_FOLDER = re.compile(rf"(.*/)?(tests?|spec|__tests__)/.*{CODE}")
HELPER_NAME = re.compile(r"(?i)_.*|(test-?)?(utils?|helpers?|setup|shared|common)\..*|.*\.d\..?ts")
NEVER_TESTS = re.compile(
    r"(.*/)?(node_modules|samples|fixtures?|__fixtures__|__mocks__|__snapshots__)/.*"
)
CALLS_RUNNER = re.compile(r"(?m)^\s*(await )?(describe|suite|it|test)(\.\w+)*[(`]")
# One of many folders or files that a test module beside `samples` turns into tests.
SAMPLE = re.compile(r"(?P<suite>(?:.*?/)?)(?:samples|fixtures|cases)/(?P<name>[^/.]+).*")
MOST_MODULES_FOR_SAMPLE = 2  # with more beside it, there is no telling which of them reads it
DECOY_SUFFIX = ".decoy"


def may_hold_tests(path: str) -> bool:
    """By its name and its folder."""
    if NEVER_TESTS.fullmatch(path):
        return False
    name = posixpath.basename(path)
    if TEST_NAME.fullmatch(name):
        return True
    return bool(IN_TEST_FOLDER.fullmatch(path)) and not HELPER_NAME.fullmatch(name)


def is_test_file(path: str, text: str) -> bool:
    """In a folder of tests, only the content tells test/app.js from a helper."""
    if not may_hold_tests(path):
        return False
    return bool(TEST_NAME.fullmatch(posixpath.basename(path)) or CALLS_RUNNER.search(text))


def modules_for_sample(path: str, paths: Iterable[str]) -> list[str]:
    """Those of the paths that run this file as a sample, if it is one."""
    sample = SAMPLE.fullmatch(path)
    if not sample:
        return []
    modules = []
    for other in paths:
        folder, name = posixpath.split(other)
        if folder == sample["suite"].rstrip("/") and TEST_NAME.fullmatch(name):
            modules.append(other)
    return sorted(modules) if len(modules) <= MOST_MODULES_FOR_SAMPLE else []
