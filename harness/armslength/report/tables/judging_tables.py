"""The tables about skills and blind judging."""

from armslength.analysis.preference import decided
from armslength.report.arm_names import ArmNames
from armslength.report.numbers import effect, interval
from armslength.report.sections.judges import judge_label
from armslength.report.tabular import Cell, Table, tabulate
from armslength.report.verdict_labels import verdict_label
from armslength.results.figures import Comparison, Tier
from armslength.results.judgements import JudgedPair, Judging
from armslength.results.records import Results


def judging_tables(results: Results) -> list[Table]:
    tables = [_tiers_table(results), _judges_table(results)]
    if results.judging:
        tables.append(_pairs_table(results.judging, ArmNames(results)))
    return tables


def _verdict_cell(comparison: Comparison | None) -> Cell:
    if not comparison:
        return Cell("")
    text, tone = verdict_label(comparison)
    return Cell(text, f"{effect(comparison)} ({interval(comparison)})", tone)


def _tiers_table(results: Results) -> Table:
    arms = [arm.arm for arm in results.arms if arm.arm != results.control]
    names = ArmNames(results)
    headings = ["Model"]
    for arm in arms:
        label = names.label(arm)
        headings += [label, f"{label}: opened", f"{label}: cost"]
    rows = []
    for tier in results.tiers:
        source = f"{tier.agent}, {tier.run}"
        if tier.judge:
            source += f", judged by {tier.judge}"
        row = [Cell(tier.model or tier.agent, source)]
        for arm in arms:
            row += _tier_cells(tier, arm)
        rows.append(row)
    note = (
        f"The newest run of each, against {results.control}. They are not pooled, and no "
        "correction is made for their number."
    )
    return Table("Agents and models", note, headings, rows)


def _tier_cells(tier: Tier, arm: str) -> list[Cell]:
    """The arm's verdict, how often its skill was opened, and its cost."""
    by_primary = {each.primary: each for each in tier.comparisons if each.arm == arm}
    use = next((each for each in tier.firing if each.arm == arm), None)
    return [
        Cell("not unblinded") if tier.is_blind else _verdict_cell(by_primary.get(True)),
        Cell(f"{use.opened} of {use.trials}" if use else ""),
        _verdict_cell(by_primary.get(False)),
    ]


def _judges_table(results: Results) -> Table:
    names = ArmNames(results)
    return tabulate(
        title="Judges",
        note=(
            "The verdict comes from the first judge's wins minus losses on each prompt. An output "
            "with a leak, or in which the validator found a problem, cannot win, whatever a judge "
            "chose."
        ),
        items=results.preferences,
        columns={
            "Judge": lambda each: judge_label(each.judge, each.model_labelled),
            "Arm": lambda each: names.label(each.comparison.arm),
            "Won": lambda each: str(each.wins),
            "Tied": lambda each: str(each.ties),
            "Lost": lambda each: str(each.losses),
            "Overruled": lambda each: str(each.overruled or ""),
            "Verdict": lambda each: _verdict_cell(each.comparison),
        },
        words=2,
    )


def _pairs_table(judging: Judging, names: ArmNames) -> Table:
    pairs = judging.pairs
    return tabulate(
        title="Pairs",
        note="",
        items=list(pairs),
        columns={
            "Pair": lambda name: Cell(
                name, "may not have been blind" if pairs[name].gave_away else ""
            ),
            "Prompt": lambda name: f"{pairs[name].task} #{pairs[name].repeat}",
            "A, B": lambda name: ", ".join(map(names.label, pairs[name].arms)),
            "Winner": lambda name: _winner_cell(pairs[name], judging.judges[0].name, names),
            "Problems": lambda name: ", ".join(map(str, pairs[name].problems or ())),
        },
        words=4,
    )


def _winner_cell(pair: JudgedPair, judge: str, names: ArmNames) -> Cell:
    side_a, side_b = map(names.label, pair.arms)
    winners = {"A": side_a, "B": side_b, "tie": "tie", None: "not judged"}
    notes = " ".join(f"{name}: {note}" for name, note in pair.notes.items())
    return Cell(winners[decided(pair, judge)], notes)
