"""The figures for programs: unrounded, with an empty cell for what is unknown."""

import json

from armslength.analysis.arm_means import arm_means
from armslength.analysis.claims import scoring_metric
from armslength.metrics.metric import Metric
from armslength.metrics.table import metric_named, metrics_of
from armslength.report.paper.power_table import Power
from armslength.report.paper.sensitivity import Variants
from armslength.report.sections.rule_words import is_stated, rule_named
from armslength.report.verdict_labels import verdict_label
from armslength.results.figures import Comparison, Interval, TheseTasks
from armslength.results.records import Results
from armslength.results.rule_records import RuleResult
from armslength.results.usage import Tokens

Record = dict[str, object]
TRIAL_FIELDS = {
    "task",
    "arm",
    "repeat",
    "suite",
    "status",
    "public_pass",
    "oracle_pass",
    "score",
    "robustness",
    "neutral_robustness",
    "delivery",
    "receipts",
    "cost_usd",
    "retry_cost_usd",
    "cold_cost_usd",
    "metering",
    "seconds",
}
NESTED_ARM_FIELDS = {"oracle_bounds", "pass_k", "micro", "macro", "suites", "metrics"}


def data_records(results: Results, variants: Variants, power: Power) -> dict[str, list[Record]]:
    """By the name of the CSV file."""
    comparisons = [*results.comparisons, *results.other_comparisons]
    files = {
        "trials": _trials(results),
        "arms": _arms(results),
        "rates": _rates(results),
        "comparisons": [_comparison(each, metric_named(each.outcome)) for each in comparisons],
        "rules": _rules(results),
        "habits": _habits(results),
        "claimed-order": _claimed_order(results),
        "sensitivity": _sensitivity(variants),
        "power": [{**vars(size), "sd_is_measured": power.is_measured} for size in power.sizes],
    }
    for records in files.values():
        for record in records:
            record["rehearsal"] = results.rehearsal  # in each row, since a file may travel alone
    return files


def reading(comparison: Comparison, metric: Metric) -> str:
    """The verdict in words, with the cause where something stood in its way."""
    if comparison.rests_on_floor:
        return "inconclusive (tasks at the floor)"
    text = verdict_label(comparison, metric).text
    return f"{text} (missing trials)" if comparison.withheld else text


def _ends(name: str, ends: Interval | None) -> Record:
    low, high = ends or (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def _metrics_ofout_columns(results: Results) -> list[Metric]:
    """The checks, and the metrics that have no field of their own in a trial."""
    return [metric for metric in metrics_of(results) if metric.needs_a_column]


def _trials(results: Results) -> list[Record]:
    counted = set(map(id, (*results.counted, *results.focused)))
    metrics = _metrics_ofout_columns(results)
    rules = dict.fromkeys(each.name for each in results.rules)
    records = []
    for trial in results.trials:
        record = trial.model_dump(include=TRIAL_FIELDS)
        for name in Tokens.model_fields:
            record[f"tokens_{name}"] = getattr(trial.tokens, name, None)
        record["flags"] = " ".join(trial.flags)
        record["run"] = trial.origin[0] if trial.origin else results.run
        record["excluded"] = id(trial) not in counted
        record["focused"] = trial.focused
        record["added_later"] = trial.added_later
        record["reused_from"] = trial.reused.source.run if trial.reused else None
        for metric in metrics:
            record[metric.name] = metric.value(trial) if trial.status == "graded" else None
        for rule in rules:
            record[f"rule:{rule}"] = trial.rule_state(rule)
        records.append(record)
    return records


def _rules(results: Results) -> list[Record]:
    records = []
    for found in results.rules:
        record = {field: getattr(found, field) for field in RuleResult.model_fields}
        for field in ("rate_ci", "control_rate_ci"):
            record |= _ends(field, record.pop(field))
        record["text"] = rule_named(results, found.name).text
        record["in_layer"] = is_stated(found.name, found.arm, results)
        record["drafted_by"] = results.rules_file.drafted_by if results.rules_file else None
        record["added_after_run"] = found.name in results.late_rules
        records.append(record)
    return records


def _habits(results: Results) -> list[Record]:
    return [each.model_dump(exclude={"ci"}) | _ends("ci", each.ci) for each in results.habits]


def _arms(results: Results) -> list[Record]:
    means = arm_means(results)
    metrics = _metrics_ofout_columns(results)
    records = []
    for arm in results.arms:
        record = arm.model_dump(exclude={*NESTED_ARM_FIELDS, "cost_per_pass_usd"})
        record["cost_per_pass_usd"] = arm.cost_per_pass_usd
        if results.setup:
            solver = results.setup.solver(arm.arm)
            record["agent"] = solver.program
            record["model"] = None if results.rehearsal else solver.model
        record["checks"] = json.dumps(arm.checks)
        record |= _ends("oracle_bounds", arm.oracle_bounds)
        record |= arm.pass_k[-1].model_dump(exclude={"tasks"})
        record["tasks_with_k"] = arm.pass_k[-1].tasks
        record["pass_rate"] = means["oracle"].by_arm.get(arm.arm)
        for metric in metrics:
            record[metric.name] = means[metric.name].by_arm.get(arm.arm)
        records.append(record)
    return records


def _rates(results: Results) -> list[Record]:
    records = []
    for arm in results.arms:
        rates = [("micro", None, arm.micro), ("macro", None, arm.macro)]
        by_suite = [("suite", suite, rate) for suite, rate in arm.suites.items()]
        for over, suite, rate in (*rates, *by_suite):
            if rate:
                record: Record = {"arm": arm.arm, "over": over, "suite": suite}
                record |= {"tasks": rate.tasks, "rate": rate.rate, **_ends("ci", rate.ci)}
                records.append(record)
    return records


def _claimed_order(results: Results) -> list[Record]:
    records = []
    for test in results.claim:
        scoring: Record = {"about_correctness": test.about_correctness, "holds": test.holds}
        for pair in test.pairs:
            records.append(scoring | _comparison(pair, scoring_metric(test.measure)))
    return records


def _sensitivity(variants: Variants) -> list[Record]:
    records: list[Record] = []
    for name, comparisons in variants.items():
        for each in comparisons:
            records.append({"variant": name, **_comparison(each, metric_named(each.outcome))})
    return records


def _comparison(comparison: Comparison, metric: Metric) -> Record:
    narrow = {name: getattr(comparison.these_tasks, name, None) for name in TheseTasks.model_fields}
    return {
        **comparison.model_dump(exclude={"ci", "bounds", "unpaired", "these_tasks"}),
        **_ends("ci", comparison.ci),
        **_ends("bounds", comparison.bounds),
        "reading": reading(comparison, metric),
        **{f"these_tasks_{name}": value for name, value in narrow.items()},
    }
