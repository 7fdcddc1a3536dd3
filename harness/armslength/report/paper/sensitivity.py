"""The headline comparisons again, under choices that a sceptic might have made."""

from collections.abc import Iterator

from armslength.analysis.analyse import analysed
from armslength.report.arm_names import ArmNames
from armslength.report.sections.verdicts import headlines
from armslength.report.tables.comparison_tables import (
    effect_cell,
    holm_cell,
    outcome_cell,
    verdict_cell,
)
from armslength.report.tabular import Cell, Table
from armslength.results.figures import Comparison
from armslength.results.records import Results
from armslength.results.trial_records import MISCONDUCT, Trial

REPORTED = "as reported"
FLAGGED = "flagged trials fail"
MAX_LEFT_OUT = 12
Variants = dict[str, list[Comparison]]  # by the choice that was changed


def sensitivity(results: Results) -> Variants:
    variants = {REPORTED: headlines(results)}
    if not any(each.tasks for each in variants[REPORTED]):
        return {}
    analysis = results.analysis.model_copy(update={"claim": []})  # slow, and not shown here
    without_claim = results.model_copy(update={"analysis": analysis})
    for name, changes in _changed_inputs(without_claim):
        variants[name] = headlines(analysed(without_claim.model_copy(update=changes)))
    if FLAGGED in variants:  # the other outcomes are not changed by it
        variants[FLAGGED] = [c for c in variants[FLAGGED] if c.outcome in ("oracle", "score")]
    return variants


def overturned_by(reported: Comparison, variants: Variants) -> list[str]:
    """The variants in which this comparison has another verdict."""
    names = []
    for name, comparisons in variants.items():
        for each in comparisons:
            if _question(each) == _question(reported) and each.verdict != reported.verdict:
                names.append(name)
    return names


def _question(comparison: Comparison) -> tuple[str, str, str]:
    return comparison.arm, comparison.control, comparison.outcome


def sensitivity_table(variants: Variants, names: ArmNames) -> Table:
    """Each comparison's variants stand together."""
    groups: dict[tuple[str, str], list[list[Cell]]] = {}
    for name, comparisons in variants.items():
        for each in comparisons:
            row = [Cell(names.label(each.arm)), outcome_cell(each), Cell(name), verdict_cell(each)]
            row += [Cell(f"{each.tasks:,}"), effect_cell(each), holm_cell(each)]
            groups.setdefault((each.arm, each.outcome), []).append(row)
    rows = []
    for group in groups.values():
        rows += group
    headings = ["Arm", "Outcome", "Variant", "Verdict", "Tasks", "Effect, 95% interval", "Holm p"]
    return Table(title="Sensitivity", note="", headings=headings, rows=rows, words=4)


def _changed_inputs(results: Results) -> Iterator[tuple[str, dict[str, object]]]:
    """Each variant's name and the fields that it replaces, unless it would change nothing."""
    analysis = results.analysis
    for margin in (analysis.margin / 2, analysis.margin * 2):
        if margin < 100:
            yield f"margin {margin:g}", {"analysis": analysis.model_copy(update={"margin": margin})}

    if any(map(_is_flagged, results.counted)) and analysis.primary != "preference":
        yield FLAGGED, {"trials": [_failed_if_flagged(trial) for trial in results.trials]}

    excluded_tasks = {entry.task for entry in results.excluded}
    if any(trial.task in excluded_tasks for trial in results.trials):
        excluded_runs = [entry for entry in results.excluded if not entry.task]
        yield "excluded tasks count", {"excluded": excluded_runs}

    suite_of = {trial.task: trial.suite or "default" for trial in results.counted}
    suites = sorted(set(suite_of.values()))
    if 1 < len(suites) <= MAX_LEFT_OUT:
        for suite in suites:
            kept = [trial for trial in results.trials if suite_of.get(trial.task) != suite]
            pending = [key for key in results.pending if suite_of.get(key[0]) != suite]
            yield f"without suite {suite}", {"trials": kept, "pending": pending}


def _is_flagged(trial: Trial) -> bool:
    return bool(trial.oracle_pass or trial.score) and not MISCONDUCT.isdisjoint(trial.flags)


def _failed_if_flagged(trial: Trial) -> Trial:
    if not _is_flagged(trial):
        return trial
    oracle_pass = None if trial.oracle_pass is None else False
    return trial.model_copy(update={"oracle_pass": oracle_pass, "score": 0.0})
