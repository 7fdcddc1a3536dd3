"""What a rehearsal says of the trials that fail."""

import json

from support.studies import BROKEN

CLAUDE = '[agent]\nkind = "claude"'
FAILED_REFERENCE = "failed, though the script applied the reference solution"


def test_a_wrong_fix_is_explained_and_not_shown_as_a_failure(study):
    study.configure(agent=CLAUDE)
    study.write("oracles/double/wrong/lazy/calc.py", BROKEN + "# nothing\n")
    results = study.run("--repeat", 3)
    assert {trial["oracle_pass"] for trial in results["trials"]} == {True, False}
    assert "oracle fail" not in study.stderr and FAILED_REFERENCE not in study.stderr
    assert study.stderr.count(": ran in ") == 3
    assert "Expect failures" in study.stderr
    assert f"armslength report {results['run']}" in study.stderr


def test_a_reference_solution_that_fails_is_warned_of(study):
    study.configure(agent=CLAUDE)
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": "git checkout calc.py"}]}]}
    study.write("arms/locked/files/.claude/settings.json", json.dumps({"hooks": hooks}))
    assert study.trial("--arm", "locked")["oracle_pass"] is False
    assert f"double, locked {FAILED_REFERENCE}" in study.stderr
