"""Stored attempts are not bought again, if all that the agent met is the same."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from support.studies import FIX, PRICE

QUICK = ("--task", "quick")


@pytest.fixture
def paid(study, upstream):
    """The flags of a run that has been paid for. Each request quotes its arm's layer."""
    study.add_quick_task("quick")
    study.write("arms/mine/files/AGENTS.md", "first draft")
    study.agent(f'ask "layer: $(cat AGENTS.md || echo none)"\n{FIX}')
    flags = (*QUICK, *study.pay(upstream), "--budget", "40")
    study.first = study.run(*flags)
    upstream.requests.clear()
    return flags


def bought(upstream):
    """The layers in the requests since this was last asked."""
    texts = [json.loads(each.body)["messages"][0]["content"] for each in upstream.requests]
    upstream.requests.clear()
    return sorted(text.removeprefix("layer: ") for text in texts)


def test_after_an_edit_only_the_layers_arm_is_bought(study, upstream, paid):
    study.write("arms/mine/files/AGENTS.md", "second draft")
    results = study.run(*paid, "--reuse", "--budget", "20")
    assert bought(upstream) == ["second draft"] and "Reusing up to 1 stored trial" in study.stderr
    mine, native = results["trials"]
    assert native["reused"]["source"] == [study.first["run"], "quick", "native", 1]
    assert "reused" not in mine and native["oracle_pass"]
    assert (results["cost_usd"], native["cost_usd"]) == (0.1, 0.1)
    assert results["trial_budget_usd"] == study.first["trial_budget_usd"], "all arms had one cap"

    assert "Reused: 1 trial" in study.stderr
    study.command("report", "--output", "report.html")
    study.command("paper", "--output", "paper")
    for output in ("report.html", "paper/paper.md"):
        assert "Reused: 1 trial" in (study.root / output).read_text()
    assert study.first["run"] in (study.root / "paper/data/trials.csv").read_text()

    # The copy stands by itself, and a stricter oracle grades it again.
    shutil.rmtree(study.root / "results" / study.first["run"])
    study.write("oracles/quick.py", "exit('2 * n' not in open('/workspace/calc.py').read())")
    study.write("oracles/quick/solution/calc.py", "def double(n):\n    return 2 * n\n")
    results = study.run(*paid, "--reuse")
    assert not bought(upstream) and results["cost_usd"] == 0
    assert [each["oracle_pass"] for each in results["trials"]] == [False, False]
    assert results["trials"][1]["reused"] == native["reused"]


@pytest.mark.slow
def test_without_the_flag_it_says_what_would_be_saved(study, upstream, paid):
    study.run(*paid)
    assert bought(upstream) == ["first draft", "none"]
    before_paying = study.stderr.partition("Trials to pay for")[0]
    assert "--reuse would save buying 2 stored trials" in before_paying and "$0.20" in before_paying


def test_one_attempt_never_serves_two_trials(study, upstream, paid):
    results = study.run(*paid, "--reuse", "--aa", "--repeat", "2")
    assert bought(upstream) == ["first draft", "none", "none", "none"]
    reused = [(each["arm"], each["repeat"]) for each in results["trials"] if "reused" in each]
    assert reused == [("mine", 1), ("native", 1)]
    assert "adds to trials whose results were already seen" in study.stderr
    assert study.run("--resume", "--yes")["trials"] == results["trials"] and not bought(upstream)


def test_another_answering_model_is_found_out_before_anything_is_reused(study, upstream, paid):
    def as_newer_model(handler, request):
        handler.stream([upstream.answer(request).replace(b'"model": "m"', b'"model": "m-2"')])

    upstream.respond = as_newer_model
    study.write("arms/mine/files/AGENTS.md", "second draft")
    results = study.run(*paid, "--reuse")
    assert bought(upstream) == ["none", "second draft"] and "another model" in study.stderr
    assert not any("reused" in each for each in results["trials"])


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def change(study, what):
    """It returns any further flags."""
    run = study.root / "results" / study.first["run"]
    settings = (study.root / "study.toml").read_text()
    match what:
        case "limit":
            study.write("study.toml", f"{settings}\n[limits]\nturns = 77\n")
        case "cap":
            return ["--trial-budget", "3"]
        case "allowed host":
            study.write("study.toml", f'allow_hosts = ["example.invalid"]\n{settings}')
        case "upstream host":
            address = study.env["ANTHROPIC_BASE_URL"]
            study.env["ANTHROPIC_BASE_URL"] = address.replace("127.0.0.1", "localhost")
        case "model":
            study.write("study.toml", settings + PRICE.format("other"))
            return ["--model", "other"]
        case "agent":
            study.write("agent/version", "2")
        case "age":
            edit_json(run / "manifest.json", started=str(datetime.now(UTC) - timedelta(days=15)))
        case "damage":
            for changes in run.glob("trials/*/*/*/*/changes.tar"):
                changes.write_bytes(b"")
        case "exclusion":
            study.write(
                "study.toml", f'{settings}\n[[exclude]]\nrun = "{run.name}"\nreason = "No."'
            )
    return []


CHANGES = ["cap", "allowed host", "upstream host", "model", "agent", "age", "damage", "exclusion"]


@pytest.mark.parametrize(
    "what", ["limit", *(pytest.param(c, marks=pytest.mark.slow) for c in CHANGES)]
)
def test_what_has_changed_is_never_reused(study, upstream, paid, what):
    study.run(*paid, "--reuse", *change(study, what))
    assert bought(upstream) == ["first draft", "none"] and "Nothing can be reused" in study.stderr


@pytest.mark.slow
def test_another_image_is_never_reused(study, upstream, paid, docker):
    study.sandbox = "docker"
    study.run(*paid, "--reuse")
    assert bought(upstream) == ["first draft", "none"]
    study.run(*paid, "--reuse")
    assert not bought(upstream)
    study.write(
        "study.toml", 'setup = "touch /opt/new"\n' + (study.root / "study.toml").read_text()
    )
    study.run(*paid, "--reuse")
    assert bought(upstream) == ["first draft", "none"]


@pytest.mark.slow
def test_the_real_agents_control_is_reused(study, upstream):
    study.add_quick_task("quick")
    study.write("arms/mine/files/CLAUDE.md", "This is the first draft of the layer.\n")
    flags = (*QUICK, *study.pay(upstream, "claude"), "--reuse")
    study.run(*flags)
    upstream.requests.clear()
    study.write("arms/mine/files/CLAUDE.md", "This is the second draft of the layer.\n")
    mine, native = study.run(*flags)["trials"]
    assert upstream.requests and all(b"second draft" in each.body for each in upstream.requests)
    assert native["reused"] and (mine["delivery"], native["status"]) == ("delivered", "graded")
