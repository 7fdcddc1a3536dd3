"""Many sign-flip tests on the same tasks, corrected together: Westfall and Young's step-down.

Holm's correction could not find a difference on seven tasks among dozens of tests. This one pays
only for tests that could give as strong a result, and pays once for tests that agree.
"""

from collections.abc import Iterator

import numpy as np

from armslength.analysis.significance import TIE, Floats, tidy

MOST_TASKS_ENUMERATED = 14
DRAWS = 9999
MOST_FLIPPED = 200_000  # tasks times tests. With more, a bound stands in for the draws
BATCH = 500_000  # numbers in memory at once


class MaxT:
    """A family of tests. Each one's statistic is its sum over the root of its sum of squares."""

    def __init__(self) -> None:
        self._statistics: list[float] = []
        self._columns: list[Floats] | None = []

    def add(self, differences: Floats) -> None:
        """One for each task, in the same order for every test, and NaN where there is none."""
        column = np.where(np.abs(differences) > TIE, differences, 0)
        column /= np.linalg.norm(column) or 1
        self._statistics.append(abs(float(column.sum())))
        if len(column) * len(self._statistics) > MOST_FLIPPED:
            self._columns = None
        if self._columns is not None:
            self._columns.append(column)

    def p_values(self) -> list[float]:
        """Corrected, in the order in which the tests were added."""
        order = np.argsort(self._statistics, kind="stable")
        rising = np.array(self._statistics)[order]
        # By Hoeffding's bound, for a test and each weaker one. Draws cannot show so small a p.
        p = np.arange(1, len(order) + 1) * 2 * np.exp(-np.square(rising) / 2)
        if self._columns:
            p = np.minimum(p, _flipped(np.column_stack(self._columns)[:, order], rising))
        p[order] = np.maximum.accumulate(p[::-1])[::-1]
        return [tidy(each) for each in p.tolist()]


def _flipped(columns: Floats, rising: Floats) -> Floats:
    """How often a test or a weaker one is as strong, if each task's signs flip together."""
    columns = columns[columns.any(axis=1)]
    as_strong = np.zeros(len(rising))
    flips = 0
    for signs in _signs(len(columns), batch=max(BATCH // max(columns.shape), 1)):
        strongest = np.maximum.accumulate(np.abs(signs @ columns), axis=1)
        as_strong += (strongest >= rising - TIE).sum(axis=0)
        flips += len(signs)
    p = as_strong / flips
    if len(columns) > MOST_TASKS_ENUMERATED:
        # Every run has the same draws, so their error would not average out. Allow for it.
        p += 3 * np.sqrt(p * (1 - p) / flips)
    return p


def _signs(tasks: int, batch: int) -> Iterator[Floats]:
    """Every choice of signs. With many tasks, the observed one and seeded draws."""
    if tasks <= MOST_TASKS_ENUMERATED:
        bits = np.arange(2**tasks)[:, None] >> np.arange(tasks) & 1
        for start in range(0, len(bits), batch):
            yield 2.0 * bits[start : start + batch] - 1
        return
    yield np.ones((1, tasks))
    random = np.random.default_rng(0)
    for start in range(0, DRAWS, batch):
        yield 2.0 * random.integers(2, size=(min(batch, DRAWS - start), tasks), dtype=bool) - 1
