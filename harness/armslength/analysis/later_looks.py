"""Looking again at results that have grown, by a bound that holds at any stopping time.

It is the bound of Robbins (1970), for a walk that is watched from a given time on. In standard
errors, it stands at the square root of 7.81 + ln(growth).
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import scipy

from armslength.analysis.intervals import ALPHA
from armslength.analysis.looks import Look
from armslength.results.records import Results
from armslength.results.trial_records import Trial

FREEDOM = 3  # the chance that the walk ever crosses is the tail of this chi-square distribution


@dataclass(frozen=True)
class LaterLook:
    """A look at results that could already be read when they were smaller."""

    growth: float  # how many times as many trials they have as they had then

    @property
    def alpha(self) -> float:
        """The level of this look's interval, at which those of all later looks hold together."""
        bound = math.sqrt(scipy.special.chdtri(FREEDOM, ALPHA) + math.log(self.growth))
        return 2 * float(scipy.special.ndtr(-bound))

    def corrected(self, p: float) -> float:
        """The smallest overall error rate whose bound `p` would cross."""
        beyond = float(scipy.special.ndtri(p / 2)) ** 2 - math.log(self.growth)
        return float(scipy.special.chdtrc(FREEDOM, max(beyond, 0)))


def look_at(results: Results, with_focused: bool = False) -> Look | LaterLook:
    """How often the even rounds, or all trials, may have been looked at."""
    if len(results.pooled) < 2 and not any(t.added_later or t.reused for t in results.trials):
        return Look.of(results.looks)
    trials = [*results.counted, *results.focused] if with_focused else results.counted
    return _later_look(results, trials) or Look.of(results.looks)


def _later_look(results: Results, trials: Iterable[Trial]) -> LaterLook | None:
    """None if no arm has gained any of these trials since it could first be compared.

    A reused control is no earlier look at an arm that is new.
    """
    is_pooled = len(results.pooled) > 1
    batches: dict[str, Counter[tuple[str, bool]]] = defaultdict(Counter)  # by arm
    for trial in trials:
        if is_pooled or trial.arm != results.control:
            is_later = trial.added_later or bool(trial.reused and trial.reused.added_later)
            batches[trial.arm][results.bought_in(trial).run, is_later] += 1
    if is_pooled:
        batches = {"": sum(batches.values(), Counter())}
    # A run's name starts with its time, so the least batch is the first.
    growth = max((each.total() / each[min(each)] for each in batches.values() if each), default=1)
    return LaterLook(growth) if growth > 1 else None
