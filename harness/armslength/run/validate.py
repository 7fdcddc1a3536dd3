"""Proof that a task's oracle tells a right fix from a wrong one, before money goes into it."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from armslength import trees
from armslength.analysis.departures import some
from armslength.errors import ServiceFailed
from armslength.grade.official import official
from armslength.grade.texts import text_of
from armslength.run.grading import ORACLE_OUTPUT, PUBLIC_OUTPUT, Examiner, Showing
from armslength.run.progress import Progress
from armslength.run.session import finish_each
from armslength.run.validate_scored import ScoredChecks, scorer_of
from armslength.run.workbench import Environment, Workbench
from armslength.storage import cache_entry, scratch_directory, tail, write_atomically
from armslength.study.inputs import PACKAGE
from armslength.study.model import Task
from armslength.study.records import Score
from armslength.trees import Entry, Tree

REFERENCE_RUNS = 3
UNTOUCHED_PASSES = "the untouched fixture passes the oracle"
FLAKY = "flaky"
EXIT_ON_IMPORT = b"import os\n\nos._exit(0)\n"


class Validation(BaseModel):
    task: str
    problems: list[str]
    reference: Showing | None  # None if the oracle gives nothing to grade by
    thorough: bool
    scores: dict[str, Score] = {}  # of `solution`, `untouched`, `wrong/NAME` and `suites/NAME`
    cached: bool = False

    @property
    def suites(self) -> dict[str, Score]:
        named = ((label.partition("/"), score) for label, score in self.scores.items())
        return {name: score for (folder, _, name), score in named if folder == "suites"}


def validate_tasks(
    bench: Workbench,
    tasks: Sequence[Task],
    environments: Mapping[str, Environment],
    thorough: bool,
    progress: Progress,
) -> dict[str, Validation]:
    """Unless `thorough`, only the reference runs, once: enough to know what must pass."""
    found: dict[str, Validation] = {}

    def keep(task: Task, validation: Validation) -> None:
        found[task.name] = validation
        progress.advance()

    def work(task: Task) -> Validation:
        if task.config.judged:
            return Validation(task=task.name, problems=[], reference=Showing(), thorough=True)
        return validate_task(Examiner(bench, task, environments[task.name]), thorough)

    for judge in {task.config.judge for task in tasks if task.config.judge}:
        official(judge).install(progress.notify)
    if not all(task.config.judged for task in tasks):
        progress.begin(
            "Tasks to validate" if thorough else "Reference solutions to test", len(tasks)
        )
    finish_each(bench, work, tasks, keep)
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


def _validate(examiner: Examiner, scratch: Path, thorough: bool) -> Validation:
    if not examiner.task.is_scored:
        return _Checks(examiner, scratch).run(thorough)
    checks = ScoredChecks(scorer_of(examiner.bench, examiner.task, examiner.environment), scratch)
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
        self._store = examiner.bench.trees
        self._base = self._store[self._task.base]
        self._where = f"oracles/{self._task.name}"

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
            task=self._task.name, problems=problems, reference=usable, thorough=thorough
        )

    def _hidden_tests(self, reference: Showing) -> set[str]:
        """The oracle's own ids. Where it replaces a file of the fixture, any id may be."""
        ids = set(reference.oracle.tests or ())
        replaced = trees.files(self._store[self._task.oracle]).keys() & self._base.keys()
        return ids if replaced else ids - set(reference.public.tests or ())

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
            unpassed -= (reference.public.tests or {}).keys() - reference.public.passed_tests
        if unpassed:
            problems.append(
                f"{self._where}: the reference solution fails or skips {some(sorted(unpassed))}. "
                f"Mend the solution or the tests.{self._output(ORACLE_OUTPUT)}"
            )
        return problems

    def _discrimination_problems(self, reference: Showing) -> list[str]:
        task, problems = self._task, []
        if not task.config.no_change:
            grade = self._examiner.judge(self._observe({}), reference)[1]
            hidden = self._hidden_tests(reference)
            if grade.passed or (hidden and not hidden & set(grade.failed_tests)):
                problems.append(
                    f"{self._where}: {UNTOUCHED_PASSES}. Add a hidden test "
                    "that fails before the fix, or set no_change = true in task.toml."
                )
        if problems and task.config.commit:  # nobody will mend it
            return problems
        for _ in range(REFERENCE_RUNS - 1):
            again = self._observe_reference()
            unsteady = again.oracle.passed_tests ^ reference.oracle.passed_tests
            unsteady |= again.public.passed_tests ^ reference.public.passed_tests
            if unsteady or any(g.passed is False for g in self._examiner.judge(again, reference)):
                return [
                    f"{self._where}: {FLAKY}. The reference solution's result varies between runs"
                    f"{f' for {some(sorted(unsteady))}' if unsteady else ''}. Remove the tests' "
                    "dependence on time, chance or order."
                ]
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
