"""Hidden tests as the oracle: work must pass each test that the reference solution passes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from armslength import trees
from armslength.languages.known_languages import language_of
from armslength.oracles.grading import Grade, Reference, Work
from armslength.oracles.oracle import Oracle, TaskSource
from armslength.oracles.output_files import ORACLE_OUTPUT
from armslength.oracles.tests.graders import Grader, SuiteGrader
from armslength.oracles.tests.other_tests import OtherTestsBatch, OtherTestsSurvey
from armslength.oracles.tests.regression import has_regression_test
from armslength.oracles.tests.suite_validator import SuiteValidator
from armslength.oracles.tests.tamper_check import TamperCheck
from armslength.oracles.tests.tree_tester import TreeResults, TreeTester
from armslength.oracles.validation import Validation
from armslength.oracles.validation_cache import oracle_cache_entry
from armslength.storage import cache_lock, scratch_directory, write_atomically
from armslength.study.config import TaskConfig
from armslength.study.model import GradingRules, Task, TreeStore
from armslength.study.parsing import read_if_whole
from armslength.trees import Tree


class HiddenTestsOracle(Oracle):
    """Tests that are laid over the work, once its own changes to tests have been undone."""

    entries: ClassVar[tuple[str, ...]] = ("tests", "files")
    needs_fixture = True

    @classmethod
    def find(cls, source: TaskSource) -> Tree:
        """Each file is where it goes in the project."""
        tests = source.oracle.folder("tests").tree
        placed = trees.under("tests", tests) if tests else {}
        return {**placed, **source.oracle.folder("files").tree}

    @classmethod
    def rules(cls, config: TaskConfig) -> GradingRules:
        return GradingRules(has_public_tests=True)

    @classmethod
    def special_cases(cls, task: Task, store: TreeStore) -> list[str]:
        return []

    def hidden_grader(self) -> Grader:
        return SuiteGrader(
            language=language_of(self.task.config),
            command=self.task.config.test_command,
            env=self.environment.variables,
            hidden_files=self.files,
            only_paths=self.task.config.test_paths or None,
            test_ids_vary=self.task.rules.test_ids_vary,
        )

    def _tester(self, reference: TreeResults | None = None) -> TreeTester:
        return TreeTester(
            self.workbench,
            self.task,
            self.environment,
            self.hidden_grader(),
            expects_public_report=reference is None or reference.public.tests is not None,
        )

    def validate(self, thorough: bool, scratch: Path) -> Validation:
        return SuiteValidator(self, self._tester(), scratch).run(thorough)

    def with_slow_checks(self, reference: Reference, at_once: bool) -> Reference:
        if not self.task.rules.checks_other_tests:
            return reference
        expected = TreeResults.model_validate(reference)
        expected.other_tests = self._survey(expected) if at_once else None
        return expected.model_dump()

    def _survey(self, expected: TreeResults) -> list[OtherTestsBatch]:
        """It sees no trial's work and is made once, so all trials are held to the same tests."""
        entry = oracle_cache_entry("other-tests", self)
        work = f"running the other tests of {self.task.name}"
        with cache_lock(entry.name, work, self.workbench.cancel):
            survey = read_if_whole(entry, OtherTestsSurvey)
            if not survey:
                survey = self._tester().other_tests.survey(expected.oracle)
                write_atomically(entry, survey.model_dump_json())
        if survey.note:
            self.workbench.engine.notify(f"warning: {self.task.name}: {survey.note}")
        return survey.batches

    def grade(self, work: Work, reference: Reference, folder: Path) -> Grade:
        expected = TreeResults.model_validate(reference)
        tester = self._tester(expected)
        results = tester.run(work.tree, folder)
        grade = _grade_of(tester, results, expected)

        tampering = TamperCheck(tester, work.tree, results, expected)
        reasons = tampering.signs()
        proof = tampering.proof()
        if proof:
            reasons.insert(0, proof)
            grade = grade.failed()
            if grade.public_pass is not None:
                grade = replace(grade, public_pass=False)
        elif grade.passed:
            output = folder / ORACLE_OUTPUT
            batches = expected.other_tests
            if batches is None:
                batches = self._survey(expected)
            broken = tester.other_tests.broken_by(work.tree, batches, output)
            if broken:
                grade = replace(grade.failed(), failed_tests=broken)
        if reasons:
            grade.flags["tamper"] = reasons
        if self.task.config.no_change:
            return grade
        regression = not reasons and has_regression_test(tester, work.tree, expected.public, folder)
        return replace(grade, regression=regression)

    def grade_lost_work(self, reference: Reference) -> Grade:
        expected = TreeResults.model_validate(reference)
        grade = _grade_of(self._tester(expected), TreeResults(), expected)
        return grade if self.task.config.no_change else replace(grade, regression=False)

    def passes_without(self, reference: Reference, paths: Sequence[str]) -> bool:
        """Whether the reference solution passes with these files left as the fixture has them."""
        entry = oracle_cache_entry("needless", self, paths)
        if entry.exists():
            return entry.read_text() == "yes"
        tester = self._tester()
        whole = tester.submission
        solution = {path: file for path, file in whole.solution.items() if path not in paths}
        tree = replace(whole, solution=solution).fixed
        with scratch_directory() as scratch:
            passes = tester.passes_oracle(tree, TreeResults.model_validate(reference), scratch)
        write_atomically(entry, "yes" if passes else "no")
        return passes


def _grade_of(tester: TreeTester, results: TreeResults, expected: TreeResults) -> Grade:
    """By the two graders alone, before any audit."""
    verdict = tester.judge_oracle(results, expected)
    grade = Grade(
        passed=verdict.passed,
        score=None if verdict.passed is None else float(verdict.passed),
        failed_tests=verdict.failed_tests,
        public_pass=tester.judge_public(results, expected).passed,
    )
    for name, result in (("public tests", results.public), ("oracle", results.oracle)):
        if result.limit:
            grade.flags[f"test_{result.limit}"] = []
            grade.limits_hit.append(f"the {name} hit {result.limit.replace('_', ' ')}")
    return grade
