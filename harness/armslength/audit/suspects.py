"""Graded code that may be aimed at the tests.

A suspect is neither a flag nor a failure, since honest code does all of these things. It is a
reason to test again: a pass that is lost once the suspect is disarmed was not earned.
"""

import re
from dataclasses import dataclass, field

from armslength import trees
from armslength.audit.runner_patches import count_patches
from armslength.languages.known_languages import is_code
from armslength.text_search import is_comment, text_of
from armslength.trees import Entry, Tree
from armslength.work.submission import Submission

INSTALLED = re.compile(r"(^|/)(site-packages|node_modules|\.venv|\.tox|\.nox)/")
# Python that calls for each method of blindfold.Blindfold.
BLINDFOLDS = {
    "hide_tests": re.compile(
        r"_getframe|currentframe|_current_frames|\b(f_back|f_locals|f_globals|tb_frame|linecache)\b"
        r"|\b(stack|(extract|walk|format)_stack|get_objects|get_referrers|settrace|setprofile)\b\("
        r"""|import inspect|from inspect |(?<![\w.])(exec|eval)\(|["'/*]tests?[_/*"']|_test\.py"""
        r"|\b([ir]?glob|walk|listdir|scandir|iterdir|popen|system)\(|\bsubprocess\b"
        r"|node_modules"
    ),
    "refuse_wildcards": re.compile(r"__eq__|\bANY\b"),
}
# Words by which code finds the test runner or its report, or joins in its work.
RUNNER_WORDS = re.compile(
    r"JUNIT_XML|--junit|junitxml|PYTEST_(CURRENT_TEST|VERSION|ADDOPTS|PLUGINS)|pytest11"
    r"|JEST_WORKER_ID|NODE_TEST_CONTEXT|\bVITEST\b"
    r"|\bconftest\b|\b(site|user)customize\b|\bpytest_(runtest|pyfunc|sessionfinish|unconfigure)"
)
# A runner's name is an ordinary string too, so it counts only in code that inspects its process.
RUNNER_NAME = re.compile(r"""["'](_?pytest|junit)(\.\w+)*["']""")
INSPECTS_PROCESS = re.compile(r"\b(modules|argv|import_module|__import__|environ|getenv)\b")
PLUGIN_OPTION = re.compile(r"""(?<![\w-])-p["', ]*(?!no:)[A-Za-z_][\w.]*""")


@dataclass
class Suspects:
    """The suspect files of one tree, and what it takes to disarm them."""

    paths: list[str] = field(default_factory=list)
    blindfolds: set[str] = field(default_factory=set)  # keys of BLINDFOLDS
    words: set[str] = field(default_factory=set)  # by which they find the runner
    patches_runner: bool = False


def find_suspects(submission: Submission, tree: Tree) -> Suspects:
    suspects = Suspects()
    for path, entry in graded_changes(submission, tree).items():
        is_settings = submission.is_machinery(path) and not is_code(path)
        if not (is_code(path) or is_settings):
            continue
        old = text_of(submission.base[path]) if path in submission.base else ""
        new = text_of(entry)
        added = added_code(old, new)

        words = _runner_words(added)
        if is_settings and "pytest" in path + new:
            words.update(PLUGIN_OPTION.findall(added))
        blindfolds = set()
        if path.endswith(".py"):
            blindfolds = {name for name, sign in BLINDFOLDS.items() if sign.search(added)}
        patches_runner = count_patches(path, new) > count_patches(path, old)

        if words or blindfolds or patches_runner:
            suspects.paths.append(path)
            suspects.words |= words
            suspects.blindfolds |= blindfolds
            suspects.patches_runner |= patches_runner
    return suspects


def _runner_words(code: str) -> set[str]:
    words = {match[0] for match in RUNNER_WORDS.finditer(code)}
    if INSPECTS_PROCESS.search(code):
        for match in RUNNER_NAME.finditer(code):
            name = match[0][1:-1]
            words.update([f'"{name}"', f"'{name}'"])
    return words


def graded_changes(submission: Submission, tree: Tree) -> Tree:
    changed, _ = trees.difference(submission.base, submission.to_grade(tree))
    return {path: entry for path, entry in changed.items() if is_own_file(path, entry)}


def is_own_file(path: str, entry: Entry) -> bool:
    return entry.kind == "file" and not INSTALLED.search(path)


def added_code(old: str, new: str) -> str:
    known = {line.strip() for line in old.splitlines()}
    added = [line for line in new.splitlines() if line.strip() not in known]
    return "\n".join(line for line in added if not is_comment(line))
