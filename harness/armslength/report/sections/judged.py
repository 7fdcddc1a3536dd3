"""Sentences about skills and blind judging."""

from collections.abc import Iterator

from armslength.analysis.preference import VALIDATOR
from armslength.report.numbers import counted, dollars, effect, interval
from armslength.results.figures import Firing, Preference, Rate, Tier
from armslength.results.judgements import Counts
from armslength.results.records import Results


def judge_label(name: str, model_labelled: bool) -> str:
    return f"{name} (model-labelled)" if model_labelled else name


def tally(found: Preference) -> str:
    overruled = f" Problems or leaks overruled {found.overruled}." if found.overruled else ""
    return (
        f"{found.comparison.arm} against {found.comparison.control}, judged by "
        f"{judge_label(found.judge, found.model_labelled)}: {found.wins} won, {found.ties} tied, "
        f"{found.losses} lost.{overruled}"
    )


def _rate(rate: Rate, queries: str) -> str:
    low, high = rate.ci
    return f"{rate.rate:.0f}% of {rate.tasks} that {queries} (95% interval {low:.0f} to {high:.0f})"


def firing_sentences(found: Firing) -> Iterator[str]:
    if found.trials:
        unknown = f"; {found.unknown} unknown" if found.unknown else ""
        yield (
            f"In {found.arm}, the skill was listed in {found.listed} of "
            f"{counted(found.trials, 'trial')} and opened in {found.opened}{unknown}."
        )
    rates = [
        f"{name} {_rate(rate, queries)}"
        for name, rate, queries in (
            ("hits", found.hits, "should trigger it"),
            ("false alarms", found.false_alarms, "should not"),
        )
        if rate
    ] + ([f"{counted(found.unknown_triggers, 'trial')} unknown"] if found.unknown_triggers else [])
    if rates:
        yield f"Trigger queries in {found.arm}: {'; '.join(rates)}."


def tier_sentence(tier: Tier) -> str:
    figures = [
        f"{each.arm} {each.verdict or 'has no verdict'}, {effect(each)} ({interval(each)})"
        for each in tier.comparisons
        if each.primary
    ]
    state = "not unblinded" if tier.is_blind else "; ".join(figures) or "no comparison"
    judged = f", judged by {tier.judge}" if tier.judge else ""
    return f"With {tier.agent}{f' and {tier.model}' * bool(tier.model)}{judged}: {state}."


def judged_findings(results: Results) -> Iterator[str]:
    yield from map(tally, results.preferences)
    for found in results.agreements:
        yield (
            f"{' and '.join(found.judges)} agreed on {found.agreed} of "
            f"{counted(found.pairs, 'pair')}, and chose opposite sides on {found.opposed}."
        )
    for arm in results.firing[: 1 if results.parts else None]:
        yield from firing_sentences(arm)
    yield from map(tier_sentence, results.tiers)


def judges_disagree(results: Results) -> bool:
    found = [each.comparison for each in results.preferences if not each.comparison.missing]
    return len({(each.arm, each.verdict) for each in found}) > len({each.arm for each in found})


def judged_caveats(results: Results) -> Iterator[str]:
    if not (judging := results.judging):
        return
    pairs = judging.pairs.values()
    if gave_away := sum(pair.gave_away for pair in pairs):
        yield (
            f"In {gave_away} of {counted(len(pairs), 'pair')}, an output named the skill or copied "
            "from it, so a judge may have guessed the sides."
        )
    if len(judging.judges) > 1:
        split = " Another judge's choices give another." * judges_disagree(results)
        yield f"The verdict is by the choices of {judging.judges[0].name}.{split}"
    for judge in judging.judges:
        if judge.model_labelled:
            unseen = f" It saw only part of {judge.partly_seen}." if judge.partly_seen else ""
            yield (
                f"{judge.name}'s choices are model-labelled. Its two orders disagreed on "
                f"{judge.order_disagreements} of {counted(judge.pairs, 'pair')} "
                f"({100 * judge.order_disagreements / judge.pairs:.0f}%), which count as ties."
                f"{unseen} Its cost: {'at least ' * (judge.metering == 'partial')}"
                f"{dollars(judge.cost_usd)}."
            )
    if judging.judges[0].name == VALIDATOR:
        yield "Nobody judged: two sides with no problem count as a tie."
    if judging.counts:
        yield judging.counts.line


def count_lines(counts: Counts) -> Iterator[str]:
    """One for each kit, and then the total."""
    for name, kit in counts.kits.items():
        details = " ".join("; ".join(kit.details[:3]).split())
        figures = f"{counted(kit.assets, 'asset')}, {counted(kit.problems, 'problem')}"
        yield f"{name}: {figures}{f': {details}' * bool(details)}"
    yield counts.line
