"""Rules in a stored run's life: regrading, and resuming after an edit."""

import json
import shutil

import pytest
from support.studies import FIX, ROOT, armslength

pytestmark = pytest.mark.long

FIXES = "[[rule]]\nname = 'fixes'\nadded = '\\* 2'\n"
LOGS = "[[rule]]\nname = 'logs'\nchanged = 'CHANGELOG.md'\n"
CHECKS = "[[rule]]\nname = 'checks'\nwhen_changed = '*.py'\ncheck = 'sh check.sh'\n"


def by_arm(results, key="rules"):
    return {trial["arm"]: trial.get(key) for trial in results["trials"]}


def test_rules_are_applied_to_a_run_of_the_first_release_and_its_grades_stand(tmp_path):
    study = shutil.copytree(ROOT / "tests/samples/format-1-paid", tmp_path / "study")
    stored = json.loads((study / "results/latest.json").read_text())
    (tmp_path / "mine.toml").write_text(FIXES + CHECKS)
    (tmp_path / "check.sh").write_text("grep -q 'n + 2' calc.py")
    [oracle_output] = study.glob("results/*/trials/double/mine/1/attempt-1/oracle.txt")
    oracle_output.write_text("from the first grading")

    def regrade(*flags):
        return json.loads(armslength("regrade", "--json", *flags, cwd=study).stdout)

    results = regrade("--rules", "../mine.toml")
    expected = {
        "mine": {"fixes": True, "checks": False},
        "native": {"fixes": False, "checks": None},
    }
    assert by_arm(results) == expected and results["late_rules"] == ["fixes", "checks"]
    for key in stored["trials"][0]:
        assert by_arm(results, key) == by_arm(stored, key)
    assert (
        oracle_output.parents[1] / "regrade-1/oracle.txt"
    ).read_text() == "from the first grading"

    (tmp_path / "check.sh").unlink()
    results = regrade()
    assert by_arm(results) == expected and results["late_rules"] == ["fixes", "checks"]
    assert "first grading" not in (oracle_output.parents[1] / "regrade-2/oracle.txt").read_text()


def test_a_frozen_study_takes_new_rules_in_a_regrade_but_not_in_a_run(tmp_path):
    study = shutil.copytree(ROOT / "tests/samples/format-1-paid", tmp_path / "study")
    armslength("freeze", cwd=study)
    (study / "rules.toml").write_text(FIXES)
    results = json.loads(armslength("regrade", "--json", cwd=study).stdout)
    assert by_arm(results) == {"mine": {"fixes": True}, "native": {"fixes": False}}
    assert results["late_rules"] == ["fixes"]
    assert "added: rules.toml" in armslength("run", cwd=study, status=2).stderr


def test_a_run_keeps_its_rules_until_a_regrade_which_marks_those_that_changed(study):
    study.add_quick_task("quick")
    study.agent(FIX)
    study.write("rules.toml", FIXES + LOGS)
    first = study.run("--task", "quick")
    assert by_arm(first) == {"native": {"fixes": True, "logs": False}}
    assert "late_rules" not in first and len(first["rules_file"]["rule"]) == 2

    study.write("rules.toml", FIXES + LOGS.replace("CHANGELOG.md", "*.py"))
    study.folder("native", "quick").with_name("record.json").unlink()
    assert by_arm(study.run("--resume", first["run"])) == by_arm(first)
    assert "goes on with its own" in study.stderr

    edited = json.loads(study.command("regrade", "--json").stdout)
    assert by_arm(edited) == {"native": {"fixes": True, "logs": True}}
    assert edited["late_rules"] == ["logs"]

    study.write("rules.toml", FIXES + LOGS)
    undone = json.loads(study.command("regrade", "--json").stdout)
    assert by_arm(undone) == by_arm(first) and undone["late_rules"] == ["logs"]


def test_a_damaged_trial_keeps_its_grade_and_no_outdated_finding(tmp_path):
    study = shutil.copytree(ROOT / "tests/samples/format-1-paid", tmp_path / "study")
    (study / "rules.toml").write_text(FIXES)
    [changes] = study.glob("results/*/trials/double/mine/1/attempt-1/changes.tar")
    changes.unlink()
    results = json.loads(armslength("regrade", "--json", cwd=study).stdout)
    assert by_arm(results) == {"mine": {"fixes": None}, "native": {"fixes": False}}
    assert by_arm(results, "unknown_rules")["mine"] == ["fixes"]
    assert by_arm(results, "oracle_pass")["mine"] is True


def test_a_check_that_cannot_start_is_refused_before_any_trial(study):
    study.add_quick_task("quick")
    study.write("rules.toml", CHECKS)
    assert "The rule 'checks' cannot run on quick" in study.refusal("--task", "quick")
