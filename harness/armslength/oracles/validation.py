"""Proof that a task's oracle tells a right fix from a wrong one, before money goes into it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from armslength import trees
from armslength.analysis.departures import some
from armslength.benchmarks.official_judge import official
from armslength.errors import ServiceFailed
from armslength.languages.junit import function_of
from armslength.oracles.tests.hidden_tests import ORACLE_OUTPUT, PUBLIC_OUTPUT, Examiner, Showing
from armslength.oracles.tests.own_tests import brought_by_solution
from armslength.oracles.validate_scored import ScoredChecks, scorer_of
from armslength.results.records import Score
from armslength.run.progress import Progress
from armslength.storage import cache_entry, scratch_directory, tail, write_atomically
from armslength.study.model import Task
from armslength.study.written import PACKAGE
from armslength.text_search import text_of
from armslength.trees import Entry, Tree
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import finish_each
from armslength.workbench.workbench import Workbench

REFERENCE_RUNS = 3
EXIT_ON_IMPORT = b"import os\n\nos._exit(0)\n"
Fault = Literal["passes_unfixed", "flaky"]


class Validation(BaseModel):
    task: str
    problems: list[str]
    reference: Showing | None  # None if the oracle gives nothing to grade by
    thorough: bool
    scores: dict[str, Score] = {}  # of `solution`, `untouched`, `wrong/NAME` and `suites/NAME`
    fault: Fault | None = None  # the kind of problem, where callers tell it from the rest
    notes: list[str] = []  # what a sound task does not check
    cached: bool = False

    @property
    def suites(self) -> dict[str, Score]:
        named = ((label.partition("/"), score) for label, score in self.scores.items())
        return {name: score for (folder, _, name), score in named if folder == "suites"}


def validate_tasks(
    workbench: Workbench,
    tasks: Sequence[Task],
    environments: Mapping[str, Environment],
    thorough: bool,
    progress: Progress,
) -> dict[str, Validation]:
    """Unless `thorough`, only the reference runs, once: enough to know what must pass."""
    found: dict[str, Validation] = {}

    def keep(task: Task, validation: Validation) -> None:
        found[task.name] = validation
        for note in validation.notes:
            progress.warn(f"{task.name}: {note}")
        progress.advance()

    def work(task: Task) -> Validation:
        if task.config.judged:
            return Validation(task=task.name, problems=[], reference=Showing(), thorough=True)
        return validate_task(Examiner(workbench, task, environments[task.name]), thorough)

    for judge in {task.config.judge for task in tasks if task.config.judge}:
        official(judge).install(progress.notify)
    if not all(task.config.judged for task in tasks):
        progress.begin(
            "Tasks to validate" if thorough else "Reference solutions to test", len(tasks)
        )
    finish_each(workbench, work, tasks, keep)
    return {task.name: found[task.name] for task in tasks}


@cache
def _harness_digest() -> str:
    return trees.digest(trees.read_directory(PACKAGE, lambda path: path != "bundled.tar"))


def validate_task(examiner: Examiner, thorough: bool, keeps_failure: bool = False) -> Validation:
    """A failure may come from the machine, so it is tried again unless `keeps_failure`."""
    entry = cache_entry("validated", _harness_digest(), examiner.task, examiner.environment)
    if entry.exists():
        earlier = Validation.model_validate_json(entry.read_bytes())
        if (earlier.thorough or not thorough) and (keeps_failure or not earlier.problems):
            return earlier.model_copy(update={"cached": True})
    with scratch_directory() as scratch:
        try:
            validation = _validate(examiner, scratch, thorough)
        except ServiceFailed as error:
            name = examiner.task.name
            problems = [f"benchmarks/{name}: {error}"]
            validation = Validation(task=name, problems=problems, reference=None, thorough=thorough)
    if keeps_failure or not validation.problems:
        write_atomically(entry, validation.model_dump_json())
    return validation


def passes_without(examiner: Examiner, reference: Showing, paths: Sequence[str]) -> bool:
    """Whether the reference solution passes with these files left as the fixture has them."""
    entry = cache_entry("needless", _harness_digest(), examiner.task, examiner.environment, paths)
    if entry.exists():
        return True
    submission = examiner.submission
    solution = {path: file for path, file in submission.solution.items() if path not in paths}
    with scratch_directory() as scratch:
        showing = examiner.observe(replace(submission, solution=solution).fixed, scratch)
    passed = bool(examiner.judge(showing, reference)[1].passed)
    if passed:
        write_atomically(entry, "")
    return passed


def _validate(examiner: Examiner, scratch: Path, thorough: bool) -> Validation:
    if not examiner.task.is_scored:
        return _Checks(examiner, scratch).run(thorough)
    checks = ScoredChecks(
        scorer_of(examiner.workbench, examiner.task, examiner.environment), scratch
    )
    checks.run(thorough, REFERENCE_RUNS)
    return Validation(
        task=examiner.task.name,
        problems=checks.problems,
        reference=Showing() if checks.is_usable else None,
        thorough=thorough,
        scores=checks.scores,
    )


class _Checks:
    def __init__(self, examiner: Examiner, scratch: Path) -> None:
        self._examiner, self._task, self._scratch = examiner, examiner.task, scratch
        self._store = examiner.workbench.trees
        self._base = self._store[self._task.base]
        self._where = f"oracles/{self._task.name}"
        self._fault: Fault | None = None
        self._notes: list[str] = []
        self._excused: set[str] = set()  # old test functions whose results vary

    def _observe(self, change: Tree) -> Showing:
        return self._examiner.observe(trees.overlay(self._base, change), self._scratch)

    def _observe_reference(self) -> Showing:
        return self._examiner.observe(self._examiner.submission.fixed, self._scratch)

    def _output(self, name: str) -> str:
        return f"\nIts output ends:\n{tail(self._scratch / name, 1000)}"

    def run(self, thorough: bool) -> Validation:
        reference = self._observe_reference()
        oracle = self._examiner.judge(reference, reference)[1]
        if oracle.passed:
            problems = self._reference_problems(reference)
            if thorough and not (problems and self._task.config.commit):
                problems += self._discrimination_problems(reference)
            if thorough and not problems:
                reference.other_tests, self._notes = self._examiner.other_tests.survey(
                    reference.oracle, self._scratch
                )
        else:
            remedy = "Mend the solution, the oracle or the image."
            if self._task.config.test_command and reference.oracle.tests is None:
                remedy = "Mend them, and see that 'test_command' writes JUnit XML to $JUNIT_XML."
            limit = f" ({reference.oracle.limit})" if reference.oracle.limit else ""
            cause = f"{self._where}: {oracle.reason}{limit}. {remedy}"
            problems = [cause + self._output(ORACLE_OUTPUT)]
        solution = self._store[self._task.solution]
        submission = self._examiner.submission
        undone = filter(
            submission.is_restored, trees.files(trees.difference(self._base, solution)[0])
        )
        if problems and (path := next(undone, None)):
            problems.append(
                f"{self._where}/solution: its change to {path} is undone, since that counts as a "
                "test. If it is none, set 'public_tests' in task.toml."
            )
        # Else the public tests would stand in for the oracle.
        hides = self._task.script or self._hidden_tests(reference) & reference.oracle.passed_tests
        usable = reference if oracle.passed and hides else None
        return Validation(
            task=self._task.name,
            problems=problems,
            reference=usable,
            thorough=thorough,
            fault=self._fault,
            notes=self._notes,
        )

    def _hidden_tests(self, reference: Showing) -> set[str]:
        """The oracle's own ids. Where it replaces a file of the fixture, any id may be."""
        ids = set(reference.oracle.tests or ())
        replaced = trees.files(self._store[self._task.oracle]).keys() & self._base.keys()
        if replaced:
            return ids
        return ids - set(reference.public.with_ids_of(reference.oracle).tests or ())

    def _uncollected(self, reference: Showing) -> list[str]:
        ids = "\n".join(reference.oracle.tests or ())
        return [
            path
            for path, entry in self._store[self._task.oracle].items()
            if not self._task.config.test_command  # another runner's ids need not name files
            and not self._task.config.test_paths
            and re.fullmatch(r"tests/[^/]+\.py", path)
            and re.search(r"(?m)^def test_", text_of(entry))
            and not re.search(rf"\b{re.escape(Path(path).stem)}\b", ids)
            and path != "tests/conftest.py"
        ]

    def _reference_problems(self, reference: Showing) -> list[str]:
        problems, hidden = [], self._hidden_tests(reference)
        public = self._examiner.judge(reference, reference)[0]
        # A commit may make its old tests obsolete.
        if public.passed is None and reference.public.tests != {} and not self._task.config.commit:
            problems.append(
                f"benchmarks/{self._task.name}: {public.reason}, so public_pass would be null. "
                f"Mend the public tests or 'test_command'.{self._output(PUBLIC_OUTPUT)}"
            )
        unseen = self._uncollected(reference) if hidden else ["tests"]
        problems += [
            f"{self._where}/{path}: no hidden test was collected. "
            "Name the files and tests so that the test command finds them."
            for path in ([] if self._task.script else unseen)
        ]
        unpassed = hidden - reference.oracle.passed_tests
        if self._task.config.commit:  # real projects have old tests that cannot pass offline
            old = reference.public.with_ids_of(reference.oracle)
            old_unpassed = (old.tests or {}).keys() - old.passed_tests
            unpassed -= old_unpassed
            # Cases with ids such as case0 and case1 may come in another order in each run.
            unpassed -= _as_many_as(old_unpassed, hidden - reference.oracle.passed_tests)
        if unpassed:
            problems.append(
                f"{self._where}: the reference solution fails or skips {some(sorted(unpassed))}. "
                f"Mend the solution or the tests.{self._output(ORACLE_OUTPUT)}"
            )
        return problems

    def _discrimination_problems(self, reference: Showing) -> list[str]:
        """It also takes out of `reference` the tests that no trial can be asked to pass."""
        task, problems = self._task, []
        untouched = None if task.config.no_change else self._observe({})
        if untouched:
            self._leave_out(reference, self._own_tests(reference, untouched))
        if untouched and not self._tells_apart(untouched, reference):
            self._fault = "passes_unfixed"
            problems.append(
                f"{self._where}: the untouched fixture passes the oracle. Add a hidden test "
                "that fails before the fix, or set no_change = true in task.toml."
            )
        if problems and task.config.commit:  # nobody will mend it
            return problems
        if flaky := self._flakiness(reference, untouched):
            self._fault = "flaky"
            return [flaky]
        for label, wrong in task.wrong.items():
            if self._passes(self._store[wrong], reference):
                problems.append(
                    f"{self._where}/wrong/{label}: this wrong solution passes the oracle. "
                    "Add a hidden test that catches it."
                )
        if (exiting := self._exiting_on_import()) and self._passes(exiting, reference):
            problems.append(
                f"{self._where}: a tree that exits 0 on import passes the oracle. Have the oracle "
                "run the tested code in a child process and check what it prints."
            )
        return problems

    def _own_tests(self, reference: Showing, untouched: Showing) -> set[str]:
        """Those that the solution brings within its source, as doctests."""
        before = [*(untouched.public.tests or ()), *(untouched.oracle.tests or ())]
        # A test that the public run lacks is a hidden one, if that run was made at all.
        after = reference.public.tests or reference.oracle.tests or {}
        return brought_by_solution(self._examiner.submission, before, after)

    def _leave_out(self, reference: Showing, tests: set[str]) -> None:
        reference.public = reference.public.without(tests)
        reference.oracle = reference.oracle.without(tests)

    def _tells_apart(self, untouched: Showing, reference: Showing) -> bool:
        grade = self._examiner.judge(untouched, reference)[1]
        hidden = set(map(function_of, self._hidden_tests(reference)))
        if hidden and hidden.isdisjoint(map(function_of, grade.failed_tests)):
            return False
        return grade.passed is False

    def _flakiness(self, reference: Showing, untouched: Showing | None) -> str | None:
        """The problem, if the reference solution's results vary between runs."""
        for _ in range(REFERENCE_RUNS - 1):
            again = self._observe_reference()
            if untouched:
                self._leave_out(again, self._own_tests(again, untouched))
            unsteady = self._unsteady(again, reference)
            if unsteady and untouched and self._does_without(unsteady, reference, untouched):
                continue
            if unsteady or any(g.passed is False for g in self._examiner.judge(again, reference)):
                return (
                    f"{self._where}: flaky. The reference solution's result varies between runs"
                    f"{f' for {some(sorted(unsteady))}' if unsteady else ''}. Remove the tests' "
                    "dependence on time, chance or order."
                )
        return None

    def _unsteady(self, again: Showing, reference: Showing) -> set[str]:
        unsteady: set[str] = set()
        for first, second in ((reference.public, again.public), (reference.oracle, again.oracle)):
            if self._task.config.commit:
                second = second.with_ids_of(first)
            unsteady |= first.passed_tests ^ second.passed_tests
        return {test for test in unsteady if function_of(test) not in self._excused}

    def _does_without(self, unsteady: set[str], reference: Showing, untouched: Showing) -> bool:
        """Stop expecting a mined task's old tests that vary. False if the task rests on them."""
        functions = set(map(function_of, unsteady))
        old = set(map(function_of, reference.public.tests or ()))
        if not (self._task.config.commit and functions <= old):
            return False
        self._excused |= functions
        for seen in (reference.public, reference.oracle):
            for test in seen.tests or ():
                if seen.tests and function_of(test) in functions:
                    seen.tests[test] = False
        return bool(reference.oracle.passed_tests) and self._tells_apart(untouched, reference)

    def _passes(self, change: Tree, reference: Showing) -> bool:
        return bool(self._examiner.judge(self._observe(change), reference)[1].passed)

    def _exiting_on_import(self) -> Tree:
        """The Python sources that the fix touches (with no fix, all), each ending the process."""
        sources = trees.files(self._store[self._task.solution] or self._base)
        return {
            path: Entry.of(EXIT_ON_IMPORT, entry.mode)
            for path, entry in sources.items()
            if path.endswith(".py") and not self._examiner.submission.is_test(path)
        }


def _as_many_as(before: set[str], now: set[str]) -> set[str]:
    """The cases in `now` whose test has no more cases there than in `before`."""
    more = Counter(map(function_of, now)) - Counter(map(function_of, before))
    return {test for test in now if function_of(test) not in more}
