"""All the files of a paper, from one results document and nothing else."""

import io
import json
import zipfile
from collections.abc import Mapping

from pydantic import BaseModel

from armslength import __version__
from armslength.metrics.table import metric_named
from armslength.report import numbers
from armslength.report.charts import cost_chart, effects_chart, rate_label
from armslength.report.paper import findings, provenance
from armslength.report.paper.checklist import checklist
from armslength.report.paper.data import data_sheets
from armslength.report.paper.formats import as_html, as_pdf
from armslength.report.paper.paper_folder import sha256
from armslength.report.paper.power_table import power
from armslength.report.paper.readiness import Gate, Readiness, readiness
from armslength.report.paper.redaction import publishable, without_quotes
from armslength.report.paper.sensitivity import MAX_LEFT_OUT, sensitivity
from armslength.report.paper.sheets import Sheet, escaped, one_line
from armslength.report.sections import verdicts
from armslength.report.sections.advice import next_step
from armslength.report.sections.caveats import REHEARSAL, caveats
from armslength.report.sharing import templates
from armslength.results.records import Results
from armslength.study.config import Weights

RESULTS = "data/results.json"
_markdown = templates.overlay(
    autoescape=False, finalize=escaped, trim_blocks=True, lstrip_blocks=True, cache_size=0
)


def build_paper(stored: Results) -> tuple[dict[str, bytes], Readiness]:
    results = publishable(stored)
    ready = readiness(results)
    variants = sensitivity(results)
    sizes = power(results)
    local, document = ready.gates["local"], _json(results)
    tables = {
        "claims": findings.claim_matrix(results, variants, local),
        "checklist": checklist(results),
        "isolation": provenance.isolation(results),
        "runs": provenance.runs(results),
        "history": provenance.history(results),
        "ledger": provenance.ledger(results, sha256(document.encode())),
    }
    sheets = tables | data_sheets(results, variants, sizes)
    data = {f"data/{name}.csv": sheet.csv() for name, sheet in sheets.items() if sheet}
    data["data/gates.json"] = _json(ready)
    if plan := results.preregistration:
        registered = {"format": 1, **plan.model_dump(mode="json")}
        data["data/preregistration.json"] = json.dumps(registered, indent=2) + "\n"
    drawn = {"charts/effects.svg": effects_chart(results), "charts/cost.svg": cost_chart(results)}
    charts = {name: svg for name, svg in drawn.items() if svg}
    mark = _mark(results, local)
    heading = "A paired comparison of " + ("instruction layers" if results.setup else "arms")
    context = {
        **_sentences(results, local),
        **tables,
        "results": results,
        "version": __version__,
        "heading": heading,
        "mark": mark,
        "gates": ready.gates,
        "gate_table": _gate_table(ready),
        "charts": charts,
        "power": sizes,
        "variations": findings.variations(variants),
        "max_left_out": MAX_LEFT_OUT,
        "findings": findings,
        "provenance": provenance,
        "counted": numbers.counted,
    }
    markdown, guide = (_render(name, context) for name in ("paper.md", "paper-packet.md"))
    title = one_line((f"{mark}. " if mark else "") + f"{heading}: {verdicts.title(results)}")
    texts = {"paper.md": markdown, "paper.html": as_html(markdown, charts, title)}
    files = {name: text.encode() for name, text in (texts | charts | data).items()}
    files[RESULTS] = document.encode()
    files["paper.pdf"] = as_pdf(markdown, charts, title, mark)
    bare = _json(without_quotes(results))
    data["data/ledger.csv"] = provenance.ledger(results, sha256(bare.encode())).csv()
    files["reviewer-packet.zip"] = _packet({"README.md": guide, RESULTS: bare, **data})
    return files, ready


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


def _sentences(results: Results, local: Gate) -> dict[str, object]:
    would_adopt = any(each.verdict == "helps" for each in results.primary)
    return {
        "title": verdicts.title(results),
        "rehearsal_notice": REHEARSAL,
        "statements": list(verdicts.findings(results)),
        "caveats": list(caveats(results)),
        # A draft advises nobody to adopt a layer.
        "next_step": next_step(results) if local.ready or not would_adopt else None,
        "primary": metric_named(results.analysis.primary).label,
        "rate": rate_label(results),
        "weights": results.weights or Weights(),
        "has_robustness": any(arm.robustness is not None for arm in results.arms),
        "tasks": len({trial.task for trial in results.counted}),
        "graded": sum(arm.graded for arm in results.arms),
        "missing": sum(arm.missing for arm in results.arms),
    }


def _gate_table(ready: Readiness) -> Sheet:
    def state(gate: str, condition: str) -> str:
        blockers = ready.gates[gate].blockers.get(condition)
        if blockers is None:
            return "not required"
        shared = ready.gates["local"].blockers.get(condition, []) if gate == "public" else []
        own = [blocker for blocker in blockers if blocker not in shared]
        start = "Blocked, as the local claim is." if shared else "Blocked."
        return " ".join([start, *own]) if blockers else "met"

    return Sheet.of(
        {
            "Condition": condition,
            "Local claim": state("local", condition),
            "Public-benchmark claim": state("public", condition),
        }
        for condition in ready.gates["public"].blockers
    )


def _packet(texts: Mapping[str, str]) -> bytes:
    sums = "".join(f"{sha256(text.encode())}  {name}\n" for name, text in sorted(texts.items()))
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in sorted({**texts, "SHA256SUMS": sums}.items()):
            entry = zipfile.ZipInfo(name)  # dated 1980, so that the bytes do not follow the clock
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
