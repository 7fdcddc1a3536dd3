"""Proof that a task's oracle tells a right fix from a wrong one, before money goes into it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import BaseModel

from armslength import trees
from armslength.errors import Abort
from armslength.oracles.grading import Reference, Work
from armslength.oracles.output_files import ORACLE_OUTPUT, SOLUTION_OUTPUT
from armslength.results.trial_records import Score
from armslength.sandbox.execution import Command
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import tail
from armslength.study.task_files import SOLUTION_FOLDER, SOLUTION_SCRIPT
from armslength.trees import Tree
from armslength.work.container import CONTAINER, capture_container, put_script

if TYPE_CHECKING:
    from armslength.oracles.oracle import Oracle

OUTPUT_SHOWN = 1000
FIX_OR_EXCLUDE = "Fix the task, or exclude it in study.toml."

ProblemKind = Literal[
    "service_fails",
    "no_verdict",  # the oracle itself fails
    "reference_fails",
    "public_tests_unusable",
    "tests_not_collected",
    "tests_not_passed",  # by the reference solution
    "solution_undone",  # it changes a file that is restored for grading
    "passes_unfixed",
    "flaky",
    "wrong_solution_passes",
]


@dataclass(frozen=True)
class Problem:
    """One thing that is wrong with a task."""

    kind: ProblemKind
    message: str  # for people; no code reads it


class Validation(BaseModel):
    """The result of validating one task."""

    task: str
    thorough: bool
    problems: list[Problem] = []
    can_grade: bool = True  # a task with problems may still be graded, in a free run
    reference: Reference = {}
    scores: dict[str, Score] = {}  # of `solution`, `untouched`, `wrong/NAME` and `suites/NAME`
    cached: bool = False

    @property
    def messages(self) -> list[str]:
        return [problem.message for problem in self.problems]

    @property
    def suites(self) -> dict[str, Score]:
        """The scores of the test suites that were written beforehand, by name."""
        suites = {}
        for label, score in self.scores.items():
            folder, _, name = label.partition("/")
            if folder == "suites":
                suites[name] = score
        return suites


class TaskValidator:
    """The steps of validation, in their order. They need only the oracle's `grade`.

    An oracle that can tell more, such as which test failed, overrides the steps in a subclass.
    """

    def __init__(self, oracle: "Oracle", scratch: Path) -> None:
        self.oracle = oracle
        self.task = oracle.task
        self.store = oracle.workbench.trees
        self.scratch = scratch
        self.where = f"oracles/{self.task.name}"
        self.result = Validation(task=self.task.name, thorough=False)

    def run(self, thorough: bool) -> Validation:
        self.result.thorough = thorough
        try:
            self._run_steps(thorough)
        except Abort as failure:
            if failure.ending != "no_verdict":
                raise
            self.result.can_grade = False
            self.report("no_verdict", f"{self.where}: {failure}. {self._remedy()}")
        return self.result

    def _run_steps(self, thorough: bool) -> None:
        if self.has_reference and not self.check_reference():
            return
        if self._should_stop:
            return
        if not self.task.config.no_change and (thorough or not self.has_reference):
            self.check_untouched()
        if not thorough or self._should_stop:
            return
        if self.has_reference and not self.check_steadiness():
            return
        for label, wrong in self.task.wrong.items():
            if self.passes(f"wrong/{label}", self.store[wrong]):
                self.report(
                    "wrong_solution_passes",
                    f"{self.where}/wrong/{label}: this wrong solution passes the oracle. "
                    "Add a check that catches it.",
                )
        self.last_checks()

    @property
    def _should_stop(self) -> bool:
        return bool(self.result.problems) and self.task.rules.stops_at_first_problem

    def report(self, kind: ProblemKind, message: str) -> None:
        self.result.problems.append(Problem(kind, message))

    @property
    def has_reference(self) -> bool:
        """Some benchmarks keep their answers to themselves."""
        return bool(trees.files(self.store[self.task.solution]))

    def check_reference(self) -> bool:
        """The reference solution must pass. If this returns False, no other step runs."""
        score = self._score("solution", self.store[self.task.solution])
        if score.passed or self.oracle.reference_may_fail:
            return True
        reasons = "".join(f" ({reason})" for reason in score.flags.values())
        self.report(
            "reference_fails",
            f"{self.where}: the reference solution scores {score.score:g}, and not 1{reasons}. "
            + self._remedy(),
        )
        return False

    def check_untouched(self) -> None:
        """Doing nothing must be worse than the reference solution."""
        untouched = self._score("untouched", {})
        reference = self.result.scores.get("solution")
        if untouched.passed or (reference and untouched.score >= reference.score):
            self.report(
                "passes_unfixed",
                f"{self.where}: doing nothing scores {untouched.score:g}, so the task cannot "
                f"tell a fix from no fix. {FIX_OR_EXCLUDE}",
            )

    def check_steadiness(self) -> bool:
        """The reference solution must pass every time. If not, no other step runs."""
        for _ in range(self.oracle.reference_runs - 1):
            again = self._score("solution", self.store[self.task.solution])
            if not again.passed:
                self.report(
                    "flaky",
                    f"{self.where}: the oracle is flaky. The reference solution scored 1, and "
                    f"then {again.score:g}. {FIX_OR_EXCLUDE}",
                )
                return False
        return True

    def passes(self, label: str, solution: Tree) -> bool:
        return self._score(label, solution).passed

    def last_checks(self) -> None:
        for label, suite in self.task.suites.items():
            self._score(f"suites/{label}", self.store[suite])

    def _score(self, label: str, solution: Tree) -> Score:
        grade = self.oracle.grade(self._work_of(solution), self.result.reference, self.scratch)
        self.result.scores[label] = grade.to_score()
        return self.result.scores[label]

    def _work_of(self, solution: Tree) -> Work:
        """In an image, a solution is a script, and takes the same way as an agent's work."""
        base = self.store[self.task.base]
        container = self.task.config.container
        if not container:
            return Work(trees.overlay(base, solution))
        environment = self.oracle.environment
        spec = SandboxSpec(environment.image, environment.limits, base)
        output = self.scratch / SOLUTION_OUTPUT
        with self.oracle.workbench.sandbox(environment, spec, self.scratch) as sandbox:
            output.write_bytes(b"")
            if solution:
                env = {"DEBIAN_FRONTEND": "noninteractive", **environment.variables}
                env |= container.solution_env
                argv = put_script(sandbox, SOLUTION_FOLDER, solution, SOLUTION_SCRIPT)
                sandbox.exec(Command(argv, environment.limits.timeout_s, output, env=env))
                sandbox.stop()
            return Work({}, capture_container(sandbox, self.scratch / CONTAINER))

    def _remedy(self) -> str:
        text = " ".join([FIX_OR_EXCLUDE, *self.oracle.validation_hints()])
        for name, whose in ((SOLUTION_OUTPUT, "solution"), (ORACLE_OUTPUT, "oracle")):
            path = self.scratch / name
            if path.exists() and path.stat().st_size:
                text += f"\nThe {whose}'s output ends:\n{tail(path, OUTPUT_SHOWN)}"
        return text
