"""Two-sided tests on paired differences, and Holm's correction."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import scipy
from numpy.typing import NDArray

Floats = NDArray[np.float64]
TIE = 1e-9  # differences below this are rounding
SMALLEST_P = 1e-100
KEPT_SDS = 45  # the span of a sum's chances that are not far below that
MAX_ADDITIONS = 30_000_000
MAX_STEPS = 100_000
MAX_ENUMERATED = 36


def sign_flip(differences: Floats) -> tuple[float, bool]:
    """The chance of a sum this far from 0 if each sign were a coin's, and whether it is exact."""
    # Sorted, so that the order of tasks cannot change a seeded draw.
    differences = np.sort(differences[np.abs(differences) > TIE])
    sizes = np.sort(np.abs(differences))
    observed = abs(float(differences.sum()))
    if observed <= TIE:
        return 1.0, True
    p = _on_lattice(differences)
    if p is not None:
        return tidy(p), True
    if len(sizes) <= MAX_ENUMERATED:
        return tidy(_enumerated(sizes, observed)), True
    return tidy(_sampled(sizes, observed)), False


def sign_test(higher: int, lower: int) -> float:
    if not higher + lower:
        return 1
    return tidy(2 * float(scipy.special.bdtr(min(higher, lower), higher + lower, 0.5)))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted = [1.0] * len(p_values)
    largest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, tidy(p_values[index] * (len(p_values) - rank)))
        adjusted[index] = largest
    return adjusted


def tidy(p: float) -> float:
    """Rounded, so that a p of exactly 0.05 does not fall on either side by chance."""
    return float(f"{min(max(p, SMALLEST_P), 1):.11g}")


def _on_lattice(differences: Floats) -> float | None:
    """Means of passes are multiples of one step, so their sum's distribution can be built up."""
    sizes = np.abs(differences) / np.abs(differences).max()
    scale = 1
    for size in np.unique(sizes.round(9)):
        fraction = Fraction(size).limit_denominator(MAX_STEPS // 10)
        scale = math.lcm(scale, fraction.denominator)
        if scale > MAX_STEPS or abs(fraction - size) > 1e-7 * size + TIE:
            return None
    steps = np.rint(sizes * scale).astype(np.int64)
    values, counts = np.unique(steps, return_counts=True)
    terms = np.minimum(counts + 1, KEPT_SDS * np.sqrt(counts) / 2)
    spans = np.minimum(
        (counts * values).cumsum(), KEPT_SDS * np.sqrt((counts * values**2).cumsum()) / 2
    )
    if terms @ spans > MAX_ADDITIONS:
        return None
    # chances[i] is the chance that the positive steps add up to first + i.
    chances = np.ones(1)
    first = 0
    for step, count in zip(values, counts, strict=True):
        heads = np.arange(count + 1)
        ways = (
            scipy.special.gammaln(count + 1)
            - scipy.special.gammaln(heads + 1)
            - scipy.special.gammaln(count - heads + 1)
        )
        binomial, skipped = _trimmed(np.exp(ways - count * math.log(2)))
        wider = np.zeros(len(chances) + step * (len(binomial) - 1))
        for index, chance in enumerate(binomial):
            wider[index * step : index * step + len(chances)] += chance * chances
        chances, dropped = _trimmed(wider)
        first += skipped * step + dropped
    smaller = min(steps[differences > 0].sum(), steps[differences < 0].sum())
    return 2 * float(chances[: max(smaller - first + 1, 0)].sum())


def _trimmed(chances: Floats) -> tuple[Floats, int]:
    kept = np.flatnonzero(chances > SMALLEST_P / 1e10)
    return chances[kept[0] : kept[-1] + 1], int(kept[0])


def all_sums(sizes: Floats) -> Floats:
    """Over every choice of signs, for each row."""
    sums = np.zeros((*sizes.shape[:-1], 1))
    for size in np.moveaxis(sizes, -1, 0):
        sums = np.concatenate([sums + size[..., None], sums - size[..., None]], axis=-1)
    return sums


def _enumerated(sizes: Floats, observed: float) -> float:
    left = np.sort(all_sums(sizes[::2]))
    right = np.sort(all_sums(sizes[1::2]))
    as_low = np.searchsorted(right, TIE - observed - left, side="right").sum()
    return 2 * float(as_low) / (len(left) * len(right))


def _sampled(sizes: Floats, observed: float) -> float:
    """One random byte picks the signs of eight tasks."""
    draws = min(max(20_000_000 // len(sizes), 999), 99_999)
    if 2 * math.exp(-(observed**2) / (2 * float(np.square(sizes).sum()))) <= 1 / (1 + draws):
        return 1 / (1 + draws)  # by Hoeffding's bound, p is below the least that draws can show
    tables = all_sums(np.pad(sizes, (0, -len(sizes) % 8)).reshape(-1, 8))
    picks = np.frombuffer(np.random.default_rng(0).bytes(len(tables) * draws), np.uint8)
    sums = np.zeros(draws)
    for table, row in zip(tables, picks.reshape(-1, draws), strict=True):
        sums += table.take(row)
    return (1 + int((np.abs(sums) >= observed - TIE).sum())) / (1 + draws)
