"""A run that its budget sized goes on with a larger one, or after an edit."""

import json
from collections import Counter

import pytest
from support.projects import FIX
from support.studies import ASK

PAID = ("--model", "claude-sonnet-4-5", "--yes", "--no-model-prompts", "--json")


@pytest.fixture
def compare(project, upstream):
    """Each trial is one request, which costs 15 cents and quotes the layer."""
    for n in range(3, 6):
        project.fix(n)
    project.env |= upstream.env
    upstream.usage = {"input_tokens": 5000, "output_tokens": 9000}
    project.write(".armslength-rules.toml", "")  # so that none are drafted
    agent = project.agent(f"cat CLAUDE.md - | python3 -c '{ASK}'\n{FIX}")
    return lambda *flags: project.command("compare", *agent, *PAID, *flags)


def agent_that_fails_one_task(project, when):
    ask = f"(cat CLAUDE.md; echo hello) | python3 -c '{ASK}'"
    return project.agent(f"{ask}\nif {when} && grep -q times_3; then exit; fi\n{FIX}")


def top_up(project, results, budget):
    return project.command("run", "--resume", results["run"], "--budget", budget, "--yes", "--json")


def rounds(results):
    return sorted(Counter(t["task"] for t in results["trials"] if t["arm"] == "layer").values())


def test_a_top_up_mines_more_tasks_then_adds_repeats_and_buys_nothing_twice(
    project, upstream, compare
):
    first = compare("--limit", "2", "--budget", "0.4")
    assert rounds(first) == [1] and f"--resume {first['run']} --budget 1.3" in project.said
    second = top_up(project, first, "1.3")
    assert rounds(second) == [1, 1, 2] and len(upstream.requests) == 8
    assert [t for t in second["trials"] if "added_later" not in t] == first["trials"]
    assert (second["cost_usd"], second["pending"], len(second["mined"])) == (1.2, [], 3)
    assert "topped up with 6 trials" in project.said

    assert top_up(project, first, "1.3")["trials"] == second["trials"]
    regraded = project.command("regrade", first["run"], "--json")
    assert regraded["trials"] == second["trials"] and len(upstream.requests) == 8


@pytest.mark.slow
def test_a_top_up_goes_by_the_runs_own_layer_after_the_study_was_replaced(
    project, upstream, compare
):
    first = compare("--limit", "1", "--budget", "0.4")
    project.write("CLAUDE.md", "An edit that came later.\n", "a")
    project.command("compare", *project.agent(""), "--limit", "1", "--repeat", "1")
    assert rounds(top_up(project, first, "0.7")) == [1, 1]
    assert rounds(top_up(project, first, "1.3")) == [1, 1, 2]
    assert len(upstream.requests) == 8
    assert not any(b"came later" in each.body for each in upstream.requests)


@pytest.mark.slow
def test_compare_focuses_and_its_gate_fails_on_these_very_tasks(project, upstream, compare):
    agent = agent_that_fails_one_task(project, "[ -e CLAUDE.md ]")
    flags = ("--focus", "--budget", "3", "--fail-on", "hurts")
    results = project.command("compare", *agent, *PAID, *flags, status=1)
    assert rounds(results) == [1, 1, 7] and not results["stopped"]
    assert "FAILED: Too few tasks" in project.said and "very tasks, it lowers" in project.said


@pytest.mark.slow
def test_stored_focused_rounds_never_decide_which_tasks_are_repeated(project, upstream, compare):
    agent = agent_that_fails_one_task(project, "[ ! -e CLAUDE.md ]")
    flags = (*agent, *PAID, "--budget", "2.2")
    assert rounds(project.command("compare", *flags, "--focus")) == [1, 1, 5]
    project.write("CLAUDE.md", "An edit that came later.\n", "a")
    repeats = rounds(project.command("compare", *flags, "--reuse"))
    assert max(repeats) - min(repeats) <= 1


@pytest.mark.slow
def test_pinned_tasks_get_repeats(project, upstream, compare):
    project.write(".armslength-tasks", project.git("rev-parse", "HEAD"))
    assert rounds(top_up(project, compare("--budget", "0.4"), "1")) == [3]


@pytest.mark.slow
def test_after_an_edit_compare_reuses_the_control_and_costs_half(project, upstream, compare):
    first = compare("--budget", "1.3")
    upstream.requests.clear()
    project.write("CLAUDE.md", "An edit that came later.\n", "a")
    second = compare("--budget", "1.3", "--reuse")
    assert rounds(second) == rounds(first) and second["cost_usd"] == first["cost_usd"] / 2
    assert all(b"came later" in each.body for each in upstream.requests)
    [summary] = project.home.glob(f"studies/*/results/{second['run']}/summary.md")
    assert "Reused: 4 trials" in summary.read_text()
    assert json.loads(summary.with_name("results.json").read_text())["sized_by_budget"]
