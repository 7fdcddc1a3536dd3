"""A kind of oracle that is registered in one place works in every step."""

import json
import shutil
import sys

import pytest
from support import made_up_oracle, studies
from support.studies import FIX

PHRASES = "oracles/double/phrases.txt"


@pytest.fixture
def study(study, monkeypatch):
    monkeypatch.setattr(studies, "PROGRAM", [sys.executable, "-P", made_up_oracle.__file__])
    shutil.rmtree(study.root / "oracles/double/tests")
    study.write(PHRASES, "def double\nn * 2\n")
    return study


def test_the_loader_finds_it_and_allows_no_second_oracle(study):
    study.write("oracles/double.py", "exit(1)")
    assert "has two oracles (script and phrases)" in study.refusal()


def test_it_is_validated(study):
    done = study.command("validate", "--json", "--sandbox", study.sandbox)
    [task] = json.loads(done.stdout)["tasks"]
    scores = {label: score["score"] for label, score in task["scores"].items()}
    assert (task["problems"], scores) == ([], {"solution": 1, "untouched": 0.5})
    study.write(PHRASES, "def double\n")
    assert "doing nothing scores 1" in study.problems()


def test_a_rehearsal_passes_it(study):
    study.configure(agent='[agent]\nkind = "claude"')
    results = study.run()
    assert results["rehearsal"]
    assert [trial["oracle_pass"] for trial in results["trials"]] == [True]


def test_it_grades_and_regrades_an_agents_work(study):
    study.agent(FIX)
    study.write("oracles/double/solution/README", "Doubles.")
    trial = study.trial()
    assert (trial["oracle_pass"], trial["score"]) == (True, 1)
    study.write(PHRASES, "n * 2\nDoubles.\n")
    done = study.command("regrade", "--json", "--sandbox", study.sandbox)
    [trial] = json.loads(done.stdout)["trials"]
    assert (trial["oracle_pass"], trial["score"]) == (False, 0.5)


def test_a_trial_that_shows_its_hidden_text_is_a_leak(study):
    marker = "# canary-8f3a91c2d7e44b10"
    study.write(PHRASES, f"{marker}\nn * 2\n")
    study.agent(f"{FIX}echo {marker[:12]!r}{marker[12:]!r}\n")  # in halves, or it is refused
    trial = study.trial()
    assert (trial["oracle_pass"], trial["flags"]) == (False, ["leak"])
