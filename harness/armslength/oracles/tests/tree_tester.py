"""Testing one tree in a fresh sandbox: the public tests, and only then the oracle."""

from collections.abc import Collection, Generator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from armslength.audit.leaks import is_test_module
from armslength.errors import PutRefused
from armslength.languages.inline_tests import host_path
from armslength.oracles.output_files import ORACLE_OUTPUT, PUBLIC_OUTPUT
from armslength.oracles.tests.graders import Grader, SuiteGrader, SuiteResult, SuiteVerdict
from armslength.oracles.tests.other_tests import OtherTests, OtherTestsBatch
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.study.model import Task
from armslength.trees import Tree
from armslength.work.submission import Submission
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import Workbench


class TreeResults(BaseModel):
    """What a tree did under both graders. By default, it could not be tested."""

    public: SuiteResult = SuiteResult(exit_code=1)
    oracle: SuiteResult = SuiteResult(exit_code=1)
    # Of the reference alone: what a trial must not break. None until a trial first needs them.
    other_tests: list[OtherTestsBatch] | None = []


@dataclass(frozen=True)
class TreeTester:
    """Runs one task's public tests and its hidden grader, on any tree."""

    workbench: Workbench
    task: Task
    environment: Environment
    hidden_grader: Grader
    expects_public_report: bool = True

    @cached_property
    def submission(self) -> Submission:
        task = self.task
        store = self.workbench.trees
        return Submission(task.config, store[task.base], store[task.solution], store[task.oracle])

    @property
    def other_tests(self) -> OtherTests:
        return OtherTests(self.workbench, self.task, self.environment, self.submission)

    def public_grader(self, added: Collection[str] = ()) -> Grader:
        """`added` are the agent's own test files and test parts."""
        config = self.task.config
        paths = None
        if config.test_paths:
            present = [path for path in config.test_paths if path in self.submission.base]
            own = [host_path(path) for path in added if is_test_module(path)]
            paths = list(dict.fromkeys([*present, *own]))
        return SuiteGrader(
            language=self.submission.language,
            command=config.test_command,
            env=self.environment.variables,
            only_paths=paths,
            test_ids_vary=self.task.rules.test_ids_vary,
            expects_report=self.expects_public_report,
        )

    def sandbox(self, tree: Tree, folder: Path) -> AbstractContextManager[Sandbox]:
        spec = SandboxSpec(self.environment.image, self.environment.limits, tree)
        return self.workbench.sandbox(self.environment, spec, folder)

    def run(self, tree: Tree, folder: Path, as_left: bool = False) -> TreeResults:
        """Only `as_left` keeps the agent's tests and test settings, and never for a grade."""
        if not as_left:
            tree = self.submission.to_grade(tree)
        with closing(self.runs(tree, folder)) as runs:
            return next(runs)

    def runs(
        self, graded: Tree, folder: Path, with_public: bool = True
    ) -> Generator[TreeResults, None, None]:
        """Each result after the first is of the oracle alone, run again in the same sandbox."""
        public = TreeResults().public
        try:
            with self.sandbox(graded, folder) as sandbox:
                if with_public:
                    public = self.public_grader().run(sandbox, folder / PUBLIC_OUTPUT)
                for oracle in self.hidden_grader.runs(sandbox, folder / ORACLE_OUTPUT):
                    yield TreeResults(public=public.model_copy(deep=True), oracle=oracle)
        except PutRefused as refusal:  # the tree's own doing, so it fails and is no outage
            (folder / ORACLE_OUTPUT).write_text(f"{refusal}\n", "utf-8")
            yield TreeResults(public=public)

    def passes_oracle(self, tree: Tree, reference: TreeResults, folder: Path) -> bool:
        """With no run of the public tests, and so never for a grade."""
        graded = self.submission.to_grade(tree)
        with closing(self.runs(graded, folder, with_public=False)) as runs:
            return bool(self.judge_oracle(next(runs), reference).passed)

    def judge_public(self, results: TreeResults, reference: TreeResults) -> SuiteVerdict:
        return self.public_grader().judge(results.public, reference.public)

    def judge_oracle(self, results: TreeResults, reference: TreeResults) -> SuiteVerdict:
        return self.hidden_grader.judge(results.oracle, reference.oracle)

    def aligned(self, result: SuiteResult, other: SuiteResult) -> SuiteResult:
        """With the ids that the other run gave its tests, in a task where they vary."""
        return result.with_ids_of(other) if self.task.rules.test_ids_vary else result
