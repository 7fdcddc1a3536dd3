"""The gold smoke test of an oracle that scores by itself."""

from pathlib import Path

from armslength import trees
from armslength.errors import Abort
from armslength.oracles.bugs.planted_bugs import BugScorer
from armslength.oracles.official import OfficialScorer
from armslength.oracles.scoring import SOLUTION_OUTPUT, Scorer
from armslength.oracles.tests.hidden_tests import ORACLE_OUTPUT
from armslength.oracles.verifier import VerifierScorer
from armslength.results.records import Score
from armslength.storage import tail
from armslength.study.model import Task
from armslength.trees import Tree
from armslength.workbench.environment import Environment
from armslength.workbench.workbench import Workbench

SCORERS: dict[str, type[Scorer]] = {
    "verifier": VerifierScorer,
    "official": OfficialScorer,
    "bugs": BugScorer,
}


def scorer_of(workbench: Workbench, task: Task, environment: Environment) -> Scorer:
    return SCORERS[task.oracle_kind](workbench, task, environment)


class ScoredChecks:
    def __init__(self, scorer: Scorer, scratch: Path) -> None:
        self._scorer, self._task, self._scratch = scorer, scorer.task, scratch
        self._store = scorer.workbench.trees
        self._where = f"oracles/{scorer.task.name}"
        self.problems: list[str] = []
        self.scores: dict[str, Score] = {}  # by the folder of what was scored
        self.is_usable = True

    def run(self, thorough: bool, reference_runs: int) -> None:
        try:
            self._check(thorough, reference_runs if self._task.oracle_kind == "verifier" else 1)
        except Abort as failure:
            if failure.ending != "no_verdict":
                raise
            self.is_usable = False
            self.problems.append(f"{self._where}: {failure}. {self._remedy()}")

    def _score(self, label: str, solution: Tree) -> Score:
        work = self._scorer.work_of(solution, self._scratch)
        self.scores[label] = self._scorer.score(work, self._scratch)
        return self.scores[label]

    def _check(self, thorough: bool, reference_runs: int) -> None:
        task, solution = self._task, self._store[self._task.solution]
        reference = self._score("solution", solution) if trees.files(solution) else None
        if reference and not (reference.passed or self._scorer.reference_may_fall_short):
            why = "".join(f" ({reason})" for reason in reference.flags.values())
            self.problems.append(
                f"{self._where}: the reference solution scores {reference.score:g}, and not 1"
                f"{why}. {self._remedy()}"
            )
            return
        if not task.config.no_change and (thorough or not reference):
            untouched = self._score("untouched", {})
            if untouched.passed or (reference and untouched.score >= reference.score):
                self.problems.append(
                    f"{self._where}: doing nothing scores {untouched.score:g}, so the task can "
                    "show nothing. Mend it, or exclude it in study.toml."
                )
        if not thorough:
            return
        for _ in range(reference_runs - 1 if reference else 0):
            if not (again := self._score("solution", solution)).passed:
                self.problems.append(
                    f"{self._where}: flaky. The reference solution scored 1, and then "
                    f"{again.score:g}. Mend it, or exclude it in study.toml."
                )
                return
        for label, wrong in task.wrong.items():
            if self._score(f"wrong/{label}", self._store[wrong]).passed:
                self.problems.append(
                    f"{self._where}/wrong/{label}: this wrong solution passes. Mend the oracle."
                )
        for label, suite in task.suites.items():
            self._score(f"suites/{label}", self._store[suite])

    def _remedy(self) -> str:
        environment, causes = self._scorer.environment, []
        if self._task.oracle_kind == "verifier" and self._task.config.network == "public":
            if not environment.verifier_hosts:
                causes.append('If its verifier installs tools, set verifier_hosts = ["*"] there.')
            if not environment.allowed_hosts:
                causes.append("If its solution needs the network, set 'allow_hosts'.")
            causes.append("A task that needs a process left running is not supported.")
        shown = ((SOLUTION_OUTPUT, "solution"), (ORACLE_OUTPUT, "oracle"))
        outputs = [
            f"\nThe {whose}'s output ends:\n{tail(path, 1000)}"
            for name, whose in shown
            if (path := self._scratch / name).exists() and path.stat().st_size
        ]
        return " ".join(["Mend the task, or exclude it in study.toml.", *causes]) + "".join(outputs)
