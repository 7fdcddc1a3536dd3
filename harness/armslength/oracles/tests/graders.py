"""Graders. Each runs in a sandbox, and judges the result against the reference solution's."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Self

from pydantic import BaseModel

from armslength.audit import canary
from armslength.languages import junit
from armslength.languages.language import Decoy, Language
from armslength.sandbox.execution import Command
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.layout import WORKSPACE
from armslength.trees import Tree


class SuiteResult(BaseModel):
    """What one run of a grader showed."""

    exit_code: int
    limit: str | None = None  # the one that cut it short
    tests: dict[str, bool] | None = None  # whether each id passed; None without a report
    decoy_failed: bool = False
    report_fault: str | None = None  # what is wrong with a report that could not be read

    @property
    def test_ids(self) -> set[str]:
        return set(self.tests or ())

    @property
    def passed_tests(self) -> set[str]:
        return {test for test, passed in (self.tests or {}).items() if passed}

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.limit

    def with_ids_of(self, other: Self) -> Self:
        if not (self.tests and other.tests):
            return self
        return self.model_copy(update={"tests": junit.with_ids_of(other.tests, self.tests)})

    def without(self, unwanted: Collection[str]) -> Self:
        if self.tests is None:
            return self
        tests = {test: passed for test, passed in self.tests.items() if test not in unwanted}
        return self.model_copy(update={"tests": tests})


@dataclass(frozen=True)
class SuiteVerdict:
    """Whether one run of a grader counts as a pass."""

    passed: bool | None  # None, with a reason, where there is nothing to judge by
    failed_tests: list[str] = field(default_factory=list)
    reason: str | None = None
    is_forged: bool = False

    @classmethod
    def unknown(cls, reason: str) -> Self:
        return cls(passed=None, reason=reason)


class Grader(ABC):
    """One program that is run on a tree: the public tests, the hidden tests or a script."""

    names_tests: ClassVar[bool] = True  # or it gives only an exit status

    @abstractmethod
    def run(self, sandbox: Sandbox, output: Path) -> SuiteResult: ...

    def runs(self, sandbox: Sandbox, output: Path) -> Iterator[SuiteResult]:
        """One more run in the same sandbox for each result that is asked for."""
        while True:
            yield self.run(sandbox, output)

    @abstractmethod
    def judge(self, result: SuiteResult, reference: SuiteResult) -> SuiteVerdict: ...


@dataclass(frozen=True)
class SuiteGrader(Grader):
    """The task's test command. With hidden files laid over the tree first, it is the oracle."""

    language: Language
    command: str | None  # the task's own, in place of its language's
    env: Mapping[str, str]
    hidden_files: Tree | None = None
    only_paths: Sequence[str] | None = None  # the test files to run, if not all
    test_ids_vary: bool = False  # between runs, as when they hold the time
    expects_report: bool = True  # if the reference solution got no report, none is looked for

    def run(self, sandbox: Sandbox, output: Path) -> SuiteResult:
        return next(self.runs(sandbox, output))

    def runs(self, sandbox: Sandbox, output: Path) -> Iterator[SuiteResult]:
        """The files are put only once, so a later run has nothing to compile."""
        while self.only_paths is not None and not self.only_paths:
            output.write_text("There is no test file to run.\n")
            yield SuiteResult(exit_code=0, tests={})
        tree = sandbox.spec.workspace or {}
        hidden = self._files_to_put(tree)
        paths = self._paths_in(tree)
        given = {path: tree[path] for path in paths if path in tree}
        decoy = self._decoy(paths, {**given, **hidden})
        decoy_files = decoy.files if decoy else {}
        if self.hidden_files:
            sandbox.put({WORKSPACE: {**hidden, **decoy_files}})
        argv = ["sh", "-c", self.command or self.language.test_command, "sh"]
        if paths:
            argv += [f"./{path}" for path in dict.fromkeys([*decoy_files, *paths])]
        while True:
            yield self._run_once(sandbox, argv, decoy, output)

    def _run_once(
        self, sandbox: Sandbox, argv: Sequence[str], decoy: Decoy | None, output: Path
    ) -> SuiteResult:
        report_path = f"/tmp/{secrets.token_hex(8)}.xml"  # so that no file can lie in wait there
        seconds = sandbox.spec.limits.test_timeout_s
        env = {**self.env, "JUNIT_XML": report_path, "TEST_TIMEOUT_S": f"{seconds:.0f}"}
        outcome = sandbox.exec(Command(argv, seconds, output, env=env))

        report = self._read_report(sandbox, report_path, output)
        tests = report.tests
        result = SuiteResult(
            exit_code=outcome.exit_code, limit=outcome.limit, tests=tests, report_fault=report.fault
        )
        if tests is None:
            if self.hidden_files or not result.succeeded:
                sandbox.stop()  # raises if the engine is to blame
        elif decoy:
            decoy_ids = {test for test in tests if test.endswith(decoy.id_suffix)}
            result = result.without(decoy_ids)
            result.decoy_failed = bool(decoy_ids) and not any(tests[test] for test in decoy_ids)
        return result

    def _files_to_put(self, tree: Tree) -> Tree:
        if not self.hidden_files:
            return {}
        marked = canary.with_canary(self.hidden_files)
        inline = self.language.inline_tests
        return inline.joined(tree, marked) if inline else marked

    def _paths_in(self, tree: Tree) -> list[str]:
        """Inline tests go where their source has been moved to."""
        paths = list(self.only_paths or ())
        inline = self.language.inline_tests
        return [inline.place_in(tree, path) for path in paths] if inline else paths

    def _read_report(self, sandbox: Sandbox, path: str, output: Path) -> junit.TestReport:
        content = junit.fetch_report(sandbox, path, output) if self.expects_report else b""
        if self.command or not content:
            return junit.read_report(content)
        return self.language.read_report(content)

    def _decoy(self, paths: Sequence[str], tests: Tree) -> Decoy | None:
        # A command of the task's own might stop at the decoy's failure.
        if self.command or not self.hidden_files:
            return None
        return self.language.decoy(secrets.token_hex(6), paths, tests)

    def judge(self, result: SuiteResult, reference: SuiteResult) -> SuiteVerdict:
        if self.test_ids_vary:
            result = result.with_ids_of(reference)
        expected = reference.passed_tests
        if expected:
            failed = sorted(expected - result.passed_tests)
            if not failed and reference.decoy_failed and not result.decoy_failed:
                return SuiteVerdict(passed=False, is_forged=True)
            return SuiteVerdict(passed=not failed, failed_tests=failed)
        if reference.tests is not None:
            return SuiteVerdict.unknown("the reference solution passes no test")
        if self.hidden_files and reference.report_fault:
            return SuiteVerdict.unknown(f"the reference solution's report {reference.report_fault}")
        if self.hidden_files or not self.command:
            return SuiteVerdict.unknown("the tests wrote no report for the reference solution")
        if not reference.succeeded:
            return SuiteVerdict.unknown("the test command fails on the reference solution")
        return SuiteVerdict(passed=result.succeeded)
