"""An oracle that is one Python program, oracles/NAME.py, and passes work by its exit status."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from armslength.audit import canary
from armslength.oracles.oracle import TaskSource
from armslength.oracles.tests.graders import Grader, SuiteResult, SuiteVerdict
from armslength.oracles.tests.hidden_tests import HiddenTestsOracle
from armslength.sandbox.execution import Command
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.layout import WORKSPACE
from armslength.trees import Tree


@dataclass(frozen=True)
class ScriptGrader(Grader):
    """Runs the script from a folder of its own, with the workspace as its argument."""

    name: str
    env: Mapping[str, str]
    files: Tree

    names_tests = False

    def run(self, sandbox: Sandbox, output: Path) -> SuiteResult:
        folder = f"/tmp/{secrets.token_hex(8)}"
        source = canary.with_canary(self.files)[self.name].read()
        # On standard input, since putting one file takes an engine as long as running it.
        shell = f'mkdir {folder} && cd {folder} && cat >"./$0" && exec python3 "./$0" {WORKSPACE}'
        argv = ["sh", "-c", shell, self.name]
        timeout_s = sandbox.spec.limits.test_timeout_s
        outcome = sandbox.exec(Command(argv, timeout_s, output, stdin=source, env=self.env))
        if outcome.exit_code and not outcome.limit:
            sandbox.stop()  # raises if the engine is to blame
        return SuiteResult(exit_code=outcome.exit_code, limit=outcome.limit)

    def judge(self, result: SuiteResult, reference: SuiteResult) -> SuiteVerdict:
        if not reference.succeeded:
            return SuiteVerdict.unknown("the script fails the reference solution")
        return SuiteVerdict(result.succeeded)


class ScriptOracle(HiddenTestsOracle):
    """As hidden tests, with the public tests and the audits, but a script has the last word."""

    entries = ()

    @classmethod
    def find(cls, source: TaskSource) -> Tree:
        script = f"{source.name}.py"
        if source.all_oracles.read(script) is None:
            return {}
        return {script: source.all_oracles.tree[script]}

    def hidden_grader(self) -> Grader:
        return ScriptGrader(f"{self.task.name}.py", self.environment.variables, self.files)
