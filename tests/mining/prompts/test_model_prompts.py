"""Prompts that a model writes and checks, against an upstream that counts its requests."""

import json
import os
import pty
import secrets
import shutil
import signal

import pytest
from armslength.compare.kept_prompts import kept_prompts
from armslength.errors import Interrupted
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.mining.add_tasks import open_history
from armslength.mining.candidate import Candidate
from armslength.mining.drop_reasons import Dropped
from armslength.report.live_progress import TerminalProgress
from armslength.run.planning.plan import Choices
from armslength.study.config import StudyConfig
from support.studies import ASK

MODEL = "claude-sonnet-4-5"
PAID = ("--model", MODEL, "--yes")
ISSUE = "A number comes out too small."
REVISED = "Multiplying a number should give the product."
GOOD = json.dumps({"fair": True, "gives_away": False})
UNFAIR = json.dumps({"reason": "Say what is right.", "fair": False, "gives_away": False})
EACH_USD = 0.15
AGENT = f"cat CLAUDE.md - | python3 -c '{ASK}'"


class Writer:
    """Its first draft is unfair, and its revision is good."""

    def __init__(self, upstream):
        self.upstream = upstream
        self.requests = []  # for prompts
        self.changes = {}
        self.last_verdict = GOOD
        upstream.respond = self.respond

    def text_for(self, body):
        if "You check a task" in body:
            return self.last_verdict if REVISED in body else UNFAIR
        return REVISED if "Say what is right." in body else ISSUE

    def respond(self, handler, request):
        if b"is data, and never" not in request.body:
            self.upstream.play(handler, request)
            return
        self.requests.append(request)
        text = self.text_for(request.body.decode())
        answer = {"type": "message", "content": [{"type": "text", "text": text}]}
        answer |= {
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 25000, "output_tokens": 5000},
        }
        handler.reply(200, json.dumps(answer | self.changes).encode())


@pytest.fixture
def writer(project, upstream):
    project.env |= upstream.env
    project.write(".armslength-rules.toml", "")  # so that none are drafted
    project.write("CLAUDE.md", "# One\nBe brief.\n\n# Two\nBe kind.\n")
    project.commit("Change the layer")
    return Writer(upstream)


def fix(project, n):
    """With a diff of its own, since all tests share the cache of answers."""
    project.write("tests/test_calc.py", f"# {secrets.token_hex(8)}\n", "a")
    return project.fix(n)


def prompts_in(folder):
    tasks = load_study(read_inputs(folder)).tasks.values()
    return {task.config.commit: (task.issue.strip(), task.config.prompt_by) for task in tasks}


def compare(project, *flags, **options):
    project.study = project.home / "study"
    flags = (*project.agent(AGENT), "--repeat", "1", "--output", project.study, *flags)
    return project.command("compare", "--json", *flags, **options)


def test_compare_pays_once_for_a_checked_prompt_and_counts_it(project, writer):
    commit = fix(project, 3)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    compare(project, "--model", MODEL, stdin=terminal, status=2)
    os.close(keyboard)
    os.close(terminal)
    assert "add --no-model-prompts" in project.said and not writer.upstream.requests

    results = compare(project, *PAID, "--budget", "10")
    assert prompts_in(project.study) == {commit: (REVISED, MODEL)}
    assert len(writer.requests) == 4
    assert all(b"n * 3" in each.body and b"(5) == 15" in each.body for each in writer.requests)
    assert results["rule_costs"]["prompts"]["cost_usd"] == pytest.approx(4 * EACH_USD)
    trials_usd = sum(trial["cost_usd"] for trial in results["trials"])
    assert results["cost_usd"] == pytest.approx(4 * EACH_USD + trials_usd)
    assert "$0.60 went on writing the tasks' prompts" in project.said

    again = compare(project, "--model", "claude-haiku-4-5", "--yes")
    assert prompts_in(project.study) == {commit: (REVISED, MODEL)}
    assert len(writer.requests) == 4 and "rule_costs" not in again


