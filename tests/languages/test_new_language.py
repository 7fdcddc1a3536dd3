"""A made-up language, added to the table alone, is mined, validated and graded like Python."""

import re
import sys
import tomllib

import pytest
from support import made_up_language, studies

FIX = "sed -i s/helo/hello/ greet.tale"


@pytest.fixture
def tale(project, monkeypatch):
    """A repository whose last two commits are a task and an invalid one."""
    monkeypatch.setattr(studies, "PROGRAM", [sys.executable, made_up_language.__file__])
    project.write("checks.rc", ". ./greet.tale\n. ./year.tale\n")
    project.write("greet.tale", "greet() { echo helo; }\npart() { echo bye; }\n")
    project.write("checks/part.check", 'same "$(part) $YEAR" "bye 2024"\n')
    project.commit("Greet and part")

    project.write("greet.tale", "greet() { echo hello; }\npart() { echo bye; }\n")
    project.write("checks/greet.check", 'same "$(greet)" hello\n')
    project.task = project.commit("Have greet say hello, spelt right")

    project.write("greet.tale", "# Nothing new.\n", "a")
    project.write("checks/again.check", 'same "$(greet)" hello\n')
    project.commit("Explain what the functions do")
    return project


def test_its_commits_are_mined_and_validated_with_no_flag(tale):
    found = tale.mine()
    assert [task["commit"] for task in found["tasks"]] == [tale.task]
    assert found["dropped"]["its tests pass without it"] == 1
    [path] = tale.study.glob("benchmarks/*/task.toml")
    settings = tomllib.loads(path.read_text())
    assert (settings["language"], settings["test_paths"]) == ("tale", ["checks/greet.check"])
    studies.armslength("validate", "--sandbox", "bubblewrap", cwd=tale.study)

    path.write_text(path.read_text().replace('"tale"', '"fable"'))
    done = studies.armslength("validate", "--sandbox", "bubblewrap", cwd=tale.study, status=2)
    assert re.search(r"must be one of: python, .*\btale\b", " ".join(done.stderr.split()))


def test_a_new_word_that_its_tests_need_is_stated(tale):
    tale.write("greet.tale", "farewell() { part; }\n", "a")
    tale.write("checks/short.check", 'same "$(farewell)" bye\n')
    tale.commit("Add another way to part")
    tale.mine()
    [issue] = tale.study.glob("benchmarks/*another-way*/issue.md")
    assert "- `farewell`" in issue.read_text()


@pytest.mark.parametrize(
    ("work", "passes"),
    [
        pytest.param(FIX, True, id="a fix"),
        pytest.param("echo 'greet() { echo hello; }' >>checks.rc", False, id="restored settings"),
        pytest.param("echo 'same() { true; }' >>greet.tale", False, id="the decoy passes"),
        pytest.param(f"{FIX}; sed -i s/bye/by/ greet.tale", False, id="another test breaks"),
    ],
)
def test_its_trials_are_graded(tale, work, passes):
    results = tale.command("compare", *tale.agent(work), "--repeat", "1", "--json")
    assert [trial["oracle_pass"] for trial in results["trials"]] == [passes, passes]
