"""The order in which commits are tried, and the version of the project that is installed."""

import os
import subprocess

import pytest
from armslength.languages.known_languages import LANGUAGES
from armslength.mining.add_tasks import open_history, with_any_task
from armslength.mining.candidate import Candidate
from armslength.mining.install_table import InstallExtras, InstallTables
from armslength.mining.layer_lines import LayerLines
from armslength.mining.task_choice import TaskChoice
from armslength.study import fixtures
from armslength.trees import Entry

PYTHON = LANGUAGES["python"].ecosystem


def work(project, name, module=None, lines=10):
    """A commit with a test, which adds this many lines to a module."""
    code = "".join(f"{name}_{n} = {n}\n" for n in range(lines))
    project.write(f"src/calc/{module or name}.py", code, "a")
    project.test(name, "calc")
    return project.commit(f"Have the package keep ten numbers under the name {name}")


def order(project, environment_of=lambda candidate: "one"):
    layer = {"arms/layer/files/CLAUDE.md": Entry.of((project.root / "CLAUDE.md").read_bytes())}
    folders = dict.fromkeys(["arms", "arms/layer", "arms/layer/files"], Entry("directory"))
    study = with_any_task({"study.toml": Entry.of(b""), **folders, **layer})
    with open_history(project.root) as history:
        candidates = [Candidate(change, False) for change in history.changes()]
        with_tests = [each for each in candidates if each.roles.tests]
        choice = TaskChoice(LayerLines(history, study), environment_of)
        chosen = choice.in_order(iter(with_tests), lambda candidate: True)
        return [candidate.subject.split()[-1] for candidate in chosen]


def test_recent_commits_come_first_unless_trivial_or_in_a_file_already_taken(project):
    work(project, "oldest")
    work(project, "elsewhere")
    work(project, "again", module="busy")
    work(project, "recent", module="busy")
    work(project, "trivial", lines=1)
    assert order(project) == ["recent", "elsewhere", "oldest", "again", "trivial"]


def test_a_commit_waits_if_a_later_line_of_the_layer_names_its_code(project):
    project.write("CLAUDE.md", "Keep calc/early.py short.\n", "a")
    project.commit("Advise")
    for name in ("plain", "early", "late", "unsaved"):
        work(project, name)
    project.write("CLAUDE.md", "Mind the numbers in `late.py`.\n", "a")
    project.commit("Advise again")
    project.write("CLAUDE.md", "See src/calc/unsaved.py.\n", "a")
    assert order(project) == ["early", "plain", "unsaved", "late"]


def test_commits_that_share_an_environment_go_together(project):
    for name in ("a1", "b1", "a2", "b2", "a3", "c1"):
        work(project, name)
    by_letter = order(project, lambda candidate: candidate.subject.split()[-1][0])
    assert by_letter == ["a3", "a2", "a1", "b2", "b1", "c1"]


def installed_for(root, commit):
    with open_history(root) as history:
        return InstallTables(history, InstallExtras()).source_commit(commit, PYTHON)


def test_the_installed_commit_is_a_first_parent_with_the_same_dependencies(project, tmp_path):
    project.git("checkout", "-b", "topic")
    project.write("pyproject.toml", 'dependencies = ["six"]\n', "a")
    project.git("commit", "--all", "--message", "Depend on six")
    project.git("checkout", "main")
    before = project.fix(3)
    project.git("merge", "--no-ff", "topic", "--message", "Merge")
    merge = project.git("rev-parse", "HEAD")
    edge = project.fix(4)
    last = project.fix(5)
    assert installed_for(project.root, last) == merge
    assert installed_for(project.root, before) == project.git("rev-parse", f"{before}^")
    project.git("clone", "--depth=2", f"file://{project.root}", tmp_path / "shallow")
    assert installed_for(tmp_path / "shallow", last) == edge


@pytest.mark.parametrize("odd_date", ["2099-01-01T00:00:00Z", "1980-01-01T00:00:00Z"])
def test_a_commit_with_a_wrong_clock_is_never_installed_for_another(project, odd_date):
    env = {**os.environ, "GIT_COMMITTER_DATE": odd_date}
    amend = ["git", "-c", "user.name=A", "-c", "user.email=a@example.invalid", "commit", "--amend"]
    subprocess.run([*amend, "--no-edit", "--quiet"], cwd=project.root, env=env, check=True)
    sound = project.fix(3)
    assert installed_for(project.root, project.fix(4)) == sound


def test_a_fix_that_was_reverted_is_not_in_the_installed_tree(project):
    project.write("pyproject.toml", 'dependencies = ["six"]\n', "a")
    project.fix(3)  # the oldest with these dependencies
    project.functions[3] = project.functions[3].replace("*", "+")
    project.commit("Undo the change to times_3")
    again = project.fix(3)
    with open_history(project.root) as history:
        candidate = Candidate(history.change(history.commit(again)), False)
        tables = InstallTables(history, InstallExtras())
        project_then = tables.table_of(candidate)
        tree = fixtures.unpack(project_then.settings["install"]["tree"], project_then.files)
        assert b"n + 3" in tree["src/calc/__init__.py"].read()


@pytest.mark.slow
def test_a_higher_limit_adds_tasks_whatever_is_cached_or_runs_at_once(project, tmp_path):
    for n in range(3, 7):
        project.fix(n)
    project.functions[7] += "# Only a remark.\n"
    project.test("nothing_new", "calc.times_7(0) == 7")
    project.commit("Explain what times_7 does to zero")

    def mined(name, *flags):
        found = project.command("mine", ".", "--study", tmp_path / name, "--json", *flags)
        return {task["commit"] for task in found["tasks"]}

    three = mined("cold", "--limit=3", "--jobs=4")
    assert mined("fewer", "--limit=2") < three == mined("warm", "--limit=3", "--jobs=1")
