"""The report as one HTML file, which loads nothing and runs only its own script."""

import base64
import hashlib
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Literal

from markupsafe import Markup
from pydantic import BaseModel

from armslength import __version__
from armslength.errors import InputError
from armslength.report import charts
from armslength.report.arm_names import ArmNames
from armslength.report.html.grid import MAX_PACKED, Grid, is_flagged
from armslength.report.html.rule_panels import RulePanels
from armslength.report.html.trial_view import state
from armslength.report.numbers import counted
from armslength.report.sections.arm_differences import differences_table
from armslength.report.sections.rule_words import drafted_notice
from armslength.report.sections.search_attempts import search_charts, search_tables
from armslength.report.sharing import MASKS, one_document, templates
from armslength.report.summary import summarize
from armslength.report.tables.arm_tables import arms_table, repeats_table, suites_table
from armslength.report.tables.bug_tables import planted_tables
from armslength.report.tables.cause_table import causes_table
from armslength.report.tables.comparison_tables import (
    all_comparisons,
    claim_table,
    comparisons_table,
)
from armslength.report.tables.judging_tables import judging_tables
from armslength.report.tables.rule_tables import habits_table, rules_table
from armslength.report.tables.run_tables import layer_tables, runs_table
from armslength.report.tabular import Table
from armslength.report.verdict_labels import verdict_label
from armslength.results.records import Results
from armslength.run.stored.reading import StoredResults
from armslength.run.stored.store import REPORT
from armslength.storage import write_atomically

STYLES = ("page.css", "page_trials.css", "page_rules.css", "print.css", "page_print.css")
SCRIPTS = ("page_trial.js", "page_viewer.js", "page_grid.js")


class WrittenReport(BaseModel):
    """What `report --json` prints."""

    format: Literal[1] = 1
    report: Path
    bytes: int
    trials: int
    trials_with_files: int
    trials_shortened: int


def _asset(*names: str) -> tuple[Markup, str]:
    """Its text, and the source by which the page's policy allows it."""
    folder = files("armslength.report") / "templates"
    text = "".join((folder / name).read_text("utf-8") for name in names)
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return Markup(text), f"'sha256-{digest}'"


def _marks(results: Results) -> list[str]:
    """What each printed page must say, since it may be read alone."""
    marks = {
        "REHEARSAL: a scripted model, and no evidence": results.rehearsal,
        "CALIBRATION: not held-out evidence": results.is_calibration,
        "Incomplete": bool(results.awaited),
        "Excluded": results.is_excluded,
    }
    return [mark for mark, applies in marks.items() if applies]


def _tables(results: Results) -> list[Table]:
    tables = [
        *search_tables(results),
        *judging_tables(results),
        *planted_tables(results),
        differences_table(results),
        arms_table(results),
        comparisons_table(results, all_comparisons(results)),
        rules_table(results),
        habits_table(results),
        causes_table(results),
        claim_table(results),
        suites_table(results),
        repeats_table(results),
    ]
    return [table for table in tables if table]


def _render(stored: StoredResults, grid: Grid) -> str:
    results = stored.results
    style, style_source = _asset(*STYLES)
    script, script_source = _asset(*SCRIPTS)
    policy = (
        f"default-src 'none'; style-src {style_source}; script-src {script_source}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    summary = summarize(results)
    pictures = (charts.effects_chart(results), charts.cost_chart(results), *search_charts(results))
    return templates.get_template("page.html").render(
        results=results,
        title=summary.title,
        summary=summary,
        names=ArmNames(results),
        verdict_label=verdict_label,
        marks=_marks(results),
        masks=MASKS,
        charts=[Markup(picture) for picture in pictures if picture],
        rules=RulePanels(stored, grid.rules),
        drafted=drafted_notice(results),
        grid=grid,
        cap=f"{MAX_PACKED / 1e6:g} MB",
        tables=_tables(results),
        layers=layer_tables(results),
        runs=runs_table(results),
        version=__version__,
        written=datetime.now(UTC),
        policy=Markup(policy),
        style=style,
        script=script,
        counted=counted,
        state=state,
        is_flagged=is_flagged,
    )


def _default_folder(stored: StoredResults, root: Path) -> Path:
    folders = list(stored.folders.values())
    if len(folders) == 1:
        return folders[0]
    above = folders[0].resolve().parent
    return above if above.name == "results" else root / "results"


def _keep_out_of_git(folder: Path) -> None:
    """A report has transcripts and oracles' output, and results/ itself has no .gitignore."""
    path = folder / ".gitignore"
    if path.is_symlink():
        return
    lines = path.read_bytes().splitlines() if path.exists() else []
    line = f"/{REPORT}".encode()
    if line not in lines:
        path.write_bytes(b"\n".join([*lines, line, b""]))


def write_page(stored: StoredResults, root: Path, output: Path | None = None) -> WrittenReport:
    path = output or _default_folder(stored, root) / REPORT
    # This also keeps a slip from replacing results.json.
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"{path} cannot be the report. Give --output a file name ending in .html.")
    with one_document():
        grid = Grid(stored)
        write_atomically(path, _render(stored, grid))
    if grid.with_files and not output:
        _keep_out_of_git(path.parent)
    return WrittenReport(
        report=path.absolute(),
        bytes=path.stat().st_size,
        trials=len(stored.results.trials),
        trials_with_files=grid.with_files,
        trials_shortened=grid.shortened,
    )
