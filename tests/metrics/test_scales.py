"""How each scale and direction is compared."""

import pytest
from armslength.errors import InputError
from armslength.metrics.metric import Metric
from armslength.metrics.table import METRICS, metric_named
from armslength.report.tables.arm_tables import arms_table
from support.results import answer, grid, trial


def compared(monkeypatch, arm, control, scale="count", better="lower"):
    """Each arm has a value for each task: a number, None if it does not apply, or "outage"."""
    metric = Metric("made_up", "made up", scale, better, measure=lambda evidence: None)
    monkeypatch.setitem(METRICS, metric.name, metric)
    trials = []
    for name, values in (("native", control), ("layer", arm)):
        for task, value in enumerate(values):
            if value == "outage":
                trials.append(trial(f"t{task}", name, None))
            else:
                stored = {} if value is None else {metric.name: value}
                trials.append(trial(f"t{task}", name, True, metrics=stored))
    [found] = [each for each in answer(trials).other_comparisons if each.outcome == metric.name]
    return found


@pytest.mark.parametrize(
    ("better", "verdict"), [("lower", "hurts"), ("higher", "helps"), ("neither", "higher")]
)
def test_a_count_differs_in_its_own_units_and_direction(monkeypatch, better, verdict):
    found = compared(monkeypatch, [14] * 12, [10] * 12, better=better)
    assert (found.delta, found.ratio, found.verdict) == (4, None, verdict)
    assert 0 < found.ci[0] < 4 < found.ci[1]


def test_a_count_of_zero_is_a_value(monkeypatch):
    found = compared(monkeypatch, [0] * 12, [3] * 12)
    assert (found.tasks, found.missing, found.delta, found.verdict) == (12, 0, -3, "helps")


def test_equal_counts_are_never_called_equivalent(monkeypatch):
    found = compared(monkeypatch, [2] * 100, [2] * 100)
    assert found.ci[0] < 0 < found.ci[1] and found.verdict == "inconclusive"


def test_missing_trials_can_overturn_a_count(monkeypatch):
    found = compared(monkeypatch, [5] * 8 + ["outage"] * 4, [4] * 8 + [20] * 4)
    assert (found.verdict, found.withheld) == ("inconclusive", "hurts")


def test_less_of_a_share_can_be_better(monkeypatch):
    found = compared(monkeypatch, [0] * 12, [1] * 12, scale="share")
    assert (found.delta, found.verdict) == (-100, "helps")


def test_an_unknown_outcome_is_not_taken_for_a_check():
    assert metric_named("check:lint").label == "check 'lint'"
    with pytest.raises(KeyError):
        metric_named("adherence:x")
    with pytest.raises(InputError, match="'adherence:x', which cannot be a primary outcome"):
        answer(grid(native="01"), analysis={"primary": "adherence:x"})


def test_a_study_is_refused_if_its_primary_outcome_is_no_metric(study):
    study.configure('[analysis]\nprimary = "speed"')
    assert "Choose from oracle, score" in " ".join(study.refusal().split())


def test_the_table_shows_the_rates_that_the_verdicts_use():
    passes = [("often", 1, True), ("often", 2, True), ("often", 3, True), ("once", 1, False)]
    trials = [trial(task, "native", ok, n, checks={"lint": ok}) for task, n, ok in passes]
    results = answer(trials, checks={"lint": "true"})
    assert results.arms[0].oracle_rate == 75
    for is_brief in (False, True):
        table = arms_table(results, is_brief)
        [row] = table.records
        assert (row["Pass rate"], row["Check 'lint'"]) == ("50.0% (mean of 2 tasks)", "50.0%")
        assert "75" not in str(row) and "receipts" not in table.note
