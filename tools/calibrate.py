"""Simulated studies with a known truth, judged by the real rule. Exits 1 if it errs too often."""

import argparse
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from armslength.analysis.estimates import ComparisonRules, CountEstimate
from armslength.analysis.intervals import ALPHA, padded_interval
from armslength.analysis.looks import Look, plan_looks
from armslength.analysis.power import PowerQuestion, tasks_until_decided
from armslength.analysis.ratios import Ratio
from armslength.analysis.significance import Floats
from armslength.metrics.table import METRICS
from armslength.results.figures import Comparison
from armslength.results.records import Results
from error_rates import covers, errs_too_often, judge, slack
from growing_runs import focus, top_ups
from rule_worlds import RuleWorld
from scipy.special import stdtrit

Random = np.random.Generator
Effect = Callable[[Floats, Random], Floats]  # from the control's chances of a pass to the arm's
DIFFICULTIES = {"middling": (2, 2), "all or nothing": (0.35, 0.35), "near the ceiling": (19, 1)}
EFFECTS: dict[str, Effect] = {
    "none": lambda p, random: p,
    "a lift": lambda p, random: np.minimum(p + 0.1, 1),
    "one in eight wrecked": lambda p, random: p * (random.random(p.shape) > 1 / 8),
    "half helped, half hurt": lambda p, random: (
        p + random.choice([-1, 1], p.shape) * np.minimum(np.minimum(p, 1 - p), 0.3)
    ),
}
ZERO_ON_AVERAGE = ("none", "half helped, half hurt")
SIZES = list(product((6, 12, 30, 100, 300), (1, 3, 10)))
SMALL = 60  # tasks. With fewer, the interval's padding leaves little to save at the planned effect
# Difficulty, repeats and the planned effect in points.
STOPPING = [
    ("middling", 3, 10),
    ("middling", 1, 15),
    ("middling", 10, 10),
    ("all or nothing", 3, 10),
    ("near the ceiling", 3, 5),
]

# The noise of a trial's cost in the arm and in the control, as the SD of its logarithm.
NOISES = [(0.3, 0.3), (0.6, 0.6), (0.6, 0.1), (0.9, 0.3), (1.2, 0.1)]
TASK_SPREADS = (0, 1)  # the same for the tasks' sizes
# The chance that a trial of the arm runs away, and how many times as much it then costs.
RUNAWAYS = [(0.1, 5), (0.05, 10)]
RATIO_SIZES = list(product((6, 12, 30, 100, 300), (1, 3)))
DEARER = 1.5

# A rule for each verdict, with its rates in the control and in the arm, and nine that do nothing.
PLANTED = {"works": (0.1, 0.9), "kept_anyway": (0.97, 0.97), "ignored": (0.1, 0.1)}
IDLE_RULE = (0.5, 0.5)  # the rate at which chance differences are largest
TWELVE_RULES = [*PLANTED.values(), *[IDLE_RULE] * 9]
IDENTICAL_ARMS = [
    RuleWorld([IDLE_RULE] * rules, tasks, repeats, arms, comes_up, by_task=False)
    for tasks, repeats, arms, rules, comes_up in [
        (30, 1, 2, 12, 0.6),
        (7, 1, 2, 0, 1),
        (7, 5, 2, 1, 1),
        (12, 3, 3, 3, 1),
        (30, 1, 2, 0, 1),
        (30, 3, 2, 12, 0.6),
        (30, 5, 3, 12, 0.6),
        (100, 1, 2, 12, 0.6),
        (100, 3, 3, 0, 1),
        (100, 3, 2, 1, 0.6),
        (100, 5, 3, 12, 0.6),
    ]
]


