"""By how much each arm did better or worse than the control, task by task."""

import math
from dataclasses import dataclass

from armslength.analysis.significance import TIE
from armslength.analysis.trial_matrix import TrialMatrix
from armslength.metrics.table import METRICS
from armslength.results.figures import Comparison
from armslength.results.records import Results


@dataclass
class ArmGaps:
    """On how many tasks one arm did worse than the control, and on how many better."""

    arm: str
    column: int  # among the grid's arms
    worse: int = 0
    better: int = 0


class TaskGaps:
    """In the pass rate, or in the score where there are no passes."""

    def __init__(self, results: Results) -> None:
        self._control = results.control
        self._outcome = "oracle" if any(arm.oracle_graded for arm in results.arms) else "score"
        self._arms = [arm.arm for arm in results.arms]
        values = TrialMatrix(results).read(METRICS[self._outcome])
        self._means: dict[str, dict[str, float]] = {task: {} for task in values.tasks}
        for arm, totals in values.arms.items():
            for task, mean in zip(values.tasks, totals.means.tolist(), strict=True):
                if not math.isnan(mean):
                    self._means[task][arm] = mean
        self.by_arm: dict[str, ArmGaps] = {}
        if not any(self._control in means for means in self._means.values()):
            return
        for column, arm in enumerate(self._arms):
            if arm != self._control:
                gaps = [self._gap(task, arm) for task in self._means]
                worse = sum(gap < 0 for gap in gaps)
                self.by_arm[arm] = ArmGaps(arm, column, worse, sum(gap > 0 for gap in gaps))

    def _gap(self, task: str, arm: str) -> float:
        means = self._means.get(task, {})
        if arm not in means or self._control not in means:
            return 0
        gap = means[arm] - means[self._control]
        return gap if abs(gap) > TIE else 0

    def on(self, task: str) -> list[str]:
        """For the page to sort by: one for each arm, and 0 where it is not known."""
        return [f"{self._gap(task, arm):.4g}" for arm in self._arms]

    def kinds(self, task: str) -> list[str]:
        """The filters of the page that keep this task."""
        means = self._means.get(task, {}).values()
        kinds = ["differ"] if means and max(means) - min(means) > TIE else []
        for each in self.by_arm.values():
            gap = self._gap(task, each.arm)
            if gap:
                kinds.append(f"{'worse' if gap < 0 else 'better'}-{each.column}")
        return kinds

    def of(self, comparison: Comparison) -> ArmGaps | None:
        """None if it compares something else than the grid shows."""
        if (comparison.control, comparison.outcome) != (self._control, self._outcome):
            return None
        return self.by_arm.get(comparison.arm)
