"""The size of study that a question needs, and what a planned one can show."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from armslength.analysis.power import (
    MOST_TASKS,
    ROOM_FOR_LOOKS,
    PowerQuestion,
    assumed_sd,
    can_decide_these_tasks,
    fewest_tasks,
    tasks_until_decided,
)
from armslength.errors import InputError
from armslength.metrics.table import metric_named
from armslength.report.numbers import counted, dollars
from armslength.report.pilot import pilot_question, trial_cost, usual_repeats
from armslength.report.sections.without_oracle import NO_VERDICT_AHEAD
from armslength.results.records import Results
from armslength.run.planning.plan import Plan
from armslength.study.config import Analysis

SPEND_ANYWAY = "This run can reach no verdict on how the arms differ. Pay for it all the same?"


@dataclass(frozen=True)
class Size:
    """The answer of `armslength power`, as its JSON gives it."""

    sd: float
    delta: float
    power: float
    arms: int
    repeats: int
    tasks: int  # by the usual normal approximation
    tasks_for_verdict: int
    tasks_until_decided: int
    trials: int
    cost_usd: float | None


def size_study(
    pilot: Results | None,
    sd: float | None = None,
    delta: float | None = None,
    power: float = 0.8,
    arms: int | None = None,
    repeats: int | None = None,
    cost: float | None = None,
) -> Size:
    """What is not given is the pilot's."""
    if pilot:
        if sd is None:
            sd = _pilot_sd(pilot, repeats)
        if delta is None:
            delta = pilot.analysis.margin
        if cost is None:
            cost = trial_cost(pilot)
        arms = arms or max(len(pilot.arms), 2)
        repeats = repeats or usual_repeats(pilot)
    assert sd is not None
    if delta is None:
        delta = Analysis().margin
    arms = arms or 2
    repeats = repeats or 1
    question = PowerQuestion(sd=sd, delta=abs(delta), power=power, comparisons=arms - 1)
    _check(question, cost)
    needed = question.tasks_for_verdict()
    if not needed:
        raise InputError(f"That needs over {MOST_TASKS:,} tasks. Raise --delta.")
    trials = needed * arms * repeats
    return Size(
        sd=round(sd, 6),
        delta=question.delta,
        power=power,
        arms=arms,
        repeats=repeats,
        tasks=question.normal_tasks(),
        tasks_for_verdict=needed,
        tasks_until_decided=tasks_until_decided(needed),
        trials=trials,
        cost_usd=None if cost is None else round(trials * cost, 2),
    )


def _pilot_sd(pilot: Results, repeats: int | None) -> float:
    if pilot.is_excluded:
        raise InputError(f"study.toml excludes {pilot.run}. Name another pilot, or give --sd.")
    if pilot.lacks_oracle and not pilot.primary:
        raise InputError(f"{pilot.run} has no oracle, and so no pass rate to plan for. Give --sd.")
    if metric_named(pilot.analysis.primary).scale == "ratio":
        raise InputError(
            f"The primary outcome of {pilot.run} is a ratio, and `armslength summarize` says how "
            "many tasks that needs. To plan for its pass rate, give --sd."
        )
    if pilot.rehearsal:
        raise InputError(
            f"{pilot.run} is a rehearsal, so it cannot show how real trials vary. Give --sd."
        )
    question = pilot_question(pilot)
    if not question:
        raise InputError(f"{pilot.run} has no two arms with two tasks in common. Give --sd.")
    if repeats not in (None, usual_repeats(pilot)):
        raise InputError(
            f"{pilot.run} had {counted(usual_repeats(pilot), 'repeat')}, and cannot show how "
            "another number would vary. Leave out --repeat, or give --sd too."
        )
    return question.sd


def _check(question: PowerQuestion, cost: float | None) -> None:
    if not 0.05 < question.power <= 0.999:
        raise InputError(f"--power is {question.power:g}. Give a fraction, such as 0.8.")
    for flag, points in (("--sd", question.sd), ("--delta", question.delta)):
        if not 0.001 <= points <= 100:
            raise InputError(f"{flag} is {points:g}. Give points of pass rate: above 0, up to 100.")
    if max(question.sd, question.delta) < 1:
        raise InputError("--sd and --delta look like fractions. Give points: 20 for 0.2.")
    if not math.isfinite(cost or 0):
        raise InputError(f"--cost is {cost}. Give the dollars for one trial.")


def describe_size(size: Size) -> str:
    price = "" if size.cost_usd is None else f", about {dollars(size.cost_usd)}"
    textbook = f"The usual normal approximation says {size.tasks:,} tasks"
    if size.tasks < size.tasks_for_verdict:
        textbook += ", which is too few for a verdict"
    return (
        f"Run {size.tasks_for_verdict:,} tasks. If the arms really differ by {size.delta:g} "
        f"points, that finds it {100 * size.power:g}% of the time.\n"
        f"With {size.arms} arms and {counted(size.repeats, 'repeat')}, that is "
        f"{size.trials:,} trials{price}.\n"
        f"With --until-decided, have {size.tasks_until_decided:,} tasks ready; it often stops "
        "well before.\n"
        "This assumes that the difference varies from task to task with a standard deviation of "
        f"{size.sd:.3g} points. {textbook}."
    )


class Reach(NamedTuple):
    """What a planned run can show."""

    words: str
    has_too_few_tasks: bool = False  # for a verdict on work like them
    is_futile: bool = False  # it can reach no verdict on anything


def reach(plan: Plan) -> Reach:
    if not plan.comparisons:
        return Reach("No arm runs beside the control, so there will be no verdict.", True, True)
    tasks = plan.units
    fewest = fewest_tasks(plan.comparisons)
    if tasks < fewest:
        return _reach_of_few_tasks(plan, fewest)
    if all(task.config.why_no_oracle for task in plan.compared):
        return Reach(NO_VERDICT_AHEAD)
    if plan.focused_rounds:
        return Reach(
            "Focused repeats count only in the test on these very tasks. Rates, costs and the "
            "verdict on work like them come from the even rounds."
        )
    if plan.looks:  # the right to stop early costs some power
        tasks = max(round(tasks / ROOM_FOR_LOOKS), fewest)
    is_judged = not any(task.has_oracle for task in plan.compared)
    outcome = "wins less losses" if is_judged else "pass rate"
    question = PowerQuestion(assumed_sd(plan.repeats, is_judged), comparisons=plan.comparisons)
    smallest = question.smallest_delta(tasks) or 100
    enough = (
        f"If the arms really differ by {smallest} points of {outcome} or more, this run will show "
        "that about 4 times in 5. It may well miss a smaller difference. To plan a larger run, see "
        f"`armslength power --sd {question.sd:.0f}`."
    )
    return Reach(enough)


def _reach_of_few_tasks(plan: Plan, fewest: int) -> Reach:
    tasks = counted(plan.units, "task")
    needs = f"takes at least {fewest} tasks, however many repeats there are"
    if plan.focused_rounds:
        has_repeats = plan.size // len(plan.arms) >= fewest
    else:
        has_repeats = can_decide_these_tasks(len(plan.compared), plan.repeats, plan.comparisons)
    if has_repeats and any(task.has_oracle for task in plan.compared):
        words = (
            f"{tasks} can reach no verdict on work like them: that {needs}. The repeats can "
            "show a large difference on these very tasks."
        )
        return Reach(words, has_too_few_tasks=True)
    words = f"{tasks} can reach no verdict, even if one arm wins every time. A verdict {needs}."
    return Reach(words, has_too_few_tasks=True, is_futile=True)
