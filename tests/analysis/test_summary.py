import json

import pytest
from armslength.analysis.analyse import analysed
from armslength.results.records import Results
from hypothesis import given
from hypothesis import strategies as st
from support.studies import armslength


def trial(task, repeat, oracle, seconds=1.0, arm="a"):
    graded = oracle is not None
    return {
        "task": task,
        "arm": arm,
        "repeat": repeat,
        "status": "graded" if graded else "error",
        "public_pass": True if graded else None,
        "oracle_pass": oracle,
        "seconds": seconds,
    }


TRIALS = [
    trial("steady", 1, True, 1),
    trial("steady", 2, True, 2),
    trial("shaky", 1, True, 3),
    trial("shaky", 2, False, 4),
    trial("cut", 1, True, 50),
    trial("cut", 2, None, 900),
    trial("cut", 1, None, arm="[red]b\x1b"),
]


def document(trials, **fields):
    return {"format": 1, "run": "r", "rehearsal": False, "trials": trials, **fields}


def test_rates_count_graded_trials_and_missing_ones_are_shown(tmp_path):
    (tmp_path / "r.json").write_text(json.dumps(document(TRIALS)))
    text = " ".join(armslength("summarize", "r.json", cwd=tmp_path).stdout.split())
    assert "a 83.3% (mean of 3 tasks) 3.0 s" in text
    assert "[red]b\\x1b n/a n/a" in text
    assert "In 1 trial with 'a', there is no result" in text and "REHEARSAL" not in text


@given(st.permutations(TRIALS))
def test_the_order_of_trials_changes_nothing(shuffled):
    assert analysed(Results(**document(shuffled))) == analysed(Results(**document(TRIALS)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", "armslength did not write it"),
        (json.dumps(document([], format=9)), "later release"),
        (json.dumps(document(TRIALS[:1] * 2)), "would count twice"),
        (json.dumps(document([{**TRIALS[0], "status": "error"}])), "was not graded"),
    ],
    ids=["cut", "foreign", "newer", "twice", "ungraded"],
)
def test_a_damaged_document_is_refused(tmp_path, content, message):
    (tmp_path / "r.json").write_text(content)
    assert message in armslength("summarize", "r.json", cwd=tmp_path, status=2).stderr


def test_with_no_results_it_says_what_to_do(tmp_path):
    assert "run `armslength run`" in armslength("summarize", cwd=tmp_path, status=2).stderr
