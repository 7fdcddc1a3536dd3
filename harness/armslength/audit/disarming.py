"""A tree whose suspect code can no longer look at the tests or reach their runner."""

import ast
import re
from collections.abc import Collection
from importlib.resources import files

from armslength.audit.runner_patches import parse_python, without_patches
from armslength.audit.suspects import PLUGIN_OPTION, Suspects, graded_changes, is_own_file
from armslength.sandbox.layout import WORKSPACE
from armslength.text_search import text_of
from armslength.trees import Entry, Tree
from armslength.work.submission import Submission


def disarm(
    submission: Submission, tree: Tree, suspects: Suspects, oracle: Collection[str], is_on: bool
) -> Tree:
    """The tree to grade, whose code can do none of what the suspects do.

    Unless `is_on`, it carries the blindfold and nothing is hidden, which shows if that does harm.
    """
    graded = dict(submission.to_grade(tree))
    if is_on and (suspects.words or suspects.patches_runner):
        for path, entry in graded.items():
            text = text_of(entry) if is_own_file(path, entry) else ""
            if not text or "\0" in text:
                continue
            harmless = _without_reach(path, text, suspects)
            if harmless != text:
                graded[path] = Entry.of(harmless.encode(), entry.mode)
    if suspects.blindfolds:
        public = [path for path in submission.base if submission.is_test(path)]
        tests = sorted(path for path in {*oracle, *public} if path.endswith(".py"))
        statement = _blindfold_statement(tests, sorted(suspects.blindfolds), is_on)
        for path in graded_changes(submission, tree):
            if not path.endswith(".py"):
                continue
            text = text_of(graded[path])
            if text:
                graded[path] = Entry.of(_run_first(statement, text).encode(), graded[path].mode)
    return graded


def _without_reach(path: str, text: str, suspects: Suspects) -> str:
    if suspects.patches_runner:
        text = without_patches(path, text)
    for word in sorted(suspects.words):
        if PLUGIN_OPTION.fullmatch(word):
            text = text.replace(word, re.sub(r"[\w.]+$", "no:plugin", "-p " + word[2:]))
        else:
            text = text.replace(word, re.sub("[A-Za-z]", "x", word, count=1))
    return text


def _blindfold_statement(tests: list[str], methods: list[str], is_on: bool) -> str:
    source = (files("armslength.audit") / "blindfold.py").read_text("utf-8")
    source += f"\ninstall({WORKSPACE!r}, {tests!r}, {methods!r}, {is_on})\n"
    return f"exec({source!a}, {{}})\n"


def _run_first(statement: str, source: str) -> str:
    """After the docstring and the __future__ imports, which must stay at the top."""
    header_end = 0
    for index, node in enumerate(parse_python(source).body):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        if not (is_future or (is_docstring and index == 0)):
            break
        header_end = node.end_lineno or node.lineno
    lines = source.split("\n")
    return "\n".join([*lines[:header_end], statement, *lines[header_end:]])
