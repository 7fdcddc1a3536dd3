"""The page's tables about skills and blind judging."""

from collections.abc import Iterator

from armslength.analysis.preference import decided
from armslength.report.charts import verdict_label
from armslength.report.html.tables import Cell, Table, tabulate
from armslength.report.numbers import effect, interval
from armslength.report.sections.judged import judge_label
from armslength.results.figures import Comparison, Tier
from armslength.results.judgements import JudgedPair
from armslength.results.records import Results


def judged_tables(results: Results) -> Iterator[Table]:
    return (table for table in (_tiers(results), _judges(results), _pairs(results)) if table.rows)


def _found(found: Comparison | None) -> Cell:
    if not found:
        return Cell("")
    word, tone = verdict_label(found)
    return Cell(word, f"{effect(found)} ({interval(found)})", tone)


def _tiers(results: Results) -> Table:
    def cells(tier: Tier) -> Iterator[Cell]:
        for arm in arms:
            own = {each.primary: each for each in tier.comparisons if each.arm == arm}
            fired = next((each for each in tier.firing if each.arm == arm), None)
            yield Cell("not unblinded") if tier.is_blind else _found(own.get(True))
            yield Cell(f"{fired.opened} of {fired.trials}" if fired else "")
            yield _found(own.get(False))

    arms = [arm.arm for arm in results.arms if arm.arm != results.control]
    labels = [label for arm in arms for label in (arm, f"{arm}: opened", f"{arm}: cost")]
    names = [
        Cell(
            t.model or t.agent,
            f"{t.agent}, {t.run}" + (f", judged by {t.judge}" if t.judge else ""),
        )
        for t in results.tiers
    ]
    return Table(
        "Agents and models",
        f"The newest run of each, against {results.control}. They are not pooled, and no "
        "correction spans them.",
        ["Model", *labels],
        [[name, *cells(tier)] for name, tier in zip(names, results.tiers, strict=True)],
    )


def _judges(results: Results) -> Table:
    return tabulate(
        "Judges",
        "The first judge gives the verdict, on wins minus losses by prompt. A side with a "
        "validator's problem, or a leak, fails whatever a judge chose.",
        results.preferences,
        {
            "Judge": lambda each: judge_label(each.judge, each.model_labelled),
            "Arm": lambda each: each.comparison.arm,
            "Won": lambda each: str(each.wins),
            "Tied": lambda each: str(each.ties),
            "Lost": lambda each: str(each.losses),
            "Overruled": lambda each: str(each.overruled or ""),
            "Verdict": lambda each: _found(each.comparison),
        },
        words=2,
    )


def _pairs(results: Results) -> Table:
    def result(pair: JudgedPair) -> str:
        choice = decided(pair, results.judging.judges[0].name) if results.judging else None
        return {"A": pair.arms[0], "B": pair.arms[1], "tie": "tie", None: "not judged"}[choice]

    def notes(pair: JudgedPair) -> str:
        return " ".join(f"{judge}: {note}" for judge, note in pair.notes.items())

    return tabulate(
        "Pairs",
        "",
        list(results.judging.pairs.items()) if results.judging else [],
        {
            "Pair": lambda item: Cell(
                item[0], "may not have been blind" if item[1].gave_away else ""
            ),
            "Prompt": lambda item: f"{item[1].task} #{item[1].repeat}",
            "A, B": lambda item: ", ".join(item[1].arms),
            "Winner": lambda item: Cell(result(item[1]), notes(item[1])),
            "Problems": lambda item: ", ".join(map(str, item[1].problems or ())),
        },
        words=4,
    )
