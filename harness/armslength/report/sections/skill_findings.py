"""Whether the agent opened a skill, and how the skill did under other agents and models."""

from collections.abc import Iterator

from armslength.report.arm_names import PLUGIN, ArmNames
from armslength.report.numbers import counted, effect, interval
from armslength.results.figures import Firing, Rate, Tier
from armslength.results.records import Results


def skill_findings(results: Results) -> Iterator[str]:
    names = ArmNames(results)
    # The first arm of an ablation has every part, and stands for the mixes.
    for found in results.firing[:1] if results.parts else results.firing:
        yield from _use_of_skill(found, names)
    for tier in results.tiers:
        yield _other_model(tier, names)


def _use_of_skill(found: Firing, names: ArmNames) -> Iterator[str]:
    using = names.using(found.arm)
    trials = f"{counted(found.trials, 'trial')} {using}"
    skill, it = ("its skills", "one") if found.arm == PLUGIN else ("the skill", "it")
    if found.trials and found.unknown == found.trials and not found.listed:
        yield f"It is unknown whether the agent opened {skill}, in all {trials}."
    elif found.trials:
        unknown = f" For {found.unknown}, that is unknown." if found.unknown else ""
        yield (
            f"Of {trials}, the agent was offered {skill} in {found.listed}, and opened {it} in "
            f"{found.opened}.{unknown}"
        )
    rates = []
    if found.hits:
        rates.append(f"hits {_rate(found.hits, 'should open it')}")
    if found.false_alarms:
        rates.append(f"false alarms {_rate(found.false_alarms, 'should not')}")
    if found.unknown_triggers:
        rates.append(f"{counted(found.unknown_triggers, 'trial')} unknown")
    if rates:
        yield f"How often a test query made the agent open the skill, {using}: {'; '.join(rates)}."


def _rate(rate: Rate, queries: str) -> str:
    low, high = rate.ci
    return f"{rate.rate:.0f}% of {rate.tasks} that {queries} (95% interval {low:.0f} to {high:.0f})"


def _other_model(tier: Tier, names: ArmNames) -> str:
    setting = f"With {tier.agent}"
    if tier.model:
        setting += f" and {tier.model}"
    if tier.judge:
        setting += f", judged by {tier.judge}"
    if tier.is_blind:
        return f"{setting}: not unblinded."
    verdicts = []
    for found in tier.comparisons:
        if not found.primary:
            continue
        verdict: str = found.verdict or "has no verdict"
        if verdict in ("equivalent", "inconclusive"):
            verdict = f"is {verdict}"
        verdicts.append(f"{names.noun(found.arm)} {verdict}, {effect(found)} ({interval(found)})")
    return f"{setting}: {'; '.join(verdicts) or 'no comparison'}."
