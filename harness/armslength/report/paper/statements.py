"""The paper's table of what it states, with the evidence for each statement."""

from collections.abc import Iterator
from typing import NamedTuple

from armslength.analysis.rule_verdicts import CHANGES
from armslength.report.arm_names import ArmNames
from armslength.report.numbers import counted
from armslength.report.paper.readiness import Gate
from armslength.report.paper.sensitivity import Variants, overturned_by
from armslength.report.sections import verdicts
from armslength.report.sections.layer_cost import layer_cost
from armslength.report.sections.rule_words import rule_marks, rule_named, short_title
from armslength.report.tabular import Table
from armslength.results.figures import Comparison
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult


class Statement(NamedTuple):
    """One sentence of the answer."""

    text: str
    evidence: str
    was_planned: bool  # the study named this question before the run


def statements_table(results: Results, variants: Variants, local: Gate) -> Table:
    """A rehearsal has no statements."""
    if results.rehearsal:
        return Table.of([])
    return Table.of(
        {"Statement": each.text, "Evidence": each.evidence, "Standing": _standing(each, local)}
        for each in _statements(results, variants)
    )


def _standing(statement: Statement, local: Gate) -> str:
    if not local.ready:
        return "exploratory; the local gate is blocked"
    return "preregistered; the local gate is open" if statement.was_planned else "secondary"


def _statements(results: Results, variants: Variants) -> Iterator[Statement]:
    for comparison in verdicts.headlines(results):
        yield _verdict_statement(comparison, results, variants)
    if not results.parts:
        for cost in layer_cost(results):
            yield Statement(cost, "data/comparisons.csv and data/results.json.", was_planned=False)
    for comparison in verdicts.against_placebo(results):
        yield _verdict_statement(comparison, results, variants)
    claim = verdicts.claim_sentence(results)
    if claim:
        yield Statement(claim, _claim_evidence(results), was_planned=True)
    side_effects = verdicts.side_effects(results)
    if side_effects:
        evidence = "data/comparisons.csv. No correction is made for the number of outcomes."
        yield Statement(side_effects, evidence, was_planned=False)
    for found in results.rules:
        if found.verdict in CHANGES.values():
            yield _rule_statement(found, results)


def _verdict_statement(comparison: Comparison, results: Results, variants: Variants) -> Statement:
    return Statement(
        text=verdicts.sentence(comparison, results),
        evidence=_comparison_evidence(comparison, results, variants),
        was_planned=comparison.primary and comparison.arm not in results.generated,
    )


def _rule_statement(found: RuleResult, results: Results) -> Statement:
    sides = ArmNames(results).contrast(found)
    direction = "more" if found.verdict == "works" else "less"
    title = short_title(rule_named(results, found.name))
    text = f'With {sides.subject}, the agent keeps "{title}" {direction} often{sides.against}.'
    evidence = (
        f"data/rules.csv, rule {found.name}: kept in {found.kept} of {found.applied} trials, "
        f"against {found.control_kept} of {found.control_applied}"
    )
    marks = rule_marks(found, results)
    return Statement(text, f"{'; '.join([evidence, *marks])}.", was_planned=False)


def _comparison_evidence(comparison: Comparison, results: Results, variants: Variants) -> str:
    evidence = (
        f"data/comparisons.csv, outcome {comparison.outcome}: higher on {comparison.higher} and "
        f"lower on {comparison.lower} of {counted(comparison.tasks, 'task')}; "
        f"{verdicts.missing_trials(comparison, results)}."
    )
    changes = overturned_by(comparison, variants)
    if changes:
        evidence += f" The verdict changes in these variants: {'; '.join(changes)}."
    return evidence


def _claim_evidence(results: Results) -> str:
    if not results.claim:
        return "None."
    scorings = counted(len(results.claim), "scoring")
    evidence = f"data/claimed-order.csv: every pair, under {scorings}."
    if len(results.claim) > 1:
        evidence += " No correction is made for their number."
    return evidence
