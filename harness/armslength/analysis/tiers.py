"""One study under several agents or models, which are set side by side and never pooled."""

from collections.abc import Sequence

from armslength.results.figures import Tier
from armslength.results.records import Results


def tier_of(run: Results) -> tuple[str, str | None]:
    return (run.setup.agent, run.setup.model) if run.setup else ("", None)


def is_same_study(one: Results, other: Results) -> bool:
    if one.is_excluded or other.is_excluded:
        return False
    return _study_of(one) == _study_of(other)


def _study_of(run: Results) -> tuple[object, ...]:
    return run.rehearsal, run.control, run.hashes.arms, run.hashes.solvers, run.hashes.tasks


def are_tiers(runs: Sequence[Results]) -> bool:
    are_distinct = len(set(map(tier_of, runs))) == len(runs)
    return are_distinct and all(is_same_study(run, runs[0]) for run in runs)


def as_tier(analysed: Results) -> Tier:
    agent, model = tier_of(analysed)
    costs = [each for each in analysed.other_comparisons if each.outcome == "cost"]
    return Tier(
        run=analysed.run,
        agent=agent,
        model=model,
        is_blind=analysed.is_blind and analysed.analysis.primary == "preference",
        judge=analysed.judging.judges[0].name if analysed.judging else None,
        comparisons=[*analysed.primary, *(each for each in costs if not each.primary)],
        firing=analysed.firing,
    )
