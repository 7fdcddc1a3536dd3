"""The paper's tables of figures, as people read them."""

from collections.abc import Iterator

from armslength.metrics.table import METRICS, metric_named
from armslength.report.charts import verdict_label
from armslength.report.numbers import (
    UNKNOWN,
    counted,
    dollars,
    effect,
    figure,
    interval,
    p_value,
)
from armslength.report.paper.readiness import Gate
from armslength.report.paper.sensitivity import Variants, overturned_by
from armslength.report.paper.sheets import Row, Sheet
from armslength.report.sections import verdicts
from armslength.results.figures import ArmSummary, Comparison, Rate
from armslength.results.records import Results
from armslength.study.config import CHECK


def reading(found: Comparison) -> str:
    """Its verdict. A weighting of evidence is worded as the robustness score is."""
    if found.outcome not in (*METRICS, "raw", "correctness") and CHECK not in found.outcome:
        found = found.model_copy(update={"outcome": "robustness"})
    if found.outcome in ("raw", "correctness"):
        found = found.model_copy(update={"outcome": "oracle"})
    if found.rests_on_floor:
        return "inconclusive (tasks at the floor)"
    return verdict_label(found)[0] + (" (missing trials)" if found.withheld else "")


def _passes(arm: ArmSummary) -> str:
    share = f"{figure(arm.oracle_rate, '%')} ({arm.oracle_passed}/{arm.oracle_graded})"
    return share if arm.oracle_graded else UNKNOWN


def _known_columns(rows: list[Row], always: int) -> Sheet:
    """Without columns that are unknown throughout, other than the first few."""
    headings = list(rows[0]) if rows else []
    known = (name for name in headings[always:] if any(row[name] != UNKNOWN for row in rows))
    kept = [*headings[:always], *known]
    return Sheet.of({name: row[name] for name in kept} for row in rows)


def arms(results: Results) -> Sheet:
    rows: list[Row] = [
        {
            "Arm": arm.arm + (" (control)" if arm.arm == results.control else ""),
            "Graded": arm.graded,
            "Missing": arm.missing,
            "Oracle pass": _passes(arm),
            "Public pass": figure(arm.public_rate, "%"),
            "Partial credit": figure(arm.score),
            "Robustness": figure(arm.robustness),
            "Arm-neutral": figure(arm.neutral_robustness),
        }
        for arm in results.arms
    ]
    return _known_columns(rows, 4)


def repeats_and_cost(results: Results) -> Sheet:
    k = results.repeats or 1
    is_floor = results.partly_metered

    def cost(arm: ArmSummary, amount: float | None) -> str:
        return (
            UNKNOWN
            if amount is None
            else ("at least " if arm.arm in is_floor else "") + dollars(amount)
        )

    rows: list[Row] = [
        {
            "Arm": arm.arm,
            "Oracle pass": _passes(arm),
            f"Tasks with {k} graded": repeated.tasks if k > 1 and arm.oracle_graded else UNKNOWN,
            f"pass@{k}": figure(repeated.pass_at_k if k > 1 else None, "%"),
            f"pass^{k}": figure(repeated.pass_all_k if k > 1 else None, "%"),
            "Total cost": cost(arm, arm.cost_usd if arm.graded or arm.cost_usd else None),
            "Cost a trial": cost(arm, arm.trial_cost_usd),
            "Median time": figure(arm.median_seconds, " s"),
        }
        for arm in results.arms
        for repeated in arm.pass_k[-1:]
    ]
    sheet = _known_columns(rows, 2)
    return sheet if sheet and len(sheet.rows[0]) > 2 else Sheet([])


def rates(results: Results) -> Sheet:
    def row(arm: ArmSummary, over: str, rate: Rate) -> Row:
        shown = {"Mean": figure(rate.rate), "95% interval": " to ".join(map(figure, rate.ci))}
        return {"Arm": arm.arm, "Over": over, "Tasks": rate.tasks, **shown}

    rows = []
    for arm in results.arms:
        if arm.micro and arm.macro:
            rows.append(row(arm, "all tasks (micro)", arm.micro))
            if len(arm.suites) > 1:
                rows.append(row(arm, "all suites (macro)", arm.macro))
                rows += [row(arm, f"suite {name}", rate) for name, rate in arm.suites.items()]
    return Sheet(rows)


