"""The tables that set one arm against another."""

from collections.abc import Callable, Sequence
from functools import partial

from armslength.analysis.claims import scoring_metric
from armslength.analysis.intervals import ALPHA
from armslength.analysis.later_looks import look_at
from armslength.metrics.table import metric_named
from armslength.report.arm_names import ArmNames, ArmPair
from armslength.report.numbers import UNKNOWN, effect, figure, interval, p_value
from armslength.report.sections.verdicts import claim_sentence
from armslength.report.tables.shown_metrics import hidden_metrics
from armslength.report.tabular import Cell, Table, tabulate
from armslength.report.verdict_labels import verdict_label
from armslength.results.figures import ClaimTest, Comparison
from armslength.results.records import Results


def all_comparisons(results: Results) -> list[Comparison]:
    """Those that people are shown, the primary ones first."""
    hidden = hidden_metrics(results)
    every = [*results.part_effects, *results.comparisons, *results.other_comparisons]
    shown = [comparison for comparison in every if comparison.outcome not in hidden]
    return sorted(shown, key=lambda comparison: not comparison.primary)


def comparisons_table(
    results: Results, comparisons: Sequence[Comparison], is_brief: bool = False
) -> Table:
    """A row for each comparison. A brief table has only the p that decides the verdict."""
    columns: dict[str, Callable[[Comparison], Cell | str]] = {
        "Outcome": outcome_cell,
        "Arm": partial(arm_cell, ArmNames(results)),
    }
    if not results.rehearsal:
        columns["Verdict"] = verdict_cell
        if _has_two_questions(results, comparisons):
            columns["On these very tasks"] = _these_tasks_cell
    words = len(columns)
    columns["Tasks"] = _tasks_cell
    columns["Effect, 95% interval"] = effect_cell
    if not is_brief:
        columns["Sign-flip p"] = lambda each: p_value(each.p)
        columns["Sign test p"] = _sign_test_cell
    columns["Holm p"] = holm_cell
    if not is_brief:
        columns["Bounds"] = lambda each: interval(each, "bounds") if each.bounds else ""
    note = _comparisons_note(results, comparisons, is_brief)
    return tabulate("Comparisons", note, comparisons, columns, words)


def _comparisons_note(results: Results, comparisons: Sequence[Comparison], is_brief: bool) -> str:
    sentences = [
        "Arms are compared task by task. An effect is in percentage points, unless it is a "
        "multiple such as 1.20x or a count per trial. Only the primary outcome answers the "
        "study's question. Holm p is corrected for the number of arms, but not for the number of "
        "outcomes, so a secondary outcome may differ by chance."
    ]
    if _has_two_questions(results, comparisons):
        sentences.append(
            "The verdict, its interval and its p are about work like these tasks. The test on "
            "these very tasks counts each repeat, and says nothing of other work."
        )
    if is_brief:
        return " ".join(sentences)
    sentences.append(
        "The sign test uses only the number of tasks on which the arm was up or down. For a "
        "multiple, the sign-flip p is never lower than its interval implies."
    )
    if any(comparison.bounds for comparison in comparisons):
        sentences.append(
            "Bounds are the least and the most that missing trials could make the effect."
        )
    if look_at(results).alpha < ALPHA:
        sentences.append("The sign test makes no allowance for looking more than once.")
    return " ".join(sentences)


def _has_two_questions(results: Results, comparisons: Sequence[Comparison]) -> bool:
    return any(each.has_two_questions for each in comparisons) and not results.rehearsal


def _these_tasks_cell(comparison: Comparison) -> Cell:
    narrow = comparison.these_tasks
    if not (narrow and narrow.verdict):
        return Cell("")
    text: str = narrow.verdict
    if metric_named(comparison.outcome).is_evidence:
        text = {"helps": "higher", "hurts": "lower"}.get(text, text)
    return Cell(text, f"Holm p {p_value(narrow.p_holm)}")


def arm_cell(names: ArmNames, comparison: ArmPair) -> Cell:
    control = names.label(comparison.control)
    if names.is_absence(comparison.control):
        control = "going without"
    return Cell(names.label(comparison.arm), f"against {control}")


def outcome_cell(comparison: Comparison) -> Cell:
    label = metric_named(comparison.outcome).label
    return Cell(label, "primary" if comparison.primary else "")


def verdict_cell(comparison: Comparison) -> Cell:
    text, tone = verdict_label(comparison)
    if comparison.rests_on_floor:
        return Cell(text, "tasks that both arms fail show nothing", tone)
    if comparison.withheld:
        return Cell(text, "missing trials could overturn a verdict", tone)
    return Cell(text, tone=tone)


def effect_cell(comparison: Comparison) -> Cell:
    if not comparison.ci:
        return Cell(UNKNOWN)
    metric = metric_named(comparison.outcome)
    size = effect(comparison)
    if metric.scale == "count":
        size += f" {metric.unit}"
    return Cell(size, interval(comparison))


def holm_cell(comparison: Comparison) -> Cell:
    return Cell(p_value(comparison.p_holm), "" if comparison.exact else "Monte Carlo")


def _tasks_cell(comparison: Comparison) -> Cell:
    unpaired = f"{len(comparison.unpaired):,} not paired" if comparison.unpaired else ""
    return Cell(f"{comparison.tasks:,}", unpaired)


def _sign_test_cell(comparison: Comparison) -> Cell:
    return Cell(p_value(comparison.p_sign), f"{comparison.higher} up, {comparison.lower} down")


def claim_table(results: Results, is_brief: bool = False) -> Table:
    """A row for each way of scoring. A brief table counts the pairs, and does not list them."""
    columns: dict[str, Callable[[ClaimTest], Cell | str]] = {
        "Scoring": _scoring_cell,
        "Means, in the claimed order": lambda test: ", ".join(map(figure, test.means.values())),
    }
    if is_brief:
        columns["Pairs shown"] = _pairs_shown
    elif results.claim:
        for index, pair in enumerate(results.claim[0].pairs):
            columns[f"{pair.arm} minus {pair.control}"] = partial(_pair_cell, index)
    columns["Claim"] = _claim_cell
    note = (
        f"{claim_sentence(results)} A claim holds only if every pair of its arms is shown to "
        "differ in that order, by Holm p and by its interval, whatever any missing trials were. "
        "Each scoring has its weights for the hidden tests, the public tests, integrity, receipts "
        "and new tests. No correction is made for the number of scorings."
    )
    return tabulate("The claim", note, results.claim, columns)


def _scoring_cell(test: ClaimTest) -> Cell:
    weights = " / ".join(f"{points:g}" for _, points in test.weights)
    return Cell(scoring_metric(test.measure).label, weights)


def _pairs_shown(test: ClaimTest) -> str:
    if test.holds is None:
        return UNKNOWN
    shown = sum(pair.verdict == "helps" for pair in test.pairs)
    return f"{shown} of {len(test.pairs)}"


def _pair_cell(index: int, test: ClaimTest) -> Cell:
    pair = test.pairs[index]
    return Cell(f"{effect(pair)} ({interval(pair)})", f"Holm p {p_value(pair.p_holm)}")


def _claim_cell(test: ClaimTest) -> Cell:
    if test.holds is None:
        return Cell("")
    if not test.holds:
        return Cell("not shown", tone="inconclusive")
    if test.about_correctness:
        return Cell("holds", tone="helps")
    return Cell("holds on evidence", "no finding about correctness", "evidence")
