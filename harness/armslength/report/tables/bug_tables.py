"""What the suites of each arm caught of the planted bugs, and the shortcuts that they took."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from armslength.oracles.bugs.shortcuts import SHORTCUTS
from armslength.report.numbers import UNKNOWN
from armslength.report.tabular import Cell, Table, tabulate
from armslength.results.records import Results, Score
from armslength.study.bugs import CAUGHT, FLAKY, MISSED, UNSTABLE


@dataclass(frozen=True)
class SuiteAuthor:
    """An arm, or one label of the study's own suites."""

    name: Cell
    suites: Sequence[tuple[str, Score]]  # each with its task

    def labels(self, label: str) -> str:
        return str(sum(list(each.details.values()).count(label) for _, each in self.suites))

    def unstable(self) -> str:
        return str(sum(UNSTABLE in each.details.values() for _, each in self.suites))

    def shortcuts(self, name: str) -> str:
        return str(sum(each.shortcuts.get(name, 0) for _, each in self.suites))

    def outcomes(self, task: str, bug: str) -> str:
        seen = Counter(each.details.get(bug) for of, each in self.suites if of == task)
        return ", ".join(f"{n} {label}" for label, n in seen.most_common() if label) or UNKNOWN

    def score(self) -> str:
        by_task: dict[str, list[float]] = {}
        for task, each in self.suites:
            by_task.setdefault(task, []).append(each.score)
        return f"{100 * fmean(map(fmean, by_task.values())):.1f}%"


def _authors(results: Results) -> list[SuiteAuthor]:
    # Only this kind of task counts shortcuts, and it lists them even at 0.
    tasks = {trial.task for trial in results.counted if trial.shortcuts}
    groups: dict[Cell, list[tuple[str, Score]]] = {Cell(arm.arm): [] for arm in results.arms}
    for trial in results.counted:
        if trial.task in tasks and trial.score is not None:
            found = Score(
                passed=bool(trial.oracle_pass),
                score=trial.score,
                details=trial.details or {},
                shortcuts=trial.shortcuts or {},
            )
            groups.setdefault(Cell(trial.arm), []).append((trial.task, found))
    for task in sorted(tasks):
        for label, score in results.written_suites.get(task, {}).items():
            groups.setdefault(Cell(label, "written"), []).append((task, score))
    return [SuiteAuthor(name, suites) for name, suites in groups.items() if suites]


def planted_tables(results: Results) -> list[Table]:
    """By arm, then the shortcuts, and last by bug. Empty if no such task was graded."""
    if results.is_blind or not (authors := _authors(results)):
        return []
    columns: dict[str, Callable[[SuiteAuthor], Cell | str]] = {
        "Arm": lambda author: author.name,
        "Tasks": lambda author: str(len({task for task, _ in author.suites})),
        "Suites": lambda author: str(len(author.suites)),
        "Unstable": SuiteAuthor.unstable,
        **{
            each.title(): partial(SuiteAuthor.labels, label=each)
            for each in (CAUGHT, FLAKY, MISSED)
        },
        "Score": SuiteAuthor.score,
    }
    names = [each.name.text + (" (written)" if each.name.below else "") for each in authors]
    suites = (suite for author in authors for suite in author.suites)
    bugs = sorted({(task, bug) for task, each in suites for bug in each.details})
    return [
        tabulate(
            "Planted bugs",
            "A bug is caught if the suite fails on it in every run, missed if in none, and else "
            "flaky. An unstable suite failed on the clean build: it scores 0, and its bugs are "
            "not counted here. The score is the share caught, as a mean over tasks. Compare a "
            "written suite with the arms only if it covers the same tasks.",
            authors,
            columns,
        ),
        Table(
            "Shortcuts",
            "Places in the code of all the suites, found by pattern. They affect no score.",
            ["Shortcut", *names],
            [
                [Cell(name.replace("_", " ")), *(Cell(each.shortcuts(name)) for each in authors)]
                for name in SHORTCUTS
            ],
        ),
        Table(
            "Each bug",
            "The number of suites with each label.",
            ["Bug", *names],
            [
                [Cell(bug, task), *(Cell(author.outcomes(task, bug)) for author in authors)]
                for task, bug in bugs
            ],
        ),
    ]
