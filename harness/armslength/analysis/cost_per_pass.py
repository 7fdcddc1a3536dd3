"""What an arm pays for each task that it passes, its failures included."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean

from armslength.metrics.cost import compared_cost
from armslength.results.trial_records import Trial


def costs_per_pass(graded: Iterable[Trial], units: Mapping[str, str]) -> dict[str, float]:
    """By arm. One that passed nothing, or has a trial of unknown cost, is left out.

    Each task counts once, as in the pass rate.
    """
    by_task: dict[tuple[str, str], list[tuple[float, bool]]] = defaultdict(list)
    unknown = set()
    for trial in graded:
        if trial.oracle_pass is None:
            continue
        cost = compared_cost(trial)
        if not cost:  # 0 is unknown too, as when arms are compared
            unknown.add(trial.arm)
        else:
            by_task[trial.arm, units.get(trial.task, trial.task)].append((cost, trial.oracle_pass))

    dollars: dict[str, float] = defaultdict(float)
    passes: dict[str, float] = defaultdict(float)
    for (arm, _), trials in by_task.items():
        dollars[arm] += fmean([cost for cost, _ in trials])
        passes[arm] += fmean([passed for _, passed in trials])
    known = [arm for arm in dollars if arm not in unknown and passes[arm]]
    return {arm: round(dollars[arm] / passes[arm], 10) for arm in known}