@dataclass(frozen=True)
class World:
    """How hard the tasks are, and what the arm does to their chances of a pass."""

    difficulty: str
    effect: Effect

    def chances(self, random: Random, *shape: int) -> tuple[Floats, Floats]:
        control = random.beta(*DIFFICULTIES[self.difficulty], shape)
        return self.effect(control, random), control

    def shares(self, random: Random, repeats: int, *shape: int) -> Floats:
        """The arm's and the control's share of passes on each task."""
        return random.binomial(repeats, np.array(self.chances(random, *shape))) / repeats


@dataclass(frozen=True)
class CostWorld:
    """On every task, both arms have the same expected cost."""

    noises: tuple[float, float]
    task_spread: float = 0
    runaway: tuple[float, float] = (0, 1)

    def costs(self, random: Random, repeats: int, *shape: int) -> tuple[Floats, Floats]:
        """The arm's and the control's mean cost on each task."""
        sizes = random.lognormal(0, self.task_spread, shape)
        arm, control = (random.lognormal(-sd * sd / 2, sd, (repeats, *shape)) for sd in self.noises)
        chance, times = self.runaway
        if chance:
            arm *= np.where(random.random(arm.shape) < chance, times, 1)
            arm /= 1 + chance * (times - 1)
        return sizes * arm.mean(0), sizes * control.mean(0)


@dataclass(frozen=True)
class CountWorld:
    """Poisson counts, whose rate varies by task and by trial. Spreads are SDs of logarithms."""

    mean: float  # in the control
    task_spread: float = 0.5
    noises: tuple[float, float] = (0.3, 0.3)  # in the arm and in the control

    def counts(self, random: Random, times: float, repeats: int, *shape: int) -> list[Floats]:
        """The arm's and the control's mean count on each task. The arm has `times` as many."""
        sizes = self.mean * random.lognormal(-(self.task_spread**2) / 2, self.task_spread, shape)
        means = []
        for factor, sd in zip((times, 1), self.noises, strict=True):
            rates = factor * sizes * random.lognormal(-sd * sd / 2, sd, (repeats, *shape))
            means.append(random.poisson(rates).mean(0))
        return means


COUNT_WORLDS = [
    CountWorld(0.1),
    CountWorld(1),
    CountWorld(10),
    CountWorld(100, task_spread=1),
    CountWorld(100, noises=(0.9, 0.3)),
]


def share_with(verdicts: tuple[str, ...], comparisons: list[Comparison]) -> float:
    return float(np.mean([each.verdict in verdicts for each in comparisons]))


def true_effects(random: Random, tasks: int) -> dict[tuple[str, str], float]:
    """By difficulty and effect, from this many simulated tasks."""
    truths = {}
    for difficulty, name in product(DIFFICULTIES, EFFECTS):
        arm, control = World(difficulty, EFFECTS[name]).chances(random, tasks)
        truths[difficulty, name] = 0 if name in ZERO_ON_AVERAGE else float((arm - control).mean())
    return truths


def fixed_size(studies: int, faults: list[str]) -> Iterator[str]:
    yield "| Tasks x repeats | False winners | False `equivalent` | Coverage | Width | Against t |"
    yield "|---|---|---|---|---|---|"
    random = np.random.default_rng(1)
    truths = true_effects(random, 100 * studies)
    for tasks, repeats in SIZES:
        winners = []
        equivalents = []
        coverages = []
        for (difficulty, name), truth in truths.items():
            arm, control = World(difficulty, EFFECTS[name]).shares(random, repeats, studies, tasks)
            differences = arm - control
            low, high = padded_interval(tasks, differences.sum(1), (differences**2).sum(1))
            # Only a study whose interval is on a wrong side of 0 can name a false winner.
            suspects = np.flatnonzero(((low > 0) & (truth <= 0)) | ((high < 0) & (truth >= 0)))
            verdicts = [judge(arm[i], control[i], ComparisonRules()).verdict for i in suspects]
            winners.append(sum(each in ("helps", "hurts") for each in verdicts) / studies)
            # With the margin at the true effect, where this error is likeliest.
            equivalents.append(np.mean((-abs(truth) < low) & (high < abs(truth))))
            coverages.append(np.mean((low <= truth) & (truth <= high)))
            if (difficulty, name) == ("middling", "none"):
                width = (np.minimum(high, 1) - np.maximum(low, -1)).mean()
                plain = stdtrit(tasks - 1, 0.975) * differences.std(1, ddof=1) / math.sqrt(tasks)
                against_t = width / (2 * plain.mean())
        row = (
            f"| {tasks} x {repeats} | {max(winners):.1%} | {max(equivalents):.1%} "
            f"| {min(coverages):.1%} | {100 * width:.0f} | {against_t:.2f} |"
        )
        is_too_wide = (tasks, repeats) == (30, 3) and against_t > 1.15
        if errs_too_often(winners + equivalents, coverages, studies) or is_too_wide:
            faults.append(row)
        yield row


