"""What a run cost, and what a reader must know about a comparison of costs."""

from collections.abc import Iterator

from armslength.analysis.pricing import priced_trials, unevenly_priced_tasks
from armslength.errors import first_few
from armslength.report.arm_names import ArmNames
from armslength.report.numbers import capitalized, counted, dollars, effect
from armslength.results.records import Results

NOTABLE_GAP = 1.05  # between the compared ratio and that of the table's costs
PARTLY_NOTIONAL = ". A subscription paid for one agent's trials, so their dollars are notional"


def cost_caveats(results: Results) -> Iterator[str]:
    miscounted = [trial for trial in results.kept if trial.miscounts]
    if miscounted:
        first = miscounted[0]
        yield (
            f"In {counted(len(miscounted), 'trial')}, the agent's own token count disagrees with "
            f"the gateway's ledger (in {first.task}: {first.miscounts[0]}). Costs go by the "
            "ledger, and may be wrong. Compare them with the provider's bill."
        )
    uneven = sorted(unevenly_priced_tasks(results))
    if uneven:
        yield (
            f"Costs are not compared on {counted(len(uneven), 'task')} ({first_few(uneven, 3)}): "
            "the arms' trials may not have been priced alike. Run the arms together to compare "
            "their costs."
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
    for gap in _gaps_from_bill(results):
        yield f"{gap} {reason}."


def _gaps_from_bill(results: Results) -> Iterator[str]:
    names = ArmNames(results)
    billed = {arm.arm: arm.trial_cost_usd for arm in results.arms}
    for found in results.other_comparisons:
        ours = billed[found.arm]
        theirs = billed[found.control]
        if found.outcome != "cost" or not (found.ratio and ours and theirs):
            continue
        if not 1 / NOTABLE_GAP < ours / theirs / found.ratio < NOTABLE_GAP:
            yield (
                f"{capitalized(names.using(found.arm))}, a trial costs {effect(found)} as much as "
                f"{names.contrast(found).with_control}, though it was billed {ours / theirs:.2f}x "
                "as much."
            )


def spending_caveats(results: Results) -> Iterator[str]:
    if results.search:  # it has an account of its own
        return
    capped = sum("cost_limit" in trial.flags for trial in results.counted)
    if capped and results.trial_budget_usd:
        yield (
            f"The cap of {dollars(results.trial_budget_usd)} for each trial stopped "
            f"{counted(capped, 'trial')}. If that work was ordinary, run again with a higher "
            "--trial-budget."
        )
    if results.rule_costs or (results.setup and results.setup.model):
        yield _total_spent(results)


def _total_spent(results: Results) -> str:
    cost = results.cost_usd
    if cost is None:
        return "The cost is unknown: a model had no price, or an answer had no token counts."
    was_killed = (results.pending or results.focused_to_run) and not results.stopped
    on_rules = results.rule_costs
    was_cut = on_rules.total.cut or any(trial.metering == "partial" for trial in results.trials)
    if was_killed or was_cut:
        text = f"The run cost at least {dollars(cost)}"
    else:
        text = f"The run cost {dollars(cost)}"
    budget = results.budget_usd
    if budget:
        text += f", on a budget of {dollars(budget)}"
    budgeted = round(cost - (on_rules.regrading.cost_usd or 0), 10)
    if budget and budgeted > budget:
        text += f", which it passed by {dollars(budgeted - budget)}"
    purposes = {
        "writing the tasks' prompts": on_rules.prompts,
        "trying the models first": on_rules.first_requests,
        "drafting rules": on_rules.drafting,
        "asking a model about rules": on_rules.asking,
        "asking a model about rules in a regrade, which has its own budget": on_rules.regrading,
    }
    for purpose, usage in purposes.items():
        if usage.cost_usd:
            text += f"; {dollars(usage.cost_usd)} went on {purpose}"
    retries = sum(trial.retry_cost_usd or 0 for trial in results.trials)
    if retries:
        text += f"; {dollars(retries)} went on attempts that were run again"
    if results.notional:
        is_shared = len({solver.agent for solver in results.solvers}) < 2
        text += ". The dollars are notional: a subscription paid" if is_shared else PARTLY_NOTIONAL
    return f"{text}."
