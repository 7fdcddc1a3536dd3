"""Which costs can be set against each other.

Dollars differ with the prices in force, with who paid, and with whether the provider's cache is
allowed for. A task's costs are compared only if every arm has the same mix of those.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from armslength.metrics.cost import compared_cost
from armslength.results.records import Results
from armslength.results.trial_records import Trial


class Pricing(NamedTuple):
    """All that sets a trial's dollars, apart from its tokens."""

    is_cold: bool
    is_notional: bool
    changed_prices: frozenset[tuple[str, str]]  # of the models that had more than one price
    unrecorded_in: str | None  # the trial's run, if it did not record its prices


def priced_trials(results: Results) -> list[Trial]:
    return [t for t in results.counted if t.status == "graded" and compared_cost(t)]


def repriced_models(trials: Sequence[Trial]) -> set[str]:
    """Those that had one price in some of these trials, and another in others."""
    known = set()
    for trial in trials:
        if trial.models:
            known.update(_prices(trial))
    counts = Counter(model for model, _ in known)
    return {model for model, count in counts.items() if count > 1}


def unevenly_priced_tasks(results: Results) -> set[str]:
    """The tasks on which a difference in cost could come from the pricing alone."""
    trials = priced_trials(results)
    pricings = _pricings(trials, results)
    if len(set(pricings)) < 2:
        return set()
    cells: dict[tuple[str, str], Counter[Pricing]] = defaultdict(Counter)
    for trial, pricing in zip(trials, pricings, strict=True):
        cells[trial.task, trial.arm][pricing] += 1
    first_mixes: dict[str, dict[Pricing, Fraction]] = {}
    uneven = set()
    for (task, _), counts in cells.items():
        mix = {pricing: Fraction(count, counts.total()) for pricing, count in counts.items()}
        if first_mixes.setdefault(task, mix) != mix:
            uneven.add(task)
    return uneven


def _prices(trial: Trial) -> list[tuple[str, str]]:
    return [(use.model, use.prices) for use in trial.models or () if use.prices]


def _pricings(trials: Sequence[Trial], results: Results) -> list[Pricing]:
    repriced = repriced_models(trials)
    notional_runs = {entry.run for entry in results.runs if entry.notional}

    @cache  # a run has few pricings, and may have 100,000 trials
    def pricing(run: str, is_cold: bool, *prices: tuple[str, str]) -> Pricing:
        return Pricing(
            is_cold=is_cold,
            is_notional=run in notional_runs,
            changed_prices=frozenset(pair for pair in prices if pair[0] in repriced),
            unrecorded_in=None if prices else run,
        )

    pricings = []
    for trial in trials:
        run = trial.origin[0] if trial.origin else results.run
        pricings.append(pricing(run, trial.cold_cost_usd is not None, *_prices(trial)))
    return pricings
