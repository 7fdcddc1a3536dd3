"""Each verdict in plain words, which claim no more than the verdict does."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from armslength.analysis.intervals import ALPHA
from armslength.analysis.setup_pairs import paired_by_unit
from armslength.analysis.trial_matrix import TrialMatrix
from armslength.metrics.metric import Metric
from armslength.metrics.table import metric_named
from armslength.report.arm_names import ArmNames, Contrast
from armslength.report.numbers import capitalized, counted, effect, interval, p_value
from armslength.report.sections.arm_differences import what_differs
from armslength.report.tables.shown_metrics import has_receipts
from armslength.results.figures import DECIDED, DIFFERENT, ClaimTest, Comparison
from armslength.results.records import Results
from armslength.study.config import CHECK

SIDE_RESULT = "Side result: "
IN_WORK_LIKE_THEM = " in work like these tasks"
ON_THESE_TASKS = "On these very tasks"
NOT_CORRECTNESS = (
    "Robustness also rewards a careful process, so it is no finding about correctness."
)
# Where "the" and the metric's label would not read well.
QUANTITIES = {
    "preference": "how often the judge prefers the output",
    "robustness": "the robustness score",
    "neutral_robustness": "the arm-neutral robustness score",
    "tokens": "the number of tokens",
}


@dataclass(frozen=True)
class Conclusion:
    """What a run found, and the figures behind it."""

    headline: str  # with no full stop
    detail: str = ""
    comparison: Comparison | None = None

    @property
    def text(self) -> str:
        return f"{self.headline}. {self.detail}".strip()


def headlines(results: Results) -> list[Comparison]:
    """The primary comparisons, and the raw pass rate's even if that is not primary."""
    parts = [each for each in results.part_effects if each.primary or each.verdict in DECIDED]
    raw = [each for each in results.comparisons if not each.primary]
    return parts or [*results.primary, *raw]


def checked(results: Results) -> list[Comparison]:
    """On the study's own checks, but for a primary one."""
    return [each for each in _secondary(results) if each.outcome.startswith(CHECK)]


def on_columns(results: Results) -> list[Comparison]:
    """On the columns of a table that the user asked to compare."""
    return [each for each in _secondary(results) if metric_named(each.outcome).is_column]


def against_placebo(results: Results) -> list[Comparison]:
    others = (each for each in results.other_comparisons if each.control != results.control)
    return [each for each in others if each.arm not in results.generated]


def _secondary(results: Results) -> list[Comparison]:
    others = (each for each in results.other_comparisons if not each.primary)
    return [each for each in others if each.control == results.control]


def quantity(outcome: str) -> str:
    """What an arm raises or lowers: "the pass rate"."""
    label = metric_named(outcome).label
    if outcome.startswith(CHECK):
        return f"how often the {label} passes"
    return QUANTITIES.get(outcome, f"the {label}")


def missing_trials(found: Comparison, results: Results) -> str:
    """A graded trial may still lack a cost or a judge's choice. No table calls that one missing."""
    arms = [arm for arm in results.arms if arm.arm in (found.arm, found.control)]
    if len(arms) == 2 and found.missing > sum(arm.missing for arm in arms):
        label = metric_named(found.outcome).label
        return f"{counted(found.missing, 'trial')} with no figure for {label}"
    return counted(found.missing, "missing trial")


def sentence(found: Comparison, results: Results) -> str:
    """The whole finding. One that does not answer the study's question is marked."""
    text = finding(found, results).text
    return text if found.primary else SIDE_RESULT + text


def finding(found: Comparison, results: Results) -> Conclusion:
    sides = ArmNames(results).contrast(found)
    metric = metric_named(found.outcome)
    if found.ci is None:
        headline = f"There is no verdict on {sides.subject}{sides.against}"
        return Conclusion(headline, f"No task has a {metric.label} on both sides.", found)
    details = [_estimate(found, sides, results), _range(found, metric, results)]
    if found.verdict == "inconclusive":
        details += _obstacle(found, results)
    headline = _headline(
        found, sides, results, IN_WORK_LIKE_THEM if found.has_two_questions else ""
    )
    if found.has_two_questions and not results.rehearsal:
        details.append(_about_these_tasks(found))
        if found.verdict_on_these_tasks in DECIDED and found.verdict not in DECIDED:
            headline += f". {ON_THESE_TASKS}, it {_narrow_change(found)}"
    if metric.is_evidence and found.verdict in DECIDED:
        details.append(NOT_CORRECTNESS)
    if found.outcome == "preference" and results.judging:
        if results.judging.judges[0].model_labelled:
            details.append("The choices are model-labelled.")
    if found.primary or found.control != results.control:  # once for each pair of arms
        details.append(what_differs(found, results))
    return Conclusion(headline, " ".join(filter(None, details)), found)


def _narrow_change(found: Comparison) -> str:
    direction = "raises" if found.verdict_on_these_tasks == "helps" else "lowers"
    return f"{direction} {quantity(found.outcome)}"


