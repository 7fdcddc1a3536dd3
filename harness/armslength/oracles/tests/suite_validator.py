"""The steps of validation for hidden tests and scripts, which also settle what must pass."""

from collections import Counter
from contextlib import closing
from itertools import islice
from pathlib import Path

from armslength import trees
from armslength.errors import first_few
from armslength.languages.inline_tests import host_path
from armslength.languages.junit import function_of
from armslength.oracles.oracle import Oracle
from armslength.oracles.output_files import ORACLE_OUTPUT, PUBLIC_OUTPUT
from armslength.oracles.tests.own_tests import brought_by_solution
from armslength.oracles.tests.tree_tester import TreeResults, TreeTester
from armslength.oracles.validation import OUTPUT_SHOWN, TaskValidator, Validation
from armslength.storage import tail
from armslength.trees import Entry, Tree


class SuiteValidator(TaskValidator):
    """It looks at each test's result, and drops the tests that no trial can be asked to pass."""

    def __init__(self, oracle: Oracle, tester: TreeTester, scratch: Path) -> None:
        super().__init__(oracle, scratch)
        self._tester = tester
        self._base = self.store[self.task.base]
        self._reference = TreeResults()
        self._untouched: TreeResults | None = None
        self._repeats: list[TreeResults] = []  # of the reference, made in its first sandbox
        self._excused: set[str] = set()  # old test functions whose results vary

    def run(self, thorough: bool) -> Validation:
        super().run(thorough)
        if self.result.problems:
            self._check_undone_changes()
        if self._tester.hidden_grader.names_tests:
            # With no hidden test to pass, the public tests would stand in for the oracle.
            if not self._hidden_tests() & self._reference.oracle.passed_tests:
                self.result.can_grade = False
        self.result.reference = self._reference.model_dump()
        return self.result

    @property
    def has_reference(self) -> bool:
        return True  # with no solution, it is the fixture less what the task removes

    def check_reference(self) -> bool:
        submission = self._tester.submission
        runs = self._tester.runs(submission.to_grade(submission.fixed), self.scratch)
        with closing(runs):
            self._reference = next(runs)
            can_go_on = self._check_first_run()
            will_repeat = self.result.thorough and not self.result.problems
            if will_repeat and self.task.rules.repeats_in_place:
                self._repeats = list(islice(runs, self.oracle.reference_runs - 1))
        return can_go_on

    def _check_first_run(self) -> bool:
        reference = self._reference
        verdict = self._tester.judge_oracle(reference, reference)
        if verdict.passed:
            self._check_public_tests()
            self._check_collected()
            self._check_hidden_tests_pass()
            return True
        self.result.can_grade = False
        remedy = "Fix the solution, the oracle or the image."
        if self.task.config.test_command and reference.oracle.tests is None:
            remedy = "Check that 'test_command' runs, and writes JUnit XML to $JUNIT_XML."
        limit = f" ({reference.oracle.limit})" if reference.oracle.limit else ""
        self.report(
            "reference_fails",
            f"{self.where}: {verdict.reason}{limit}. {remedy}{self._output(ORACLE_OUTPUT)}",
        )
        return False

    def _check_public_tests(self) -> None:
        if self.task.rules.excuses_old_tests or self._reference.public.tests == {}:
            return
        verdict = self._tester.judge_public(self._reference, self._reference)
        if verdict.passed is None:
            self.report(
                "public_tests_unusable",
                f"benchmarks/{self.task.name}: {verdict.reason}, so the public tests can give no "
                f"result. Fix them, or 'test_command'.{self._output(PUBLIC_OUTPUT)}",
            )

    def _check_collected(self) -> None:
        if not self._tester.hidden_grader.names_tests:
            return
        paths = self._uncollected_files() if self._hidden_tests() else ["tests"]
        for path in paths:
            self.report(
                "tests_not_collected",
                f"{self.where}/{path}: no hidden test was collected. "
                "Name the files and tests so that the test command finds them.",
            )

    def _uncollected_files(self) -> list[str]:
        config = self.task.config
        if config.test_command or config.test_paths:  # another runner's ids need not name files
            return []
        language = self._tester.submission.language
        return language.uncollected(self.oracle.files, self._reference.oracle.test_ids)

    def _check_hidden_tests_pass(self) -> None:
        reference = self._reference
        unpassed = self._hidden_tests() - reference.oracle.passed_tests
        if self.task.rules.excuses_old_tests:
            old = reference.public.with_ids_of(reference.oracle)
            old_unpassed = old.test_ids - old.passed_tests
            # Cases with ids such as case0 and case1 may come in another order in each run.
            reordered = _no_more_cases_than(old_unpassed, unpassed)
            unpassed = unpassed - old_unpassed - reordered
        if unpassed:
            self.report(
                "tests_not_passed",
                f"{self.where}: the reference solution fails or skips "
                f"{first_few(sorted(unpassed), 3)}. Fix the solution or the "
                f"tests.{self._output(ORACLE_OUTPUT)}",
            )

    def check_untouched(self) -> None:
        self._untouched = self._run_change({})
        self._drop_own_tests(self._reference, self._untouched)
        if not self._fails_a_hidden_test(self._untouched):
            self.report(
                "passes_unfixed",
                f"{self.where}: the untouched fixture passes the oracle. Add a hidden test "
                "that fails before the fix, or set no_change = true in task.toml.",
            )

    def _drop_own_tests(self, results: TreeResults, untouched: TreeResults) -> None:
        """Those that the solution brings within its source, as doctests. Other fixes lack them."""
        before = untouched.public.test_ids | untouched.oracle.test_ids
        # A test that the public run lacks is a hidden one, if that run was made at all.
        after = results.public.test_ids or results.oracle.test_ids
        own = brought_by_solution(self._tester.submission, before, after)
        results.public = results.public.without(own)
        results.oracle = results.oracle.without(own)

    def _fails_a_hidden_test(self, results: TreeResults) -> bool:
        verdict = self._tester.judge_oracle(results, self._reference)
        hidden = set(map(function_of, self._hidden_tests()))
        if hidden and hidden.isdisjoint(map(function_of, verdict.failed_tests)):
            return False
        return verdict.passed is False

    def check_steadiness(self) -> bool:
        for _ in range(self.oracle.reference_runs - 1):
            again = self._repeats.pop(0) if self._repeats else self._run_reference()
            if self._untouched:
                self._drop_own_tests(again, self._untouched)
            unsteady = self._unsteady_tests(again)
            if unsteady and self._excuse(unsteady):
                continue
            public = self._tester.judge_public(again, self._reference)
            oracle = self._tester.judge_oracle(again, self._reference)
            if unsteady or public.passed is False or oracle.passed is False:
                self._report_flaky(unsteady)
                return False
        return True

    def _report_flaky(self, unsteady: set[str]) -> None:
        # The untouched fixture may then have passed by chance.
        problems = self.result.problems
        self.result.problems = [each for each in problems if each.kind != "passes_unfixed"]
        which = f" for {first_few(sorted(unsteady), 3)}" if unsteady else ""
        self.report(
            "flaky",
            f"{self.where}: the tests are flaky. The reference solution's result varies between "
            f"runs{which}. Remove the tests' dependence on time, chance or order.",
        )

    def _unsteady_tests(self, again: TreeResults) -> set[str]:
        reference = self._reference
        unsteady: set[str] = set()
        for first, second in ((reference.public, again.public), (reference.oracle, again.oracle)):
            unsteady |= first.passed_tests ^ self._tester.aligned(second, first).passed_tests
        return {test for test in unsteady if function_of(test) not in self._excused}

    def _excuse(self, unsteady: set[str]) -> bool:
        """Stop expecting old tests that vary, if allowed. False if the task rests on them."""
        reference = self._reference
        if not (self._untouched and self.task.rules.excuses_old_tests):
            return False
        functions = set(map(function_of, unsteady))
        if not functions <= set(map(function_of, reference.public.test_ids)):
            return False
        self._excused |= functions
        for result in (reference.public, reference.oracle):
            tests = result.tests or {}
            for test in tests:
                if function_of(test) in functions:
                    tests[test] = False
        return bool(reference.oracle.passed_tests) and self._fails_a_hidden_test(self._untouched)

    def passes(self, label: str, solution: Tree) -> bool:
        return bool(self._tester.judge_oracle(self._run_change(solution), self._reference).passed)

    def last_checks(self) -> None:
        exiting = self._exiting_on_import()
        tree = trees.overlay(self._base, exiting)
        if exiting and self._tester.passes_oracle(tree, self._reference, self.scratch):
            self.report(
                "wrong_solution_passes",
                f"{self.where}: a tree that exits 0 on import passes the oracle. Have the oracle "
                "run the tested code in a child process and check what it prints.",
            )

    def _exiting_on_import(self) -> Tree:
        """The sources that the fix touches (with no fix, all), each ending the process."""
        submission = self._tester.submission
        sources = trees.files(self.store[self.task.solution] or self._base)
        exiting = {}
        for path, entry in sources.items():
            if submission.language.is_code(path) and not submission.is_test(path):
                exiting[path] = Entry.of(submission.language.exiting(entry.read()), entry.mode)
        return exiting

    def _check_undone_changes(self) -> None:
        """A likely cause of the problems that were found."""
        changed, _ = trees.difference(self._base, self.store[self.task.solution])
        for path in trees.files(changed):
            if self._tester.submission.is_restored(path):
                self.report(
                    "solution_undone",
                    f"{self.where}/solution: its change to {path} is undone before grading, since "
                    "it counts as a test. If it is not one, set 'public_tests' in task.toml.",
                )
                return

    def _hidden_tests(self) -> set[str]:
        """The oracle's own ids. Where it replaces a file of the fixture, any id may be."""
        reference = self._reference
        paths = set(map(host_path, trees.files(self.oracle.files)))
        if self.task.rules.excuses_old_tests:  # a commit may only add data that an old test finds
            paths.update(self.task.config.test_paths)
        if not paths.isdisjoint(self._base):
            return reference.oracle.test_ids
        return reference.oracle.test_ids - reference.public.with_ids_of(reference.oracle).test_ids

    def _run_change(self, change: Tree) -> TreeResults:
        return self._tester.run(trees.overlay(self._base, change), self.scratch)

    def _run_reference(self) -> TreeResults:
        return self._tester.run(self._tester.submission.fixed, self.scratch)

    def _output(self, name: str) -> str:
        end = tail(self.scratch / name, OUTPUT_SHOWN)
        return f"\nIts output ends:\n{end}" if end else " It printed nothing."


def _no_more_cases_than(before: set[str], now: set[str]) -> set[str]:
    """The cases in `now` whose test has no more cases there than in `before`."""
    more = Counter(map(function_of, now)) - Counter(map(function_of, before))
    return {test for test in now if function_of(test) not in more}