def _estimate(found: Comparison) -> Row:
    return {
        "Tasks": found.tasks,
        "Effect": effect(found),
        "95% interval": interval(found),
        "Holm p": p_value(found.p_holm) + (" †" if not found.exact else ""),
        "Verdict": reading(found),
    }


def _outcome(found: Comparison) -> str:
    return metric_named(found.outcome).label + " (primary)" * found.primary


def headline_tests(results: Results) -> Sheet:
    return Sheet.of(
        {
            "Arm": found.arm,
            "Outcome": _outcome(found),
            "Higher / lower": f"{found.higher} / {found.lower}",
            "Sign-flip p": p_value(found.p),
            "Sign p": p_value(found.p_sign),
            **_estimate(found),
        }
        for found in verdicts.headlines(results)
    )


def all_outcomes(results: Results) -> Sheet:
    """By pair of arms, so that each score has the raw pass rate above it."""
    order = [arm.arm for arm in results.arms]
    found = [*results.comparisons, *results.other_comparisons]
    found.sort(key=lambda each: (each.control != results.control, order.index(each.arm)))
    return Sheet.of(
        {"Arm": each.arm, "Against": each.control, "Outcome": _outcome(each), **_estimate(each)}
        for each in found
    )


def claimed_order(results: Results) -> Sheet:
    return Sheet.of(
        {
            "Scoring": "raw pass" if test.measure == "raw" else test.measure,
            "Weights": "/".join(f"{points:g}" for _, points in test.weights),
            "Measures": "correctness" if test.about_correctness else "evidence",
            "Means, in the claimed order": ", ".join(map(figure, test.means.values())),
            "Pairs shown": UNKNOWN if test.holds is None else f"{shown} of {len(test.pairs)}",
            "Order": {True: "holds", False: "not shown", None: "not judged"}[test.holds],
        }
        for test in results.claim
        for shown in [sum(pair.verdict == "helps" for pair in test.pairs)]
    )


def variations(variants: Variants) -> Sheet:
    rows: list[Row] = [
        {"Arm": each.arm, "Outcome": _outcome(each), "Variant": name, **_estimate(each)}
        for name, comparisons in variants.items()
        for each in comparisons
    ]
    groups = list(dict.fromkeys((row["Arm"], row["Outcome"]) for row in rows))
    return Sheet(sorted(rows, key=lambda row: groups.index((row["Arm"], row["Outcome"]))))


def claim_matrix(results: Results, variants: Variants, local: Gate) -> Sheet:
    """One row for each sentence of the answer. A rehearsal has none."""
    if results.rehearsal:
        return Sheet([])
    return Sheet.of(
        {
            "Statement": statement,
            "Evidence": evidence,
            "Standing": (
                ("preregistered; the local gate is open" if was_named else "secondary")
                if local.ready
                else "exploratory; the local gate is blocked"
            ),
        }
        for statement, evidence, was_named in _statements(results, variants)
    )


def _statements(results: Results, variants: Variants) -> Iterator[tuple[str, str, bool]]:
    for found in (*verdicts.headlines(results), *verdicts.against_placebo(results)):
        evidence = (
            f"data/comparisons.csv, outcome {found.outcome}: higher on {found.higher} and lower on "
            f"{found.lower} of {counted(found.tasks, 'task')}; "
            f"{verdicts.missing_trials(found, results)}."
        )
        if changes := overturned_by(found, variants):
            evidence += f" The verdict changes in these variants: {'; '.join(changes)}."
        is_named = found.primary and found.arm not in results.generated
        yield verdicts.sentence(found, results), evidence, is_named
    if claim := verdicts.claim_sentence(results):
        ways = f"every pair, under {counted(len(results.claim), 'scoring')}"
        caution = " No correction spans the scorings." if len(results.claim) > 1 else ""
        yield claim, f"data/claimed-order.csv: {ways}.{caution}" if results.claim else "None.", True
    if others := verdicts.side_effects(results):
        yield others, "data/comparisons.csv. No correction spans the outcomes.", False
