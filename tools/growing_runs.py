"""Simulated runs that are focused or topped up, for calibrate.py."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from armslength.analysis.analyse import analysed
from armslength.analysis.estimates import ComparisonRules
from armslength.analysis.focus import MOST_FOCUSED_ROUNDS, next_tasks, rounds_of
from armslength.analysis.intervals import ALPHA, padded_interval
from armslength.analysis.later_looks import LaterLook
from armslength.analysis.looks import Look
from armslength.analysis.shuffles import shuffle_test
from armslength.analysis.significance import Floats
from armslength.results.figures import DECIDED, Comparison
from armslength.results.records import Results
from armslength.results.trial_records import Trial
from error_rates import covers, judge, slack
from scipy.optimize import brentq

Random = np.random.Generator
NEARLY_ALWAYS = 0.98
TOP_UPS = 5
MOST_OVER_TOP_UPS = 0.06


def mostly_at_the_ceiling(random: Random, *shape: int) -> Floats:
    """60% of tasks nearly always pass, 12% nearly always fail, and the rest are middling."""
    kind = random.random(shape)
    chances = np.where(kind < 0.6, NEARLY_ALWAYS, 1 - NEARLY_ALWAYS)
    return np.where(kind < 0.72, chances, random.beta(2, 2, shape))


def middling(random: Random, *shape: int) -> Floats:
    return random.beta(2, 2, shape)


TASKS = {"mostly at the ceiling": mostly_at_the_ceiling, "middling": middling}
GAINS: dict[str, Callable[[Floats, float], Floats]] = {
    "in odds": lambda p, size: 1 / (1 + (1 / p - 1) * np.exp(-size)),
    "in points": lambda p, size: np.minimum(p + size, 1),
}


@dataclass(frozen=True)
class GainWorld:
    """The arm raises every task's odds of a pass, or its chance, by as much as gives this gain."""

    tasks: str
    gain: int = 0  # in points, on average
    shape: str = "in odds"

    @cached_property
    def _size(self) -> float:
        if not self.gain:
            return 0
        control = TASKS[self.tasks](np.random.default_rng(0), 1_000_000)

        def excess(size: float) -> float:
            return float(100 * (GAINS[self.shape](control, size) - control).mean() - self.gain)

        return float(brentq(excess, 0, 10))

    def passes(self, random: Random, tasks: int, repeats: int) -> Floats:
        """By task, repeat and arm. The control is the second arm."""
        control = TASKS[self.tasks](random, tasks)
        chances = np.stack([GAINS[self.shape](control, self._size), control], axis=1)
        return (random.random((tasks, repeats, 2)) < chances[:, None]).astype(float)


CEILING = "mostly at the ceiling"
PROMISED = (GainWorld(CEILING, 11), 30, 120)  # focus must find this three times in four
FOCUS_ROWS = [
    PROMISED,
    (GainWorld(CEILING), 30, 120),
    (GainWorld(CEILING, 6), 30, 120),
    (GainWorld(CEILING, 11, "in points"), 30, 120),
    (GainWorld(CEILING), 15, 120),
    (GainWorld(CEILING, 11), 15, 120),
    (GainWorld(CEILING), 30, 240),
    (GainWorld(CEILING, 6), 30, 240),
    (GainWorld("middling"), 30, 120),
    (GainWorld("middling", 11), 30, 120),
    (GainWorld("middling"), 5, 200),
]


def with_focus(passes: Floats, repeats: list[int], rounds: int) -> list[int]:
    """Each task's repeats, once the real rule has placed this many more."""
    repeats = list(repeats)

    def seen(task: int) -> list[set[float]]:
        return list(map(set, passes[task, : repeats[task]].tolist()))

    tasks = {str(task): rounds_of(seen(task), count - 1) for task, count in enumerate(repeats)}
    while chosen := next_tasks(tasks, rounds):
        rounds -= len(chosen)
        for task in map(int, chosen):
            repeats[task] += 1
            tasks[str(task)] = rounds_of(seen(task), repeats[task] - 1)
    return repeats


