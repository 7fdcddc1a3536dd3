"""What a reader must know about a comparison of costs."""

from collections.abc import Iterator

from armslength.analysis.departures import some
from armslength.analysis.pricing import priced_trials, unevenly_priced_tasks
from armslength.report.numbers import counted, effect
from armslength.results.records import Results

NOTABLE_GAP = 1.05  # between the compared ratio and that of the table's costs


def cost_caveats(results: Results) -> Iterator[str]:
    if uneven := sorted(unevenly_priced_tasks(results)):
        yield (
            f"Costs are not compared on {counted(len(uneven), 'task')} ({some(uneven)}): the arms' "
            "trials may not have been priced alike. Run the arms together to compare their costs."
        )
    trials = priced_trials(results)
    billed = [trial for trial in trials if trial.cold_cost_usd is None]
    if results.setup and len(results.arms) > 1 and any(trial.repeat > 1 for trial in billed):
        yield (
            f"The costs of {counted(len(billed), 'trial')} are compared as billed. Repeats may "
            "have read the layer from the provider's cache, which makes it look cheaper than it is."
        )
    if len(billed) < len(trials):
        reason = "The comparison prices each trial as if it began with an empty cache"
    else:
        reason = "The comparison weighs tasks alike, and has only those that both arms have"
    arms = {arm.arm: arm for arm in results.arms}
    for found in results.other_comparisons:
        ours, theirs = arms[found.arm].trial_cost_usd, arms[found.control].trial_cost_usd
        if found.outcome != "cost" or not (found.ratio and ours and theirs):
            continue
        if not 1 / NOTABLE_GAP < ours / theirs / found.ratio < NOTABLE_GAP:
            yield (
                f"{found.arm} costs {effect(found)} as much as {found.control}, though it was "
                f"billed {ours / theirs:.2f}x as much a trial. {reason}."
            )
