"""A trial takes only those of its three steps that are not stored."""

import json

import pytest
from support.studies import FIX

MARK = "the graders did not write here again"


def forget_the_record(study, results):
    """As if the run had been killed just before it wrote the trial's record."""
    attempt = study.folder()
    attempt.with_name("record.json").unlink()
    for name in ("latest.json", f"{results['run']}/results.json"):
        (study.root / "results" / name).unlink()
    return attempt


@pytest.mark.parametrize("grade", ["whole", "missing", "cut short", "of another attempt"])
def test_a_resumed_trial_is_graded_only_if_its_grade_is_not_stored(study, upstream, grade):
    study.agent(f"ask; {FIX}")
    first = study.run(*study.pay(upstream, tables='[checks]\nlint = "true"'))
    attempt = forget_the_record(study, first)
    (attempt / "check-lint.txt").write_text(MARK)
    stored = attempt / "grade.json"
    if grade == "missing":
        stored.unlink()
    elif grade == "cut short":
        stored.write_text(stored.read_text()[:100])
    elif grade == "of another attempt":
        document = json.loads(stored.read_text())
        document["attempt"]["seconds"] += 1
        stored.write_text(json.dumps(document))

    assert study.run("--resume")["trials"] == first["trials"]
    assert len(upstream.requests) == 1
    was_graded_again = (attempt / "check-lint.txt").read_text() != MARK
    assert was_graded_again == (grade != "whole")


def test_a_regrade_never_takes_a_grade_that_was_left_under_its_number(study):
    study.agent(FIX)
    study.run()
    outdated = json.loads((study.folder() / "grade.json").read_text())
    outdated["oracle_pass"] = False
    leftover = study.folder().with_name("regrade-1")
    leftover.mkdir()
    (leftover / "grade.json").write_text(json.dumps(outdated))
    [trial] = json.loads(study.command("regrade", "--json").stdout)["trials"]
    assert trial["oracle_pass"]
