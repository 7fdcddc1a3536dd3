"""What to do next."""

import statistics

from armslength.analysis.intervals import padded_sd
from armslength.analysis.power import PowerQuestion, fewest_tasks, tasks_for_ratio
from armslength.analysis.pricing import unevenly_priced_tasks
from armslength.metrics.table import metric_named
from armslength.report.numbers import counted, dollars
from armslength.report.sections.judged import judges_disagree
from armslength.report.sections.verdicts import against_placebo, checked
from armslength.results.figures import DECIDED, Comparison
from armslength.results.records import Results


def pilot_question(results: Results) -> PowerQuestion | None:
    """What this run, taken as a pilot, says of the noise. A ratio has no size in points."""
    wanted = [each for each in results.primary if not each.ratio] or results.comparisons
    if not (spreads := [padded_sd(each) for each in wanted if each.sd is not None]):
        return None
    return PowerQuestion(max(spreads), results.analysis.margin, comparisons=len(wanted))


def usual_repeats(results: Results) -> int:
    """Pooled runs and other people's results may have more on some tasks."""
    cells = {(trial.task, trial.arm) for trial in results.counted}
    return max(round(len(results.counted) / max(len(cells), 1)), 1)


def trial_cost(results: Results) -> float | None:
    costs = [arm.trial_cost_usd for arm in results.arms if arm.trial_cost_usd is not None]
    return statistics.fmean(costs) if len(costs) == len(results.arms) and any(costs) else None


def control_differs_from_copy(results: Results) -> bool:
    copies = (each for each in results.primary if results.generated.get(each.arm) == "aa")
    return any(each.verdict in DECIDED for each in copies)


def next_step(results: Results) -> str:
    primary = [each for each in results.primary if each.arm not in results.generated]
    if step := _unfinished(results) or _unsound(results, primary):
        return step
    if results.parts:
        return "Confirm a trimmed layer on other tasks, as `armslength ablate` does."
    if (lost := [each for each in checked(results) if each.verdict == "hurts"]) and len(
        primary
    ) < 2:
        label = metric_named(lost[0].outcome).label
        return f"Read the trials in which {lost[0].arm} failed the {label}."
    # A change in the pass rate outweighs one in cost or in evidence.
    raw = {each.arm: each.verdict for each in results.comparisons if not each.primary}
    helping = [e for e in primary if e.verdict == "helps" and raw.get(e.arm) != "hurts"]
    if [each.arm for each in helping] == ["forced"] and results.firing:
        return "The skill helps only when it is invoked by name: mend its description."
    if helping:
        return _adopt(max(helping, key=lambda each: abs(each.delta or 0)), results)
    if results.mined and (gained := [each for each in checked(results) if each.verdict == "helps"]):
        if "hurts" not in {each.verdict for each in primary}:
            arm, label = gained[0].arm, metric_named(gained[0].outcome).label
            return f"Keep {arm} for the {label}, if that is worth its cost."
    if better := [each.arm for each in primary if raw.get(each.arm) == "helps"]:
        return f"{better[0]} passed more: confirm that in a run whose primary outcome is 'oracle'."
    verdicts = {each.verdict for each in primary if raw.get(each.arm) != "hurts"}
    label = metric_named(results.analysis.primary).label
    if "inconclusive" in verdicts:
        return _more_tasks(results, primary)
    if "equivalent" in verdicts:
        choice = "pass rate" if primary[0].ratio else "cost"
        if choice == "cost" and any(arm.trial_cost_usd is None for arm in results.arms):
            choice = "cost, once you know each arm's"
        return f"No arm beats {results.control} on {label} by the margin: choose by {choice}."
    fault = "pass rate" if "hurts" in raw.values() else label
    return f"Keep {results.control}, and read the trials in which the others lost on {fault}."


def _unfinished(results: Results) -> str | None:
    has_gaps = results.awaited or any(trial.status == "error" for trial in results.kept)
    if results.is_excluded:
        return "Name a run that is not excluded."
    if results.setup and (has_gaps or results.stopped) and not results.judging:
        name = results.run if len(results.runs) < 2 else "RUN"
        more = " --budget MORE" if "--budget" in (results.stopped or "") else ""
        command = "search" if results.search else "run"
        return f"Finish the run: armslength {command} --resume {name}{more}"
    if results.is_blind:
        return f"Judge the pairs, then unblind them: armslength judge {results.run}"
    if results.rehearsal:
        return "Add --model for a real run."
    if results.triggers and not results.counted:
        return "Reword the description where it missed or misfired, and try new queries."
    return None


