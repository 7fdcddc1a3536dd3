"""What a run shows, what it does not, and what to do next, in sentences that all reports share."""

import statistics
from collections.abc import Iterator, Sequence

from armslength.analysis.intervals import padded_sd
from armslength.analysis.outcomes import OUTCOMES
from armslength.analysis.power import Question, fewest_tasks
from armslength.report.judged import judged_findings
from armslength.report.numbers import counted, dollars, effect, interval, p_value
from armslength.study.figures import ClaimTest, Comparison
from armslength.study.records import Results

EVIDENCE_SCORES = ("robustness", "neutral_robustness")


def title(results: Results) -> str:
    kind = "Rehearsal" if results.rehearsal else "Run" if results.setup else "Results"
    name = f"{kind} {results.run}" if len(results.runs) < 2 else f"{len(results.runs)} runs"
    if not (setup := results.setup):
        return name
    parts = (setup.agent_build or "a command agent", setup.model, setup.engine)
    return f"{name} ({', '.join(filter(None, parts))})"


def headlines(results: Results) -> list[Comparison]:
    """The primary comparisons, and the raw pass rate's even if that is not primary."""
    return [*results.primary, *(each for each in results.comparisons if not each.primary)]


def sentence(found: Comparison, results: Results) -> str:
    arm, control, label = found.arm, found.control, OUTCOMES[found.outcome].label
    rank = "" if found.primary else "Secondary: "
    if found.ci is None or found.p_holm is None:
        return f"{rank}{arm} has no task with a {label} in common with {control}: no verdict."
    size = f"{label} {effect(found)}{'' if found.ratio else ' points'} against {control}"
    figures = (
        f"{size} on {counted(found.tasks, 'task')} "
        f"(95% interval {interval(found)}, Holm p {p_value(found.p_holm, '= ')})"
    )
    if found.verdict is None:
        return f"{rank}{arm} gets no verdict in a rehearsal: {figures}."
    if found.withheld:
        return (
            f"{rank}{arm} is inconclusive, since {counted(found.missing, 'missing trial')} could "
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
    }.get(found.verdict, found.verdict)
    if found.outcome in EVIDENCE_SCORES and found.verdict in ("helps", "hurts"):
        side = "higher" if found.verdict == "helps" else "lower"
        finding = f"scores {side} on evidence, which is no finding about correctness"
    elif found.ratio and found.verdict in ("helps", "hurts"):
        finding = f"{found.verdict} on {label}"
    return f"{rank}{arm} {finding}: {figures}."


def side_effects(results: Results) -> str | None:
    """The secondary outcomes that differ. Partial credit is one only where it is not the pass."""
    raw = {each.arm: each.delta for each in results.comparisons}
    by_arm: dict[str, list[str]] = {}
    for each in results.other_comparisons:
        is_new = each.outcome != "score" or each.delta != raw[each.arm]
        is_secondary = each.control == results.control and not each.primary
        if is_new and is_secondary and each.verdict in ("helps", "hurts"):
            by_arm.setdefault(each.arm, []).append(f"{OUTCOMES[each.outcome].label} {effect(each)}")
    listed = "; ".join(f"{arm} has {', '.join(found)}" for arm, found in by_arm.items())
    warning = " Robustness is no finding about correctness." * ("robustness" in listed)
    start = f"Secondary outcomes that differ from {results.control}"
    return f"{start}: {listed}.{warning}" if listed else None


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
    held = [test for test in results.claim if test.holds]
    if not held:
        return f"{claim} is not shown{' under any way of scoring' * (len(results.claim) > 1)}."
    if len(results.claim) == 1:
        return f"{claim} holds."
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
    )


def _names(tests: Sequence[ClaimTest]) -> str:
    return ", ".join({"raw": "raw pass"}.get(test.measure, test.measure) for test in tests)


def findings(results: Results) -> Iterator[str]:
    """Every sentence of the answer, in order."""
    if results.rehearsal:
        yield from judged_findings(results)
        return
    yield from (sentence(found, results) for found in headlines(results))
    yield from judged_findings(results)
    yield from (sentence(found, results) for found in against_placebo(results))
    yield from filter(None, (claim_sentence(results), side_effects(results)))


