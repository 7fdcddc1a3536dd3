"""The size of study that a question needs, and what a planned one can show."""

import math
from dataclasses import dataclass

from armslength.analysis.power import (
    MOST_TASKS,
    ROOM_FOR_LOOKS,
    PowerQuestion,
    assumed_sd,
    fewest_tasks,
    tasks_until_decided,
)
from armslength.errors import InputError
from armslength.metrics.table import metric_named
from armslength.report.numbers import counted, dollars
from armslength.report.pilot import pilot_question, trial_cost, usual_repeats
from armslength.results.records import Results
from armslength.run.planning.plan import Plan


@dataclass(frozen=True)
class Size:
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
        delta = pilot.analysis.margin if delta is None else delta
        arms = arms or max(len(pilot.arms), 2)
        repeats = repeats or usual_repeats(pilot)
        cost = trial_cost(pilot) if cost is None else cost
    assert sd is not None
    arms, repeats = arms or 2, repeats or 1
    question = PowerQuestion(sd, 5 if delta is None else abs(delta), power, arms - 1)
    _check(question, cost)
    if not (needed := question.tasks_for_verdict()):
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
    if metric_named(pilot.analysis.primary).scale == "ratio":
        raise InputError(
            f"The primary outcome of {pilot.run} is a ratio, which `summarize` sizes. For its pass "
            "rate, give --sd."
        )
    if pilot.rehearsal:
        raise InputError(f"{pilot.run} is a rehearsal, which shows no real noise. Give --sd.")
    if not (question := pilot_question(pilot)):
        raise InputError(f"{pilot.run} has no two arms with two tasks in common. Give --sd.")
    if repeats not in (None, usual_repeats(pilot)):
        raise InputError(
            f"The pilot's noise is that of {counted(usual_repeats(pilot), 'repeat')}. "
            "Leave out --repeat, or give --sd too."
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
    usual = f"The usual normal approximation says {size.tasks:,}"
    return (
        f"To find a difference of {size.delta:g} points {100 * size.power:g}% of the time, where "
        f"tasks' differences have an SD of {size.sd:.3g}, run {size.tasks_for_verdict:,} tasks.\n"
        f"With {size.arms} arms and {counted(size.repeats, 'repeat')}, that is "
        f"{size.trials:,} trials{price}.\n"
        f"With --until-decided, have {size.tasks_until_decided:,} tasks ready; it often stops "
        "well before.\n"
        f"{usual}{', which is too few for a verdict' * (size.tasks < size.tasks_for_verdict)}."
    )


def reach(plan: Plan) -> tuple[str, bool]:
    """What a run of this size can detect, and whether it can reach a verdict at all."""
    tasks, comparisons = plan.units, plan.comparisons
    is_judged = all(task.config.judged for task in plan.compared)
    if not comparisons:
        return "No arm runs beside the control, so there will be no verdict.", False
    if tasks < (fewest := fewest_tasks(comparisons)):
        return (
            f"{counted(tasks, 'task')} can reach no verdict, even if an arm wins them all. "
            f"That takes {fewest}, whatever the repeats.",
            False,
        )
    as_fixed = max(round(tasks / ROOM_FOR_LOOKS), fewest) if plan.looks else tasks
    sd = assumed_sd(plan.repeats, is_judged)
    smallest = PowerQuestion(sd, comparisons=comparisons).smallest_delta(as_fixed) or 100
    return (
        f"The smallest effect that this run will find 4 times in 5 is about {smallest} points of "
        f"{'net wins' if is_judged else 'pass rate'}, if tasks' differences have an SD of "
        f"{sd:.0f}. See `armslength power`.",
        True,
    )
