"""How much of a run's chance of a false finding its rules use up. Habits get the rest."""

from collections.abc import Sequence

import numpy as np
import scipy

from armslength.analysis.intervals import ALPHA, padded_interval
from armslength.analysis.significance import TIE, Floats, all_sums

MOST_SIZES_ENUMERATED = 14


def chance_of_false_change(rules: Sequence[Floats]) -> float:
    """At most, among identical arms, for rules with these differences on their tasks."""
    tested = [differences for differences in rules if len(differences)]
    return sum(_chance_of_a_verdict(each, ALPHA / len(tested)) for each in tested)


def _chance_of_a_verdict(differences: Floats, level: float) -> float:
    """If each sign were a coin's. Where few tasks differ, it is far below the level."""
    sizes = np.abs(differences[np.abs(differences) > TIE])
    if len(sizes) <= MOST_SIZES_ENUMERATED:
        sums, ways = np.unique(all_sums(sizes).round(9), return_counts=True)
        as_low = ways.cumsum() / ways.sum()
    elif np.ptp(sizes) <= TIE:
        higher = np.arange(len(sizes) + 1)
        sums = sizes[0] * (2 * higher - len(sizes))
        as_low = scipy.special.bdtr(higher, len(sizes), 0.5)
    else:
        return level
    _, high = padded_interval(len(differences), sums, np.square(sizes).sum())
    p_values = 2 * as_low
    return float(p_values[(p_values <= level) & (high < 0)].max(initial=0))
