"""A repository that gives no task with tests is compared on rules and cost alone."""

import re

import pytest
from armslength.agents import AGENTS
from support.projects import Project
from support.studies import armslength

pytestmark = pytest.mark.long

RULES = '[[rule]]\nname = "log"\ntext = "Add a changelog entry."\nchanged = ["CHANGELOG.md"]\n'
AGENT = "echo '-- done' >> src/Calc.hs; ! test -e CLAUDE.md || echo '- Done' >> CHANGELOG.md"
PAID = ("--model", "claude-sonnet-4-5", "--budget", "40", "--repeat", "1", "--yes")
OF_CORRECTNESS = re.compile(r"(?i)pass rate|hidden tests|4 times in 5")


class HaskellProject(Project):
    def commit(self, message):
        self.day += 1
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def __init__(self, home):
        super().__init__(home)
        self.git("rm", "-r", "tests", "pyproject.toml")
        self.write("CLAUDE.md", "# Rules\n\nAdd a changelog entry.\n")
        self.write(".armslength-rules.toml", RULES)
        self.commit("Start again")

    def add(self, n, message=None, lines=5, path="src/Calc.hs"):
        self.write(path, "".join(f"times{n} {k} = {k * n}\n" for k in range(lines)), "a")
        return self.commit(message or f"Multiply the smallest numbers by {n} with a table")


@pytest.fixture
def haskell(tmp_path):
    return HaskellProject(tmp_path)


def test_only_fair_changes_to_the_source_become_tasks_and_their_pins_repeat_them(haskell):
    wanted = haskell.add(2)
    haskell.add(3, lines=1)
    haskell.add(4, "Fix it")
    haskell.add(5, lines=600)
    haskell.add(6, path="test/CalcSpec.hs")
    haskell.add(7, path="notes.md")
    haskell.mine(status=2)
    assert "mostly .hs files" in haskell.said and "give --no-oracle" in haskell.said
    assert "--test-command" not in haskell.said  # which would not work for these

    mined = haskell.mine("--no-oracle")
    assert [task["commit"] for task in mined["tasks"]] == [wanted]
    assert mined["dropped"] == {
        "changed no source": 3,
        "too large: over 15 source files or 500 lines": 1,
        "unfair: the message says too little": 1,
        "too small: under 5 lines of source": 1,
    }
    assert not (haskell.study / "oracles").exists()
    haskell.add(8)
    assert haskell.mine("--pins", haskell.study / "pins.txt")["tasks"] == mined["tasks"]


def test_rules_get_their_verdict_and_nothing_speaks_of_correctness(haskell):
    for n in range(2, 9):
        haskell.add(n)
    summary = haskell.home / "summary.md"
    flags = (*haskell.agent(AGENT), "--repeat", "1", "--summary", summary, "--json")
    results = haskell.command("compare", *flags)
    assert results["comparisons"] == [] and len(results["without_oracle"]) == 7
    assert {trial["oracle_pass"] for trial in results["trials"]} == {None}
    assert [rule["verdict"] for rule in results["rules"]] == ["works"]

    page = haskell.home / "report.html"
    armslength("report", results["run"], "--output", page, cwd=haskell.root, env=haskell.env)
    shown = re.sub(r"(?s)<script.*?</script>", "", page.read_text())
    for text in (haskell.said, summary.read_text(), shown):
        assert "work is correct" in text and "mostly .hs files" in text
        assert not OF_CORRECTNESS.search(text)


def test_what_needs_tests_is_refused_and_does_not_pass(haskell):
    haskell.add(2)
    agent = haskell.agent(AGENT)
    haskell.command("compare", *agent, "--fail-on", "hurts", status=2)
    assert "--fail-on hurts could not tell" in haskell.said
    haskell.command("compare", *agent, "--fail-on", "hurts", "--no-oracle", status=2)
    assert "nothing to judge by" in haskell.said
    haskell.write("CLAUDE.md", "\n# Style\n\nBe brief.\n", "a")
    haskell.command("ablate", *agent, status=2)
    assert "ablate needs tests" in haskell.said


@pytest.mark.slow
def test_a_paid_run_in_another_language_answers_on_rules_and_cost(haskell, upstream):
    haskell.add(2)
    haskell.add(3)
    upstream.script = [[[AGENTS["claude"].shell(AGENT)]]]
    haskell.env |= upstream.env
    results = haskell.command("compare", *PAID, "--fail-on", "cost=2", "--json")
    assert results["cost_usd"] > 0 and results["comparisons"] == []
    assert (results["rules"][0]["kept"], results["rules"][0]["control_kept"]) == (2, 0)
    assert not OF_CORRECTNESS.search(haskell.said)

    paper = haskell.home / "paper"
    armslength("paper", results["run"], "--output", paper, cwd=haskell.root, env=haskell.env)
    text = (paper / "paper.md").read_text()
    assert "cannot say whether the agent's work is correct" in text and "pass rate" not in text


@pytest.mark.slow
def test_a_fault_that_can_be_mended_changes_a_free_run_but_not_a_paid_one(project, upstream):
    project.write("tests/conftest.py", "import calc_extras\n")
    project.commit("Start to use the extras")
    project.write("src/calc/table.py", "".join(f"ROW_{n} = {n}\n" for n in range(5)))
    project.fix(3)
    project.env |= upstream.env
    project.command("compare", *PAID, status=2)
    assert "its tests import calc_extras" in project.said and "give --no-oracle" in project.said
    assert not upstream.requests

    results = project.command("compare", "--json")
    assert results["rehearsal"] and "calc_extras" in next(iter(results["without_oracle"].values()))
    assert re.search(r"armslength compare .*--no-oracle .*--model", project.said)
    assert not OF_CORRECTNESS.search(project.said)
