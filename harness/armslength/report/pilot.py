"""What a finished run says of the noise and the cost that a larger one would have."""

import statistics

from armslength.analysis.intervals import padded_sd
from armslength.analysis.power import PowerQuestion
from armslength.results.records import Results


def pilot_question(results: Results) -> PowerQuestion | None:
    """None if no two arms share two tasks. A ratio has no size in points, and is passed over."""
    wanted = [each for each in results.primary if not each.ratio] or results.comparisons
    spreads = [padded_sd(each) for each in wanted if each.sd is not None]
    if not spreads:
        return None
    return PowerQuestion(max(spreads), results.analysis.margin, comparisons=len(wanted))


def usual_repeats(results: Results) -> int:
    """Pooled runs and other people's results may have more on some tasks."""
    cells = {(results.without_setup(trial.task), trial.arm) for trial in results.counted}
    return max(round(len(results.counted) / max(len(cells), 1)), 1)


def trial_cost(results: Results) -> float | None:
    """None unless every arm's is known, and some arm's is above 0."""
    costs = [arm.trial_cost_usd for arm in results.arms if arm.trial_cost_usd is not None]
    if len(costs) < len(results.arms) or not any(costs):
        return None
    return statistics.fmean(costs)