def compared(passes: Floats, repeats: list[int], even: int, first: list[int]) -> Comparison:
    """The whole analysis of a run. `first` are the tasks' repeats before any top-up."""
    trials = []
    for task, count in enumerate(repeats):
        for repeat, (side, arm) in product(range(count), enumerate(("arm", "control"))):
            trial = Trial(
                task=str(task),
                arm=arm,
                repeat=repeat + 1,
                status="graded",
                public_pass=None,
                oracle_pass=bool(passes[task, repeat, side]),
                focused=repeat >= even,
                added_later=repeat >= first[task],
            )
            trials.append(trial)
    results = Results(run="simulated", rehearsal=False, control="control", trials=trials)
    return analysed(results).comparisons[0]


def focus(studies: int, rows: int | None, faults: list[str]) -> Iterator[str]:
    """With no gain, how often any verdict comes. With one, how often it is `helps`."""
    yield (
        "| Tasks' difficulty | Tasks, trials | True gain | Across tasks | These tasks "
        "| These, with focus | Coverage: even, with focus |"
    )
    yield "|---|---|---|---|---|---|---|"
    for number, (world, tasks, trials) in enumerate(FOCUS_ROWS[:rows]):
        random = np.random.default_rng([7, number])
        repeats = trials // tasks // 2
        wanted = ("helps",) if world.gain else DECIDED
        outcomes = []
        for _ in range(studies):
            passes = world.passes(random, tasks, MOST_FOCUSED_ROUNDS + 1)
            even = compared(passes, [repeats] * tasks, repeats, [repeats] * tasks)
            placed = with_focus(passes, [1] * tasks, (repeats - 1) * tasks)
            focused = compared(passes, placed, 1, placed)
            verdicts = (even.verdict, even.verdict_on_these_tasks, focused.verdict_on_these_tasks)
            covered = [covers(each, world.gain) for each in (even, focused)]
            outcomes.append([*(verdict in wanted for verdict in verdicts), *covered])
        *found, even_coverage, focused_coverage = np.mean(outcomes, axis=0)
        gain = f"{world.gain}, {world.shape}" if world.gain else "0"
        row = (
            f"| {world.tasks} | {tasks}, {trials} | {gain} "
            f"| {' | '.join(f'{share:.1%}' for share in found)} "
            f"| {even_coverage:.1%}, {focused_coverage:.1%} |"
        )
        is_too_bold = not world.gain and max(found) > ALPHA + slack(ALPHA, studies)
        is_weak = (world, tasks, trials) == PROMISED and found[-1] < 0.75 - slack(0.75, studies)
        misses_often = min(even_coverage, focused_coverage) < 0.93 - slack(0.93, studies)
        if is_too_bold or is_weak or misses_often:
            faults.append(row)
        yield row


