"""The bundled rules, and those of the free example, quote the layers that they are about."""

import json
import shutil

import pytest
from armslength.layers.stated_rules import stated_rules
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from support.studies import ROOT, armslength

EXAMPLE = ROOT / "examples/rules"


@pytest.mark.parametrize("root", [ROOT, EXAMPLE], ids=["bundled", "example"])
def test_each_rule_quotes_a_layer_and_the_control_has_none(root):
    study = load_study(read_inputs(root))
    stated = stated_rules(study)
    assert set().union(*stated.values()) == {rule.name for rule in study.rules.rule} != set()
    assert stated["native"] == []


def test_an_arm_does_not_state_the_rules_of_a_file_that_it_replaces():
    stated = stated_rules(load_study(read_inputs(ROOT)))
    assert "test-first" in stated["baseline-routing"] and "test-first" not in stated["protocol"]


@pytest.mark.slow
def test_the_example_prints_the_table_in_its_readme_as_a_rehearsal(tmp_path):
    study = shutil.copytree(EXAMPLE, tmp_path / "rules", ignore=shutil.ignore_patterns("results"))
    summary = armslength("run", "--sandbox", "bubblewrap", cwd=study).stdout
    table = (EXAMPLE / "README.md").read_text().split("```text\n")[1].split("```")[0]
    rows = table.split("─\n")[1]
    assert " ".join(rows.split()) in " ".join(summary.split())
    assert "REHEARSAL" in summary
    results = json.loads((study / "results/latest.json").read_text())
    assert {rule["verdict"] for rule in results["rules"]} == {None}
    records = [json.loads(path.read_text()) for path in study.glob("results/**/record.json")]
    assert len(records) == 6
    assert all(record["rule_findings"]["near-tests"]["step"] for record in records)
    report = armslength("report", "--json", cwd=study).stdout
    assert json.loads(report)["trials_with_files"] == 6