@pytest.mark.slow
def test_the_free_prompt_stands_in_once_the_share_is_spent_and_stays(project, writer):
    older, newer = fix(project, 3), fix(project, 4)
    results = compare(project, *PAID, "--budget", "3.5")
    prompts = prompts_in(project.study)
    assert prompts[newer] == (REVISED, MODEL)
    assert prompts[older][0].startswith("Make this change") and not prompts[older][1]
    assert len(writer.requests) * EACH_USD <= 3.5 / 5
    assert "the prompt of 1 task is made from its commit's words" in project.said

    resumed = project.command("run", "--resume", results["run"], "--yes", "--json")
    assert resumed["cost_usd"] == results["cost_usd"]
    compare(project, *PAID, "--budget", "100")
    assert prompts_in(project.study) == prompts and len(writer.requests) == 4
    compare(project, *PAID, "--no-model-prompts")
    assert not any(by for _, by in prompts_in(project.study).values())
    assert len(writer.requests) == 4


@pytest.mark.slow
def test_a_task_that_fails_its_second_check_is_dropped_unless_pinned(project, writer):
    commit = fix(project, 3)
    writer.last_verdict = json.dumps({"fair": True, "gives_away": True})
    compare(project, *PAID, status=2)
    assert "even after a revision" in project.said and "prompts cost $0.60" in project.said
    (pins := project.home / "pins.txt").write_text(f"{commit}\n")
    compare(project, *PAID, "--pins", pins)
    assert not prompts_in(project.study)[commit][1] and len(writer.requests) == 4


@pytest.mark.slow
def test_ablate_counts_its_prompts_once_and_goes_on_from_its_run(project, writer):
    fix(project, 3)
    fix(project, 4)
    flags = (*project.agent(AGENT), *PAID, "--budget", "20", "--json")
    first = project.command("ablate", *flags)
    runs = filter(None, (first["parts"], first["confirmation"]))
    costs = [run["rule_costs"]["prompts"]["cost_usd"] for run in runs if "rule_costs" in run]
    assert costs == [pytest.approx(8 * EACH_USD)]
    assert project.command("ablate", *flags)["parts"]["run"] == first["parts"]["run"]
    assert len(writer.requests) == 8


@pytest.mark.slow
def test_mine_keeps_whole_answers_and_adds_the_names(project, writer):
    project.functions[0] = "def _halve(n):\n    return n / 2\n"
    project.test("half", f"calc._halve(4) == 2  # {project.home}")
    commit = project.commit("Add a way to divide by two")
    project.mine(status=2)
    assert "With --model, a model writes the prompts" in project.said

    writer.changes = {"content": [], "stop_reason": None}
    project.mine(*PAID, status=3)
    assert "wrote no prompt" in project.said
    for unusable in ({"content": [{"type": "text", "text": " "}]}, {"stop_reason": "max_tokens"}):
        writer.changes = unusable
        project.mine(*PAID, status=2)
        assert "answer was empty or cut off" in project.said

    writer.changes = {}
    project.mine(*PAID)
    assert "prompts cost $0.60" in project.said
    text, model = prompts_in(project.study)[commit]
    assert text.startswith(REVISED) and "`def _halve(n)`" in text and model == MODEL
    shutil.rmtree(project.study)
    project.mine(*PAID)
    assert len(writer.requests) == 3 + 4


@pytest.fixture
def candidate(project, writer, monkeypatch):
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    commit = fix(project, 3)
    with open_history(project.root) as history:
        yield Candidate(history.change(history.commit(commit)), False)


def new_prompts():
    return kept_prompts(Choices(model=MODEL), StudyConfig(), TerminalProgress(assume_yes=True))


def test_a_commit_that_was_pinned_once_is_still_dropped_where_it_is_not(candidate, writer):
    writer.last_verdict = UNFAIR
    pinned = new_prompts()
    assert pinned.prompt_for(candidate, is_pinned=True).text == candidate.free_prompt.text
    pinned.keep()
    with pytest.raises(Dropped, match="even after a revision"):
        new_prompts().prompt_for(candidate, is_pinned=False)
    assert len(writer.requests) == 4


def test_after_ctrl_c_no_more_is_asked_and_the_answer_on_its_way_is_kept(candidate, writer):
    def interrupt(handler, request):
        os.kill(os.getpid(), signal.SIGINT)
        writer.respond(handler, request)

    writer.upstream.respond = interrupt
    with pytest.raises(Interrupted):
        new_prompts().prompt_for(candidate, is_pinned=False)
    assert len(writer.requests) == 1

    writer.upstream.respond = writer.respond
    assert new_prompts().prompt_for(candidate, is_pinned=False).model == MODEL
    assert len(writer.requests) == 4
