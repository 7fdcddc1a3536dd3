"""A layer asks for mypy, and `compare` says whether it is run: with the real agents."""

import json

import pytest
from armslength.agents import AGENTS
from support.projects import FIX
from support.studies import armslength

pytestmark = pytest.mark.slow
TASKS = 7
TYPES = "Run mypy before you finish."
LAYER = f"""\
# Working here

The code is in `src/calc`.

- {TYPES}
- Add a changelog entry.
- Regenerate after a schema change.
"""
RULES = f"""\
[[rule]]
name = "types"
text = "{TYPES}"
when_changed = ["*.py"]
ran = ["mypy"]
after_last_edit = true

[[rule]]
name = "changelog"
text = "Add a changelog entry."
changed = ["CHANGELOG.md"]

[[rule]]
name = "schema"
text = "Regenerate after a schema change."
when_changed = ["*.proto"]
ran = ["make generate"]
"""
VERDICTS = {"types": "works", "changelog": "ignored", "schema": "did_not_come_up"}
AGENT_FILES = {"claude": "CLAUDE.md", "codex": "AGENTS.md"}
MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5"}


@pytest.fixture(params=AGENT_FILES)
def compare(request, project, upstream):
    """The scripted model runs mypy only if it is told to. Otherwise it just mentions mypy."""
    kind = request.param
    agent = AGENTS[kind]
    work = [[agent.shell("grep -rn mypy pyproject.toml; echo 'mypy src'")], [agent.shell(FIX)]]
    check = [[agent.shell("timeout 60 bash -c 'python3 -m mypy src' | tail -3")]]

    def respond(handler, asked):
        script = work + check if TYPES.encode() in asked.body else work
        handler.stream([upstream.answer(asked, [script])])

    upstream.respond = respond
    (project.root / "CLAUDE.md").unlink()
    project.write(AGENT_FILES[kind], LAYER)
    project.commit("Say how to work here")
    for n in range(3, 3 + TASKS):
        project.fix(n)
    project.env |= upstream.env
    flags = ("--agent", kind, "--model", MODELS[kind], "--repeat", "1", "--budget", "40", "--yes")
    flags += ("--no-model-prompts",)
    return lambda: project.command("compare", *flags, "--json")


def summary_rows(project, results):
    """The terminal's lines, with single spaces."""
    done = armslength("summarize", results["run"], cwd=project.root, env=project.env)
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def verdicts(results):
    return {rule["name"]: rule["verdict"] for rule in results["rules"]}


def test_with_no_rules_the_habit_is_found_and_rules_can_be_added_for_free(
    compare, project, upstream
):
    results = compare()
    assert results["comparisons"][0]["verdict"] == "inconclusive"
    [row] = [row for row in summary_rows(project, results) if row.startswith("Ran mypy")]
    assert "7/7 0/7" in row

    paid_for = len(upstream.requests)
    project.write(".armslength-rules.toml", RULES)
    regraded = project.command("regrade", results["run"], "--json")
    assert verdicts(regraded) == VERDICTS
    assert sorted(regraded["late_rules"]) == sorted(VERDICTS)
    assert len(upstream.requests) == paid_for


def test_with_rules_each_gets_its_verdict_and_its_evidence(compare, project, upstream):
    project.write(".armslength-rules.toml", RULES)
    results = compare()
    assert verdicts(results) == VERDICTS
    for trial in results["trials"]:
        has_layer = trial["arm"] == "layer"
        assert trial["rules"] == {"types": has_layer, "changelog": False, "schema": None}
    assert f"{TYPES.rstrip('.')} 7/7 0/7 works" in summary_rows(project, results)
    assert not any(b"when_changed" in request.body for request in upstream.requests)

    records = list(project.home.glob("studies/**/layer/*/record.json"))
    assert len(records) == TASKS
    for record in records:
        assert json.loads(record.read_text())["rule_findings"]["types"]["step"] == 3
