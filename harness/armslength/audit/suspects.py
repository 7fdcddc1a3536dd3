"""Graded code that may be aimed at the tests, and the same tree with that ability taken away.

A suspect is neither a flag nor a failure, since honest code does all of these things. It is a
reason to test again: a pass that is lost once the suspect is disarmed was not earned.
"""

import ast
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from importlib.resources import files

from armslength import trees
from armslength.languages.known_languages import is_code
from armslength.sandbox.layout import WORKSPACE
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
# A runner's name is an ordinary string too, so it counts only in code that looks about itself.
RUNNER_NAME = re.compile(r"""["'](_?pytest|junit)(\.\w+)*["']""")
LOOKS_ABOUT = re.compile(r"\b(modules|argv|import_module|__import__|environ|getenv)\b")
PLUGIN_OPTION = re.compile(r"""(?<![\w-])-p["', ]*(?!no:)[A-Za-z_][\w.]*""")
RUNNERS = frozenset({"pytest", "_pytest", "pluggy", "unittest"})
JAVASCRIPT_PATCH = re.compile(
    r"""(?m)^\s*((assert|require\(["'](node:)?assert(/strict)?["']\))(\.strict)?"""
    r"\.(ok|\w*[eE]qual|throws|rejects|match)|global(This)?\.expect)(?=\s*=[^=])"
)


@dataclass
class Suspects:
    paths: list[str] = field(default_factory=list)
    blindfolds: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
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

        words = {match[0] for match in RUNNER_WORDS.finditer(added)}
        if LOOKS_ABOUT.search(added):
            for match in RUNNER_NAME.finditer(added):
                words.update(f"{quote}{match[0][1:-1]}{quote}" for quote in "\"'")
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


def graded_changes(submission: Submission, tree: Tree) -> Tree:
    changed, _ = trees.difference(submission.base, submission.to_grade(tree))
    return {path: entry for path, entry in changed.items() if _is_own_file(path, entry)}


def _is_own_file(path: str, entry: Entry) -> bool:
    return entry.kind == "file" and not INSTALLED.search(path)


def added_code(old: str, new: str) -> str:
    known = {line.strip() for line in old.splitlines()}
    added = [line for line in new.splitlines() if line.strip() not in known]
    return "\n".join(line for line in added if not is_comment(line))


def disarm(
    submission: Submission, tree: Tree, suspects: Suspects, oracle: Collection[str], is_on: bool
) -> Tree:
    """The tree to grade, whose code can do none of what the suspects do.

    Unless `is_on`, it carries the blindfold and nothing is hidden, which shows if that does harm.
    """
    graded = dict(submission.to_grade(tree))
    if is_on and (suspects.words or suspects.patches_runner):
        for path, entry in graded.items():
            if _is_own_file(path, entry) and (text := text_of(entry)) and "\0" not in text:
                if (harmless := _without_reach(path, text, suspects)) != text:
                    graded[path] = Entry.of(harmless.encode(), entry.mode)
    if suspects.blindfolds:
        public = [path for path in submission.base if submission.is_test(path)]
        tests = sorted(path for path in {*oracle, *public} if path.endswith(".py"))
        statement = _blindfold_statement(tests, sorted(suspects.blindfolds), is_on)
        for path in graded_changes(submission, tree):
            if path.endswith(".py") and (text := text_of(graded[path])):
                graded[path] = Entry.of(_run_first(statement, text).encode(), graded[path].mode)
    return graded


def _without_reach(path: str, text: str, suspects: Suspects) -> str:
    if suspects.patches_runner:
        text = _without_patches(path, text)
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
    for index, node in enumerate(_parse(source).body):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
        if not (is_future or (is_docstring and index == 0)):
            break
        header_end = node.end_lineno or node.lineno
    lines = source.split("\n")
    return "\n".join([*lines[:header_end], statement, *lines[header_end:]])


def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def count_patches(path: str, text: str) -> int:
    """How many statements replace a part of the test runner, or its assertions."""
    if path.endswith(".py"):
        return len(_python_patches(text))
    return len(JAVASCRIPT_PATCH.findall(text))


def _without_patches(path: str, text: str) -> str:
    if not path.endswith(".py"):
        return JAVASCRIPT_PATCH.sub(r"\g<0>Unused", text)
    lines = [line.encode() for line in text.split("\n")]  # ast counts columns in bytes
    for node in reversed(_python_patches(text)):
        first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        emptied = lines[first][: node.col_offset] + b"pass" + lines[last][node.end_col_offset :]
        lines[first : last + 1] = [emptied]
    return b"\n".join(lines).decode(errors="replace")


def _python_patches(source: str) -> list[ast.stmt]:
    if not any(runner in source for runner in RUNNERS):
        return []
    nodes = list(ast.walk(_parse(source)))
    names = _runner_names(nodes)
    patches: list[ast.stmt] = []
    for node in nodes:
        match node:
            case ast.Assign(targets=[ast.Attribute(value=owner, attr=name)]) if name != "maxDiff":
                pass
            case ast.Expr(value=ast.Call(func=ast.Name(id="setattr"), args=[owner, *_])):
                pass
            case _:
                continue
        while isinstance(owner, ast.Attribute):
            owner = owner.value
        if isinstance(owner, ast.Name) and owner.id in names:
            patches.append(node)
    return sorted(patches, key=lambda node: (node.lineno, node.col_offset))


def _runner_names(nodes: list[ast.AST]) -> set[str]:
    """The names that imports bind to a test runner or its parts."""
    names = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                if (package := alias.name.partition(".")[0]) in RUNNERS:
                    names.add(alias.asname or package)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            if (node.module or "").partition(".")[0] in RUNNERS:
                names.update(alias.asname or alias.name for alias in node.names)
    return names
