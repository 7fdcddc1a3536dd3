"""The grid of tasks and arms, and behind each row its trials, compressed until they are opened."""

import base64
import gzip
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from markupsafe import Markup

from armslength.analysis.gaps import absent_trials
from armslength.report.excerpts import is_folder
from armslength.report.html.task_gaps import TaskGaps
from armslength.report.html.trial_view import TrialFiles, describe_trial, listed_metrics, state
from armslength.results.records import Results
from armslength.results.trial_records import Trial
from armslength.run.stored.reading import StoredResults

MAX_PACKED = 32_000_000  # bytes of the page, for all trials' files
SMALLEST_SCALE = 0.005
ABSENT = "This trial's folder is not here. Git keeps only results.json."
IMPORTED = "These results came without the trials' files."
NO_ROOM = "This trial's files are left out, to keep the page small. They are in its folder."
WORDS = {
    "pass": "passed",
    "fail": "failed",
    "scored": "scored",
    "unscored": "without a score",
    "error": "lost to an error",
    "void": "void, since the layer did not reach the model",
    "pending": "not run",
}


@dataclass
class GridCell:
    """One arm's trials of one task."""

    trials: list[Trial] = field(default_factory=list)
    pending: int = 0
    is_absent: bool = False

    @property
    def has_gap(self) -> bool:
        is_ungraded = any(trial.status != "graded" for trial in self.trials)
        return self.is_absent or self.pending > 0 or is_ungraded

    @property
    def label(self) -> str:
        """For screen readers."""
        if self.is_absent:
            return "missing, since this arm has no trial of the task"
        counts = Counter(map(state, self.trials)) + Counter(pending=self.pending)
        words = [f"{count} {WORDS[name]}" for name, count in counts.items()]
        flagged = sum(map(is_flagged, self.trials))
        if flagged:
            words.append(f"{flagged} flagged")
        return ", ".join(words)


@dataclass(frozen=True)
class GridRow:
    """One task: a cell for each arm, and its trials' files, compressed."""

    task: str
    suite: str | None
    cells: list[GridCell]
    kinds: list[str]  # what the page filters by
    packed: Markup


def is_flagged(trial: Trial) -> bool:
    has_fault = trial.receipts in ("missing", "invalid", "contradicted")
    return trial.status == "graded" and (
        bool(trial.flags) or has_fault or trial.delivery in ("partial", "missing")
    )


def _cells(results: Results) -> dict[str, dict[str, GridCell]]:
    """By task and arm."""
    cells: dict[str, dict[str, GridCell]] = defaultdict(lambda: defaultdict(GridCell))
    for trial in results.trials:
        cells[trial.task][trial.arm].trials.append(trial)
    for task, arm, _ in results.pending:
        cells[task][arm].pending += 1
    for task, arm in absent_trials(results):
        cells[task][arm].is_absent = True
    return cells


def _trials_in(row: list[GridCell]) -> list[Trial]:
    trials = []
    for cell in row:
        trials += cell.trials
    return trials


class Grid:
    """A row for each task, with the trials' files cut to fit the page's cap."""

    def __init__(self, stored: StoredResults) -> None:
        self._stored = stored
        self._results = stored.results
        cells = _cells(stored.results)
        self.tasks = len(set(map(stored.results.without_setup, cells)))
        self.with_files = self._count_with_files(stored.results.trials)
        self.shortened = 0  # trials whose files are cut shorter than usual
        self.rows: list[GridRow] = []
        self.gaps = TaskGaps(stored.results)
        self.rules = list(dict.fromkeys(each.name for each in stored.results.rules))
        self._metrics = listed_metrics(stored.results)
        self._counted_tasks = {trial.task for trial in stored.results.counted}
        self._unread = self.with_files
        self._room = MAX_PACKED
        self._scale = 1.0
        # A trial's outputs, or even its time, would tell a judge which side it is on.
        if not stored.results.is_blind:
            self._add_rows(cells)

    def broken_by(self, trial: Trial) -> list[int]:
        """The numbers of the rules that it broke, if it counts."""
        if trial.status != "graded" or trial.task not in self._counted_tasks:
            return []
        return [number for number, name in enumerate(self.rules) if trial.rules.get(name) is False]

    def _add_rows(self, cells: dict[str, dict[str, GridCell]]) -> None:
        results = self._results
        excluded = {entry.task for entry in results.excluded}
        for task in sorted(cells):
            row = [cells[task][arm.arm] for arm in results.arms]
            trials = _trials_in(row)
            kinds = {
                "flagged": any(map(is_flagged, trials)),
                "missing": any(cell.has_gap for cell in row),
                "excluded": task in excluded or results.is_excluded,
            }
            suite = trials[0].suite if trials else None
            chosen = [kind for kind, applies in kinds.items() if applies]
            chosen += self.gaps.kinds(task)
            self.rows.append(GridRow(task, suite, row, chosen, self._fitted(row)))

    def _folder(self, trial: Trial) -> Path | None:
        if not self._results.setup:
            return None
        folder = self._stored.trial_folder(trial)
        # Up to trials/, so that no part of the way is a link.
        if folder and all(map(is_folder, (folder, *folder.parents[:3]))):
            return folder
        return None

    def _count_with_files(self, trials: list[Trial]) -> int:
        return sum(bool(self._folder(trial)) for trial in trials)

    def _fitted(self, row: list[GridCell]) -> Markup:
        """Each task gets its share of the room that is left, so the last fares as the first."""
        count = self._count_with_files(_trials_in(row))
        scale = self._scale
        packed = self._packed(row, scale)
        if count:
            share = max(self._room, 0) * count / max(self._unread, count)
            while len(packed) > share and scale:
                scale *= 0.8 * share / len(packed)
                if scale < SMALLEST_SCALE:
                    scale = 0
                packed = self._packed(row, scale)
            # The next task starts near what fitted, so that few are packed twice.
            self._scale = min(1, scale * 0.9 * share / len(packed)) if 0 < scale < 1 else 1
            self._room -= len(packed)
            self._unread -= count
            if scale < 1:
                self.shortened += count
        return Markup(packed)  # base64 needs no escaping, and scrubbing could damage it

    def _files(self, trial: Trial, scale: float) -> TrialFiles | str:
        """Or the reason why there are none."""
        setup = self._results.setup
        if not setup:
            return IMPORTED
        folder = self._folder(trial)
        if not folder:
            return ABSENT
        if not scale:
            return NO_ROOM
        return TrialFiles(trial, folder, setup.solver(trial.arm).agent, scale, self.rules)

    def _packed(self, row: list[GridCell], scale: float) -> str:
        arms = []
        for cell in row:
            trials = []
            for trial in cell.trials:
                files = self._files(trial, scale)
                trials.append(describe_trial(trial, files, self._metrics, self.rules))
            arms.append(trials)
        content = json.dumps(arms, ensure_ascii=False, separators=(",", ":")).encode()
        return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()