def pilot_question(results: Results) -> Question | None:
    """What this run, taken as a pilot, says of the noise. A ratio has no size in points."""
    wanted = [each for each in results.primary if not each.ratio] or results.comparisons
    if not (spreads := [padded_sd(each) for each in wanted if each.sd is not None]):
        return None
    return Question(max(spreads), results.analysis.margin, comparisons=len(wanted))


def trial_cost(results: Results) -> float | None:
    costs = [arm.trial_cost_usd for arm in results.arms if arm.trial_cost_usd is not None]
    return statistics.fmean(costs) if len(costs) == len(results.arms) and any(costs) else None


def control_differs_from_copy(results: Results) -> bool:
    copies = (each for each in results.primary if results.generated.get(each.arm) == "aa")
    return any(each.verdict in ("helps", "hurts") for each in copies)


def next_step(results: Results) -> str:
    primary = [each for each in results.primary if each.arm not in results.generated]
    verdicts = {each.verdict for each in primary}
    unfinished = results.awaited or any(trial.status == "error" for trial in results.kept)
    if results.is_excluded:
        return "Name a run that is not excluded."
    if results.setup and (unfinished or results.stopped):
        name = results.run if len(results.runs) < 2 else "RUN"
        return f"Finish the run: armslength run --resume {name}"
    if results.is_blind:
        return f"Judge the pairs, then unblind them: armslength judge {results.run}"
    if results.triggers and not results.counted and not results.rehearsal:
        return "Reword the description where it missed or misfired, and try new queries."
    if results.rehearsal:
        return "Add --model for a real run."
    if not primary:
        return f"Run {results.control or 'a control'} and another arm together, to compare them."
    if any(each.withheld or (each.unpaired and each.verdict == "inconclusive") for each in primary):
        return "Fill the gaps: mend what left trials missing, and run those again."
    if control_differs_from_copy(results):
        return "Find what sets the control apart from its copy, and run again."
    if results.is_calibration:
        return "Run the edited layer on tasks that it was not tuned on."
    if helping := [each for each in primary if each.verdict == "helps"]:
        best = max(helping, key=lambda each: abs(each.delta or 0))
        if results.departures:
            return f"Confirm {best.arm} in a run that keeps to its preregistration."
        if best.outcome not in (results.comparisons[0].outcome, "preference"):
            return (
                f"Before you adopt {best.arm}, check that its pass rate's interval is acceptable."
            )
        return f"Adopt {best.arm} for work like these tasks, if the gain is worth its cost."
    if "inconclusive" in verdicts:
        return _more_tasks(results, max(each.tasks for each in primary))
    if "equivalent" in verdicts:
        return f"No arm is better than {results.control} by the margin: choose by cost."
    return f"Keep {results.control}, and read the trials that the other arms lost."


def _more_tasks(results: Results, tasks: int) -> str:
    if tasks and 2 * max(len(results.ceiling), len(results.floor)) > tasks:
        kind = "harder" if len(results.ceiling) > len(results.floor) else "easier"
        return f"Add {kind} tasks: most of these cannot tell the arms apart."
    if not (question := pilot_question(results)) or not (needed := question.tasks_for_verdict()):
        return f"Add tasks: no verdict is possible with under {fewest_tasks(len(results.primary))}."
    if needed <= tasks:
        return "Add tasks: the difference is too near 0, or the margin, for these to settle."
    trials, cost = needed * len(results.arms) * (results.repeats or 1), trial_cost(results)
    price = f", about {dollars(trials * cost)}" if cost else ""
    smallest = question.smallest_delta(tasks)
    reach = f"a difference of about {smallest} points" if smallest else "no difference"
    return (
        f"Add tasks. These {tasks} can reliably show {reach}; one of {question.delta:g} takes "
        f"about {needed:,} tasks ({trials:,} trials{price})."
    )
