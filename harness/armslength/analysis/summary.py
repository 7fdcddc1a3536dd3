"""Raw pass rates, scores and costs for each arm."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from armslength.study.design import RunEntry
from armslength.study.figures import ArmSummary, PassK
from armslength.study.records import Results, Trial

MAX_K = 10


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
        runs = [runs[0].model_copy(update=counts)]
    names = {None, *(entry.run for entry in runs)}
    excluded = [entry for entry in results.excluded if entry.run in names]
    changed = {"trials": trials, "repeats": repeats, "runs": runs, "excluded": excluded}
    results = results.model_copy(update=changed)
    for trial in results.counted:
        by_arm[trial.arm].append(trial)
    awaited = Counter(arm for task, arm in results.awaited if task not in results.triggers)
    results.arms = [
        _summarize_arm(name, its, awaited[name], repeats, audited=bool(results.setup))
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
    name: str, trials: Sequence[Trial], awaited: int, repeats: int, audited: bool
) -> ArmSummary:
    graded = [trial for trial in trials if trial.status == "graded"]
    public = [trial.public_pass for trial in graded if trial.public_pass is not None]
    by_task: dict[str, list[bool]] = defaultdict(list)
    for trial in graded:
        if trial.oracle_pass is not None:
            by_task[trial.task].append(trial.oracle_pass)
    oracle = [passed for passes in by_task.values() for passed in passes]
    shapes = Counter((len(passes), sum(passes)) for passes in by_task.values())
    seconds = [trial.seconds for trial in graded if trial.seconds is not None]
    missing, score = len(trials) - len(graded) + awaited, _mean([t.score for t in graded])
    worst, best = (_rate(oracle + [fill] * missing) or 0 for fill in (False, True))
    cost = total_cost(graded) if graded else None
    wasted = math.fsum(trial.retry_cost_usd or 0 for trial in graded)
    checked = [trial.checks for trial in graded if trial.checks]
    return ArmSummary(
        arm=name,
        graded=len(graded),
        errors=sum(trial.status == "error" for trial in trials),
        void=sum(trial.status == "void" for trial in trials),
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
        robustness=_mean([trial.robustness for trial in graded]),
        neutral_robustness=_mean([trial.neutral_robustness for trial in graded]),
        leak_free=sum("leak" not in trial.flags for trial in graded) if audited else None,
        cost_usd=total_cost(trials),
        trial_cost_usd=None if cost is None else round((cost - wasted) / len(graded), 10),
        median_seconds=round(statistics.median(seconds), 3) if seconds else None,
    )


def _mean(scores: Sequence[float | None]) -> float | None:
    known = [score for score in scores if score is not None]
    return statistics.fmean(known) if known else None


def total_cost(trials: Sequence[Trial]) -> float | None:
    costs = [trial.cost_usd for trial in trials if trial.cost_usd is not None]
    return round(math.fsum(costs), 10) if len(costs) == len(trials) else None


def _rate(passes: Sequence[bool]) -> float | None:
    return 100 * sum(passes) / len(passes) if passes else None
