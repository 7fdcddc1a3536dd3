"""Which tasks get further repeats. The rule cannot see which arm had which outcome."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from armslength.metrics.metric import Metric
from armslength.metrics.table import METRICS, metric_named
from armslength.results.records import Results

MOST_FOCUSED_ROUNDS = 20  # of one task, which is ample for any effect that matters
SHARE_OF_THE_BEST = 2 / 3  # so that a task that varied once by a fluke soon gives way


class TaskRounds(NamedTuple):
    """All that the rule knows of a task. A round is one trial of it in each arm."""

    rounds: int
    mixed: int  # those in which the arms' outcomes were not all the same
    focused: int = 0
    varies: bool = False  # between rounds, if not inside one

    @property
    def room(self) -> int:
        """How many more rounds focus may give it."""
        return max(MOST_FOCUSED_ROUNDS - self.focused, 0) if self.varies else 0

    @property
    def promise(self) -> float:
        """About how likely the next round is to be mixed."""
        return max(self.mixed, self.varies / 2) / (self.rounds + 1)


def rounds_of(outcomes: Sequence[set[float]], focused: int = 0) -> TaskRounds:
    """From the set of outcomes in each round of a task."""
    return TaskRounds(
        rounds=len(outcomes),
        mixed=sum(len(each) > 1 for each in outcomes),
        focused=focused,
        varies=len(set().union(*outcomes)) > 1,
    )


def focus_metric(results: Results) -> Metric:
    """The primary outcome, unless there is no test of it on these very tasks."""
    primary = metric_named(results.analysis.primary)
    if primary.scale == "share" and not primary.is_judged:
        return primary
    has_passes = any(trial.oracle_pass is not None for trial in results.trials)
    return METRICS["oracle" if has_passes else "score"]


def task_rounds(results: Results) -> dict[str, TaskRounds]:
    """Of each task that counts."""
    metric = focus_metric(results)
    outcomes: dict[str, dict[int, set[float]]] = defaultdict(lambda: defaultdict(set))
    for trial in (*results.counted, *results.focused):
        in_round = outcomes[trial.task][trial.repeat]
        value = metric.value(trial) if trial.status == "graded" else None
        if value is not None:
            in_round.add(value)
    focused = Counter(task for task, _ in {(t.task, t.repeat) for t in results.focused})
    return {
        task: rounds_of(list(by_repeat.values()), focused[task])
        for task, by_repeat in outcomes.items()
    }


def next_tasks(tasks: Mapping[str, TaskRounds], most: int) -> list[str]:
    """Those that get one more round now, the most promising first. Ties keep their order."""
    promises = {name: task.promise for name, task in tasks.items() if task.room}
    least = SHARE_OF_THE_BEST * max(promises.values(), default=0)
    chosen = [name for name, promise in promises.items() if promise >= least]
    return sorted(chosen, key=lambda name: -promises[name])[:most]
