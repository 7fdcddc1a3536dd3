"""The ratio of two arms' mean cost, tokens or time, with its interval and test.

Means are what a user pays over many tasks. An average of logarithms would favour the noisier arm.
But a sample of skewed costs tends to miss the dear trials, and then looks both cheap and steady.
So the interval allows for half a task more, on which one arm runs away.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from armslength.analysis.intervals import ALPHA
from armslength.analysis.significance import Floats

# How much more the imagined task costs in one arm, as a multiple of a mean task's cost.
SMALLEST_RUNAWAY = 1
LARGEST_RUNAWAY = 9  # that the spread alone can suggest
BEYOND_THE_SEEN = 1.5  # times the widest gap between the arms on any task
RUNAWAY_IF_NO_DIFFERENCE = 3  # to call two arms equivalent takes more care


@dataclass(frozen=True)
class Ratio:
    """Each figure is a number, or an array with one for each of many simulated studies."""

    tasks: int
    log: Any
    squares: Any  # summed over tasks: how far each is from the ratio, in mean tasks' costs
    runaway: Any

    @classmethod
    def of(cls, arm: Floats, control: Floats) -> Self:
        """From each task's mean, which is above 0. Tasks lie along the last axis."""
        tasks = arm.shape[-1]
        arm_sizes = arm / arm.mean(axis=-1, keepdims=True)
        control_sizes = control / control.mean(axis=-1, keepdims=True)
        # The runaway's ratio is two standard deviations out, and dear tasks set its size.
        spread = np.log(arm / control).std(axis=-1, ddof=min(tasks - 1, 1))
        excess = np.minimum(np.expm1(2 * spread), LARGEST_RUNAWAY)
        size = (arm_sizes * control_sizes).mean(axis=-1)
        gaps = arm_sizes - control_sizes
        widest_gap = np.abs(gaps).max(axis=-1)
        return cls(
            tasks=tasks,
            log=np.log(arm.sum(axis=-1) / control.sum(axis=-1)),
            squares=np.square(gaps).sum(axis=-1),
            runaway=np.maximum(
                np.maximum(size * excess, BEYOND_THE_SEEN * widest_gap), SMALLEST_RUNAWAY
            ),
        )

    @property
    def sd(self) -> Any:
        return np.sqrt(self.squares / self._freedom)

    def interval(self, alpha: float = ALPHA) -> tuple[Any, Any]:
        """Of the ratio's logarithm."""
        reach = self._reach(self.runaway, alpha)
        careful_reach = self._reach(np.maximum(self.runaway, RUNAWAY_IF_NO_DIFFERENCE), alpha)
        reach = np.where(np.abs(self.log) > reach, reach, careful_reach)
        return self.log - reach, self.log + reach

    def p(self) -> Any:
        """The level at which the interval would just leave out a ratio of 1."""
        shift, error = self._shift_and_error(self.runaway)
        distance = np.maximum(np.abs(self.log) - shift, 0)
        return 2 * scipy.special.stdtr(self._freedom, -distance / error)

    @property
    def _freedom(self) -> int:
        return max(self.tasks - 1, 1)

    def _shift_and_error(self, runaway: Any) -> tuple[Any, Any]:
        return runaway / 2 / self.tasks, np.sqrt(self.squares + runaway**2 / 2) / self.tasks

    def _reach(self, runaway: Any, alpha: float) -> Any:
        shift, error = self._shift_and_error(runaway)
        return shift - scipy.special.stdtrit(self._freedom, alpha / 2) * error


def expected_ratio(tasks: int, log: float, sd: float) -> Ratio:
    """What a run of this size would find, for planning it."""
    widest_gap = sd * np.sqrt(2 * np.log(tasks))
    excess = np.expm1(min(2 * sd, np.log1p(LARGEST_RUNAWAY)))
    runaway = max(excess, BEYOND_THE_SEEN * widest_gap, SMALLEST_RUNAWAY)
    return Ratio(tasks, log, sd**2 * (tasks - 1), runaway)
