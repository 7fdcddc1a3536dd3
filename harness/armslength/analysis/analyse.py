"""A results document with all of its figures computed from its trials."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, compress

import numpy as np

from armslength.analysis.arm_means import ArmMeans, all_values
from armslength.analysis.breakdowns import breakdowns
from armslength.analysis.claims import claim_tests
from armslength.analysis.comparison import compare
from armslength.analysis.cost_per_pass import costs_per_pass
from armslength.analysis.departures import departures
from armslength.analysis.error_budget import chance_of_false_change
from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.habit_differences import habit_results, habits_in
from armslength.analysis.intervals import mean_of_rates, wilson
from armslength.analysis.later_looks import look_at
from armslength.analysis.part_effects import part_effects
from armslength.analysis.preference import agreements, preferences
from armslength.analysis.rule_verdicts import (
    CHANGES,
    RulePair,
    RuleValues,
    rule_results,
    rule_values,
)
from armslength.analysis.skill_use import firing
from armslength.analysis.tallies import tallied
from armslength.analysis.these_tasks import add_these_tasks
from armslength.analysis.trial_matrix import MetricValues, TrialMatrix
from armslength.metrics.table import check_primary
from armslength.results.figures import ArmSummary, Comparison
from armslength.results.records import Results
from armslength.study.config import CHECK, Weights


def analysed(results: Results) -> Results:
    check_primary(results.analysis, source=f"run {results.run}")
    results = tallied(results)
    matrix = TrialMatrix(results)
    values = all_values(results, matrix)
    headline = _headline(results, values)
    rules = ComparisonRules(
        margin=results.analysis.margin,
        look=look_at(results),
        rehearsal=results.rehearsal,
        units=results.units,
        has_setups=bool(results.setups),
        always_failed=frozenset(_tasks_always_at(values["oracle"].by_unit(results.units), 0)),
    )

    results.is_blind = _awaits_judges(results, matrix)
    results.comparisons = _against(results.control, headline, results, rules)
    results.other_comparisons = _other_comparisons(results, values, headline, rules)
    add_these_tasks(results)
    results.part_effects = _part_effects(results, values, headline, rules)
    _add_rules_and_habits(results, matrix.by_unit(results.units), rules)
    results.breakdowns = list(breakdowns(results, matrix, values, rules))
    if results.judging:
        pairs = _pairs_with(results.control, results)
        results.preferences = list(preferences(results.judging, matrix.tasks, pairs, rules))
        results.agreements = list(agreements(results.judging))
    results.firing = list(firing(results))
    results.claim = []
    if _can_test_claim(results, headline):
        weights = results.weights or Weights()
        results.claim = claim_tests(matrix, headline, results.analysis.claim, weights, rules)
    _add_arm_means(results, matrix, values, headline)
    by_task = headline.by_unit(results.units) if results.setups else headline
    results.ceiling = _tasks_always_at(by_task, 1)
    results.floor = _tasks_always_at(by_task, 0)
    results.departures = departures(results)
    return results


def _headline(results: Results, values: Mapping[str, MetricValues]) -> MetricValues:
    """The pass rate, or what stands in for it in a run that has no passes or fails."""
    primary = results.analysis.primary
    if primary in ("score", "preference") and not values["oracle"].has_values:
        return values[primary]
    return values["oracle"]


def _awaits_judges(results: Results, matrix: TrialMatrix) -> bool:
    if results.judging:
        return False
    has_pairs = len(results.arms) > 1 and bool(matrix.tasks)
    return results.is_blind or (results.analysis.primary == "preference" and has_pairs)


def _pairs_with(control: str | None, results: Results) -> list[tuple[str, str]]:
    """Each arm that is compared with this control, or with this placebo."""
    names = [arm.arm for arm in results.arms]
    if not control or control not in names:
        return []
    return [(name, control) for name in names if name not in (control, results.control)]


def _against(
    control: str | None, values: MetricValues, results: Results, rules: ComparisonRules
) -> list[Comparison]:
    name = values.metric.name
    if name == "preference" and not results.judging:
        return []
    if results.lacks_oracle and name in ("oracle", "score"):
        return []
    comparisons = compare(values, _pairs_with(control, results), rules)
    is_the_question = name == results.analysis.primary and control == results.control
    for comparison in comparisons:
        comparison.primary = is_the_question and not results.parts
    return comparisons


def _other_comparisons(
    results: Results,
    values: Mapping[str, MetricValues],
    headline: MetricValues,
    rules: ComparisonRules,
) -> list[Comparison]:
    primary = results.analysis.primary
    comparisons = []
    for name, metric_values in values.items():
        if metric_values is not headline and (metric_values.has_values or name == primary):
            comparisons += _against(results.control, metric_values, results, rules)
    for arm, kind in results.generated.items():
        if kind == "placebo":
            comparisons += _against(arm, values[primary], results, rules)
    return comparisons


def _part_effects(
    results: Results,
    values: Mapping[str, MetricValues],
    headline: MetricValues,
    rules: ComparisonRules,
) -> list[Comparison]:
    if not results.parts:
        return []
    primary = results.analysis.primary
    checks = [CHECK + check for check in results.checks]
    effects = []
    for name in dict.fromkeys([primary, headline.metric.name, *checks]):
        effects += part_effects(values[name], results.parts, rules, is_primary=name == primary)
    return effects


def _add_rules_and_habits(results: Results, matrix: TrialMatrix, rules: ComparisonRules) -> None:
    values = rule_values(results, matrix)
    results.habits = []
    results.part_rules = []
    if results.parts:  # one mix against another answers nothing
        _add_rules_by_part(results, values, rules)
        return
    arm_pairs = _pairs_with(results.control, results)
    pairs = [rule.between(arm, control) for arm, control in arm_pairs for rule in values]
    results.rules = rule_results(pairs, results, rules)
    # Once a rule has changed, the arms are known to differ, so the rules take nothing from habits.
    has_changed = any(rule.verdict in CHANGES.values() for rule in results.rules)
    spent = 0 if has_changed else chance_of_false_change([pair.differences for pair in pairs])
    results.habits = habit_results(habits_in(results, matrix, values), arm_pairs, rules, spent)


def _add_rules_by_part(
    results: Results, values: Sequence[RuleValues], rules: ComparisonRules
) -> None:
    """Two families, so that the many far-fetched pairs do not hide that a part's own rule works."""
    own: list[RulePair] = []
    others: list[RulePair] = []
    for name, part in results.parts.items():
        for rule in values:
            family = own if results.is_in_part(rule.name, name) else others
            family.append(rule.with_part(name, part))
    results.rules = rule_results(own, results, rules)
    results.part_rules = rule_results(others, results, rules)


