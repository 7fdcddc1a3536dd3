"""Each part of a layer, from arms that mix the parts so that every trial informs all of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from armslength.analysis.comparison import Rules, compare
from armslength.analysis.outcomes import Measured, TaskTotals
from armslength.results.figures import Comparison
from armslength.study.config import PartConfig

PRIMES = (3, 7, 11, 19, 23, 31)  # each gives a Hadamard matrix of one more row, after Paley
MOST_PARTS = PRIMES[-1] + 1


def mixes(parts: int) -> NDArray[np.bool_]:
    """Which parts each arm has: all in the first arm, none in the last.

    Each mix has its mirror image, so no part, and no pair of parts, can pass for another part.
    """
    if parts <= 2:
        half = np.array([[True, True], [True, False]])[:parts]
    else:
        prime = next(prime for prime in PRIMES if prime + 1 >= parts)
        squares = [n * n % prime for n in range(1, prime)]
        numbers = np.arange(prime)
        core = np.isin((numbers[:, None] - numbers) % prime, squares)
        half = np.pad(core, (1, 0), constant_values=True)
    return np.vstack([half, ~half[::-1]])[:, :parts]


def part_effects(
    measured: Measured,
    parts: Mapping[str, PartConfig],
    outcome: str,
    rules: Rules,
    is_primary: bool = True,
) -> list[Comparison]:
    """By task, the arms with a part against those without it. Holm's correction spans the parts."""

    def pooled(arms: Iterable[str]) -> TaskTotals:
        rows = [vars(measured.cells(arm, "")).values() for arm in arms]
        return TaskTotals(*(np.sum(column, axis=0) for column in zip(*rows, strict=True)))

    sides: Mapping[str, Sequence[str]] = {
        **{f"+{name}": part.arms_with for name, part in parts.items()},
        **{f"-{name}": part.arms_without for name, part in parts.items()},
    }
    by_side = replace(measured, arms={side: pooled(arms) for side, arms in sides.items()})
    found = compare(by_side, [(f"+{name}", f"-{name}") for name in parts], outcome, rules)
    for comparison, name in zip(found, parts, strict=True):
        comparison.arm = name
        comparison.control = "its absence"
        comparison.primary = is_primary
    return found
