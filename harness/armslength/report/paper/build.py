"""All the files of a paper, from one results document and nothing else."""

import io
import json
import zipfile
from collections.abc import Mapping

from pydantic import BaseModel

from armslength import __version__
from armslength.analysis.later_looks import LaterLook, look_at
from armslength.metrics.table import metric_named
from armslength.report.arm_names import ArmNames
from armslength.report.charts import cost_chart, effects_chart
from armslength.report.markup import csv_text, escaped, markdown_table, one_line
from armslength.report.numbers import counted
from armslength.report.paper import provenance
from armslength.report.paper.checklist import checklist
from armslength.report.paper.data import data_records
from armslength.report.paper.formats import as_html, as_pdf
from armslength.report.paper.paper_folder import sha256
from armslength.report.paper.power_table import Power, power
from armslength.report.paper.readiness import Gate, Readiness, readiness
from armslength.report.paper.redaction import publishable, without_quotes
from armslength.report.paper.sensitivity import (
    MAX_LEFT_OUT,
    Variants,
    sensitivity,
    sensitivity_table,
)
from armslength.report.paper.statements import statements_table
from armslength.report.sections import verdicts
from armslength.report.sections.arm_differences import differences_table
from armslength.report.sharing import templates
from armslength.report.summary import Summary, summarize
from armslength.report.tables.arm_tables import arms_table, repeats_table, suites_table
from armslength.report.tables.comparison_tables import claim_table, comparisons_table
from armslength.report.tables.rule_tables import habits_table, rules_table
from armslength.report.tables.shown_metrics import has_receipts, hidden_metrics, rate_label
from armslength.report.tabular import Table
from armslength.results.figures import Comparison
from armslength.results.records import Results
from armslength.study.config import Weights

RESULTS = "data/results.json"
_markdown = templates.overlay(
    autoescape=False, finalize=escaped, trim_blocks=True, lstrip_blocks=True, cache_size=0
)


def build_paper(stored: Results) -> tuple[dict[str, bytes], Readiness]:
    """Each file's content, by its path in the paper's folder."""
    results = publishable(stored)
    ready = readiness(results)
    local = ready.gates["local"]
    variants = sensitivity(results)
    sizes = power(results)
    document = _json(results)
    # The paper draws each of these, and has it as a CSV file too.
    stored_tables = {
        "claims": statements_table(results, variants, local),
        "checklist": checklist(results),
        "isolation": provenance.isolation(results),
        "runs": provenance.runs(results),
        "history": provenance.history(results),
        "ledger": provenance.ledger(results, sha256(document.encode())),
    }
    data = _data_files(results, ready, stored_tables, variants, sizes)
    charts = _charts(results)
    mark = _mark(results, local)
    is_about_layers = len(results.solvers) == 1
    heading = "A paired comparison of " + ("instruction layers" if is_about_layers else "arms")
    summary = summarize(results)
    context = {
        **_sentences(results, summary, local),
        **stored_tables,
        **_figure_tables(results, ready, variants),
        "results": results,
        "version": __version__,
        "heading": heading,
        "mark": mark,
        "gates": ready.gates,
        "charts": charts,
        "power": sizes,
        "max_left_out": MAX_LEFT_OUT,
        "counted": counted,
        "draw": markdown_table,
    }
    markdown = _render("paper.md", context)
    title = one_line(f"{heading}: {summary.title}")
    if mark:
        title = f"{mark}. {title}"
    texts = {"paper.md": markdown, "paper.html": as_html(markdown, charts, title)}
    texts |= {**charts, **data, RESULTS: document}
    files = {name: text.encode() for name, text in texts.items()}
    files["paper.pdf"] = as_pdf(markdown, charts, title, mark)
    files["reviewer-packet.zip"] = _packet(results, _render("paper-packet.md", context), data)
    return files, ready


def _data_files(
    results: Results,
    ready: Readiness,
    tables: Mapping[str, Table],
    variants: Variants,
    sizes: Power,
) -> dict[str, str]:
    """All of data/ but the results document."""
    files = {}
    for name, table in tables.items():
        if table:
            files[f"data/{name}.csv"] = csv_text(table.records)
    for name, records in data_records(results, variants, sizes).items():
        if records:
            files[f"data/{name}.csv"] = csv_text(records)
    files["data/gates.json"] = _json(ready)
    if results.preregistration:
        registered = {"format": 1, **results.preregistration.model_dump(mode="json")}
        files["data/preregistration.json"] = json.dumps(registered, indent=2) + "\n"
    return files


