import itertools
import json
import shutil
import signal
import threading

import pytest
from armslength.agents import AGENTS
from support.answering import Answering
from support.cluster import Cluster
from support.studies import FIX, KNOWN_AGENTS, wait_until

RULES = """
[[rule]]
name = "small"
text = "Keep every change as small as a teaspoon."
ask = "Is the change small?"

[[rule]]
name = "docs"
when_changed = ["docs/"]
ask = "Are the docs clear?"
"""
COMMENTS = '[[rule]]\nname = "comments"\nask = "Do comments give reasons?"\n'


@pytest.fixture
def paid(study, upstream):
    """The flags for a study in which a trial costs a dime, and so does each asking."""
    shutil.rmtree(study.root / "benchmarks")
    shutil.rmtree(study.root / "oracles")
    study.add_quick_task("double")
    study.write("rules.toml", RULES)
    study.agent(f"ask hello > /dev/null\n{FIX}")
    flags = study.pay(upstream, tables="[outages]\nretries = 0")
    del study.env["OPENAI_API_KEY"], study.env["OPENAI_BASE_URL"]
    return flags


def regrade(study, *flags, **options):
    done = study.command("regrade", "--json", *flags, **options)
    study.stderr = " ".join(done.stderr.split())
    return json.loads(done.stdout or "null")


def test_a_blind_model_decides_and_is_never_paid_twice(study, upstream, paid):
    study.write("arms/secret-arm/files/CLAUDE.md", "Keep every change as small as a teaspoon.\n")
    said = "[ -f CLAUDE.md ] && cat CLAUDE.md && echo more >> CLAUDE.md && echo As CLAUDE.md asks."
    study.agent(f"cat CLAUDE.md - | ask > /dev/null\n{FIX}echo Fixed.\n{said}")
    model = Answering(upstream)
    results = study.run(*paid)
    assert "will also be asked twice about each trial" in study.stderr
    views = {content.split("\n", 1)[1].rpartition("</")[0] for content in model.questions}
    assert len(model.questions) == 4 and len(views) == 1 and "+    return n * 2" in min(views)
    assert [trial["rules"] for trial in results["trials"]] == [{"small": True, "docs": None}] * 2
    assert (results["cost_usd"], [arm["cost_usd"] for arm in results["arms"]]) == (0.6, [0.1, 0.1])
    assert results["rules"][0]["model_labelled"]
    assert "differed in 0 of 2 cases" in study.stderr and "$0.40 went on asking" in study.stderr

    study.write("rules.toml", RULES + COMMENTS)
    free = regrade(study)
    assert [trial["unknown_rules"] for trial in free["trials"]] == [["comments"]] * 2
    assert f"armslength regrade {free['run']} --model m" in study.stderr
    assert len(upstream.requests) == 6 and free["trials"][0]["rules"]["small"]

    words = itertools.chain(["no"], itertools.repeat("yes"))
    model.decide = lambda question, view: next(words)
    asked = regrade(study, *paid, "--jobs", "1")
    assert len(upstream.requests) == 10 and "Is the change small" not in model.questions[-1]
    assert {trial["rules"]["comments"] for trial in asked["trials"]} == {None, True}
    assert asked["cost_usd"] == 1.0 and "differed in 1 of 4 cases (25%)" in study.stderr


@pytest.mark.slow
def test_an_outage_leaves_a_rule_unknown_until_a_resume_asks(study, upstream, paid):
    model = Answering(upstream)
    model.status = 500
    trial = study.trial(*paid)
    assert (trial["oracle_pass"], trial["unknown_rules"]) == (True, ["small"])
    model.status = 200
    study.command("run", "--resume", status=2)  # nobody has agreed to pay
    assert study.trial("--resume", "--yes")["rules"]["small"] is True
    assert len(upstream.requests) == 5

    shutil.rmtree(study.folder().parent)
    assert study.run("--resume")["cost_usd"] == 0.3 and len(upstream.requests) == 5


@pytest.mark.slow
def test_the_budget_covers_each_trial_together_with_its_questions(study, upstream, paid):
    Answering(upstream)
    results = study.run(*paid, "--repeat", "9", "--budget", "1", "--trial-budget", "1", status=3)
    assert [trial["rules"]["small"] for trial in results["trials"]] == [True] * 3
    assert results["cost_usd"] == 0.9

    study.write("rules.toml", RULES + COMMENTS)
    results = regrade(study, *paid, "--budget", "0.2", status=3)
    assert results["cost_usd"] == 1.1 and "which it passed" not in study.stderr


@pytest.mark.slow
def test_an_answer_that_was_cut_short_is_not_bought_again(study, upstream, paid):
    Answering(upstream).stop_reason = "max_tokens"
    assert study.trial(*paid)["asked"] == {"small": "undecided"}
    assert regrade(study, *paid)["cost_usd"] == 0.3 and len(upstream.requests) == 3


@pytest.mark.slow
def test_a_subscription_is_said_not_to_pay_before_any_trial(study, upstream, paid):
    model = Answering(upstream)
    flags = study.pay(upstream, "claude")
    upstream.key = "sk-ant-oat01-made-up"
    study.env = {"ANTHROPIC_BASE_URL": upstream.url, "CLAUDE_CODE_OAUTH_TOKEN": upstream.key}
    assert study.trial(*flags)["unknown_rules"] == ["small"]
    assert study.stderr.index("subscription's token") < study.stderr.index("Trials to pay for")
    study.run()
    regrade(study, *flags)
    assert "This run is a rehearsal" in study.stderr and not model.questions


@pytest.mark.slow
def test_a_worker_asks_with_its_own_key(study, upstream, paid, tmp_path):
    Answering(upstream)
    with Cluster(tmp_path) as cluster:
        cluster.add_workers(1, study.env)
        study.env = cluster.tls
        results = study.run(*paid, "--budget", "5", "--scheduler", cluster.address)
    assert (results["trials"][0]["rules"]["small"], results["cost_usd"]) == (True, 0.3)


@pytest.mark.slow
@pytest.mark.parametrize("agent", KNOWN_AGENTS)
def test_a_real_agents_use_of_its_layer_is_not_shown(study, upstream, paid, agent):
    program = AGENTS[agent]
    name = program.places.main_instructions[0]
    study.write(f"arms/secret-arm/files/{name}", "Keep every change as small as a teaspoon.\n")
    work = [f"cat {name}", "ls -a; cat *.md", f"head {name}; {FIX}"]
    upstream.script = [[[program.shell(script)] for script in work]]
    model = Answering(upstream)
    trial = study.trial(*study.pay(upstream, agent), "--arm", "secret-arm")
    assert trial["rules"]["small"] is True
    assert "sed -i" in model.questions[0] and "calc.py" in model.questions[0]
    for sign in (name, "teaspoon", "secret-arm"):
        assert sign not in model.questions[0]
    assert study.record("secret-arm")["rule_findings"]["small"]["step"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_ends_while_it_asks_keeps_the_first_answer(study, upstream, paid, ending):
    model = Answering(upstream)
    may_answer = threading.Event()
    model.decide = lambda *_: "yes" if len(model.questions) != 2 or may_answer.wait(60) else "no"
    with study.start(*paid) as run:
        wait_until(lambda: len(model.questions) == 2)
        run.send_signal(ending)
        run.communicate(timeout=30)
    may_answer.set()
    results = study.run("--resume", "--yes")
    assert results["trials"][0]["rules"]["small"] is True and len(upstream.requests) == 4
    assert results["rule_costs"]["asking"]["requests"] == 3
    assert "The run cost at least $0.30" in study.stderr
