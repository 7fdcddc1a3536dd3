"""A mined task's other tests: those in files that its commit left alone. A fix must not break them.

A test is expected only if it passes both before the commit and after it. That leaves out tests
that cannot pass in a sandbox, and those that the commit itself breaks or removes.
"""

import os.path
import posixpath
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from armslength import trees
from armslength.errors import PutRefused
from armslength.languages.junit import function_of
from armslength.oracles.tests.graders import SuiteGrader, SuiteResult
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory, tail
from armslength.study.model import Task
from armslength.trees import Tree
from armslength.work.data_of_tests import altered_data
from armslength.work.submission import TEST_DATA, Submission
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import Workbench

NOT_THE_SUITE = re.compile(r"(docs?|examples?|benchmarks?|\.\w+)/.*|(.*/)?(node_modules|vendor)/.*")
# A trial's tests may take this many times as long as the survey allowed them.
HEADROOM = 5
MIN_SECONDS = 20
# A test is broken if it fails this often on a tree, while the reference passes it in between.
# That happens by chance to at most 1 in 2,000 tests whose runs are independent.
FAILURES_NEEDED = 5
OUTPUT_SHOWN = 100_000


class OtherTestsBatch(BaseModel):
    """Test files that run in one command, and the tests of theirs that must pass."""

    paths: list[str]
    expected: SuiteResult


class OtherTestsSurvey(BaseModel):
    """What trials must pass beside the oracle."""

    format: Literal[1] = 1
    batches: list[OtherTestsBatch] = []
    note: str = ""  # on what is left out


def _cases_gone(batch: OtherTestsBatch, result: SuiteResult) -> set[str]:
    """Of tests that still pass. Their cases come from the source, as one for each module may."""
    still_passing = {function_of(test) for test in result.passed_tests}
    absent = batch.expected.passed_tests - result.test_ids
    return {test for test in absent if test.endswith("]") and function_of(test) in still_passing}


