"""How a project starts its test runner, read from the scripts in its package.json.

The scripts themselves cannot be run for grading: they also lint, watch, measure coverage and
choose their own files.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .js_packages import NodePackage

# The runner whose flags and report each program has.
PROGRAMS = {
    "vitest": "vitest",
    "jest": "jest",
    "react-scripts": "jest",
    "mocha": "mocha",
    "_mocha": "mocha",
    "ts-mocha": "mocha",
}
SETTINGS_FILES = {"vitest": "vitest.config.*", "jest": "jest.config.*", "mocha": ".mocharc*"}
IMPORTED = {"vitest": "vitest", "@jest/globals": "jest", "node:test": "node", "mocha": "mocha"}
IMPORTS_RUNNER = re.compile(rf"""(?:from |require\()["']({"|".join(IMPORTED)})["']""")
NODES = ("node", "tsx")
RUNS_SCRIPTS = ("npm", "pnpm", "yarn", "run-s", "run-p", "npm-run-all")
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
TEST_SCRIPT = re.compile(r"(.*[:_-])?(tests?|unit|spec|vitest|jest|mocha)([:_-].*)?")
NOT_FOR_GRADING = re.compile(r"watch|debug|inspect|update|bench|browser|\bui\b")


@dataclass(frozen=True)
class RunnerCall:
    """One way to start a test runner."""

    runner: str  # vitest, jest, mocha or node
    program: str
    folder: Path
    arguments: tuple[str, ...] = ()  # as the script has them
    node_arguments: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()


def calls_for(text: str, owners: Sequence[NodePackage], root: Path) -> list[RunnerCall]:
    """The ways to run a test file with this text, the likeliest first. All are of one runner."""
    calls: list[RunnerCall] = []
    for package in owners:
        calls += _scripted_calls(package)
        for runner, pattern in SETTINGS_FILES.items():
            if runner in package.manifest or any(package.folder.glob(pattern)):
                calls.append(RunnerCall(runner, runner, package.folder))
    imported = IMPORTS_RUNNER.search(text)
    if imported:
        runner = IMPORTED[imported[1]]
    elif calls:
        runner = calls[0].runner
    else:
        runner = _declared_runner(owners)
    fitting = [call for call in dict.fromkeys(calls) if call.runner == runner]
    return fitting or [RunnerCall(runner, runner, owners[0].folder if owners else root)]


def _declared_runner(owners: Sequence[NodePackage]) -> str:
    for package in owners:
        for runner in SETTINGS_FILES:
            if runner in package.dependencies:
                return runner
    return "node"


def _scripted_calls(package: NodePackage) -> Iterator[RunnerCall]:
    names = [name for name in package.scripts if TEST_SCRIPT.fullmatch(name)]
    for name in sorted(names, key=lambda name: (name != "test", "unit" not in name)):
        if not NOT_FOR_GRADING.search(name):
            yield from _calls_in(package, [name], {})


def _calls_in(
    package: NodePackage, chain: list[str], inherited: dict[str, str]
) -> Iterator[RunnerCall]:
    """In the last script of a chain, in which each runs the next."""
    exported = dict(inherited)
    folder = package.folder
    for words in _commands(package.scripts[chain[-1]]):
        variables = dict(exported)
        for word in words:
            assignment = ASSIGNMENT.fullmatch(word)
            if assignment:
                variables[assignment[1]] = _expanded(assignment[2], variables)
        if words[0] == "export":
            exported = variables
        elif words[0] == "cd":
            folder = Path(os.path.normpath(folder.joinpath(*words[1:2])))
        elif scripts := _scripts_run_by(words, package, chain):
            for name in scripts:
                yield from _calls_in(package, [*chain, name], variables)
        elif call := _call_in(words, folder, variables):
            yield call


def _expanded(value: str, variables: dict[str, str]) -> str:
    known = {**os.environ, **variables}
    return re.sub(
        r"\$\{(\w+)[^}]*\}|\$(\w+)", lambda name: known.get(name[1] or name[2], ""), value
    )


def _commands(script: str) -> list[list[str]]:
    lexer = shlex.shlex(script, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word and not word.strip(lexer.punctuation_chars):
                commands.append([])
            else:
                commands[-1].append(word)
    except ValueError:  # an open quote, which no shell would run
        return []
    return [words for words in commands if words]


def _scripts_run_by(words: list[str], package: NodePackage, chain: list[str]) -> list[str]:
    if set(words).isdisjoint(RUNS_SCRIPTS):
        return []
    return [word for word in words if word in package.scripts and word not in chain]


def _call_in(words: list[str], folder: Path, variables: dict[str, str]) -> RunnerCall | None:
    """Wrappers before the runner, such as cross-env and c8, are left out."""
    settings = tuple(sorted(variables.items()))
    node_at = None
    for place, word in enumerate(words):
        name = re.sub(r"\.[cm]?js$", "", os.path.basename(word))
        rest = tuple(words[place + 1 :])
        if name in NODES and "--test" in rest:
            return RunnerCall("node", name, folder, node_arguments=rest, variables=settings)
        if name == "node":
            node_at = place
        elif name in PROGRAMS and (name != "react-scripts" or "test" in rest):
            before = () if node_at is None else tuple(words[node_at + 1 : place])
            program = name.lstrip("_")
            return RunnerCall(PROGRAMS[name], program, folder, rest, before, settings)
    return None
