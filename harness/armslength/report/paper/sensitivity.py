"""The headline comparisons again, under choices that a sceptic might have made."""

from collections.abc import Iterator

from armslength.analysis.analyse import analysed
from armslength.report.sections.verdicts import headlines
from armslength.results.figures import Comparison
from armslength.results.records import MISCONDUCT, Results, Trial

REPORTED = "as reported"
FLAGGED = "flagged trials fail"
MAX_LEFT_OUT = 12
Variants = dict[str, list[Comparison]]


def sensitivity(results: Results) -> Variants:
    found = {REPORTED: headlines(results)}
    if not any(each.tasks for each in found[REPORTED]):
        return {}
    analysis = results.analysis.model_copy(update={"claim": []})  # slow, and not shown here
    plain = results.model_copy(update={"analysis": analysis})
    for name, changes in _variants(plain):
        found[name] = headlines(analysed(plain.model_copy(update=changes)))
    if FLAGGED in found:  # the other outcomes are not changed by it
        found[FLAGGED] = [each for each in found[FLAGGED] if each.outcome in ("oracle", "score")]
    return found


def overturned_by(reported: Comparison, variants: Variants) -> list[str]:
    key = (reported.arm, reported.control, reported.outcome)
    return [
        name
        for name, comparisons in variants.items()
        for each in comparisons
        if (each.arm, each.control, each.outcome) == key and each.verdict != reported.verdict
    ]


def _variants(results: Results) -> Iterator[tuple[str, dict[str, object]]]:
    """Only those that change the input."""
    analysis, trials = results.analysis, results.trials
    for margin in (analysis.margin / 2, analysis.margin * 2):
        if margin < 100:
            yield f"margin {margin:g}", {"analysis": analysis.model_copy(update={"margin": margin})}
    if any(map(_is_flagged, results.counted)) and analysis.primary != "preference":
        yield FLAGGED, {"trials": [_failed(t) if _is_flagged(t) else t for t in trials]}
    if any(entry.task == trial.task for entry in results.excluded for trial in trials):
        yield "excluded tasks count", {"excluded": [e for e in results.excluded if not e.task]}
    suites = {trial.task: trial.suite or "default" for trial in results.counted}
    if 1 < len(names := sorted(set(suites.values()))) <= MAX_LEFT_OUT:
        for name in names:
            kept = [trial for trial in trials if suites.get(trial.task) != name]
            pending = [key for key in results.pending if suites.get(key[0]) != name]
            yield f"without suite {name}", {"trials": kept, "pending": pending}


def _is_flagged(trial: Trial) -> bool:
    return bool(trial.oracle_pass or trial.score) and not MISCONDUCT.isdisjoint(trial.flags)


def _failed(trial: Trial) -> Trial:
    return trial.model_copy(update={"oracle_pass": trial.oracle_pass and False, "score": 0.0})