def _charts(results: Results) -> dict[str, str]:
    drawn = {"charts/effects.svg": effects_chart(results), "charts/cost.svg": cost_chart(results)}
    return {name: svg for name, svg in drawn.items() if svg}


def _figure_tables(results: Results, ready: Readiness, variants: Variants) -> dict[str, Table]:
    return {
        "arms": arms_table(results),
        "differences": differences_table(results),
        "gate_table": _gate_table(ready),
        "setup": provenance.setup(results),
        "headlines": comparisons_table(results, verdicts.headlines(results)),
        "outcomes": comparisons_table(results, _by_pair_of_arms(results), is_brief=True),
        "claimed_order": claim_table(results, is_brief=True),
        "rules": rules_table(results),
        "habits": habits_table(results),
        "rates": suites_table(results),
        "repeats": repeats_table(results),
        "variations": sensitivity_table(variants, ArmNames(results)),
        "preregistration": provenance.preregistration(results),
    }


def _by_pair_of_arms(results: Results) -> list[Comparison]:
    """So that each score has its arm's pass rate above it."""
    hidden = hidden_metrics(results)
    order = [arm.arm for arm in results.arms]
    every = [*results.comparisons, *results.other_comparisons]
    shown = [each for each in every if each.outcome not in hidden]
    return sorted(shown, key=lambda each: (each.control != results.control, order.index(each.arm)))


def _json(document: BaseModel) -> str:
    return document.model_dump_json(indent=2) + "\n"


def _render(template: str, context: Mapping[str, object]) -> str:
    return _markdown.get_template(template).render(context).strip() + "\n"


def _mark(results: Results, local: Gate) -> str:
    if results.rehearsal:
        return "DRAFT from a rehearsal: no evidence, and no claim"
    if results.is_calibration:
        return "DRAFT from a calibration run: not held-out evidence"
    return "" if local.ready else "DRAFT: exploratory, since the local gate is blocked"


def _sentences(results: Results, summary: Summary, local: Gate) -> dict[str, object]:
    outcomes = {each.outcome for each in results.other_comparisons}
    would_adopt = any(each.verdict == "helps" for each in results.primary)
    return {
        "title": summary.title,
        "summary": summary,
        "names": ArmNames(results),
        # A draft advises nobody to adopt a layer.
        "next_step": summary.next_step.advice if local.ready or not would_adopt else None,
        "primary": metric_named(results.analysis.primary).label,
        "rate": rate_label(results),
        "weights": results.weights or Weights(),
        "has_robustness": any(arm.robustness is not None for arm in results.arms),
        "has_receipts": has_receipts(results),
        "is_later_look": isinstance(look_at(results, with_focused=True), LaterLook),
        "has_counts": any(metric_named(name).scale == "count" for name in outcomes),
        "tasks": len({results.without_setup(trial.task) for trial in results.counted}),
        "graded": sum(arm.graded for arm in results.arms),
        "missing": sum(arm.missing for arm in results.arms),
    }


def _gate_table(ready: Readiness) -> Table:
    local = ready.gates["local"].blockers
    return Table.of(
        {
            "Condition": condition,
            "Local claim": _gate_state(local.get(condition), already_said=[]),
            "Public-benchmark claim": _gate_state(blockers, already_said=local.get(condition, [])),
        }
        for condition, blockers in ready.gates["public"].blockers.items()
    )


def _gate_state(blockers: list[str] | None, already_said: list[str]) -> str:
    if blockers is None:
        return "not required"
    if not blockers:
        return "met"
    start = "Blocked, as the local claim is." if already_said else "Blocked."
    return " ".join([start, *(each for each in blockers if each not in already_said)])


def _packet(results: Results, guide: str, data: Mapping[str, str]) -> bytes:
    """The reviewer's archive, whose results document quotes nothing from a sandbox."""
    document = _json(without_quotes(results))
    ledger = provenance.ledger(results, sha256(document.encode()))
    texts = {**data, "README.md": guide, RESULTS: document}
    texts["data/ledger.csv"] = csv_text(ledger.records)
    sums = [f"{sha256(text.encode())}  {name}\n" for name, text in sorted(texts.items())]
    texts["SHA256SUMS"] = "".join(sums)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in sorted(texts.items()):
            entry = zipfile.ZipInfo(name)  # dated 1980, so that the bytes do not follow the clock
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
