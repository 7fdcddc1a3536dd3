"""What blind judges chose, and how far their choices can be trusted."""

from collections.abc import Iterator

from armslength.analysis.preference import VALIDATOR
from armslength.report.arm_names import ArmNames
from armslength.report.numbers import counted, dollars
from armslength.results.figures import Preference
from armslength.results.judgements import UNNAMED, Counts, Judge
from armslength.results.records import Results

MOST_DETAILS = 3


def judge_label(name: str, model_labelled: bool) -> str:
    return f"{name} (model-labelled)" if model_labelled else name


def judge_findings(results: Results) -> Iterator[str]:
    names = ArmNames(results)
    for preference in results.preferences:
        yield _tally(preference, names)
    for found in results.agreements:
        yield (
            f"{' and '.join(found.judges)} agreed on {found.agreed} of "
            f"{counted(found.pairs, 'pair')}, and chose opposite sides on {found.opposed}."
        )
    pairs = results.judging.pairs.values() if results.judging else ()
    noted = sum(bool(pair.notes) for pair in pairs)
    if noted:
        yield f"The judges' notes on {counted(noted, 'pair')} are in the run's results.txt."


def _tally(found: Preference, names: ArmNames) -> str:
    sides = names.contrast(found.comparison)
    judge = "a person" if found.judge == UNNAMED else judge_label(found.judge, found.model_labelled)
    text = (
        f"Outputs made {names.using(found.comparison.arm)} against those made "
        f"{sides.with_control}, judged blind by {judge}: "
        f"{found.wins} won, {found.ties} tied, {found.losses} lost."
    )
    if found.overruled:
        text += f" The validator's problems, or leaks, overruled {found.overruled}."
    return text


def judges_disagree(results: Results) -> bool:
    whole = [each.comparison for each in results.preferences if not each.comparison.missing]
    verdicts = {(each.arm, each.verdict) for each in whole}
    arms = {each.arm for each in whole}
    return len(verdicts) > len(arms)


def judge_caveats(results: Results) -> Iterator[str]:
    judging = results.judging
    if not judging:
        return
    gave_away = sum(pair.gave_away for pair in judging.pairs.values())
    if gave_away:
        yield (
            f"In {gave_away} of {counted(len(judging.pairs), 'pair')}, an output named the skill "
            "or copied from it, so a judge may have guessed the sides."
        )
    if len(judging.judges) > 1:
        split = " Another judge's choices give another." if judges_disagree(results) else ""
        yield f"The verdict is by the choices of {judging.judges[0].name}.{split}"
    for judge in judging.judges:
        if judge.model_labelled:
            yield _about_model_judge(judge)
    if judging.judges[0].name == VALIDATOR:
        yield "Nobody judged: two outputs in which the validator found no problem count as a tie."
    if judging.counts:
        yield judging.counts.line


def _about_model_judge(judge: Judge) -> str:
    share = 100 * judge.order_disagreements / judge.pairs
    text = (
        f"{judge.name}'s choices are model-labelled. It saw each pair in both orders, and its two "
        f"orders disagreed on {judge.order_disagreements} of {counted(judge.pairs, 'pair')} "
        f"({share:.0f}%), which count as ties."
    )
    if judge.partly_seen:
        text += f" It saw only part of {judge.partly_seen}."
    at_least = "at least " if judge.metering == "partial" else ""
    return f"{text} Its cost: {at_least}{dollars(judge.cost_usd)}."


def count_lines(counts: Counts) -> Iterator[str]:
    """One for each kit, and then the total."""
    for name, kit in counts.kits.items():
        line = f"{name}: {counted(kit.assets, 'asset')}, {counted(kit.problems, 'problem')}"
        details = " ".join("; ".join(kit.details[:MOST_DETAILS]).split())
        if len(kit.details) > MOST_DETAILS:
            details += f"; and {len(kit.details) - MOST_DETAILS} more"
        yield f"{line}: {details}" if details else line
    yield counts.line
