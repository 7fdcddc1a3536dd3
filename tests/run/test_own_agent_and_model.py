"""Arms that name an agent or a model of their own."""

import csv
import json

import pytest
from support.studies import FIX, PRICE

ASKS = f'ask "$(cat AGENTS.md)"\n[ "$ARMSLENGTH_MODEL" = cheap -a ! -e AGENTS.md ] || {FIX}'
CHEAP = "[prices.cheap]\ninput = 10\noutput = 100\ncache_read = 1\ncache_write = 12\n"
RULE = "Always name each helper after the bird that it most resembles.\n"


def trial_models(upstream):
    """Of the requests that an agent made."""
    bodies = [json.loads(request.body) for request in upstream.requests]
    return [body["model"] for body in bodies if body.get("max_tokens") == 100]


def said(done):
    return " ".join((done.stdout + done.stderr).split())


@pytest.fixture
def paid(study, upstream):
    """The cheap model passes only with the file. An answer costs a cent, and the other's a dime."""
    study.write("arms/cheap/arm.toml", 'model = "cheap"')
    study.write("arms/guided/arm.toml", 'extends = "cheap"')
    study.write("arms/guided/files/AGENTS.md", RULE)
    study.agent(ASKS)
    return study.pay(upstream, tables=CHEAP)


def test_each_arm_is_run_and_priced_with_its_own_model(study, upstream, paid):
    results = study.run(*paid)
    assert sorted(trial_models(upstream)) == ["cheap", "cheap", "m"]
    assert "by command with m and command with cheap." in study.stderr
    figures = {a["arm"]: (a["cost_usd"], a.get("cost_per_pass_usd")) for a in results["arms"]}
    assert figures == {"native": (0.1, 0.1), "cheap": (0.01, None), "guided": (0.01, 0.01)}
    assert {arm: own["model"] for arm, own in results["setup"]["arms"].items()} == {
        "cheap": "cheap",
        "guided": "cheap",
    }
    manifest = json.loads((study.root / "results" / results["run"] / "manifest.json").read_text())
    assert (results["format"], manifest["format"]) == (3, 3)

    summary = said(study.command("summarize"))
    assert "The two differ only in the model (cheap against m)." in summary
    assert "The two differ in the model (cheap against m) and the layer, so" in summary
    assert "no pass" in summary
    assert "tokens in each request" not in summary


def test_nothing_is_spent_without_the_flag(study, upstream, paid):
    results = study.run()
    assert not upstream.requests
    assert "arms" not in results["setup"]


def test_an_arm_that_names_the_runs_own_model_differs_in_nothing(study, upstream, paid):
    results = study.run("--model", "cheap", "--yes")
    assert results["format"] == 1
    assert "The two differ" not in said(study.command("summarize"))


def test_a_budget_needs_a_price_for_every_model(study, upstream, paid):
    study.write("arms/cheap/arm.toml", 'model = "my-checkpoint"')
    assert "--budget needs a price, and my-checkpoint has none" in " ".join(
        study.refusal(*paid, "--budget", "5").split()
    )
    assert not upstream.requests


def test_an_arms_agent_needs_its_own_key(study, upstream, paid):
    study.write("arms/other/arm.toml", 'agent = "codex"\nmodel = "cheap"')
    study.env = {name: value for name, value in study.env.items() if "OPENAI" not in name}
    refusal = " ".join(study.refusal(*paid).split())
    assert "For other, run by codex with cheap:" in refusal
    assert "OPENAI_API_KEY" in refusal
    assert not upstream.requests


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('agent = "codx"', "arms/other/arm.toml: 'agent' is 'codx'. It should be"),
        ('model = ""', "arms/other/arm.toml: 'model'"),
    ],
)
def test_a_mistaken_setting_is_named(study, setting, message):
    study.write("arms/other/arm.toml", setting)
    assert message in " ".join(study.refusal().split())


def test_a_changed_model_is_neither_resumed_nor_reused_nor_pooled(study, upstream, paid):
    first = study.run(*paid)["run"]
    study.write("arms/cheap/arm.toml", 'model = "m"')
    refused = study.command("run", "--resume", first, "--yes", status=2)
    assert "changed: arms/cheap/arm.toml" in said(refused)

    upstream.requests.clear()
    second = study.run(*paid, "--reuse")
    reused = {trial["arm"] for trial in second["trials"] if trial.get("reused")}
    assert "guided" not in reused
    assert set(trial_models(upstream)) == {"m"}
    refused = study.command("summarize", first, second["run"], status=2)
    assert "the agent or model of cheap, guided changed" in said(refused)


def test_the_placebo_has_the_model_of_the_layer_that_it_stands_in_for(study, paid):
    results = study.run(*paid, "--placebo")
    assert results["setup"]["arms"]["placebo"]["model"] == "cheap"


@pytest.mark.slow
def test_a_study_of_two_agents_and_three_models_resumes_and_makes_a_paper(study, upstream):
    models = ("claude-opus-5-5", "claude-haiku-5-5", "gpt-6.1-sol")
    prices = "".join(PRICE.format(model) for model in models)
    study.configure(prices, agent='[agent]\nargs = ["--max-turns=9"]')
    study.env = dict(upstream.env)
    study.add_task("again")
    study.write("arms/small/arm.toml", 'model = "claude-haiku-5-5"')
    study.write("arms/small/files/AGENTS.md", RULE)
    study.write("arms/other/arm.toml", 'agent = "codex"\nmodel = "gpt-6.1-sol"')
    study.write("arms/other/files/CLAUDE.md", RULE)
    flags = ("--model", models[0], "--yes", "--jobs", "1")
    assert "arms/other, on" in study.refusal(*flags)  # codex does not read that file
    assert not upstream.requests

    (study.root / "arms/other/files/CLAUDE.md").rename(study.root / "arms/other/files/AGENTS.md")
    assert study.run()["rehearsal"]
    assert not upstream.requests
    stopped = study.run(*flags, "--budget", "0.45", status=3)
    assert stopped["pending"]
    results = study.run("--resume", stopped["run"], "--budget", "5", "--yes")
    used = {(t["arm"], t["delivery"], t["models"][0]["model"]) for t in results["trials"]}
    assert len(results["trials"]) == 6
    assert used == {
        ("native", "delivered", models[0]),
        ("small", "delivered", models[1]),
        ("other", "delivered", models[2]),
    }

    study.command("report")
    page = (study.root / "results" / results["run"] / "report.html").read_text()
    study.command("paper", "--output", "out")
    paper = (study.root / "out/paper.md").read_text()
    for text in (page, paper.replace("\\", "")):
        assert "the agent (codex-cli 0.169.0 against Claude Code 2.1.358)" in text
        assert "the arguments that only claude gets" in text
    with (study.root / "out/data/arms.csv").open() as file:
        assert {row["model"] for row in csv.DictReader(file)} == set(models)
