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
from armslength.results.figures import ArmSummary, PassK
from armslength.results.records import Results, Trial

MAX_K = 10
COLUMNS = (
    *("task", "public_pass", "oracle_pass", "score", "checks", "robustness", "neutral_robustness"),
    *("flags", "cost_usd", "retry_cost_usd", "seconds"),
)


def tallied(results: Results) -> Results:
    """The document with its trials in order and counted. It is quick, and compares nothing."""
    trials = sorted(results.trials, key=lambda trial: (trial.task, trial.arm, trial.repeat))
    repeats = results.repeats or max((trial.repeat for trial in trials), default=1)
    seen = {trial.arm for trial in trials} | {arm for _, arm, _ in results.pending}
    by_arm: dict[str, list[Trial]] = {
        name: [] for name in (*(arm.arm for arm in results.arms), *sorted(seen))
    }
    runs = results.runs or [RunEntry(run=results.run)]
    if len(runs) == 1:
        graded = sum(trial.status == "graded" for trial in trials)
        counts = {"trials": len(trials), "graded": graded, "cost_usd": total_cost(trials)}
        runs = [runs[0].model_copy(update={**counts, "notional": results.notional})]
    names = {None, *(entry.run for entry in runs)}
    excluded = [entry for entry in results.excluded if entry.run in names]
    changed = {"trials": trials, "repeats": repeats, "runs": runs, "excluded": excluded}
    results = results.model_copy(update=changed)
    for trial in results.counted:
        by_arm[trial.arm].append(trial)
    awaited = Counter(arm for task, arm in results.awaited if task not in results.triggers)
    absent = Counter(arm for _, arm in absent_trials(results))
    results.arms = [
        _summarize_arm(name, its, awaited[name], absent[name], repeats, audited=bool(results.setup))
        for name, its in by_arm.items()
    ]
    results.cost_usd = total_cost(trials)
    return results


def pass_k(tasks: Counter[tuple[int, int]], k: int) -> PassK:
    """Unbiased estimates, from how many tasks had each number of graded and of passed repeats."""
    usable = {(graded, passed): count for (graded, passed), count in tasks.items() if graded >= k}
    if not (total := sum(usable.values())):
        return PassK(k=k, tasks=0, pass_at_k=None, pass_all_k=None)
    none, every = (
        math.fsum(
            count * (math.comb(passed if wanted else graded - passed, k) / math.comb(graded, k))
            for (graded, passed), count in usable.items()
        )
        for wanted in (False, True)
    )
    at_k, all_k = (round(100 * share / total, 9) for share in (total - none, every))
    return PassK(k=k, tasks=total, pass_at_k=at_k, pass_all_k=all_k)


def _summarize_arm(
    name: str, trials: Sequence[Trial], awaited: int, absent: int, repeats: int, audited: bool
) -> ArmSummary:
    graded = [trial for trial in trials if trial.status == "graded"]
    statuses = Counter(trial.status for trial in trials)
    column = _columns(graded)
    public, seconds = (_known(column[name]) for name in ("public_pass", "seconds"))
    oracle = _known(column["oracle_pass"])
    checked = _known(column["checks"])
    tried = Counter(compress(column["task"], (p is not None for p in column["oracle_pass"])))
    passed = Counter(compress(column["task"], column["oracle_pass"]))
    shapes = Counter((count, passed.get(task, 0)) for task, count in tried.items())
    missing = len(trials) - len(graded) + awaited + absent
    score = _mean(column["score"])
    worst, best = (_rate(oracle + [fill] * missing) or 0 for fill in (False, True))
    cost = _total(column["cost_usd"]) if graded else None
    wasted = math.fsum(_known(column["retry_cost_usd"]))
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
        oracle_bounds=(worst, best) if oracle and missing else None,
        score=None if score is None else round(100 * score, 9),
        pass_k=[pass_k(shapes, k) for k in (*range(1, min(repeats, MAX_K + 1)), repeats)],
        checks={
            check: _rate([each[check] for each in checked if check in each]) or 0
            for check in dict.fromkeys(check for each in checked for check in each)
        },
        robustness=_mean(column["robustness"]),
        neutral_robustness=_mean(column["neutral_robustness"]),
        leak_free=sum("leak" not in flags for flags in column["flags"]) if audited else None,
        cost_usd=total_cost(trials),
        trial_cost_usd=None if cost is None else round((cost - wasted) / len(graded), 10),
        median_seconds=round(statistics.median(seconds), 3) if seconds else None,
    )


def _columns(trials: Sequence[Trial]) -> dict[str, Sequence[Any]]:
    """In one pass, since visiting each of many trials costs more than reading its fields."""
    rows = list(map(attrgetter(*COLUMNS), trials))
    return {name: list(map(itemgetter(index), rows)) for index, name in enumerate(COLUMNS)}


def _known(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if value is not None]


def _mean(scores: Sequence[float | None]) -> float | None:
    return statistics.fmean(known) if (known := _known(scores)) else None


def total_cost(trials: Sequence[Trial]) -> float | None:
    return _total([trial.cost_usd for trial in trials])


def _total(costs: Sequence[Any]) -> float | None:
    return None if None in costs else round(math.fsum(costs), 10)


def _rate(passes: Sequence[bool]) -> float | None:
    return 100 * sum(passes) / len(passes) if passes else None
