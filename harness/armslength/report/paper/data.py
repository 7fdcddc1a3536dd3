"""The figures for programs: unrounded, with an empty cell for what is unknown."""

from collections.abc import Iterator

from armslength.report.paper.findings import reading
from armslength.report.paper.power_table import Power
from armslength.report.paper.sensitivity import Variants
from armslength.report.paper.sheets import Row, Sheet
from armslength.results.figures import Comparison, Interval
from armslength.results.records import Results
from armslength.results.usage import Tokens

TRIAL_FIELDS = {"task", "arm", "repeat", "suite", "status", "public_pass", "oracle_pass", "score"}
TRIAL_FIELDS |= {"robustness", "neutral_robustness", "delivery", "receipts", "cost_usd"}
TRIAL_FIELDS |= {"retry_cost_usd", "cold_cost_usd", "metering", "seconds"}


def data_sheets(results: Results, variants: Variants, power: Power) -> dict[str, Sheet]:
    """Each row says whether it is a rehearsal's, since a file may travel alone."""
    rows = {
        "trials": _trials(results),
        "arms": _arms(results),
        "rates": _rates(results),
        "comparisons": map(_comparison, (*results.comparisons, *results.other_comparisons)),
        "claimed-order": (
            {"about_correctness": test.about_correctness, "holds": test.holds, **_comparison(pair)}
            for test in results.claim
            for pair in test.pairs
        ),
        "sensitivity": (
            {"variant": name, **_comparison(each)}
            for name, comparisons in variants.items()
            for each in comparisons
        ),
        "power": ({**vars(size), "sd_is_measured": power.is_measured} for size in power.sizes),
    }
    mark = {"rehearsal": results.rehearsal}
    return {name: Sheet.of({**row, **mark} for row in its) for name, its in rows.items()}


def _ends(name: str, ends: Interval | None) -> Row:
    return dict(zip((f"{name}_low", f"{name}_high"), ends or (None, None), strict=True))


def _trials(results: Results) -> Iterator[Row]:
    tasks = {trial.task for trial in results.counted}
    for trial in results.trials:
        yield {
            **trial.model_dump(include=TRIAL_FIELDS),
            **{f"tokens_{name}": getattr(trial.tokens, name, None) for name in Tokens.model_fields},
            "flags": " ".join(trial.flags),
            "run": trial.origin[0] if trial.origin else results.run,
            "excluded": trial.task not in tasks,
        }


def _arms(results: Results) -> Iterator[Row]:
    for arm in results.arms:
        yield {
            **arm.model_dump(exclude={"oracle_bounds", "pass_k", "micro", "macro", "suites"}),
            **_ends("oracle_bounds", arm.oracle_bounds),
            **arm.pass_k[-1].model_dump(exclude={"tasks"}),
            "tasks_with_k": arm.pass_k[-1].tasks,
        }


def _rates(results: Results) -> Iterator[Row]:
    for arm in results.arms:
        rates = [("micro", None, arm.micro), ("macro", None, arm.macro)]
        for kind, suite, rate in (*rates, *(("suite", *each) for each in arm.suites.items())):
            if rate:
                row = {"arm": arm.arm, "over": kind, "suite": suite}
                yield {**row, "tasks": rate.tasks, "rate": rate.rate, **_ends("ci", rate.ci)}


def _comparison(found: Comparison) -> Row:
    return {
        **found.model_dump(exclude={"ci", "bounds", "unpaired"}),
        **_ends("ci", found.ci),
        **_ends("bounds", found.bounds),
        "reading": reading(found),
    }
