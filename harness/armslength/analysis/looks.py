"""Looking at a run up to five times, at the error rate of looking once: Wang-Tsiatis bounds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from armslength.analysis.intervals import ALPHA, padded_sd
from armslength.results.design import Ending, Looks
from armslength.results.figures import Comparison

MOST_LOOKS = 5
FEWEST_TASKS_A_LOOK = 6
FIRST_SHARE = 0.3  # an earlier look almost never decides
# 0 would be O'Brien-Fleming's bounds, and 0.5 Pocock's. Stored runs rest on it.
SHAPE = 0.35
# By the share of tasks run: the standard errors from 0 within which going on is futile.
FUTILITY = {0.2: 0.0, 0.4: 0.45, 0.6: 0.95, 0.8: 1.5}
GRID = 100


def plan_looks(tasks: int) -> list[int]:
    """How many tasks have run at each look."""
    looks = max(min(MOST_LOOKS, tasks // FEWEST_TASKS_A_LOOK), 1)
    first = max(FIRST_SHARE * tasks, FEWEST_TASKS_A_LOOK)
    return [round(size) for size in np.linspace(tasks, first, looks)[::-1]]


@dataclass(frozen=True)
class Look:
    """One of the planned looks. By default the only one, as in a run of fixed size."""

    tasks: Sequence[int] = (1,)
    number: int = 1

    @classmethod
    def of(cls, looks: Looks | None) -> "Look":
        return cls(looks.tasks, looks.reached) if looks else cls()

    @property
    def _share(self) -> float:
        return self.tasks[self.number - 1] / self.tasks[-1]

    @cached_property
    def alpha(self) -> float:
        """The level of this look's interval, at which those of all looks hold together."""
        if len(self.tasks) == 1:
            return ALPHA
        low = 1.0
        high = 5.0
        for _ in range(30):  # bisection, for the last look's bound
            middle = (low + high) / 2
            if self._crossing(middle) > ALPHA:
                low = middle
            else:
                high = middle
        return 2 * float(scipy.special.ndtr(-high * self._share ** (SHAPE - 0.5)))

    def corrected(self, p: float) -> float:
        """The smallest overall error rate whose bound at this look `p` would cross."""
        if len(self.tasks) == 1 or p >= 1:
            return p
        last_bound = -float(scipy.special.ndtri(p / 2)) * self._share ** (0.5 - SHAPE)
        return min(max(self._crossing(last_bound), p), 1)

    def reason_to_stop(self, primary: Sequence[Comparison]) -> Ending | None:
        """A run goes on while any arm is worth more tasks."""
        unsettled = [each for each in primary if each.verdict in (None, "inconclusive")]
        if self.number == len(self.tasks):
            return "last_look"
        if not unsettled:
            return "verdict"
        return "futility" if all(map(self._is_futile, unsettled)) else None

    def _is_futile(self, found: Comparison) -> bool:
        if found.missing or found.ratio or found.sd is None or found.delta is None:
            return False
        within = np.interp(self._share, list(FUTILITY), list(FUTILITY.values()))
        return bool(abs(found.delta) < within * padded_sd(found) / math.sqrt(found.tasks + 1))

    def _crossing(self, last_bound: float) -> float:
        """The chance that a random walk crosses a bound at any look, by numerical integration."""
        places = np.zeros(1)
        chances = np.ones(1)
        crossed = 0.0
        before = 0.0
        for tasks in self.tasks:
            share = tasks / self.tasks[-1]
            edge = last_bound * share**SHAPE
            spread = math.sqrt(share - before)
            crossed += 2 * float(chances @ scipy.special.ndtr((places - edge) / spread))
            cuts = np.linspace(-edge, edge, GRID + 1)
            chances = chances @ np.diff(scipy.special.ndtr((cuts - places[:, None]) / spread))
            places = (cuts[1:] + cuts[:-1]) / 2
            before = share
        return crossed