# From a run's tasks and repeats, those that it has at each of its six looks.
Growth = Callable[[int, int], list[tuple[int, int]]]
GROWTHS: dict[str, Growth] = {
    "tasks": lambda tasks, repeats: [(tasks * n, repeats) for n in range(1, TOP_UPS + 2)],
    "repeats": lambda tasks, repeats: [(tasks, repeats * n) for n in range(1, TOP_UPS + 2)],
    "each in turn, doubling": lambda tasks, repeats: [
        (tasks * 2 ** ((n + 1) // 2), repeats * 2 ** (n // 2)) for n in range(TOP_UPS + 1)
    ],
}
TOP_UP_ROWS = [
    (difficulty, start, growth)
    for start, difficulty, growth in product([(30, 1), (8, 2), (100, 3)], TASKS, GROWTHS)
]


def _has_verdict_across_tasks(passes: Floats, look: Look | LaterLook) -> bool:
    arm, control = passes.mean(axis=1).T
    if _covers(passes, look, 0):  # then there is none, and judging is slow
        return False
    return judge(arm, control, ComparisonRules(look=look)).verdict in DECIDED


def _covers(passes: Floats, look: Look | LaterLook, truth: float) -> bool:
    differences = np.subtract(*passes.mean(axis=1).T)
    squares = np.square(differences).sum()
    low, high = padded_interval(len(differences), differences.sum(), squares, look.alpha)
    return bool(low <= truth <= high)


def _has_verdict_on_these_tasks(passes: Floats, look: Look | LaterLook) -> bool:
    tasks, repeats, _ = passes.shape
    total = np.subtract(*passes.sum(axis=(0, 1)))
    variance = 2 * repeats * passes.reshape(tasks, -1).var(axis=1, ddof=1).sum()
    if total**2 <= 2.5 * variance:  # far from any verdict, and shuffling is slow
        return False
    is_arm = np.tile([True, False], tasks * repeats)
    found = shuffle_test(passes.ravel(), is_arm, np.repeat(np.arange(tasks), 2 * repeats))
    return look.corrected(found.p) <= ALPHA


def _focused_top_ups(random: Random, difficulty: str, tasks: int) -> bool:
    """Whether a focused run of identical arms gets a verdict on these tasks at any look."""
    passes = GainWorld(difficulty).passes(random, tasks, MOST_FOCUSED_ROUNDS + 1)
    first = repeats = with_focus(passes, [1] * tasks, tasks)
    for _ in range(TOP_UPS + 1):
        pairs = np.concatenate([passes[task, :count] for task, count in enumerate(repeats)])
        differences = np.subtract(*pairs.T)
        is_near = differences.sum() ** 2 > 2.5 * np.abs(differences).sum()
        if is_near and compared(passes, repeats, 1, first).verdict_on_these_tasks in DECIDED:
            return True
        repeats = with_focus(passes, repeats, tasks)
    return False


def top_ups(studies: int, rows: int | None, faults: list[str]) -> Iterator[str]:
    """A user who tops up five times, and stops at the first verdict."""
    yield (
        "| Tasks' difficulty | First tasks x repeats | Top-ups add | False winners across tasks "
        "| On these tasks | Across tasks, uncorrected | All six intervals cover |"
    )
    yield "|---|---|---|---|---|---|---|"
    limit = MOST_OVER_TOP_UPS + slack(MOST_OVER_TOP_UPS, studies)
    for number, (difficulty, start, growth) in enumerate(TOP_UP_ROWS[:rows]):
        random = np.random.default_rng([8, number])
        sizes = GROWTHS[growth](*start)
        looks: list[Look | LaterLook] = [Look()]
        looks += [LaterLook(math.prod(size) / math.prod(start)) for size in sizes[1:]]
        steps = list(zip([np.s_[:tasks, :repeats] for tasks, repeats in sizes], looks, strict=True))
        identical, better = GainWorld(difficulty), GainWorld(difficulty, 6)
        outcomes = []
        for _ in range(studies):
            alike, gained = (world.passes(random, *sizes[-1]) for world in (identical, better))
            outcomes.append(
                [
                    any(_has_verdict_across_tasks(alike[part], look) for part, look in steps),
                    any(_has_verdict_on_these_tasks(alike[part], look) for part, look in steps),
                    any(_has_verdict_across_tasks(alike[part], Look()) for part, _ in steps),
                    all(_covers(gained[part], look, better.gain / 100) for part, look in steps),
                ]
            )
        shares = np.mean(outcomes, axis=0)
        row = (
            f"| {difficulty} | {start[0]} x {start[1]} | {growth} "
            f"| {' | '.join(f'{share:.1%}' for share in shares)} |"
        )
        if max(shares[:2]) > limit or shares[-1] < 0.93 - slack(0.93, studies):
            faults.append(row)
        yield row
    for number, difficulty in enumerate(list(TASKS)[:rows]):
        random = np.random.default_rng([9, number])
        share = np.mean([_focused_top_ups(random, difficulty, 30) for _ in range(studies)])
        row = f"| {difficulty} | 30 x 2, focused | focused repeats | | {share:.1%} | | |"
        if share > limit:
            faults.append(row)
        yield row