def _unsound(results: Results, primary: list[Comparison]) -> str | None:
    if not primary:
        return f"Run {results.control or 'a control'} and another arm together, to compare them."
    outcome = metric_named(results.analysis.primary)
    if _nothing_passed(results, primary):
        return (
            "Every trial failed, or nearly, so these tasks cannot tell the arms apart. Read a few "
            "trials to see whether the set-up works. If it does, add easier tasks."
        )
    if results.analysis.primary == "cost" and unevenly_priced_tasks(results):
        if any(each.verdict == "inconclusive" for each in primary):
            return "Run the arms together, so that their trials are priced alike."
    if outcome.scale == "ratio" and results.complete and not any(each.tasks for each in primary):
        return f"No {outcome.label} is recorded. Run with a --model that has a price."
    if any(each.withheld or (each.unpaired and each.verdict == "inconclusive") for each in primary):
        if results.judging and results.complete and results.kept:
            if all(trial.status == "graded" for trial in results.kept):
                return "Some pairs were not judged, and count as missing. Judge all in a new run."
        return "Fill the gaps: mend what left trials missing, and run those again."
    if judges_disagree(results):
        return "The judges' verdicts differ: read the pairs on which they disagree."
    if control_differs_from_copy(results):
        return "Find what sets the control apart from its copy, and run again."
    if results.is_calibration:
        return "Run the edited layer on tasks that it was not tuned on."
    return None


def _nothing_passed(results: Results, primary: list[Comparison]) -> bool:
    """Then even a lower cost is no reason to choose an arm."""
    if any(each.verdict in DECIDED and each.ratio is None for each in primary):
        return False
    about_work = [each for each in primary if each.ratio is None] or results.comparisons
    paired = [each for each in about_work if each.tasks]
    return bool(paired) and all(each.at_floor == each.tasks for each in paired)


def _adopt(best: Comparison, results: Results) -> str:
    own = (trial for trial in results.counted if trial.arm == best.arm)
    if flagged := sum("tamper" in trial.flags and trial.oracle_pass is True for trial in own):
        trials = counted(flagged, "trial")
        return f"Before you adopt {best.arm}, read its {trials} that passed with a tamper flag."
    if any(each.arm == best.arm and each.verdict != "helps" for each in against_placebo(results)):
        return f"{best.arm} is not shown to beat neutral text: its content may not be the cause."
    if results.departures:
        return f"Confirm {best.arm} in a run that keeps to its preregistration."
    if best.outcome not in (results.comparisons[0].outcome, "preference"):
        return f"Before you adopt {best.arm}, check that its pass rate's interval is acceptable."
    return f"Adopt {best.arm} for work like these tasks, if the gain is worth its cost."


def _more_tasks(results: Results, primary: list[Comparison]) -> str:
    tasks = max(each.tasks for each in primary)
    is_ratio = any(each.ratio for each in primary)
    at_an_end = max(len(results.ceiling), len(results.floor))
    if primary[0].outcome in ("oracle", "score") and 2 * at_an_end > tasks:
        kind = "harder" if len(results.ceiling) > len(results.floor) else "easier"
        return f"Add {kind} tasks: most of these cannot tell the arms apart."
    if padded := [each for each in primary if each.rests_on_floor]:
        return (
            f"Add easier tasks: both arms fail {padded[0].at_floor:,} of these, and the rest are "
            "too few to show the arms equivalent."
        )
    question = pilot_question(results)
    margin = results.analysis.margin
    if is_ratio:
        needed = tasks_for_ratio(max(each.sd or 0 for each in primary), margin, len(primary))
    else:
        needed = question.tasks_for_verdict() if question else None
    if not needed:
        return f"Add tasks: no verdict is possible with under {fewest_tasks(len(results.primary))}."
    if needed <= tasks:
        return "Add tasks: the difference is too near 0, or the margin, for these to settle."
    trials = needed * len(results.arms) * usual_repeats(results)
    cost = trial_cost(results)
    price = f", about {dollars(trials * cost)}" if cost else ""
    size = f"about {needed:,} tasks ({trials:,} trials{price})"
    if is_ratio or not question:
        return f"Add tasks. A difference of {margin:g}% takes {size}."
    smallest = question.smallest_delta(tasks)
    reach = (
        f"can reliably show a difference of about {smallest} points" if smallest else "are too few"
    )
    return f"Add tasks. These {tasks} {reach}; a difference of {margin:g} points takes {size}."
