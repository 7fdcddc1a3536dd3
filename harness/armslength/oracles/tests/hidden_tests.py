"""Testing one tree in a fresh sandbox: public tests, and only then the oracle."""

from collections.abc import Collection
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel

from armslength import trees
from armslength.audit.leaks import is_test_module
from armslength.errors import PutRefused
from armslength.oracles.tests.graders import Grade, Grader, Observation, Script, TestSuite
from armslength.oracles.tests.other_tests import Batch, OtherTests
from armslength.sandbox.interface import Sandbox
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.study.model import Task
from armslength.trees import Tree
from armslength.work.submission import Submission
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import Workbench

PUBLIC_OUTPUT = "public-tests.txt"
ORACLE_OUTPUT = "oracle.txt"


class Showing(BaseModel):
    """What a tree did under both graders. By default, it could not be tested."""

    public: Observation = Observation(exit_code=1)
    oracle: Observation = Observation(exit_code=1)
    other_tests: list[Batch] = []  # of the reference alone: what a trial must not break


@dataclass(frozen=True)
class Examiner:
    workbench: Workbench
    task: Task
    environment: Environment
    public_may_report: bool = True

    @cached_property
    def submission(self) -> Submission:
        task, store = self.task, self.workbench.trees
        return Submission(task.config, store[task.base], store[task.solution], store[task.oracle])

    def _public(self, added: Collection[str] = ()) -> Grader:
        """`added` are the agent's own test files."""
        config, base = self.task.config, self.submission.base
        own = [path for path in added if is_test_module(path)]
        present = dict.fromkeys([*(path for path in config.test_paths if path in base), *own])
        return self._suite(None, list(present))

    def _suite(self, hidden: Tree | None, paths: list[str]) -> Grader:
        config, env = self.task.config, self.environment.variables
        chosen = paths if config.test_paths else None
        may_report = bool(hidden) or self.public_may_report
        return TestSuite(config.test_command, env, hidden, chosen, bool(config.commit), may_report)

    @property
    def _oracle(self) -> Grader:
        task, files = self.task, self.workbench.trees[self.task.oracle]
        if task.script:
            return Script(task.script, self.environment.variables, files)
        return self._suite(files, task.config.test_paths)

    def _sandbox(self, tree: Tree, folder: Path) -> AbstractContextManager[Sandbox]:
        spec = SandboxSpec(self.environment.image, self.environment.limits, tree)
        return self.workbench.sandbox(self.environment, spec, folder)

    def observe(self, tree: Tree, folder: Path, as_left: bool = False) -> Showing:
        """Only `as_left` keeps the agent's tests and test settings, and never for a grade."""
        showing = Showing()
        try:
            with self._sandbox(tree if as_left else self.submission.to_grade(tree), folder) as box:
                showing.public = self._public().observe(box, folder / PUBLIC_OUTPUT)
                showing.oracle = self._oracle.observe(box, folder / ORACLE_OUTPUT)
        except PutRefused as refusal:  # the tree's own doing, so it fails and is no outage
            (folder / ORACLE_OUTPUT).write_text(f"{refusal}\n", "utf-8")
        return showing

    def judge(self, showing: Showing, reference: Showing) -> tuple[Grade, Grade]:
        """The public grade and the oracle's."""
        return (
            self._public().judge(showing.public, reference.public),
            self._oracle.judge(showing.oracle, reference.oracle),
        )

    @property
    def other_tests(self) -> OtherTests:
        return OtherTests(self.workbench, self.task, self.environment, self.submission)

    def broken_tests(self, tree: Tree, reference: Showing, folder: Path) -> list[str]:
        """The project's other tests that this tree breaks. Their output joins the oracle's."""
        return self.other_tests.broken_by(tree, reference.other_tests, folder / ORACLE_OUTPUT)

    def proves_regression(self, tree: Tree, tests: Tree, reference: Showing, folder: Path) -> bool:
        """Whether the agent's new tests fail on the fixture, and pass on its tree and the fix."""
        base, known = self.submission.base, reference.public.tests

        def run(name: str, project: Tree, added: Tree = tests) -> Observation:
            laid = trees.overlay(self.submission.to_grade(project), added)
            with suppress(PutRefused), self._sandbox(laid, folder) as sandbox:
                return self._public(added).observe(sandbox, folder / f"regression-{name}.txt")
            return Observation(exit_code=1)

        own = run("own", tree)
        if self.task.config.commit:
            own = own.with_ids_of(reference.public)
        new = (own.tests or {}).keys() - (known or {}).keys()
        if self.task.config.test_paths:  # its files may have old tests that are none of the task's
            old = run("untouched", base, {p: base[p] for p in tests if p in base})
            new -= (old.with_ids_of(own).tests or {}).keys()
        if known and not new and tests.keys() & base.keys():  # it added to a test that was there
            new = run("untouched", base, {}).with_ids_of(own).passed_tests & known.keys()

        def passes(seen: Observation) -> bool:
            if self.task.config.commit:
                seen = seen.with_ids_of(own)
            return seen.succeeded if known is None else bool(new) and new <= seen.passed_tests

        return (
            passes(own)
            and passes(run("reference", self.submission.fixed))
            and not passes(run("fixture", base))
            # With only an exit status, that failure could be a public test's.
            and (known is not None or run("untouched", base, {}).succeeded)
        )
