"""Raw pass rates, scores and costs for each arm."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from operator import attrgetter, itemgetter
from typing import Any

from armslength.analysis.gaps import absent_trials
from armslength.results.design import RunEntry
from armslength.results.figures import ArmSummary, Interval, PassK
from armslength.results.records import Results
from armslength.results.run_format import run_format
from armslength.results.trial_records import Trial

MAX_K = 10
COLUMNS = (
    "task",
    "public_pass",
    "oracle_pass",
    "score",
    "checks",
    "robustness",
    "neutral_robustness",
    "flags",
    "cost_usd",
    "retry_cost_usd",
    "seconds",
)


def tallied(results: Results) -> Results:
    """The document with its trials in order and counted. It is quick, and compares nothing."""
    trials = sorted(results.trials, key=attrgetter("task", "arm", "repeat"))
    repeats = results.repeats or max((t.repeat for t in trials if not t.focused), default=1)
    runs = _run_entries(results)
    run_names = {None, *(entry.run for entry in runs)}
    run_names.update(trial.reused.source.run for trial in trials if trial.reused)
    excluded = [entry for entry in results.excluded if entry.run in run_names]
    changed = {"trials": trials, "repeats": repeats, "runs": runs, "excluded": excluded}
    results = results.model_copy(update=changed)
    results.format = run_format(results.setup, results.is_focused)

    by_arm: dict[str, list[Trial]] = {name: [] for name in _arm_names(results)}
    for trial in results.counted:
        by_arm[trial.arm].append(trial)
    awaited = Counter(arm for task, arm in results.awaited if task not in results.triggers)
    absent = Counter(arm for _, arm in absent_trials(results))
    results.arms = [
        _summarize_arm(
            name,
            arm_trials,
            awaited=awaited[name],
            absent=absent[name],
            repeats=repeats,
            audited=bool(results.setup),
        )
        for name, arm_trials in by_arm.items()
    ]
    results.cost_usd = _cost_of_run(results)
    return results


def _run_entries(results: Results) -> list[RunEntry]:
    """Pooled runs keep the counts that each had alone."""
    if len(results.runs) > 1:
        return results.runs
    entry = results.runs[0] if results.runs else RunEntry(run=results.run)
    counts = {
        "trials": len(results.trials),
        "graded": sum(trial.status == "graded" for trial in results.trials),
        "cost_usd": _cost_of_run(results),
        "notional": results.notional,
    }
    return [entry.model_copy(update=counts)]


def _arm_names(results: Results) -> list[str]:
    """The listed arms in their order, and then any that only a trial names. Some may recur."""
    seen = {trial.arm for trial in results.trials} | {arm for _, arm, _ in results.pending}
    return [arm.arm for arm in results.arms] + sorted(seen)


def pass_k(tasks: Counter[tuple[int, int]], k: int) -> PassK:
    """Unbiased estimates, from how many tasks had each number of graded and of passed repeats."""
    total = 0
    none_pass = []
    all_pass = []
    for (graded, passed), count in tasks.items():
        if graded < k:
            continue
        draws = math.comb(graded, k)
        total += count
        none_pass.append(count * (math.comb(graded - passed, k) / draws))
        all_pass.append(count * (math.comb(passed, k) / draws))
    if not total:
        return PassK(k=k, tasks=0, pass_at_k=None, pass_all_k=None)
    return PassK(
        k=k,
        tasks=total,
        pass_at_k=round(100 * (total - math.fsum(none_pass)) / total, 9),
        pass_all_k=round(100 * math.fsum(all_pass) / total, 9),
    )


def _summarize_arm(
    name: str, trials: Sequence[Trial], awaited: int, absent: int, repeats: int, audited: bool
) -> ArmSummary:
    graded = [trial for trial in trials if trial.status == "graded"]
    statuses = Counter(trial.status for trial in trials)
    column = _columns(graded)
    public = _known(column["public_pass"])
    oracle = _known(column["oracle_pass"])
    seconds = _known(column["seconds"])
    missing = len(trials) - len(graded) + awaited + absent
    score = _mean(column["score"])
    leak_free = sum("leak" not in flags for flags in column["flags"])
    return ArmSummary(
        arm=name,
        graded=len(graded),
        errors=statuses["error"],
        void=statuses["void"],
        absent=absent,
        missing=missing,
        public_graded=len(public),
        public_passed=sum(public),
        public_rate=_rate(public),
        oracle_graded=len(oracle),
        oracle_passed=sum(oracle),
        oracle_rate=_rate(oracle),
        oracle_bounds=_bounds(oracle, missing),
        score=None if score is None else round(100 * score, 9),
        pass_k=_pass_ks(column["task"], column["oracle_pass"], repeats),
        checks=_check_rates(_known(column["checks"])),
        robustness=_mean(column["robustness"]),
        neutral_robustness=_mean(column["neutral_robustness"]),
        leak_free=leak_free if audited else None,
        cost_usd=total_cost(trials),
        trial_cost_usd=_trial_cost(column["cost_usd"], column["retry_cost_usd"]),
        median_seconds=round(statistics.median(seconds), 3) if seconds else None,
    )


def _bounds(passes: Sequence[bool], missing: int) -> Interval | None:
    """The rate if all missing trials failed, and if all passed."""
    if not passes or not missing:
        return None
    trials = len(passes) + missing
    return 100 * sum(passes) / trials, 100 * (sum(passes) + missing) / trials


def _pass_ks(tasks: Sequence[str], passes: Sequence[bool | None], repeats: int) -> list[PassK]:
    graded = Counter(compress(tasks, (passed is not None for passed in passes)))
    passed = Counter(compress(tasks, passes))
    shapes = Counter((count, passed.get(task, 0)) for task, count in graded.items())
    ks = [*range(1, min(repeats, MAX_K + 1)), repeats]
    return [pass_k(shapes, k) for k in ks]


def _check_rates(trials_checks: Sequence[dict[str, bool]]) -> dict[str, float]:
    passes: dict[str, list[bool]] = {}
    for checks in trials_checks:
        for check, passed in checks.items():
            passes.setdefault(check, []).append(passed)
    return {check: 100 * sum(each) / len(each) for check, each in passes.items()}


def _trial_cost(costs: Sequence[float | None], retry_costs: Sequence[float | None]) -> float | None:
    """The mean, without attempts lost to outages."""
    total = _total(costs)
    if total is None or not costs:
        return None
    return round((total - math.fsum(_known(retry_costs))) / len(costs), 10)


def _columns(trials: Sequence[Trial]) -> dict[str, Sequence[Any]]:
    """In one pass, since visiting each of many trials costs more than reading its fields."""
    rows = list(map(attrgetter(*COLUMNS), trials))
    return {name: list(map(itemgetter(index), rows)) for index, name in enumerate(COLUMNS)}


def _known(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _mean(scores: Sequence[float | None]) -> float | None:
    known = _known(scores)
    return statistics.fmean(known) if known else None


def total_cost(trials: Sequence[Trial]) -> float | None:
    return _total([trial.cost_usd for trial in trials])


def _cost_of_run(results: Results) -> float | None:
    bought = [trial for trial in results.trials if not trial.reused]
    return _total([total_cost(bought), results.rule_costs.total.cost_usd])


def _total(costs: Sequence[Any]) -> float | None:
    return None if None in costs else round(math.fsum(costs), 10)


def _rate(passes: Sequence[bool]) -> float | None:
    return 100 * sum(passes) / len(passes) if passes else None
