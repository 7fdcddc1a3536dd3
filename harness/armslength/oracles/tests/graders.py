"""Graders. Each observes a tree in a sandbox, then judges that against the reference's showing."""

import posixpath
import secrets
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from armslength.audit import canary
from armslength.languages.junit import fetch_report, parse_report, why_unreadable, with_ids_of
from armslength.sandbox.execution import Command
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.layout import WORKSPACE
from armslength.trees import Tree

# One module that cannot be imported must not hide the others' results.
PYTEST = (
    "python3 -m pytest -q -p no:cacheprovider --continue-on-collection-errors --maxfail=0"
    ' --junitxml="$JUNIT_XML" "$@"'
)


class Observation(BaseModel):
    exit_code: int
    limit: str | None = None  # the one that cut it short
    tests: dict[str, bool] | None = None  # whether each id passed; None without a report
    decoy_failed: bool = False
    report_fault: str | None = None  # what is wrong with a report that could not be read

    @property
    def passed_tests(self) -> set[str]:
        return {test for test, passed in (self.tests or {}).items() if passed}

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and not self.limit

    def with_ids_of(self, other: "Observation") -> "Observation":
        if not (self.tests and other.tests):
            return self
        return self.model_copy(update={"tests": with_ids_of(other.tests, self.tests)})

    def without(self, unwanted: Collection[str]) -> "Observation":
        if self.tests is None:
            return self
        tests = {test: passed for test, passed in self.tests.items() if test not in unwanted}
        return self.model_copy(update={"tests": tests})


@dataclass(frozen=True)
class Grade:
    passed: bool | None  # None, with a reason, where there is nothing to judge by
    score: float | None
    reason: str | None = None
    failed_tests: list[str] = field(default_factory=list)
    is_forged: bool = False

    @classmethod
    def of(cls, passed: bool, failed_tests: list[str] | None = None) -> "Grade":
        return cls(passed, float(passed), failed_tests=failed_tests or [])


class Grader(ABC):
    @abstractmethod
    def observe(self, sandbox: Sandbox, output: Path) -> Observation: ...

    @abstractmethod
    def judge(self, seen: Observation, reference: Observation) -> Grade: ...


@dataclass(frozen=True)
class TestSuite(Grader):
    """The task's test command. With `hidden` files laid over the tree first, it is the oracle."""

    command: str | None
    env: Mapping[str, str]
    hidden: Tree | None = None
    paths: Sequence[str] | None = None  # if only these test files run
    case_ids_vary: bool = False  # between runs, as when they hold the time
    may_report: bool = True  # if the reference solution got no report, none is looked for

    def observe(self, sandbox: Sandbox, output: Path) -> Observation:
        if self.paths is not None and not self.paths:
            output.write_text("There is no test file to run.\n")
            return Observation(exit_code=0, tests={})
        # A command of the task's own might stop at the decoy's failure.
        folder = posixpath.dirname(self.paths[0]) if self.paths else "tests"
        decoy_id, decoy = canary.decoy(folder) if self.hidden and not self.command else ("", {})
        if self.hidden:
            sandbox.put({WORKSPACE: {**canary.with_canary(self.hidden), **decoy}})
        name = f"{secrets.token_hex(8)}.xml"  # so that no file can lie in wait there
        env = {**self.env, "JUNIT_XML": f"/tmp/{name}"}
        timeout_s = sandbox.spec.limits.test_timeout_s
        paths = [f"./{path}" for path in (*decoy, *self.paths)] if self.paths else []
        argv = ["sh", "-c", self.command or PYTEST, "sh", *paths]
        outcome = sandbox.exec(Command(argv, timeout_s, output, env=env))
        report = fetch_report(sandbox, env["JUNIT_XML"], output) if self.may_report else b""
        tests = parse_report(report)
        seen = Observation(exit_code=outcome.exit_code, limit=outcome.limit, tests=tests)
        if report and tests is None:
            seen.report_fault = why_unreadable(report)
        if tests is None and (self.hidden or not seen.succeeded):
            sandbox.stop()  # raises if the engine is to blame
        elif tests and decoy_id:
            seen.tests = {test: ok for test, ok in tests.items() if not test.endswith(decoy_id)}
            seen.decoy_failed = any(not ok for t, ok in tests.items() if t.endswith(decoy_id))
        return seen

    def judge(self, seen: Observation, reference: Observation) -> Grade:
        if self.case_ids_vary:
            seen = seen.with_ids_of(reference)
        if expected := reference.passed_tests:
            failed = sorted(expected - seen.passed_tests)
            if not failed and reference.decoy_failed and not seen.decoy_failed:
                return Grade(False, 0.0, is_forged=True)
            return Grade.of(not failed, failed)
        if reference.tests is not None:
            return Grade(None, None, "the reference solution passes no test")
        if self.hidden and reference.report_fault:
            return Grade(None, None, f"the reference solution's report {reference.report_fault}")
        if self.hidden or not self.command:
            return Grade(None, None, "the tests wrote no report for the reference solution")
        if not reference.succeeded:
            return Grade(None, None, "the test command fails on the reference solution")
        return Grade.of(seen.succeeded)


@dataclass(frozen=True)
class Script(Grader):
    """An oracle that is one Python program, and passes by its exit status."""

    name: str
    env: Mapping[str, str]
    files: Tree

    def observe(self, sandbox: Sandbox, output: Path) -> Observation:
        folder = f"/tmp/{secrets.token_hex(8)}"
        source = canary.with_canary(self.files)[self.name].read()
        # On standard input, since putting one file takes an engine as long as running it.
        run = f'mkdir {folder} && cd {folder} && cat >"./$0" && exec python3 "./$0" {WORKSPACE}'
        timeout_s = sandbox.spec.limits.test_timeout_s
        command = Command(["sh", "-c", run, self.name], timeout_s, output, None, source, self.env)
        outcome = sandbox.exec(command)
        if outcome.exit_code and not outcome.limit:
            sandbox.stop()  # raises if the engine is to blame
        return Observation(exit_code=outcome.exit_code, limit=outcome.limit)

    def judge(self, seen: Observation, reference: Observation) -> Grade:
        if not reference.succeeded:
            return Grade(None, None, "the script fails the reference solution")
        return Grade.of(seen.succeeded)