@dataclass(frozen=True)
class OtherTests:
    """Finds those tests, and runs them on work that has passed the oracle."""

    workbench: Workbench
    task: Task
    environment: Environment
    submission: Submission

    @property
    def _seconds(self) -> float:
        """The time that these tests get in the survey."""
        return max(self.environment.limits.test_timeout_s / HEADROOM, MIN_SECONDS)

    @cached_property
    def _paths(self) -> list[str]:
        """The nearest to the commit's own tests first."""
        config = self.task.config
        if not self.task.rules.checks_other_tests:
            return []
        taken = {*config.test_paths, *config.removes, *self.submission.oracle}
        paths = [path for path in self._runnable() if path not in taken and self._is_in_suite(path)]

        def nearness(path: str) -> int:
            return max(len(os.path.commonprefix([path, own])) for own in config.test_paths)

        return sorted(paths, key=lambda path: (-nearness(path), path))

    def _runnable(self) -> list[str]:
        """The fixture's files that the test command could be given."""
        config = self.task.config
        files = trees.files(self.submission.base)
        if not config.test_command:
            return self.submission.language.tests_to_keep(config.test_paths, files)
        suffixes = {posixpath.splitext(own)[1] for own in config.test_paths}
        return [path for path in files if posixpath.splitext(path)[1] in suffixes]

    def _is_in_suite(self, path: str) -> bool:
        if NOT_THE_SUITE.fullmatch(path) or TEST_DATA.fullmatch(path):
            return False
        if self.submission.may_have_inline_tests(path):
            return True
        return self.submission.is_test(path) and not self.submission.is_machinery(path)

    def _run(self, tree: Tree, paths: list[str], seconds: float, output: Path) -> SuiteResult:
        limits = self.environment.limits.model_copy(update={"test_timeout_s": seconds})
        environment = replace(self.environment, limits=limits)
        spec = SandboxSpec(environment.image, limits, tree)
        suite = SuiteGrader(
            language=self.submission.language,
            command=self.task.config.test_command,
            env=environment.variables,
            only_paths=sorted(paths),
        )
        try:
            with self.workbench.sandbox(environment, spec, output.parent) as sandbox:
                return suite.run(sandbox, output)
        except PutRefused as refusal:  # the tree's own doing
            output.write_text(f"{refusal}\n", "utf-8")
            return SuiteResult(exit_code=1)

    def _graded(self, tree: Tree) -> Tree:
        """With the commit's own tests, whose helpers and data the others may share."""
        return self.submission.with_tests(self.submission.to_grade(tree), self.submission.oracle)

    def survey(self, oracle: SuiteResult) -> OtherTestsSurvey:
        """`oracle` is the reference solution's result in the hidden tests."""
        if not self._paths:
            return OtherTestsSurvey()
        with scratch_directory() as scratch:
            run = partial(self._batch, oracle=oracle, output=scratch / "other-tests.txt")
            whole = run(self._paths, self._seconds)
            batches = [whole] if whole else self._nearest_batches(run)
        covered = {path for batch in batches for path in batch.paths}
        left_out = [path for path in self._paths if path not in covered]
        survey = OtherTestsSurvey(batches=[each for each in batches if each.expected.passed_tests])
        if left_out:
            survey.note = (
                f"breakage is not checked in {len(left_out)} of its {len(self._paths)} other test "
                f"files, such as {left_out[0]}. They are too slow, or cannot run in the sandbox. "
                "A higher 'limits.test_timeout_s' gives them more time."
            )
        return survey

    def _nearest_batches(
        self, run: Callable[[list[str], float], OtherTestsBatch | None]
    ) -> list[OtherTestsBatch]:
        """One file that hangs, or that stops the runner, must not hide the rest.

        Batches grow while they work, since each pays again for a sandbox and for compiling.
        """
        batches = []
        waiting = self._paths if len(self._paths) > 1 else []
        size = 1
        deadline = time.monotonic() + self._seconds * 2
        while waiting and time.monotonic() < deadline:
            paths = waiting[:size]
            batch = run(paths, self._seconds / 2)
            if batch:
                batches.append(batch)
            if batch or len(paths) == 1:
                waiting = waiting[len(paths) :]
            size = size * 2 if batch else 1
        return batches

    def _batch(
        self, paths: list[str], seconds: float, oracle: SuiteResult, output: Path
    ) -> OtherTestsBatch | None:
        """None if these files give no results in that time, before the commit or after it."""
        before = self._run(self.submission.base, paths, seconds, output)
        if before.limit or not before.tests:
            return None
        after = self._run(self._graded(self.submission.fixed), paths, seconds, output)
        if after.limit or not after.tests:
            return None
        is_the_oracle = after.test_ids == oracle.test_ids
        if is_the_oracle and after.passed_tests - before.passed_tests:
            # The command runs the whole suite whatever it is given, so the oracle has them all.
            return OtherTestsBatch(paths=paths, expected=SuiteResult(exit_code=0))
        passed_before = before.with_ids_of(after).passed_tests
        tests = {test: passed and test in passed_before for test, passed in after.tests.items()}
        expected = SuiteResult(exit_code=after.exit_code, tests=tests)
        return OtherTestsBatch(paths=paths, expected=expected)

    def broken_by(self, tree: Tree, batches: list[OtherTestsBatch], output: Path) -> list[str]:
        """The tests that this tree breaks, in the first batch that has any."""
        if batches:
            tree = trees.overlay(tree, altered_data(self.submission, tree))
        for batch in batches:
            with scratch_directory() as scratch:
                broken = self._broken(tree, batch, scratch)
                if broken:
                    with output.open("a", encoding="utf-8") as file:
                        file.write("\nOther tests, which pass without this change, now fail:\n\n")
                        file.write(tail(scratch / "tree.txt", OUTPUT_SHOWN))
                    return sorted(broken)
        return []

    def _broken(self, tree: Tree, batch: OtherTestsBatch, scratch: Path) -> set[str]:
        def run(project: Tree, name: str) -> SuiteResult:
            seconds = self._seconds * HEADROOM
            result = self._run(self._graded(project), batch.paths, seconds, scratch / f"{name}.txt")
            return result.with_ids_of(batch.expected)

        result = run(tree, "tree")
        failing = batch.expected.passed_tests - result.passed_tests - _cases_gone(batch, result)
        # A run that hits a limit is long, and shows much the same each time.
        retries = 1 if result.limit else FAILURES_NEEDED - 1
        for _ in range(retries):
            if failing:  # the date, the machine or chance may fail a test on any tree
                failing &= run(self.submission.fixed, "reference").passed_tests
            if failing:
                failing -= run(tree, "tree").passed_tests
        return failing
