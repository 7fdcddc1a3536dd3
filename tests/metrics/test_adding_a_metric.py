"""One entry in the table of metrics is all that a new metric needs."""

import csv
import json
import re
import sys

import pytest
from support import studies
from support.studies import FIX, StudyFolder

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("added_metric")]  # one run for all
# The product, with one more entry in the table.
PROGRAM = """\
import runpy
from armslength.metrics.metric import Metric
from armslength.metrics.table import METRICS

METRICS["files_changed"] = Metric(
    name="files_changed",
    label="files changed",
    scale="count",
    better="lower",
    measure=lambda evidence: len(evidence.changed_paths),
)
runpy.run_module("armslength", run_name="__main__")
"""
MARKDOWN = """\
from pathlib import Path
from armslength.report.markdown import markdown_summary
from armslength.run.stored.reading import open_results

print(markdown_summary(open_results([], Path()).results, [], []))
"""
TASKS = 6  # the fewest that can give a verdict


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The control changes no file. The other arm fixes one, and adds two."""
    study = StudyFolder(tmp_path_factory.mktemp("metric") / "study")
    study.configure('[checks]\nnotes = "test -f one.txt"', top='control = "native"')
    study.write("arms/busy/files/AGENTS.md", "Take notes.\n")
    study.agent(f"test -f AGENTS.md || exit 0\n{FIX}touch one.txt two.txt\n")
    for number in range(TASKS - 1):
        study.add_quick_task(f"task-{number}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(studies, "PROGRAM", [sys.executable, "-c", PROGRAM])
        study.run()
        yield study


def words(text):
    return " ".join(text.split())


def csv_rows(run, name):
    with (run.root / "paper/data" / name).open() as file:
        return list(csv.DictReader(file))


def test_it_is_stored_with_each_trial(run):
    assert run.record("busy")["metrics"]["files_changed"] == 3
    assert run.record("native")["metrics"]["files_changed"] == 0


def test_a_metric_can_read_the_agents_steps(study, monkeypatch):
    program = PROGRAM.replace("evidence.changed_paths", "evidence.activity.steps")
    monkeypatch.setattr(studies, "PROGRAM", [sys.executable, "-c", program])
    study.configure(agent='[agent]\nkind = "claude"')
    counted = study.trial()["metrics"]["files_changed"]
    assert counted == len((study.folder() / "steps.jsonl").read_text().splitlines()) > 0


def test_it_is_compared_in_the_results(run):
    results = run.latest
    assert [arm["metrics"]["files_changed"] for arm in results["arms"]] == [0, 3]
    [found] = [c for c in results["other_comparisons"] if c["outcome"] == "files_changed"]
    assert (found["tasks"], found["missing"], found["delta"]) == (TASKS, 0, 3)
    assert found["verdict"] == "hurts"


def test_it_is_in_the_terminal(run):
    run.env = {"COLUMNS": "200"}
    text = words(run.command("summarize").stdout)
    assert "Files changed per trial" in words(" ".join(column_headings(run)))
    assert re.search(r"busy 100\.0% \(6 of 6\) .*? s 3\.0 100\.0%", text)


def column_headings(run):
    """The lines above the rule, read down the last column but one."""
    lines = run.command("summarize").stdout.splitlines()
    rule = next(number for number, line in enumerate(lines) if line.startswith("──"))
    row = next(line for line in lines[rule:] if line.startswith("busy"))
    end = row.rindex("3.0") + len("3.0")
    return [line.ljust(end)[:end].split("  ")[-1] for line in lines[lines.index("", 2) : rule]]


def test_it_is_in_markdown(run, monkeypatch):
    program = PROGRAM.replace('runpy.run_module("armslength", run_name="__main__")', MARKDOWN)
    monkeypatch.setattr(studies, "PROGRAM", [sys.executable, "-c", program])
    text = run.command().stdout
    assert "| Files changed per trial | Check 'notes' |" in text
    assert re.search(r"^\| busy \|.*\| 3\.0 \| 100\.0% \|$", text, re.MULTILINE)


def test_it_is_in_the_html_report(run):
    run.command("report", "--output", "report.html")
    text = words(re.sub(r"<[^>]*>", " ", (run.root / "report.html").read_text()))
    assert "Files changed per trial Check &#39;notes&#39;" in text
    assert re.search(r"busy 100\.0% 6 of 6 .*? s 3\.0 100\.0%", text)
    assert "files changed busy against native hurts on files changed 6 +3.0 per trial" in text


def test_it_is_in_the_paper_and_its_data(run):
    run.command("paper")
    text = (run.root / "paper/paper.md").read_text()
    assert "| Files changed per trial | Check 'notes' |" in text
    assert "| files changed | busy (against native) | hurts on files changed | 6 | +3.0 " in text
    columns = ("arm", "files_changed", "check:notes")
    trials = {tuple(row[name] for name in columns) for row in csv_rows(run, "trials.csv")}
    assert trials == {("native", "0.0", "false"), ("busy", "3.0", "true")}
    native, busy = csv_rows(run, "arms.csv")
    assert [native[name] for name in columns] == ["native", "0.0", "0.0"]
    assert [busy[name] for name in columns] == ["busy", "3.0", "100.0"]
    assert json.loads(busy["checks"]) == {"notes": 100}
