"""The free `compare` mines few tasks, and a second one does nothing again."""

import pytest
from armslength.compare.first_tasks import tasks_still_to_mine, with_first_tasks_only
from armslength.compare.remembered import CompareMemory
from armslength.compare.repository_setup import CompareOptions
from armslength.mining.add_tasks import open_history
from armslength.mining.drop_reasons import CHORE, DropReason, Remedy
from armslength.mining.mining_options import MiningOptions
from armslength.mining.mining_result import DroppedCommit, MiningResult
from armslength.report.live_progress import TerminalProgress
from armslength.run.planning.plan import Choices
from armslength.trees import Entry
from armslength.workbench.opening import EngineChoice


def test_a_second_compare_mines_and_rehearses_only_what_changed(project):
    project.write("CLAUDE.md", "Run `go-lint-all ./...` before you finish.\n", "a")
    project.fix(3)
    project.fix(4, "chore: tidy the fourth function up")
    first = project.command("compare", "--json")
    [dropped] = project.home.glob("studies/*/dropped.txt")
    reasons = dropped.read_text()
    warnings = project.said.count("warning:")
    assert "a chore" in reasons and "Tasks to look for" in project.said

    assert project.command("compare", "--json")["run"] == first["run"]
    assert "Tasks to look for" not in project.said and "Trials to rehearse" not in project.said
    assert "tokens in each request" in project.said and dropped.read_text() == reasons
    assert project.said.count("warning:") == warnings


@pytest.mark.slow
def test_a_new_commit_or_an_edit_of_the_layer_is_not_missed(project):
    project.fix(3)
    first = project.command("compare", "--json")
    project.write("CLAUDE.md", "One more line.\n", "a")
    edited = project.command("compare", "--json")
    assert edited["run"] != first["run"] and edited["layers"] != first["layers"]
    newest = project.fix(4)
    assert newest in project.command("compare", "--json")["mined"].values()


def test_a_long_history_gives_only_its_first_tasks_unless_the_user_chooses(project, monkeypatch):
    def to_mine(**flags):
        options = CompareOptions(Choices(), EngineChoice(), MiningOptions(**flags))
        with open_history(project.root) as history:
            return tasks_still_to_mine(with_first_tasks_only(options, history).mining, 5)

    project.fix(3)
    assert to_mine() == 0
    monkeypatch.setattr("armslength.compare.first_tasks.SHORT_HISTORY", 2)
    assert (to_mine(), to_mine(limit=5), to_mine(pins=project.root / "pins")) == (25, 0, 0)


def test_a_paid_run_mines_again_and_so_does_one_after_a_failed_install(project):
    def times_mined(name, reason, model=None, falls_back=False):
        calls = []

        def mine(progress):
            calls.append(progress)
            first = MiningResult(dropped={reason.text: [DroppedCommit("a", reason, "", 0)]})
            result = MiningResult(has_oracle=False, tried_with_tests=first) if falls_back else first
            result.inputs = {"benchmarks/b/issue.md": Entry.of(b"Mend it.")}
            return result

        options = CompareOptions(Choices(model=model), EngineChoice("bubblewrap"), MiningOptions())
        memory = CompareMemory(project.home / name, options, TerminalProgress())
        with open_history(project.root) as history:
            memory.mined(history, {}, mine)
            memory.mined(history, {}, mine)
        return len(calls)

    failed_install = DropReason("its toolchain is too old", Remedy.ENVIRONMENT)
    assert times_mined("free", CHORE) == 1
    assert times_mined("paid", CHORE, model="claude-sonnet-4-5") == 2
    assert times_mined("failed", failed_install) == 2
    assert times_mined("fell-back", failed_install, falls_back=True) == 2
