"""The grid of tasks and arms, and behind each row its trials, compressed until they are opened."""

import base64
import gzip
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from markupsafe import Markup

from armslength.analysis.gaps import absent_trials
from armslength.analysis.significance import TIE
from armslength.analysis.trial_matrix import TrialMatrix
from armslength.metrics.table import METRICS
from armslength.report.excerpts import is_folder
from armslength.report.html.trial_view import TrialFiles, describe_trial, state
from armslength.results.records import Results, Trial
from armslength.run.stored.reading import StoredResults

MAX_PACKED = 32_000_000  # bytes of the page, for all trials' files
SMALLEST_SCALE = 0.005
ABSENT = "This trial's folder is not here. Git keeps only results.json."
IMPORTED = "These results came without the trials' files."
NO_ROOM = "This trial's files are left out, since the page is at its cap. They are in its folder."
WORDS = {
    "pass": "passed",
    "fail": "failed",
    "scored": "scored",
    "unscored": "without a score",
    "error": "lost to an error",
    "void": "void",
    "pending": "not run",
}


@dataclass
class GridCell:
    trials: list[Trial] = field(default_factory=list)
    pending: int = 0
    is_absent: bool = False

    @property
    def has_gap(self) -> bool:
        is_ungraded = any(trial.status != "graded" for trial in self.trials)
        return self.is_absent or self.pending > 0 or is_ungraded

    @property
    def label(self) -> str:
        if self.is_absent:
            return "missing, since this arm has no trial of the task"
        counts = Counter(map(state, self.trials)) + Counter(pending=self.pending)
        words = [f"{count} {WORDS[name]}" for name, count in counts.items()]
        flagged = sum(map(is_flagged, self.trials))
        return ", ".join(words + ([f"{flagged} flagged"] if flagged else []))


@dataclass(frozen=True)
class GridRow:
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


def _differing(results: Results) -> set[str]:
    table = TrialMatrix(results)
    shown = "oracle" if any(arm.oracle_graded for arm in results.arms) else "score"
    measured = table.read(METRICS[shown])
    by_task = zip(*(cells.means.tolist() for cells in measured.arms.values()), strict=True)
    return {
        task
        for task, means in zip(table.tasks, by_task, strict=True)
        if any(one - other > TIE for one in means for other in means)
    }


class Grid:
    def __init__(self, stored: StoredResults) -> None:
        results = self._results = stored.results
        self._stored, self.rows, self.shortened = stored, list[GridRow](), 0
        cells: dict[str, dict[str, GridCell]] = defaultdict(lambda: defaultdict(GridCell))
        for trial in results.trials:
            cells[trial.task][trial.arm].trials.append(trial)
        for task, arm, _ in results.pending:
            cells[task][arm].pending += 1
        for task, arm in absent_trials(results):
            cells[task][arm].is_absent = True
        self.tasks = len(cells)
        self.with_files = self._unread = sum(bool(self._folder(t)) for t in results.trials)
        self._room, self._scale = MAX_PACKED, 1.0
        differing = _differing(results)
        excluded = {entry.task for entry in results.excluded}
        # A trial's outputs, or even its time, would tell a judge which side it is on.
        for task in [] if results.is_blind else sorted(cells):
            row = [cells[task][arm.arm] for arm in results.arms]
            trials = [trial for cell in row for trial in cell.trials]
            kinds = {
                "differ": task in differing,
                "flagged": any(map(is_flagged, trials)),
                "missing": any(cell.has_gap for cell in row),
                "excluded": task in excluded or results.is_excluded,
            }
            suite = trials[0].suite if trials else None
            chosen = [kind for kind, applies in kinds.items() if applies]
            self.rows.append(GridRow(task, suite, row, chosen, self._fitted(row)))

    def _folder(self, trial: Trial) -> Path | None:
        folder = self._stored.trial_folder(trial) if self._results.setup else None
        # Up to trials/, so that no part of the way is a link.
        return folder if folder and all(map(is_folder, (folder, *folder.parents[:3]))) else None

    def _fitted(self, row: list[GridCell]) -> Markup:
        """Each task gets its share of the room that is left, so the last fares as the first."""
        count = sum(bool(self._folder(trial)) for cell in row for trial in cell.trials)
        packed = self._packed(row, scale := self._scale)
        if count:
            share = max(self._room, 0) * count / max(self._unread, count)
            while len(packed) > share and scale:
                scale *= 0.8 * share / len(packed)
                scale *= scale >= SMALLEST_SCALE
                packed = self._packed(row, scale)
            # The next task starts near what fitted, so that few are packed twice.
            self._scale = min(1, scale * 0.9 * share / len(packed)) if 0 < scale < 1 else 1
            self._room -= len(packed)
            self._unread -= count
            self.shortened += count * (scale < 1)
        return Markup(packed)  # base64 needs no escaping, and scrubbing could damage it

    def _packed(self, row: list[GridCell], scale: float) -> str:
        def files(trial: Trial) -> TrialFiles | str:
            if not (setup := self._results.setup):
                return IMPORTED
            if not (folder := self._folder(trial)):
                return ABSENT
            return TrialFiles(trial, folder, setup.agent, scale) if scale else NO_ROOM

        arms = [[describe_trial(trial, files(trial)) for trial in cell.trials] for cell in row]
        content = json.dumps(arms, ensure_ascii=False, separators=(",", ":")).encode()
        return base64.b64encode(gzip.compress(content, compresslevel=6, mtime=0)).decode()