def _can_test_claim(results: Results, headline: MetricValues) -> bool:
    claimed = set(results.analysis.claim)
    names = {arm.arm for arm in results.arms}
    return bool(claimed) and claimed <= names and bool(headline.arms)


def _add_arm_means(
    results: Results,
    matrix: TrialMatrix,
    values: Mapping[str, MetricValues],
    headline: MetricValues,
) -> None:
    units = results.units
    suites = {units.get(t.task, t.task): t.suite or "default" for t in matrix.graded}
    rates = headline.by_unit(units)
    per_pass = costs_per_pass(matrix.graded, units)
    for arm in results.arms:
        _add_rates(arm, rates, suites)
        arm.cost_per_pass_usd = per_pass.get(arm.arm)

    for name, metric_values in values.items():
        if metric_values.metric.has_own_fields or metric_values.metric.is_judged:
            continue
        means = ArmMeans.of(metric_values, units).by_arm
        for arm in results.arms:
            if arm.arm in means:
                arm.metrics[name] = means[arm.arm]


def _add_rates(arm: ArmSummary, rates: MetricValues, suites: Mapping[str, str]) -> None:
    by_suite = defaultdict(list)
    for task, share in zip(rates.tasks, rates.totals(arm.arm).means.tolist(), strict=True):
        if not math.isnan(share):
            by_suite[suites[task]].append(share)
    if not by_suite:
        return
    arm.suites = {suite: wilson(shares) for suite, shares in sorted(by_suite.items())}
    arm.micro = wilson(list(chain.from_iterable(by_suite.values())))
    arm.macro = mean_of_rates(list(arm.suites.values()))


def _tasks_always_at(values: MetricValues, share: int) -> list[str]:
    """In every arm. Such a task cannot tell the arms apart."""
    if not values.arms:
        return []
    is_always = np.all([totals.means == share for totals in values.arms.values()], axis=0)
    return list(compress(values.tasks, is_always))
