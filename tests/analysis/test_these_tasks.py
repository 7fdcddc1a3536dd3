"""The test on these very tasks, and how it is kept apart from that on work like them."""

from itertools import combinations, product

import numpy as np
import pytest
from armslength.analysis.shuffles import shuffle_test
from armslength.compare.pull_request import FailConditions
from hypothesis import given, settings
from hypothesis import strategies as st
from support.results import answer, grid, trial
from support.summaries import caveats, findings, next_step


def repeated(**arms):
    """Each arm has a word for each task, with 1, 0 or ? for each repeat."""
    return [
        trial(f"task-{task}", arm, {"1": True, "0": False, "?": None}[mark], repeat)
        for arm, words in arms.items()
        for task, word in enumerate(words.split())
        for repeat, mark in enumerate(word, 1)
    ]


def tested(groups):
    rows = [
        (value, side == 0, number)
        for number, sides in enumerate(groups)
        for side, values in enumerate(sides)
        for value in values
    ]
    return shuffle_test(*map(np.array, zip(*rows, strict=True)))


tested.__test__ = False


def every_difference(ours, theirs):
    values = [*ours, *theirs]
    sums = map(sum, combinations(values, len(ours)))
    return [each / len(ours) - (sum(values) - each) / len(theirs) for each in sums]


SIDE = st.lists(st.sampled_from([0.0, 1.0, 1.0, 1 / 3, 0.85]), min_size=1, max_size=3)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(SIDE, SIDE), min_size=1, max_size=3))
def test_p_is_the_share_of_all_shuffles_that_are_as_extreme(groups):
    seen = sum(np.mean(ours) - np.mean(theirs) for ours, theirs in groups)
    totals = [sum(each) for each in product(*(every_difference(*group) for group in groups))]
    found = tested(groups)
    assert found.is_exact and found.total == pytest.approx(seen, abs=1e-8)
    assert found.p == pytest.approx(np.mean(np.abs(totals) >= abs(seen) - 1e-8))


@pytest.mark.parametrize(("tasks", "repeats"), [(20, 4), (4, 12), (600, 2)])
def test_an_approximate_p_is_near_that_of_plain_shuffling(tasks, repeats):
    random = np.random.default_rng(tasks)
    values = random.random((tasks, 2 * repeats))
    values[:, :repeats] += 0.7 / np.sqrt(tasks * repeats)
    shuffled = random.permuted(np.broadcast_to(values, (4000, *values.shape)), axis=2)
    weights = np.repeat([1, -1], repeats)
    plain = np.mean(np.abs((shuffled @ weights).sum(1)) >= abs((values @ weights).sum()))
    groups = [(row[:repeats], row[repeats:]) for row in values]
    found = tested(groups)
    assert not found.is_exact and found.p == pytest.approx(plain, abs=0.025)
    assert tested(groups[::-1]).p == pytest.approx(found.p)


def test_repeats_count_on_these_tasks_and_not_on_work_like_them():
    results = answer(repeated(native="0000 0000 1111", mine="1111 1111 1111"))
    [found] = results.comparisons
    assert (found.verdict, found.p) == ("inconclusive", 0.5)
    assert (found.these_tasks.verdict, found.these_tasks.p) == ("helps", pytest.approx(2 / 70**2))
    said = findings(results)[0]
    assert said.startswith(
        "Too few tasks to tell whether 'mine' changes the pass rate in work like"
    )
    assert "On these very tasks, it raises the pass rate." in said and "nothing of others" in said
    assert "Use 'mine'" not in next_step(results) and "Add tasks." in next_step(results)


def test_with_one_trial_an_arm_they_are_one_question_which_is_said_once():
    results = answer(grid(native="0" * 7 + "1" * 9, mine="1" * 16))
    [found] = results.comparisons
    assert (found.these_tasks.p, found.these_tasks.verdict) == (found.p, "helps")
    assert "very tasks" not in " ".join(findings(results))


def test_holm_spans_the_arms_and_p_is_from_before_it():
    trials = repeated(native="0000", mine="1111", other="0101")
    narrow = answer(trials).comparisons[0].these_tasks
    assert (narrow.p, narrow.p_holm) == pytest.approx((2 / 70, 4 / 70))
    assert narrow.verdict == "inconclusive"
    assert answer(trials[:8]).comparisons[0].these_tasks.verdict == "helps"


def test_missing_trials_that_could_overturn_it_withhold_it():
    narrow = answer(repeated(native="0000??", mine="1111??")).comparisons[0].these_tasks
    assert (narrow.verdict, narrow.withheld) == ("inconclusive", "helps")
    pending = [("task-0", arm, repeat) for arm in ("native", "mine") for repeat in (5, 6)]
    found = answer(repeated(native="0000", mine="1111"), pending=pending).comparisons[0]
    assert found.these_tasks.withheld == "helps"
    one_sided = repeated(native="0000 1 1 1", mine="1111")
    assert answer(one_sided).comparisons[0].these_tasks.withheld == "helps"
    clear = repeated(native="00000000 0000000?", mine="11111111 11111111")
    assert answer(clear).comparisons[0].these_tasks.verdict == "helps"


def test_a_rehearsal_has_no_verdict():
    found = answer(repeated(native="0000", mine="1111"), rehearsal=True).comparisons[0]
    assert found.these_tasks.verdict is None


def test_the_gate_fails_on_a_loss_on_these_tasks():
    gate = FailConditions.parse(["hurts"])
    results = answer(repeated(native="111 111 111", mine="000 010 111"))
    [failure] = gate.failures(results, "mine", "native")
    assert results.comparisons[0].verdict == "inconclusive"
    assert "On these very tasks, it lowers the pass rate" in failure
    assert not gate.failures(answer(repeated(native="111 111", mine="011 111")), "mine", "native")
    assert gate.too_few_tasks(2, 3) is None and "cannot catch" in gate.too_few_tasks(1, 3)


def focused(trials):
    return [each | {"focused": each["repeat"] > 1, "cost_usd": each["repeat"]} for each in trials]


def test_focused_repeats_count_in_nothing_else():
    trials = focused(repeated(native="00000000 1 1 1", mine="11111111 1 1 1"))
    results, even = answer(trials), answer([each for each in trials if not each["focused"]])
    assert results.arms == even.arms and results.arms[0].oracle_rate == 75
    for whole, alone in zip(results.other_comparisons, even.other_comparisons, strict=True):
        assert (whole.ci, whole.p) == (alone.ci, alone.p)
    [found] = results.comparisons
    assert (found.delta, found.these_tasks.verdict) == (25, "helps")
    assert found.these_tasks.p == 2 / 2**8, "labels are shuffled only inside a round"
    assert (results.cost_usd, results.format, even.format) == (78, 2, 1)
    assert any("Focus put 14 more trials on 1 task" in line for line in caveats(results))


def test_focused_repeats_give_no_verdict_against_the_even_round_or_before_their_end():
    trials = focused(repeated(native="0" * 16 + " 1 1", mine="1" * 16 + " 0 0"))
    narrow = answer(trials).comparisons[0].these_tasks
    assert narrow.p < 0.01 and narrow.verdict == "inconclusive"
    unfinished = answer(focused(repeated(native="0" * 8, mine="1" * 8)), focused_to_run=8)
    assert unfinished.comparisons[0].these_tasks.withheld == "helps" and not unfinished.complete
