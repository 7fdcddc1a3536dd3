"""What a run shows, what it does not, and what to do next, in sentences that all reports share."""

from collections.abc import Iterator, Sequence

from armslength.metrics.table import metric_named
from armslength.report.numbers import counted, effect, interval, p_value
from armslength.report.sections.judged import judged_findings
from armslength.results.figures import DECIDED, DIFFERENT, ClaimTest, Comparison
from armslength.results.records import Results
from armslength.study.config import CHECK


def title(results: Results) -> str:
    kind = "Rehearsal" if results.rehearsal else "Run" if results.setup else "Results"
    name = f"{kind} {results.run}" if len(results.runs) < 2 else counted(len(results.pooled), "run")
    if not (setup := results.setup):
        return name
    parts = (setup.agent_build or "a command agent", setup.model, setup.engine)
    return f"{name} ({', '.join(filter(None, parts))})"


def headlines(results: Results) -> list[Comparison]:
    """The primary comparisons, and the raw pass rate's even if that is not primary."""
    raw = (each for each in results.comparisons if not each.primary)
    parts = [e for e in results.part_effects if e.primary or e.verdict in DECIDED]
    return parts or [*results.primary, *raw]


def missing_trials(found: Comparison, results: Results) -> str:
    """A graded trial may still lack a cost or a judge's choice. No table calls that one missing."""
    arms = [arm for arm in results.arms if arm.arm in (found.arm, found.control)]
    if len(arms) == 2 and found.missing > sum(arm.missing for arm in arms):
        label = metric_named(found.outcome).label
        return f"{counted(found.missing, 'trial')} with no figure for {label}"
    return counted(found.missing, "missing trial")


def sentence(found: Comparison, results: Results) -> str:
    arm, control, label = found.arm, found.control, metric_named(found.outcome).label
    if part := results.parts.get(arm):
        arm = f"'{arm}' ({counted(part.tokens, 'token')})"
    rank = "" if found.primary else "Secondary: "
    if found.ci is None or found.p_holm is None:
        return f"{rank}{arm} has no task with a {label} in common with {control}: no verdict."
    unit = metric_named(found.outcome).unit
    size = f"{label} {effect(found)} {unit} against {control}"
    figures = (
        f"{size} on {counted(found.tasks, 'task')} "
        f"(95% interval {interval(found)}, Holm p {p_value(found.p_holm, '= ')})"
    )
    if found.verdict is None:
        return f"{rank}{arm} gets no verdict in a rehearsal: {figures}."
    if found.rests_on_floor:
        return (
            f"{rank}{arm} is inconclusive, since {counted(found.at_floor, 'task')} that both arms "
            f"fail could not have shown a loss: {figures}."
        )
    if found.withheld:
        return (
            f"{rank}{arm} is inconclusive, since {missing_trials(found, results)} could "
            f"overturn '{found.withheld}': {figures}."
            if found.missing
            else f"{rank}{arm} is inconclusive, since other arms' missing trials could overturn "
            f"'{found.withheld}': {figures}."
        )
    if (
        found.outcome == "preference"
        and results.judging
        and results.judging.judges[0].model_labelled
    ):
        figures += ", model-labelled"
    margin = f"{results.analysis.margin:g}{'%' if found.ratio else ' points'}"
    finding = {
        "equivalent": f"is equivalent, to within {margin}",
        "inconclusive": "is inconclusive",
        "higher": "is higher",
        "lower": "is lower",
    }.get(found.verdict, found.verdict)
    if metric_named(found.outcome).is_evidence and found.verdict in DECIDED:
        side = "higher" if found.verdict == "helps" else "lower"
        finding = f"scores {side} on evidence, which is no finding about correctness"
    elif found.ratio and found.verdict in DECIDED:
        finding = f"{found.verdict} on {label}"
    return f"{rank}{arm} {finding}: {figures}."


def side_effects(results: Results) -> str | None:
    """The secondary outcomes that differ. Partial credit is one only where it is not the pass."""
    raw = {each.arm: each.delta for each in results.comparisons}
    by_arm: dict[str, list[str]] = {}
    for each in results.other_comparisons:
        is_new = each.outcome != "score" or each.delta != raw[each.arm]
        is_secondary = each.control == results.control and not each.primary
        if is_new and is_secondary and each not in checked(results) and each.verdict in DIFFERENT:
            by_arm.setdefault(each.arm, []).append(
                f"{metric_named(each.outcome).label} {effect(each)}"
            )
    listed = "; ".join(f"{arm} has {', '.join(found)}" for arm, found in by_arm.items())
    warning = " Robustness is no finding about correctness." if "robustness" in listed else ""
    start = f"Secondary outcomes that differ from {results.control}, on average"
    return f"{start}: {listed}.{warning}" if listed else None


def checked(results: Results) -> list[Comparison]:
    """On the study's own checks, but for a primary one."""
    others = (each for each in results.other_comparisons if not each.primary)
    return [e for e in others if e.outcome.startswith(CHECK) and e.control == results.control]


def against_placebo(results: Results) -> list[Comparison]:
    others = (each for each in results.other_comparisons if each.control != results.control)
    return [each for each in others if each.arm not in results.generated]


def claim_sentence(results: Results) -> str | None:
    if not results.analysis.claim:
        return None
    claim = f"The claim {' < '.join(results.analysis.claim)}"
    if not results.claim:
        absent = sorted(set(results.analysis.claim) - {arm.arm for arm in results.arms})
        return f"{claim} is not tested: the run has no arm {', '.join(absent)}."
    if results.rehearsal:
        return f"{claim} is not judged in a rehearsal."
    if reverse := [pair for pair in results.claim[0].pairs if pair.verdict == "hurts"]:
        return f"{claim} is contradicted: {reverse[0].arm} does worse than {reverse[0].control}."
    held = [test for test in results.claim if test.holds]
    if not held:
        return f"{claim} is not shown{' under any way of scoring' * (len(results.claim) > 1)}."
    doubted = {each.arm for each in results.comparisons if each.verdict != "helps"}
    own_family = (
        " Its Holm correction spans only its own pairs."
        if (
            any(
                pair.arm in doubted and (pair.control, pair.verdict) == (results.control, "helps")
                for pair in results.claim[0].pairs
            )
        )
        else ""
    )
    if len(results.claim) == 1:
        return f"{claim} holds.{own_family}"
    correct = [test for test in held if test.about_correctness]
    weighted = [test for test in held if not test.about_correctness]
    if not correct:
        return (
            f"{claim} holds only on the evidence score, weighted {_names(weighted)}. "
            "That does not show better correctness."
        )
    failed = [test for test in results.claim if not test.holds]
    return (
        f"{claim} holds under {_names(held)}{f', and not under {_names(failed)}' * bool(failed)}."
        + own_family
    )


def _names(tests: Sequence[ClaimTest]) -> str:
    return ", ".join({"raw": "raw pass"}.get(test.measure, test.measure) for test in tests)


def findings(results: Results) -> Iterator[str]:
    """Every sentence of the answer, in order."""
    if results.is_excluded:
        return
    if results.rehearsal:
        yield from judged_findings(results)
        return
    yield from (sentence(found, results) for found in headlines(results))
    if results.parts:  # one mix against another answers nothing
        return
    yield from (sentence(found, results) for found in checked(results))
    yield from judged_findings(results)
    yield from (sentence(found, results) for found in against_placebo(results))
    yield from filter(None, (claim_sentence(results), side_effects(results)))
