"""What the suites of each arm caught of the planted bugs, and the shortcuts that they took."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from statistics import fmean

from armslength.oracles.bugs.bugs_file import CAUGHT, FLAKY, MISSED, UNSTABLE
from armslength.oracles.bugs.shortcuts import SHORTCUTS
from armslength.report.arm_names import ArmNames
from armslength.report.numbers import UNKNOWN
from armslength.report.tabular import Cell, Table, tabulate
from armslength.results.records import Results
from armslength.results.trial_records import Score


@dataclass(frozen=True)
class SuiteAuthor:
    """An arm, or one label of the study's own suites, with the scores of its suites."""

    name: str
    is_reference: bool  # its suites came with the study
    suites: dict[str, list[Score]]  # by task

    @property
    def scores(self) -> list[Score]:
        return list(chain.from_iterable(self.suites.values()))

    @property
    def cell(self) -> Cell:
        return Cell(self.name, "written" if self.is_reference else "")

    def labels(self, label: str) -> str:
        return str(sum(list(each.details.values()).count(label) for each in self.scores))

    def unstable(self) -> str:
        return str(sum(UNSTABLE in each.details.values() for each in self.scores))

    def shortcuts(self, name: str) -> Cell:
        return Cell(str(sum(each.shortcuts.get(name, 0) for each in self.scores)))

    def outcomes(self, task: str, bug: str) -> Cell:
        seen = Counter(each.details.get(bug) for each in self.suites.get(task, ()))
        counts = [f"{count} {label}" for label, count in seen.most_common() if label]
        return Cell(", ".join(counts) or UNKNOWN)

    def mean_score(self) -> str:
        task_means = []
        for scores in self.suites.values():
            task_means.append(fmean(each.score for each in scores))
        return f"{100 * fmean(task_means):.1f}%"


def planted_tables(results: Results) -> list[Table]:
    """By arm, then the shortcuts, and last by bug. Empty if no such task was graded."""
    if results.is_blind:
        return []
    authors = _authors(results)
    if not authors:
        return []
    return [_catches_table(authors), _shortcuts_table(authors), _bugs_table(authors)]


def _authors(results: Results) -> list[SuiteAuthor]:
    # Only this kind of task counts shortcuts, and it lists them even at 0.
    tasks = {trial.task for trial in results.counted if trial.shortcuts}
    names = ArmNames(results)
    arms = {arm.arm: SuiteAuthor(names.label(arm.arm), False, {}) for arm in results.arms}
    for trial in results.counted:
        if trial.task not in tasks or trial.score is None:
            continue
        score = Score(
            passed=bool(trial.oracle_pass),
            score=trial.score,
            details=trial.details or {},
            shortcuts=trial.shortcuts or {},
        )
        arms[trial.arm].suites.setdefault(trial.task, []).append(score)
    references: dict[str, SuiteAuthor] = {}
    for task in sorted(tasks):
        for label, score in results.written_suites.get(task, {}).items():
            references.setdefault(label, SuiteAuthor(label, True, {})).suites[task] = [score]
    return [author for author in (*arms.values(), *references.values()) if author.suites]


def _catches_table(authors: Sequence[SuiteAuthor]) -> Table:
    columns: dict[str, Callable[[SuiteAuthor], Cell | str]] = {
        "Arm": lambda author: author.cell,
        "Tasks": lambda author: str(len(author.suites)),
        "Suites": lambda author: str(len(author.scores)),
        "Unstable": SuiteAuthor.unstable,
    }
    for label in (CAUGHT, FLAKY, MISSED):
        columns[label.title()] = partial(SuiteAuthor.labels, label=label)
    columns["Score"] = SuiteAuthor.mean_score
    note = (
        "The agent wrote test suites, which were run against copies of the project with a bug "
        "planted in each. A bug is caught if the suite fails on it in every run, missed if in "
        "none, and otherwise flaky. An unstable suite failed with no bug planted: it scores 0, and "
        "its bugs are not counted here. The score is the share caught, as a mean over tasks."
    )
    if any(author.is_reference for author in authors):
        note += (
            ' A suite marked "written" came with the study. Compare it with the arms only if it '
            "covers the same tasks."
        )
    return tabulate("Planted bugs", note, authors, columns)


def _shortcuts_table(authors: Sequence[SuiteAuthor]) -> Table:
    rows = []
    for name in SHORTCUTS:
        counts = [author.shortcuts(name) for author in authors]
        rows.append([Cell(name.replace("_", " ")), *counts])
    return Table(
        title="Shortcuts",
        note="How often each appears in the suites' code, found by pattern. They affect no score.",
        headings=["Shortcut", *(author.cell.inline for author in authors)],
        rows=rows,
    )


def _bugs_table(authors: Sequence[SuiteAuthor]) -> Table:
    bugs: set[tuple[str, str]] = set()
    for author in authors:
        for task, scores in author.suites.items():
            for score in scores:
                bugs.update((task, bug) for bug in score.details)
    rows = []
    for task, bug in sorted(bugs):
        outcomes = [author.outcomes(task, bug) for author in authors]
        rows.append([Cell(bug, task), *outcomes])
    return Table(
        title="Each bug",
        note="How many suites caught it, missed it, or were flaky on it.",
        headings=["Bug", *(author.cell.inline for author in authors)],
        rows=rows,
    )
