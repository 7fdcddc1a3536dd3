"""A results document with all of its figures computed from its trials."""

import math
from collections import defaultdict
from collections.abc import Mapping
from itertools import compress

import numpy as np

from armslength.analysis.claims import try_claim
from armslength.analysis.comparison import Rules, compare
from armslength.analysis.departures import departures
from armslength.analysis.intervals import mean_of_rates, wilson
from armslength.analysis.looks import Look
from armslength.analysis.outcomes import OUTCOMES, Measured, TrialMatrix
from armslength.analysis.part_effects import part_effects
from armslength.analysis.preference import agreements, kit_measures, preferences, preferred
from armslength.analysis.skill_use import firing
from armslength.analysis.summary import tallied
from armslength.results.figures import ArmSummary, Comparison
from armslength.results.records import Results
from armslength.study.config import CHECK, Weights


def analysed(results: Results) -> Results:
    results = tallied(results)
    table, analysis = TrialMatrix(results), results.analysis
    names = [arm.arm for arm in results.arms]
    outcomes = [*OUTCOMES, *(CHECK + name for name in results.checks)]
    measures = table.outcomes(outcomes)
    always_failed = frozenset(_tasks_always_at(measures["oracle"].by_unit(results.units), 0))
    look = Look.of(results.looks)
    rules = Rules(analysis.margin, look, results.rehearsal, results.units, always_failed)
    measures |= {"preference": preferred(results.judging, table.tasks)}
    measures |= kit_measures(results.judging, table)
    has_no_passes = (
        analysis.primary in ("score", "preference") and not measures["oracle"].has_values
    )
    headline = analysis.primary if has_no_passes else "oracle"
    raw = measures[headline]
    results.is_blind = not results.judging and bool(
        results.is_blind or (analysis.primary == "preference" and len(names) > 1 and table.tasks)
    )

    def pairs_with(control: str | None) -> list[tuple[str, str]]:
        arms = [name for name in names if name not in (control, results.control)]
        return [(arm, control) for arm in arms if control and control in names]

    def against(control: str | None, outcome: str) -> list[Comparison]:
        is_awaited = outcome == "preference" and not results.judging
        found = compare(
            measures[outcome], [] if is_awaited else pairs_with(control), outcome, rules
        )
        for comparison in found:
            is_asked = (outcome, control) == (analysis.primary, results.control)
            comparison.primary = is_asked and not results.parts
        return found

    results.comparisons = against(results.control, headline)
    results.other_comparisons = [
        comparison
        for name in outcomes
        if name != headline and name in measures
        if measures[name].has_values or name == analysis.primary
        for comparison in against(results.control, name)
    ]
    asked = dict.fromkeys([analysis.primary, headline, *(CHECK + name for name in results.checks)])
    results.part_effects = [
        found
        for name in (asked if results.parts else ())
        for found in part_effects(
            measures[name], results.parts, name, rules, name == analysis.primary
        )
    ]
    for arm, kind in results.generated.items():
        if kind == "placebo":
            results.other_comparisons += against(arm, analysis.primary)
    if judging := results.judging:
        arms = pairs_with(results.control)
        results.preferences = list(preferences(judging, table.tasks, arms, rules))
        results.agreements = list(agreements(judging))
    results.firing = list(firing(results))
    is_testable = analysis.claim and set(analysis.claim) <= set(names) and raw.arms
    weights = results.weights or Weights()
    results.claim = try_claim(table, raw, analysis.claim, weights, rules) if is_testable else []
    suites = {results.units.get(t.task, t.task): t.suite or "default" for t in table.graded}
    for summary in results.arms:
        _add_averages(summary, raw.by_unit(results.units), suites)
    results.ceiling, results.floor = (_tasks_always_at(raw, value) for value in (1, 0))
    results.departures = departures(results)
    return results


def _add_averages(arm: ArmSummary, raw: Measured, suites: Mapping[str, str]) -> None:
    by_suite = defaultdict(list)
    for task, share in zip(raw.tasks, raw.cells(arm.arm, "").means.tolist(), strict=True):
        if not math.isnan(share):
            by_suite[suites[task]].append(share)
    if by_suite:
        arm.suites = {suite: wilson(shares) for suite, shares in sorted(by_suite.items())}
        arm.micro = wilson([share for shares in by_suite.values() for share in shares])
        arm.macro = mean_of_rates(list(arm.suites.values()))


def _tasks_always_at(raw: Measured, value: int) -> list[str]:
    """In every arm. Such a task cannot tell the arms apart."""
    always = np.all([cells.means == value for cells in raw.arms.values()], axis=0)
    return list(compress(raw.tasks, always)) if raw.arms else []
