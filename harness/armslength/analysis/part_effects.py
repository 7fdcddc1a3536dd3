"""Each part of a layer, from arms that mix the parts so that every trial informs all of them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from armslength.analysis.comparison import compare
from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.trial_matrix import MetricValues
from armslength.results.figures import Comparison
from armslength.study.config import PartConfig

PRIMES = (3, 7, 11, 19, 23, 31)  # each gives a Hadamard matrix of one more row, after Paley
MOST_PARTS = PRIMES[-1] + 1
ABSENCE = "its absence"  # the control of a part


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
    values: MetricValues,
    parts: Mapping[str, PartConfig],
    rules: ComparisonRules,
    is_primary: bool = True,
) -> list[Comparison]:
    """By task, the arms with a part against those without it. Holm's correction spans the parts."""
    sides = {}
    pairs = []
    for name, part in parts.items():
        sides[f"+{name}"] = values.together(part.arms_with)
        sides[f"-{name}"] = values.together(part.arms_without)
        pairs.append((f"+{name}", f"-{name}"))
    effects = compare(replace(values, arms=sides), pairs, rules)
    for effect, name in zip(effects, parts, strict=True):
        effect.arm = name
        effect.control = ABSENCE
        effect.primary = is_primary
    return effects