def _about_these_tasks(found: Comparison) -> str:
    """The narrow question, on which repeats count."""
    narrow = found.these_tasks
    assert narrow
    p = f"p {p_value(narrow.p_holm, '= ')}"
    if narrow.p_holm != narrow.p:
        p += ", allowing for the number of arms"
    if narrow.verdict in DECIDED and found.verdict in DECIDED:
        return f"{ON_THESE_TASKS}, counting every trial, the difference is beyond chance ({p})."
    if narrow.verdict in DECIDED:  # the headline says so
        these = "this task" if found.tasks == 1 else f"these {found.tasks:,} tasks"
        return f"The difference on {these} is beyond chance ({p}), but says nothing of others."
    if narrow.withheld:
        return f"{ON_THESE_TASKS} a difference shows ({p}), but missing trials could overturn it."
    if narrow.p_holm <= ALPHA:
        return f"{ON_THESE_TASKS}, the focused repeats and the even round point opposite ways."
    return f"{ON_THESE_TASKS}, counting every trial, chance cannot be ruled out ({p})."


def _headline(found: Comparison, sides: Contrast, results: Results, scope: str) -> str:
    what = quantity(found.outcome)
    question = f"whether {sides.subject} changes {what}{scope}{sides.against}"
    if found.outcome == "preference":
        ours = f"with {sides.subject}"
        question = f"whether the judge prefers the work done {ours} or {sides.with_control}"
        if found.verdict == "helps":
            return f"The judge prefers the work done {ours} to that done {sides.with_control}"
        if found.verdict == "hurts":
            return f"The judge finds the work done {ours} worse than that done {sides.with_control}"
    if found.verdict is None:
        return f"A rehearsal cannot tell {question}"
    if found.rests_on_floor:
        return f"Too few tasks were solved to tell {question}"
    if found.withheld:
        return f"Too many trials are missing to tell {question}"
    if found.verdict == "inconclusive":
        return f"Too few tasks to tell {question}"
    subject = capitalized(sides.subject)
    if found.verdict == "equivalent":
        margin = _margin(found, results)
        return f"{subject} changes {what}{scope} by less than {margin}, if at all{sides.against}"
    return f"{subject} {_direction(found)} {what}{scope}{sides.against}"


def _direction(found: Comparison) -> str:
    return "raises" if (found.delta or 0) > 0 else "lowers"


def _margin(found: Comparison, results: Results) -> str:
    margin = results.analysis.margin
    return f"{margin:g}%" if found.ratio else f"{margin:g} points"


def _estimate(found: Comparison, sides: Contrast, results: Results) -> str:
    tasks = counted(found.tasks, "task")
    if found.unpaired:
        tasks = f"the {tasks} with a result on both sides"
    metric = metric_named(found.outcome)
    with_arm = capitalized(sides.with_arm)
    if found.ratio:
        return f"{with_arm}, {effect(found)} as much as {sides.with_control}, on {tasks}."
    if found.outcome == "preference":
        scale = "With 100 points for a win, 0 for a tie and -100 for a loss"
        return f"{scale}, it scores {effect(found)} on average, on {tasks}."
    if metric.scale != "share" or metric.is_judged or found.arm in results.parts:
        return f"The difference is {effect(found)} {metric.unit}, on {tasks}."
    rates = paired_rates(found, results)
    digits = 0 if _can_round_rates(*rates) else 1
    unit = " points" if metric.is_evidence else "%"
    ours, theirs = (f"{rate:.{digits}f}{unit}" for rate in rates)
    return f"{with_arm} {ours}, {sides.with_control} {theirs}, on {tasks}."


def paired_rates(found: Comparison, results: Results) -> tuple[float, float]:
    """The two percentages whose difference the verdict is about: means over the paired tasks."""
    if found in results.comparisons and not (found.unpaired or results.setups):
        means = {arm.arm: arm.micro.rate for arm in results.arms if arm.micro}
        return means[found.arm], means[found.control]
    values = TrialMatrix(results).read(metric_named(found.outcome))
    pair = (found.arm, found.control)
    values = paired_by_unit(values, [pair], results.units, bool(results.setups))
    ours = values.totals(found.arm, found.control)
    theirs = values.totals(found.control, found.arm)
    paired = ~np.isnan(ours.means - theirs.means)
    return 100 * float(ours.means[paired].mean()), 100 * float(theirs.means[paired].mean())


def _can_round_rates(ours: float, theirs: float) -> bool:
    """Not if that would hide much of their difference, or turn "nearly all" into "all"."""
    if 1e-6 < abs(ours - theirs) < 5:
        return False
    return not any(1e-6 < rate < 1 or 99 < rate < 100 - 1e-6 for rate in (ours, theirs))


def _range(found: Comparison, metric: Metric, results: Results) -> str:
    assert found.ci
    if found.ratio:
        return f"The true ratio could be from {interval(found)} (95% interval)."
    # An end keeps its decimals wherever they could decide the verdict.
    is_wide = all(abs(end) > results.analysis.margin + 1 for end in found.ci)
    if is_wide and metric.scale == "share":
        ends = " to ".join(f"{end:+.0f}" for end in found.ci)
    else:
        ends = interval(found)
    return f"The true difference could be from {ends} {metric.unit} (95% interval)."