def ratios(studies: int, sizes: list[tuple[int, int]], faults: list[str]) -> Iterator[str]:
    """By the interval and its p alone. The sign-flip test is slow, and only removes winners."""
    yield (
        "| Tasks x repeats | False winners | Same, among 4 arms | False `equivalent` | Coverage "
        "| Interval | Finds 1.5x | False winners with runaways: 5x, 10x |"
    )
    yield "|---|---|---|---|---|---|---|---|"
    random = np.random.default_rng(3)
    for tasks, repeats in sizes:
        winners, holm_winners, equivalents, coverages = [], [], [], []
        for noises, spread in product(NOISES, TASK_SPREADS):
            found = Ratio.of(*CostWorld(noises, spread).costs(random, repeats, studies, tasks))
            low, high = found.interval()
            winners.append(np.mean(found.p() <= ALPHA))
            holm_winners.append(min(3 * np.mean(3 * found.p() <= ALPHA), 1))  # by the union bound
            coverages.append(np.mean((low <= 0) & (0 <= high)))
            for truth in (1.05, 1.25):  # with the margin at the true ratio
                low, high = replace(found, log=found.log + math.log(truth)).interval()
                equivalents.append(np.mean((math.log(2 - truth) < low) & (high < math.log(truth))))
        arm, control = CostWorld(NOISES[0], 0.5).costs(random, repeats, studies, tasks)
        low, high = Ratio.of(arm, control).interval()
        reach = math.exp(np.median(high - low) / 2)
        dearer = [
            judge(DEARER * arm[i], control[i], ComparisonRules(), METRICS["cost"])
            for i in range(studies // 20)
        ]
        power = np.mean([each.verdict == "hurts" for each in dearer])
        fooled = []
        for runaway in RUNAWAYS:
            world = CostWorld(NOISES[0], 0.5, runaway)
            found = Ratio.of(*world.costs(random, repeats, studies, tasks))
            fooled.append(f"{np.mean(found.p() <= ALPHA):.0%}")
        row = (
            f"| {tasks} x {repeats} | {max(winners):.1%} | {max(holm_winners):.1%} "
            f"| {max(equivalents):.1%} | {min(coverages):.1%} | {1 / reach:.2f}x to {reach:.2f}x "
            f"| {power:.0%} | {', '.join(fooled)} |"
        )
        if (
            errs_too_often(winners + equivalents, coverages, studies)
            or max(holm_winners) > 0.05 + 3 * slack(0.05 / 3, studies)
            or ((tasks, repeats) == (30, 3) and power < 0.9)
        ):
            faults.append(row)
        yield row


def counts(studies: int, sizes: list[tuple[int, int]], faults: list[str]) -> Iterator[str]:
    """Coverage is of the true mean difference, which is 0 or half the control's mean."""
    yield "| Tasks x repeats | False winners | Coverage | Finds 15 against 10 |"
    yield "|---|---|---|---|"
    random = np.random.default_rng(4)
    rules = ComparisonRules()
    for tasks, repeats in sizes:
        winners = []
        coverages = []
        for world, times in product(COUNT_WORLDS, (1, 1.5)):
            arm, control = world.counts(random, times, repeats, studies, tasks)
            truth = (times - 1) * world.mean
            found = [CountEstimate(a, c, rules) for a, c in zip(arm, control, strict=True)]
            coverages.append(np.mean([each.ci[0] <= truth <= each.ci[1] for each in found]))
            if times == 1:
                winners.append(np.mean([each.excludes_zero and each.p <= ALPHA for each in found]))
        arm, control = CountWorld(10).counts(random, 1.5, repeats, studies, tasks)
        found = [CountEstimate(a, c, rules) for a, c in zip(arm, control, strict=True)]
        power = np.mean([each.ci[0] > 0 and each.p <= ALPHA for each in found])
        row = f"| {tasks} x {repeats} | {max(winners):.1%} | {min(coverages):.1%} | {power:.0%} |"
        if errs_too_often(winners, coverages, studies):
            faults.append(row)
        yield row


def rule_verdicts(studies: int, faults: list[str]) -> Iterator[str]:
    yield "| A rule comes up | `works` | `kept_anyway` | `ignored` | Any false change |"
    yield "|---|---|---|---|---|"
    random = np.random.default_rng(5)
    for by_task, label in ((True, "in both arms or neither"), (False, "in each trial by chance")):
        world = RuleWorld(TWELVE_RULES, by_task=by_task)
        verdicts = np.array([verdicts_of(world.run(random)) for _ in range(studies)])
        found = (verdicts[:, : len(PLANTED)] == list(PLANTED)).mean(axis=0)
        wrong = np.isin(verdicts[:, 1:], ("works", "backfires")).any(axis=1).mean()
        row = f"| {label} | {' | '.join(f'{share:.1%}' for share in found)} | {wrong:.1%} |"
        # Where chance decides, only a third of the tasks make a pair, and no power is promised.
        is_weak = by_task and found.min() < 0.9 - slack(0.9, studies)
        if is_weak or wrong > 0.05 + slack(0.05, studies):
            faults.append(row)
        yield row


def verdicts_of(results: Results) -> list[str | None]:
    return [rule.verdict for rule in results.rules]


def false_changes(studies: int, worlds: list[RuleWorld], faults: list[str]) -> Iterator[str]:
    """Then the same with one habit that differs on every task. It must be found."""
    yield "| Tasks x repeats | Arms | Rules | A rule changed | A habit | Either | Finds mypy |"
    yield "|---|---|---|---|---|---|---|"
    for number, world in enumerate(worlds):
        random = np.random.default_rng([6, number])
        changes = []
        for _ in range(studies):
            results = world.run(random)
            by_rule = not {"works", "backfires"}.isdisjoint(verdicts_of(results))
            by_habit = any(habit.differs for habit in results.habits)
            changes.append((by_rule, by_habit, by_rule or by_habit))
        shares = np.mean(changes, axis=0)
        with_mypy = replace(world, runs_mypy=True)
        power = np.mean([finds_mypy(with_mypy.run(random)) for _ in range(studies // 10)])
        row = (
            f"| {world.tasks} x {world.repeats} | {world.arms} | {len(world.rules)} "
            f"| {' | '.join(f'{share:.1%}' for share in shares)} | {power:.0%} |"
        )
        if shares[-1] > 0.05 + slack(0.05, studies) or power < 0.9:
            faults.append(row)
        yield row


def finds_mypy(results: Results) -> bool:
    return {habit.differs for habit in results.habits if habit.subject == "mypy"} == {True}


def until_decided(shares: Floats, looks: list[Look], margin: float) -> Comparison:
    arm, control = shares
    for look in looks:
        tasks = look.tasks[look.number - 1]
        found = judge(arm[:tasks], control[:tasks], ComparisonRules(margin, look))
        if look.reason_to_stop([found]):
            break
    return found


def early_stopping(studies: int, plans: int, faults: list[str]) -> Iterator[str]:
    yield (
        "| Tasks' difficulty, repeats | Planned effect | Tasks: fixed, at most | False winners "
        "| Power | False `equivalent` | Coverage | Trials used: no effect, planned, twice |"
    )
    yield "|---|---|---|---|---|---|---|---|"
    random = np.random.default_rng(2)
    for difficulty, repeats, delta in STOPPING[:plans]:
        planned_world = harm(difficulty, delta)
        sd = 100 * float(np.subtract(*planned_world.shares(random, repeats, 1_000_000)).std())
        fixed = PowerQuestion(sd, delta).tasks_for_verdict() or 0
        sizes = plan_looks(tasks_until_decided(fixed))
        looks = [Look(sizes, number + 1) for number in range(len(sizes))]

        runs = []
        coverages = []
        used = []
        for loss in (0, delta, 2 * delta):
            world = harm(difficulty, loss)
            run = []
            for _ in range(studies):
                run.append(until_decided(world.shares(random, repeats, sizes[-1]), looks, delta))
            runs.append(run)
            coverages.append(np.mean([covers(each, -loss) for each in run]))
            used.append(np.mean([each.tasks for each in run]) / fixed)
        with_no_effect, with_planned_effect, _ = runs
        winners = share_with(("helps", "hurts"), with_no_effect)
        power = share_with(("hurts",), with_planned_effect)
        equivalent = share_with(("equivalent",), with_planned_effect)
        row = (
            f"| {difficulty}, {repeats} | {delta} | {fixed}, {sizes[-1]} | {winners:.1%} "
            f"| {power:.0%} | {equivalent:.1%} | {min(coverages):.1%} "
            f"| {', '.join(f'{share:.2f}' for share in used)} |"
        )
        targets = [0.85, 0.85 if fixed > SMALL else 1, 0.55]
        noise = 3 * 0.3 / math.sqrt(studies)  # a run's size has an SD of about 0.3 of the fixed
        if (
            errs_too_often([winners, equivalent], coverages, studies)
            or power < 0.8 - slack(0.8, studies)
            or np.subtract(used, targets).max() > noise
        ):
            faults.append(row)
        yield row


def harm(difficulty: str, points: float) -> World:
    """A mean loss of this many points, since near the ceiling there is no room for a gain."""
    a, b = DIFFICULTIES[difficulty]
    share = points / 100 * (a + b) / a
    return World(difficulty, lambda p, random: p * (1 - share))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer studies, as the tests run it")
    parser.add_argument(
        "--only",
        choices=("rates", "ratios", "counts", "stopping", "rules", "changes", "focus", "top-ups"),
        help="one of the tables",
    )
    arguments = parser.parse_args()
    faults: list[str] = []
    if arguments.quick:
        tables = {
            "rates": fixed_size(1000, faults),
            "ratios": ratios(1000, RATIO_SIZES[:6], faults),
            "counts": counts(500, RATIO_SIZES[:6], faults),
            "stopping": early_stopping(400, 1, faults),
            "rules": rule_verdicts(50, faults),
            "changes": false_changes(60, IDENTICAL_ARMS[:2], faults),
            "focus": focus(150, 2, faults),
            "top-ups": top_ups(200, 2, faults),
        }
    else:
        tables = {
            "rates": fixed_size(20_000, faults),
            "ratios": ratios(5000, RATIO_SIZES, faults),
            "counts": counts(3000, RATIO_SIZES, faults),
            "stopping": early_stopping(4000, len(STOPPING), faults),
            "rules": rule_verdicts(1000, faults),
            "changes": false_changes(1000, IDENTICAL_ARMS, faults),
            "focus": focus(3000, None, faults),
            "top-ups": top_ups(4000, None, faults),
        }
    if arguments.only:
        tables = {arguments.only: tables[arguments.only]}
    for table in tables.values():
        for row in (*table, ""):
            print(row, flush=True)
    print("\n".join(f"FAILED {row}" for row in faults) or "All is within its limit.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
