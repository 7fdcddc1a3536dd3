"""Raw pass rates, scores and costs for each arm."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from armslength.study.records import ArmSummary, Results, Trial


def summarized(results: Results) -> Results:
    """The document with its trials in order, and its arms computed from them."""
    trials = sorted(results.trials, key=lambda trial: (trial.task, trial.arm, trial.repeat))
    repeats = results.repeats or max((trial.repeat for trial in trials), default=1)
    names = dict.fromkeys([*(arm.arm for arm in results.arms), *sorted(t.arm for t in trials)])
    excluded = [entry for entry in results.excluded if entry.run in (None, results.run)]
    counted = [] if any(entry.run for entry in excluded) else results.counted
    arms = [summarize_arm(name, [t for t in counted if t.arm == name], repeats) for name in names]
    computed = {"arms": arms, "repeats": repeats, "excluded": excluded, "cost_usd": _cost(trials)}
    return results.model_copy(update={"trials": trials, **computed})


def summarize_arm(name: str, trials: Sequence[Trial], repeats: int) -> ArmSummary:
    graded = [trial for trial in trials if trial.status == "graded"]
    public = [trial.public_pass for trial in graded if trial.public_pass is not None]
    by_task: dict[str, list[bool]] = defaultdict(list)
    for trial in graded:
        if trial.oracle_pass is not None:
            by_task[trial.task].append(trial.oracle_pass)
    oracle = [passed for passes in by_task.values() for passed in passes]
    # A task that lacks a repeat could show a failure but never a pass, so it counts as neither.
    always = [all(passes) for passes in by_task.values() if len(passes) == repeats]
    seconds = [trial.seconds for trial in graded if trial.seconds is not None]
    return ArmSummary(
        arm=name,
        graded=len(graded),
        errors=sum(trial.status == "error" for trial in trials),
        void=sum(trial.status == "void" for trial in trials),
        public_graded=len(public),
        public_passed=sum(public),
        public_rate=_rate(public),
        oracle_graded=len(oracle),
        oracle_passed=sum(oracle),
        oracle_rate=_rate(oracle),
        pass_k_tasks=len(always),
        pass_k_passed=sum(always),
        pass_k_rate=_rate(always),
        robustness=_mean([trial.robustness for trial in graded]),
        neutral_robustness=_mean([trial.neutral_robustness for trial in graded]),
        cost_usd=_cost(trials),
        median_seconds=round(statistics.median(seconds), 3) if seconds else None,
    )


def _mean(scores: Sequence[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return statistics.fmean(known) if known else None


def _cost(trials: Sequence[Trial]) -> float | None:
    costs = [trial.cost_usd for trial in trials if trial.cost_usd is not None]
    return round(math.fsum(costs), 10) if len(costs) == len(trials) else None


def _rate(passes: Sequence[bool]) -> float | None:
    return 100 * sum(passes) / len(passes) if passes else None
