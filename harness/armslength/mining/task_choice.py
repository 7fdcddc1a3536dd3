"""The order in which commits are tried: first those that are likeliest to tell arms apart.

A commit's cost is its place in the history, counted from the newest, plus its penalties. So a
penalty of 8 means that a commit without that fault is preferred, if it is up to 8 places older.
The order depends on no limit, no cache and no result of validation.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from armslength.mining.candidate import Candidate
from armslength.mining.layer_lines import LayerLines

TRIVIAL_LINES = 2
SMALL_LINES = 6
LARGE_LINES = 250

TRIVIAL = 16
SMALL = 6
LARGE = 4
HALF_AS_CLEAR = 24  # each time. An unfair task is paid for, and tells nothing
LEAST_CLARITY = 1 / 16
OLDER_THAN_LAYER = 10
SAME_FILE = 3  # for each commit before it in the order that changes one of its files
MOST_FOR_SAME_FILE = 12
NEW_ENVIRONMENT = 24  # an install takes as long as several validations
UNSHARED_ENVIRONMENT = 24  # more for a new one, divided among the commits that would use it


@dataclass(frozen=True)
class _Ranked:
    """A commit that waits for its turn."""

    candidate: Candidate
    own_cost: float  # whatever else is chosen
    environment: Hashable


class TaskChoice:
    """Reads only as far back in the history as a better commit could be."""

    def __init__(self, layer: LayerLines, environment_of: Callable[[Candidate], Hashable]) -> None:
        self._layer = layer
        self._environment_of = environment_of
        self._waiting: list[_Ranked] = []
        self._environments: set[Hashable] = set()
        self._files: Counter[str] = Counter()

    def in_order(
        self, newest_first: Iterator[Candidate], is_usable: Callable[[Candidate], bool]
    ) -> Iterator[Candidate]:
        """`is_usable` may be slow, since it is asked only about a commit whose turn has come."""
        for place, candidate in enumerate(newest_first):
            cost = place + self._penalty(candidate)
            self._waiting.append(_Ranked(candidate, cost, self._environment_of(candidate)))
            while self._has_better_than_any_at(place + 1):
                yield from self._take_best(is_usable)
        while self._waiting:
            yield from self._take_best(is_usable)

    def _has_better_than_any_at(self, place: int) -> bool:
        """The first to be taken always needs a new environment."""
        least_cost = place if self._environments else place + NEW_ENVIRONMENT
        return any(self._cost(ranked) <= least_cost for ranked in self._waiting)

    def _take_best(self, is_usable: Callable[[Candidate], bool]) -> Iterator[Candidate]:
        best = min(self._waiting, key=self._cost)
        self._waiting.remove(best)
        if is_usable(best.candidate):
            self._environments.add(best.environment)
            self._files.update(best.candidate.roles.sources)
            yield best.candidate

    def _penalty(self, candidate: Candidate) -> float:
        halvings = -math.log2(max(candidate.clarity, LEAST_CLARITY))
        penalty = _size_penalty(candidate) + HALF_AS_CLEAR * halvings
        if self._layer.speaks_later_of(candidate):
            penalty += OLDER_THAN_LAYER
        return penalty

    def _cost(self, ranked: _Ranked) -> float:
        repeats = max((self._files[path] for path in ranked.candidate.roles.sources), default=0)
        cost = ranked.own_cost + min(repeats * SAME_FILE, MOST_FOR_SAME_FILE)
        if ranked.environment not in self._environments:
            sharing = sum(other.environment == ranked.environment for other in self._waiting)
            cost += NEW_ENVIRONMENT + UNSHARED_ENVIRONMENT / sharing
        return cost


def _size_penalty(candidate: Candidate) -> int:
    """Every arm passes a trivial task, and a very large one is likely to defeat them all."""
    sources = candidate.roles.sources
    comment = candidate.language.line_comment
    size = 0
    for lines in (candidate.change.added_lines(sources), candidate.change.removed_lines(sources)):
        code = [line for line in map(str.strip, lines) if line and not line.startswith(comment)]
        size = max(size, len(code))
    if size <= TRIVIAL_LINES:
        return TRIVIAL
    if size <= SMALL_LINES:
        return SMALL
    if size > LARGE_LINES:
        return LARGE
    return 0
