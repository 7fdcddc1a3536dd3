"""How many tasks a verdict needs, simulated under the rule that gives verdicts."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from armslength.analysis.intervals import ALPHA, padded_interval
from armslength.analysis.looks import FEWEST_TASKS_A_LOOK
from armslength.analysis.ratios import expected_ratio

STUDIES = 20_000
MOST_TASKS = 1_000_000
ROOM_FOR_LOOKS = 1.25


def assumed_sd(repeats: int, is_judged: bool = False) -> float:
    """In points, before any run: tasks of middling difficulty, or a tie in one pair of five."""
    return 100 * math.sqrt((0.8 if is_judged else 0.4) / repeats)


def fewest_tasks(comparisons: int) -> int:
    """With fewer, an arm that wins every task still gets no verdict under Holm."""
    return math.ceil(math.log2(2 * comparisons / ALPHA))


def can_decide_these_tasks(tasks: int, repeats: int, comparisons: int) -> bool:
    """Whether an arm that wins every trial would get a verdict on these very tasks."""
    ways = tasks * math.log(math.comb(2 * repeats, repeats))
    return ways >= math.log(2 * comparisons / ALPHA) - 1e-9


def tasks_until_decided(tasks_for_verdict: int) -> int:
    """The most that a run with early stopping may need for the same power."""
    return max(math.ceil(ROOM_FOR_LOOKS * tasks_for_verdict), 2 * FEWEST_TASKS_A_LOOK)


@dataclass(frozen=True)
class PowerQuestion:
    """A difference to be found, and the noise in which to find it."""

    sd: float  # of the tasks' differences, in points
    delta: float = 5
    power: float = 0.8
    comparisons: int = 1
    level: float = ALPHA  # lower at a later look

    def normal_tasks(self) -> int:
        z = scipy.special.ndtri(1 - ALPHA / 2) + scipy.special.ndtri(self.power)
        return max(math.ceil((z * self.sd / self.delta) ** 2), 1)

    def tasks_for_verdict(self) -> int | None:
        """None if that is over a million."""
        low = max(self.normal_tasks(), fewest_tasks(self.comparisons))
        return _first(lambda tasks: self.chance(tasks) >= self.power, low, MOST_TASKS)

    def smallest_delta(self, tasks: int) -> int | None:
        """In whole points. None if these tasks can give no verdict."""
        return _first(lambda delta: replace(self, delta=delta).chance(tasks) >= self.power, 1, 100)

    def smallest_delta_in_rounds(self, rounds: int) -> int | None:
        """On these very tasks, if `sd` is that of one round's difference. None if over 100."""
        z = scipy.special.ndtri(self.power) - scipy.special.ndtri(self.level / self.comparisons / 2)
        delta = math.ceil(z * self.sd / math.sqrt(rounds))
        can_decide = rounds >= math.log2(2 * self.comparisons / self.level)
        return delta if can_decide and delta <= 100 else None

    def chance(self, tasks: int) -> float:
        """Of `helps`, in the harder of two simulated worlds, and with no other arm to ease Holm."""
        if tasks < fewest_tasks(self.comparisons):
            return 0
        chances = []
        for total, squares, p in self._worlds(tasks):
            low, _ = padded_interval(tasks, total, squares, self.level)
            chances.append(float(np.mean((low > 0) & (p * self.comparisons <= self.level))))
        return min(chances)

    def _worlds(self, tasks: int) -> Iterator[tuple[Any, Any, Any]]:
        """For many studies: the sum of the differences, of their squares, and p."""
        random = np.random.default_rng(0)
        delta = self.delta / 100
        sd = max(min(self.sd / 100, math.sqrt(1 - delta**2)), 1e-9)  # no difference exceeds 1

        # Normal differences, for which the t test is a close stand-in for the sign-flip test.
        mean = delta + sd * random.standard_normal(STUDIES) / math.sqrt(tasks)
        spread = sd**2 * random.chisquare(tasks - 1, STUDIES)
        t = mean / np.sqrt(spread / (tasks - 1) / tasks)
        yield tasks * mean, spread + tasks * mean**2, 2 * scipy.special.stdtr(tasks - 1, -np.abs(t))

        # Wins, losses and ties, for which the sign test is the sign-flip test.
        square = sd**2 + delta**2
        step = min(square / delta, 1)
        changed = random.binomial(tasks, min(square / step**2, 1), STUDIES)
        wins = random.binomial(changed, min((1 + delta * step / square) / 2, 1))
        p = 2 * scipy.special.bdtr(np.minimum(wins, changed - wins), changed, 0.5)
        yield step * (2 * wins - changed), step**2 * changed, p


def tasks_for_ratio(sd: float, change: float, comparisons: int = 1) -> int | None:
    """To show a ratio this many percent above 1, four times in five. None if over a million."""
    is_enough = partial(_shows_ratio, sd, ALPHA / comparisons, change)
    return _first(is_enough, fewest_tasks(comparisons), MOST_TASKS)


def smallest_ratio(question: PowerQuestion, tasks: int) -> int | None:
    """In percent above 1, that these tasks show four times in five. None if it is over 100."""
    if tasks < fewest_tasks(question.comparisons):
        return None
    level = question.level / question.comparisons
    return _first(lambda change: _shows_ratio(question.sd, level, change, tasks), 1, 100)


def _shows_ratio(sd: float, level: float, change: float, tasks: int) -> bool:
    spread = sd / 100
    unlucky = math.log1p(change / 100) - float(scipy.special.ndtri(0.8)) * spread / math.sqrt(tasks)
    return bool(expected_ratio(tasks, max(unlucky, 0), spread).p() <= level)


def _first(is_enough: Callable[[int], bool], low: int, most: int) -> int | None:
    """The least number from `low` to `most` that is enough: by doubling, and then bisection."""
    high = low
    while high > most or not is_enough(high):
        if high >= most:
            return None
        low = high + 1
        high = min(2 * high, most)
    while low < high:
        middle = (low + high) // 2
        if is_enough(middle):
            high = middle
        else:
            low = middle + 1
    return high