def _obstacle(found: Comparison, results: Results) -> list[str]:
    """Why there is no verdict, where the interval alone would suggest one."""
    assert found.ci
    low, high = found.ci
    if found.rests_on_floor or found.at_floor == found.tasks:
        failed = counted(found.at_floor, "task")
        return [f"But {failed} that both sides fail could not have shown a loss."]
    if found.withheld:
        if found.withheld == "equivalent":
            seen = f"a change of less than {_margin(found, results)}"
        else:
            seen = f"that it {_direction(found)} {quantity(found.outcome)}"
        gaps = missing_trials(found, results) if found.missing else "other arms' missing trials"
        return [f"The graded trials suggest {seen}, but {gaps} could overturn that."]
    if (low > 0 or high < 0) and (found.p_holm or 0) > ALPHA:
        p = p_value(found.p_holm, "= ")
        return [f"A stricter test cannot yet rule out chance (p {p}; a verdict needs {ALPHA:g})."]
    return []


def side_effects(results: Results) -> str | None:
    """The secondary outcomes that differ."""
    names = ArmNames(results)
    by_arm: dict[str, list[Comparison]] = {}
    for found in _secondary(results):
        if found.verdict in DIFFERENT and _is_news(found, results):
            by_arm.setdefault(found.arm, []).append(found)
    if not by_arm:
        return None
    sentences = []
    has_evidence_score = False
    for changes in by_arm.values():
        sides = names.contrast(changes[0])
        sentences.append(f"{capitalized(sides.subject)} {_changes(changes)}{sides.against}.")
        has_evidence_score |= any(metric_named(each.outcome).is_evidence for each in changes)
    if has_evidence_score:
        sentences.append(NOT_CORRECTNESS)
    return SIDE_RESULT + " ".join(sentences)


def _is_news(found: Comparison, results: Results) -> bool:
    """Checks, columns and explained costs have their own sentences. Some repeat the pass rate."""
    if found.outcome.startswith(CHECK) or metric_named(found.outcome).is_column:
        return False
    explained = {each.outcome for each in results.breakdowns if each.arm == found.arm}
    if found.outcome in explained or (found.outcome == "tokens" and "cost" in explained):
        return False
    if found.outcome == "score":
        raw = {each.arm: each.delta for each in results.comparisons}
        return found.delta != raw[found.arm]
    return has_receipts(results) or not metric_named(found.outcome).is_evidence


def _changes(changes: Sequence[Comparison]) -> str:
    """Such as "raises the cost (1.20x on average) and the time (1.10x on average)"."""
    by_direction: dict[str, list[str]] = {}
    for found in changes:
        size = f"{effect(found)} {metric_named(found.outcome).unit}"
        by_direction.setdefault(_direction(found), []).append(f"{quantity(found.outcome)} ({size})")
    clauses = []
    for direction, (*others, last) in by_direction.items():
        listed = f"{', '.join(others)} and {last}" if others else last
        clauses.append(f"{direction} {listed}")
    return ", and ".join(clauses)


def claim_sentence(results: Results) -> str | None:
    if not results.analysis.claim:
        return None
    claim = f"The claimed order, {' < '.join(results.analysis.claim)} (worst first),"
    if not results.claim:
        absent = sorted(set(results.analysis.claim) - {arm.arm for arm in results.arms})
        return f"{claim} is not tested: the run has no arm {', '.join(absent)}."
    if results.rehearsal:
        return f"{claim} is not judged in a rehearsal."
    for pair in results.claim[0].pairs:
        if pair.verdict == "hurts":
            return f"{claim} is contradicted: {pair.arm} does worse than {pair.control}."
    held = [test for test in results.claim if test.holds]
    failed = [test for test in results.claim if not test.holds]
    if len(results.claim) == 1:
        return f"{claim} holds.{_leniency(results)}" if held else f"{claim} is not shown."
    if not held:
        return f"{claim} is not shown under any way of scoring."
    if not any(test.about_correctness for test in held):
        return (
            f"{claim} holds only on the evidence score, which also rewards a careful process "
            f"(scorings: {_scorings(held)}). That does not show better correctness."
        )
    exceptions = f", and not under {_scorings(failed)}" if failed else ""
    return f"{claim} holds under {_scorings(held)}{exceptions}.{_leniency(results)}"


def _leniency(results: Results) -> str:
    """A claim can hold of a pair that has no verdict of its own, since it corrects for fewer."""
    doubted = {each.arm for each in results.comparisons if each.verdict != "helps"}
    for pair in results.claim[0].pairs:
        if pair.arm in doubted and pair.control == results.control and pair.verdict == "helps":
            return " Its Holm correction for several tests spans only its own pairs."
    return ""


def _scorings(tests: Sequence[ClaimTest]) -> str:
    return ", ".join("raw pass" if test.measure == "raw" else test.measure for test in tests)
