"""`compare` in a repository: for free, for money, and for a pull request."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml
from armslength.errors import InputError
from armslength.layers.in_repository import find_layer
from armslength.layers.pieces import find_piece, split_layer, without_pieces
from armslength.trees import Entry
from markdown_it import MarkdownIt
from support.projects import FIX
from support.studies import ASK, ROOT, armslength

SKILL = "---\nname: tidy\ndescription: Tidy the code up, when asked to.\n---\nTidy it.\n"
LOGGED = "log=git diff --name-only | grep -qx CHANGELOG.md"


def tree(files):
    return {
        path: Entry.link(text[2:]) if text.startswith("->") else Entry.of(text.encode())
        for path, text in files.items()
    }


def test_the_layer_is_all_that_an_agent_loads_or_runs():
    hook = {"hooks": {"Stop": [{"hooks": [{"command": 'sh "$CLAUDE_PROJECT_DIR"/bin/stop.sh'}]}]}}
    wanted = {
        "CLAUDE.md": "->notes/agent.md",
        "notes/agent.md": "See @style.md, @../README.md, @rates.json, and not `@other.md`.",
        "notes/style.md": "Short lines.",
        "lib/AGENTS.md": "Here too.",
        ".claude/settings.json": json.dumps(hook),
        ".claude/skills/tidy/SKILL.md": SKILL,
        "bin/stop.sh": "true",
        ".mcp.json": "{}",
    }
    others = {
        "notes/other.md": "",
        "notes/rates.json": "",
        "README.md": "",
        "AGENTS.md": "->/etc/hosts",
    }
    found, notes = find_layer(tree(wanted | others | {".claude/settings.local.json": "{}"}))
    assert found.keys() == wanted.keys() and len(notes) == 4


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_part_is_taken_out_and_nothing_else(newline):
    text = (
        "# Title\n@AGENTS.md\n## Style\nShort.\n```\n## Code\n```\n### More\nYes.\n## Tests\nRun.\n"
    )
    layer = tree({"CLAUDE.md": text.replace("\n", newline), ".claude/skills/tidy/SKILL.md": SKILL})
    layer[".agents/skills/tidy"] = Entry.link("../../.claude/skills/tidy")
    assert list(split_layer(layer)) == ["Style", "Tests", "skill tidy"]
    left = without_pieces(layer, [find_piece(name, layer)[1] for name in ("style", "tidy")])
    rest = "# Title\n@AGENTS.md\n## Tests\nRun.\n".replace("\n", newline)
    assert {path: entry.read().decode() for path, entry in left.items()} == {"CLAUDE.md": rest}
    with pytest.raises(InputError, match="Did you mean 'Tests'"):
        find_piece("Test", layer)


def test_with_no_model_it_shows_what_arrives_and_what_a_run_would_take(project):
    project.fix(3)
    project.write("AGENTS.md", "Uncommitted, and in the shadow of the other file.\n")
    project.write("src/calc/__init__.py", "an unfinished edit")
    before = project.snapshot()
    results = project.command("compare", "--json")
    assert project.snapshot() == before and f"Study: {project.home}/studies/" in project.said
    assert results["rehearsal"] and [t["oracle_pass"] for t in results["trials"]] == [True, True]
    parts = {part["name"]: (part["state"], part["tokens"]) for part in results["layers"]["layer"]}
    assert parts == {"AGENTS.md": ("missing", 0), "CLAUDE.md": ("whole", 24)}
    assert "a CLAUDE.md shadows it" in project.said
    assert "6 trials. That is about $" in project.said and "takes 6 tasks" in project.said


def test_a_check_gets_its_own_verdict_and_a_layer_that_hurts_fails_the_gate(project):
    for n in range(3, 10):
        project.fix(n)
    agent = project.agent(f"if [ -e CLAUDE.md ]; then echo x >>CHANGELOG.md; else {FIX}fi")
    project.write("bin/own.sh", "[ ! -e CLAUDE.md ]")
    checks = ("--check", LOGGED, "--check", "own=sh bin/own.sh")
    flags = (*agent, *checks, "--repeat", "1", "--fail-on", "hurts", "--json")
    results = project.command("compare", *flags, status=1)
    found = {c["outcome"]: c for c in (*results["comparisons"], *results["other_comparisons"])}
    assert (found["oracle"]["delta"], found["oracle"]["verdict"]) == (-100, "hurts")
    assert (found["check:log"]["delta"], found["check:log"]["verdict"]) == (100, "helps")
    assert [arm["checks"]["own"] for arm in results["arms"]] == [100, 100]
    assert "FAILED: CLAUDE.md lowers the pass rate. With it 0%, without it 100%" in project.said
    [summary] = project.home.glob("studies/*/results/*/summary.md")
    assert "**Failed:** CLAUDE.md lowers" in summary.read_text()
    before = project.snapshot()
    for command in ("report", "paper", "power"):  # with no run named
        armslength(command, cwd=project.root, env=project.env)
    assert project.snapshot() == before
    assert "check &#39;log&#39;" in (summary.parent / "report.html").read_text()


@pytest.mark.slow
def test_a_budget_is_filled_with_tasks_first_and_the_run_is_complete(project, upstream):
    for n in range(3, 6):
        project.fix(n)
    project.env |= upstream.env
    upstream.usage = {"input_tokens": 5000, "output_tokens": 9000}  # 15 cents
    project.write(".armslength-rules.toml", "")  # so that none are drafted
    agent = project.agent(f"cat CLAUDE.md - | python3 -c '{ASK}'\n{FIX}")
    paid = ("--model", "claude-sonnet-4-5", "--yes", "--budget", "1.4", "--fail-on", "cost=1.2")
    agent += ("--no-model-prompts",)
    results = project.command("compare", *agent, *paid, "--json")
    assert sorted(trial["repeat"] for trial in results["trials"]) == [1] * 6 + [2] * 2
    assert (results["cost_usd"], results["pending"], results["stopped"]) == (1.2, [], None)
    for advice in ("The true difference could be", "costs 1.00x as much", "Next:", "--budget 3.2"):
        assert advice in project.said
    project.command("run", "--resume", results["run"], "--budget", "1.4", "--yes")
    assert len(upstream.requests) == 8 and "give a larger --budget than before" in project.said

    # One that is cut to fewer tasks can be opened again, even after its study was replaced.
    place = ("--output", project.home / "elsewhere")
    results = project.command("compare", *agent, *paid[:4], "0.4", *place, "--json")
    project.command("compare", *project.agent(""), "--limit", "1", "--repeat", "1", *place)
    resumed = project.command("run", "--resume", results["run"], "--yes", "--json")
    assert len(resumed["trials"]) == 2 and resumed["trials"] == results["trials"]


@pytest.mark.parametrize("command", ["compare", "ablate"])
def test_a_command_cannot_carry_the_layer_into_the_control(project, command):
    project.command(command, "--command", "my-agent --instructions ./CLAUDE.md", status=2)
    assert "--command names CLAUDE.md" in project.said


@pytest.mark.essential
def test_a_pull_request_is_gated_with_no_key(project):
    flags = ("--against", "HEAD", "--fail-on", "hurts", "--model", "claude-sonnet-4-5", "--yes")
    project.command("compare", *flags, "--summary", summary := project.home / "summary.md")
    assert "unchanged" in summary.read_text() and "Sandbox" not in project.said
    project.write("CLAUDE.md", "One more line, which is short.\n", "a")
    project.command("compare", *flags)
    assert "there is no key" in project.said
    project.write("CLAUDE.md", "".join(f"Rule {n} is a long one.\n" for n in range(99)), "a")
    project.write(".claude/skills/a|<b>/SKILL.md", SKILL)
    project.command("compare", *flags, "--summary", summary, status=1)
    assert "FAILED: the layer grew" in project.said and "skips a folder" in project.said
    drawn = MarkdownIt("commonmark").enable("table").render(summary.read_text())
    assert "a|&lt;b&gt;" in drawn and "<b>" not in drawn


@pytest.mark.slow
def test_the_gate_on_rules_needs_rules_and_works_with_no_key(project):
    project.write("CLAUDE.md", "Never push.\n", "a")
    flags = ("--against", "HEAD", "--fail-on", "rules")
    project.command("compare", *flags, status=2)
    assert "has no rule to check" in project.said and "Sandbox" not in project.said
    project.write(".armslength-rules.toml", '[[rule]]\nname = "push"\nnever_ran = ["git push"]\n')
    project.command("compare", *flags, "--model", "claude-sonnet-4-5", "--yes")
    assert "there is no key" in project.said and "no trial was run" in project.said


@pytest.mark.slow
def test_no_trial_is_paid_for_if_no_rule_was_drafted_for_the_gate(project, upstream):
    project.fix(3)
    project.env |= upstream.env
    agent = project.agent(f"cat CLAUDE.md - | python3 -c '{ASK}'\n{FIX}")
    paid = ("--model", "claude-sonnet-4-5", "--yes", "--fail-on", "rules", "--no-model-prompts")
    project.command("compare", *agent, *paid, status=2)
    assert "has no rule to check" in project.said
    # The scripted model gives no draft, and nothing else was asked for.
    assert {b"What is a rule" in request.body for request in upstream.requests} == {True}


@pytest.mark.slow
def test_a_change_that_loses_a_rule_fails_the_gate(project):
    for n in range(3, 10):
        project.fix(n)
    agent = project.agent(f"grep -q Skip CLAUDE.md || echo x >>CHANGELOG.md\n{FIX}")
    project.write("CLAUDE.md", "Skip the paperwork.\n", "a")
    project.write(".armslength-rules.toml", '[[rule]]\nname = "log"\nchanged = ["CHANGELOG.md"]\n')
    flags = ("--against", "HEAD", "--repeat", "1", "--fail-on", "rules", "--json")
    results = project.command("compare", *agent, *flags, status=1)
    assert [rule["verdict"] for rule in results["rules"]] == ["backfires"]
    assert 'FAILED: the rule "log" is kept less often: in 0 of' in project.said


@pytest.mark.slow
def test_pins_choose_the_tasks_and_mistakes_have_remedies(project):
    pinned, agent = project.fix(3), (*project.agent(FIX), "--repeat", "1")
    project.fix(4)
    project.write(".armslength-tasks", f"\ufeff# Ours\r\n{pinned[:10]}  # three\r\n")
    project.write("CLAUDE.md", "## One\nFirst.\n## Two\nSecond.\n")
    results = project.command("compare", *agent, "--without", "two", "--json")
    assert (list(results["mined"].values()), results["control"]) == ([pinned], "reduced")
    assert "compared with CLAUDE.md without 'Two'" in project.said
    for flags, remedy in {
        ("--check", "lint=no-such-linter"): "install what it needs",
        ("--check", "ruff check ."): "a name of its own",
        ("--against", "nowhere"): "has no commit 'nowhere'",
        ("--fail-on", "worse"): "Give hurts",
    }.items():
        project.command("compare", *agent, *flags, status=2)
        assert remedy in project.said
    (project.root / "CLAUDE.md").unlink()
    project.command("compare", status=2)
    assert "has no layer" in project.said


def test_the_action_runs_the_gate_and_writes_the_steps_summary(project, tmp_path):
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    [step] = action["runs"]["steps"]
    given = {name: each["default"] for name, each in action["inputs"].items()}
    given |= {"against": "HEAD", "arguments": "--sandbox\nbubblewrap"}
    env = {name: given[re.search(r"inputs\.(\S+)", text)[1]] for name, text in step["env"].items()}
    env |= {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    env |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_ACTION_PATH": str(ROOT)}
    env["PATH"] = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    project.write("CLAUDE.md", "One more rule, and a long one at that.\n" * 50, "a")
    done = subprocess.run(["bash", "-c", step["run"]], cwd=project.root, env=os.environ | env)
    assert done.returncode == 1
    assert "**Failed:** the layer grew" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()
