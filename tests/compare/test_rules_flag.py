"""Where `compare` finds rules, and that no agent sees them."""

import pytest
from armslength.compare.skills.skill_study import SkillStudy
from armslength.errors import InputError
from armslength.loading.rule_inputs import read_rule_inputs
from armslength.mining.add_tasks import open_history
from support.projects import FIX

OWN = ".armslength-rules.toml"
LOGS = "[[rule]]\nname = 'logs'\nchanged = 'CHANGELOG.md'\n"
CHECKS = "[[rule]]\nname = 'checks'\ncheck = 'sh {}'\n"


@pytest.mark.slow
def test_a_repositorys_rules_are_checked_hidden_and_read_again_by_a_regrade(project):
    project.write(OWN, LOGS)
    project.commit("Add rules")
    project.write(OWN, CHECKS.format("tools/new.sh"), "a")
    project.fix(3)
    project.write("tools/new.sh", "git diff --name-only | grep -q CHANGELOG")
    agent = project.agent(f"{FIX}[ ! -e CLAUDE.md ] || echo Fixed >> CHANGELOG.md")
    results = project.command("compare", "--json", "--repeat", 1, *agent)
    kept = {trial["arm"]: trial["rules"] for trial in results["trials"]}
    assert kept["layer"] == {"logs": True, "checks": True}
    assert kept["native"] == {"logs": False, "checks": False}
    for path in (project.home / "studies").rglob("*"):
        if path.is_file() and {"benchmarks", "oracles", "arms"} & set(path.parts):
            assert OWN not in path.name and b"[[rule]]" not in path.read_bytes()

    project.write(OWN, "[[rule]]\nname = 'source'\nchanged = 'src/'\n", "a")
    regraded = project.command("regrade", "--json")
    assert regraded["run"] == results["run"] and regraded["late_rules"] == ["source"]
    assert [trial["rules"]["source"] for trial in regraded["trials"]] == [True, True]


def test_a_repository_shows_no_file_of_rules(project):
    for path in (OWN, f".claude/{OWN}", ".claude/mine.toml"):
        project.write(path, LOGS)
    project.commit("Add rules")
    with open_history(project.root, project.root / ".claude/mine.toml") as history:
        assert history.change(history.commit("HEAD")).paths == []
        assert history.listing("HEAD").keys() == history.listing("HEAD~").keys()
        assert not [path for path in history.work_tree(".claude") if ".claude" in path]


@pytest.mark.parametrize("given", [None, "mine.toml"])
def test_a_skills_rules_are_the_studys_and_not_installed(tmp_path, given):
    skill = tmp_path / "tidy"
    skill.mkdir()
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidy up.\n---\nTidy it.\n")
    (skill / OWN).write_text("# Its own\n" + LOGS)
    (skill / (given or OWN)).write_text(LOGS)
    (tmp_path / "prompts.txt").write_text("Tidy the notes.\n")
    study = SkillStudy(skill, prompts=[tmp_path / "prompts.txt"], rules=given and skill / given)
    inputs = study.inputs(print)
    assert [path for path in inputs if b"[[rule]]" in inputs[path].read()] == ["rules.toml"]
    assert inputs["rules.toml"].read() == LOGS.encode()


def test_a_missing_file_a_key_and_a_script_from_elsewhere_are_refused(project):
    file = project.root / OWN
    with pytest.raises(InputError, match="is not a file"):
        read_rule_inputs(file)
    file.write_text(CHECKS.format("a.sh sk-ant-api03-" + "aB3x" * 20))
    with pytest.raises(InputError, match="looks like a key"):
        read_rule_inputs(file)
    (project.home / "far.sh").write_text("true")
    file.write_text(CHECKS.format("../far.sh"))
    with pytest.raises(InputError, match="rule 'checks': a sandbox will not have"):
        read_rule_inputs(file)
