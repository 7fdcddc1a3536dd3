"""Outages, resuming, regrading and exclusions: nothing paid for is lost or paid for twice."""

import json
import time

import pytest
from support.studies import FIX, HIDDEN, wait_until

QUICK = "[outages]\nbackoff_s = 0.05\nsilence_s = 2\n"
HIDDEN_FILE = "oracles/double/tests/test_hidden.py"


def pings():
    for _ in range(100):
        yield b'data: {"type": "ping"}\n\n'
        time.sleep(0.2)


FAULTS = {
    "429": lambda handler: handler.fail(429),
    "500": lambda handler: handler.fail(500),
    "withdrawn": lambda handler: handler.fail(404),
    "a page": lambda handler: handler.reply(200, b"<html>Sign in</html>"),
    "cut": lambda handler: handler.stream([b"data: {}\n\n"], whole=False),
    "silent": lambda handler: time.sleep(4),
    "only pings": lambda handler: handler.stream(pings()),
}


@pytest.mark.parametrize("fault", ["429", "500", "withdrawn", "a page", "silent"])
def test_a_fault_of_which_the_agent_saw_nothing_is_repeated_for_it(study, upstream, fault):
    study.agent(f"ask && ask && {FIX}")
    upstream.fail_when(lambda number: number == 2, FAULTS[fault])
    trial = study.trial(*study.pay(upstream, tables=QUICK))
    assert (trial["oracle_pass"], trial["flags"], trial["cost_usd"]) == (True, [], 0.2)
    assert [attempt["ending"] for attempt in study.record()["attempts"]] == ["exited"]


@pytest.mark.parametrize("fault", ["cut", "only pings"])
def test_an_outage_that_ends_the_agent_is_retried_and_never_scored(study, upstream, fault):
    study.agent(f"ask && ask && {FIX}")
    upstream.fail_when(lambda number: number == 2, FAULTS[fault])
    trial = study.trial(*study.pay(upstream, tables=f"{QUICK}[limits]\ntimeout_s = 8"))
    assert (trial["oracle_pass"], trial["flags"]) == (True, [])
    assert [attempt["ending"] for attempt in study.record()["attempts"]] == ["outage", "exited"]
    assert (trial["cost_usd"], trial["retry_cost_usd"]) == (0.3, 0.1)


def test_a_lasting_outage_is_missing_data(study, upstream):
    study.agent(f"{FIX}ask")
    upstream.fail_when(lambda number: True, FAULTS["500"])
    trial = study.trial(*study.pay(upstream, tables=QUICK), status=3)
    assert (trial["status"], trial["oracle_pass"], trial["robustness"]) == ("error", None, None)
    assert len(upstream.requests) == 3


def test_a_key_that_fails_midway_stops_the_run_and_it_resumes(study, upstream):
    study.agent(f"ask && {FIX}")
    upstream.fail_when(lambda number: number in (2, 4), lambda handler: handler.fail(401))
    first = study.run(*study.pay(upstream), "--repeat", 4, "--jobs", 1, status=3)
    assert [trial["status"] for trial in first["trials"]] == ["graded", "error"]
    assert len(study.run("--resume", "--yes", "--jobs", 1, status=3)["trials"]) == 3
    last = study.run("--resume", first["run"], "--yes")
    assert [trial["oracle_pass"] for trial in last["trials"]] == [True] * 4
    assert (last["run"], len(upstream.requests), last["cost_usd"]) == (first["run"], 6, 0.4)


def test_a_killed_run_is_locked_then_resumed_with_all_that_it_spent(study, upstream):
    study.agent(f"ask; ask; {FIX}")
    upstream.fail_when(lambda number: number == 4, lambda handler: time.sleep(30))
    run = study.start(*study.pay(upstream), "--repeat", "3", "--jobs", "1")
    wait_until(lambda: len(upstream.requests) == 4)
    assert "is locked" in study.command("run", "--resume", "--yes", status=2).stderr
    run.kill(), run.communicate()
    trials = study.run("--resume", "--yes")["trials"]
    assert [(t["oracle_pass"], t["cost_usd"], t["metering"]) for t in trials] == [
        (True, 0.2, "whole"),
        (True, 0.3, "partial"),
        (True, 0.2, "whole"),
    ]
    assert len(upstream.requests) == 8


def test_a_stored_tree_is_graded_again_and_not_bought_again(study, upstream):
    study.agent(f"ask; {FIX}")
    first = study.run(*study.pay(upstream), "--repeat", 3)
    records = [study.folder("native", "double", n).with_name("record.json") for n in (1, 2, 3)]
    for results in ("latest.json", f"{first['run']}/results.json"):
        (study.root / "results" / results).unlink()
    records[0].unlink()
    records[1].write_text(records[1].read_text()[:100])
    assert study.run("--resume")["trials"] == first["trials"]
    assert len(upstream.requests) == 3


def test_a_resume_refuses_changed_inputs_by_name(study):
    study.write("arms/native/files/AGENTS.md", "Be brief.")
    study.run()
    refusal = study.command("run", "--resume", "--repeat", 2, status=2).stderr
    assert "--repeat is 2, and was 1" in refusal
    study.write("arms/native/files/AGENTS.md", "Be brief!")
    study.configure("[limits]\nturns = 9")
    refusal = study.command("run", "--resume", status=2).stderr
    assert "changed: arms/native/files/AGENTS.md" in refusal and "'limits' in study.toml" in refusal


def test_regrade_is_free_and_keeps_the_old_verdicts(study, upstream):
    study.agent("ask; echo 'double = lambda n: abs(n) * 2' >calc.py")
    study.write(HIDDEN_FILE, HIDDEN.partition("def test_negative")[0])
    before = study.run(*study.pay(upstream))
    study.write(HIDDEN_FILE, HIDDEN)
    study.env = {}
    after = json.loads(study.command("regrade", "--json").stdout)
    verdicts = [(r["trials"][0]["oracle_pass"], r["cost_usd"]) for r in (before, after)]
    assert verdicts == [(True, 0.1), (False, 0.1)] and len(upstream.requests) == 1
    assert [earlier["oracle_pass"] for earlier in study.record()["earlier"]] == [True]
    kept = study.root / "results" / before["run"] / "results-before-regrade-1.json"
    assert json.loads(kept.read_text()) == before
    assert f"changed: {HIDDEN_FILE}" in study.command("summarize").stdout


def test_a_damaged_archive_is_named_and_never_scored(study):
    study.configure(QUICK)
    study.agent(FIX)
    run = study.root / "results" / study.run()["run"]
    (study.folder() / "changes.tar").write_text("not an archive")
    assert "changes.tar is damaged" in " ".join(study.command("regrade", status=2).stderr.split())
    assert study.latest["trials"][0]["oracle_pass"]
    (run / "inputs.tar").write_text("not an archive")
    said = study.command("regrade", status=2).stderr
    assert "damaged" in said and "inputs.tar" in said


def test_an_exclusion_leaves_the_figures_and_shows_its_reason(study):
    study.add_task("other")
    run = study.run()["run"]
    for (kind, name), graded in zip([("task", "other"), ("run", run)], (1, 0), strict=True):
        study.configure(f'[[exclude]]\n{kind} = "{name}"\nreason = "Its issue is unclear."')
        assert "Its issue is unclear." in study.command("summarize").stdout
        results = json.loads(study.command("summarize", "--json").stdout)
        assert (results["arms"][0]["graded"], len(results["trials"])) == (graded, 2)
