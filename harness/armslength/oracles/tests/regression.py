"""Whether the tests that an agent wrote show the fault that it fixed."""

from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.errors import PutRefused
from armslength.oracles.tests.graders import SuiteResult
from armslength.oracles.tests.tree_tester import TreeTester
from armslength.trees import Tree


def has_regression_test(
    tester: TreeTester, tree: Tree, reference: SuiteResult, folder: Path
) -> bool:
    submission = tester.submission
    changed, _ = trees.difference(submission.base, trees.files(tree))
    tests = {path: entry for path, entry in changed.items() if submission.is_test(path)}
    old_parts, new_parts = submission.inline_changes(tree)
    tests |= {path: part for path, part in new_parts.items() if part.size}
    if not tests:
        return False
    before = {**submission.base, **{path: part for path, part in old_parts.items() if part.size}}
    old_tests = {path: before[path] for path in tests if path in before}
    return RegressionCheck(tester, tests, old_tests, reference, folder).passes(tree)


@dataclass(frozen=True)
class RegressionCheck:
    """The agent's tests must fail on the fixture, and pass on its own tree and the reference."""

    tester: TreeTester
    tests: Tree  # the test files and test parts that the agent added or changed
    old_tests: Tree  # those of them that the fixture has, as it has them
    reference: SuiteResult  # of the public tests
    folder: Path

    def passes(self, tree: Tree) -> bool:
        submission = self.tester.submission
        own = self.tester.aligned(self._run("own", tree, self.tests), self.reference)
        new = self._new_tests(own)

        def new_tests_pass(result: SuiteResult) -> bool:
            if self.reference.tests is None:
                return result.succeeded
            return bool(new) and new <= self.tester.aligned(result, own).passed_tests

        if not new_tests_pass(own):
            return False
        if not new_tests_pass(self._run("reference", submission.fixed, self.tests)):
            return False
        if new_tests_pass(self._run("fixture", submission.base, self.tests)):
            return False
        if self.reference.tests is None:  # with only an exit status, a public test may have failed
            return self._run("untouched", submission.base, {}).succeeded
        return True

    def _new_tests(self, own: SuiteResult) -> set[str]:
        base = self.tester.submission.base
        known = self.reference.test_ids
        new = own.test_ids - known
        if self.tester.task.config.test_paths:  # its files may have old tests beside the task's
            new -= self._run("untouched", base, self.old_tests).with_ids_of(own).test_ids
        if known and self.old_tests and not new:  # it added to a test that was there
            new = self._run("untouched", base, {}).with_ids_of(own).passed_tests & known
        return new

    def _run(self, name: str, project: Tree, tests: Tree) -> SuiteResult:
        submission = self.tester.submission
        tree = submission.with_tests(submission.to_grade(project), tests)
        output = self.folder / f"regression-{name}.txt"
        try:
            with self.tester.sandbox(tree, self.folder) as sandbox:
                return self.tester.public_grader(tests).run(sandbox, output)
        except PutRefused:  # the tree's own doing
            return SuiteResult(exit_code=1)
