"""The tests and intervals, against published values and against SciPy's own."""

import itertools
import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from armslength.analysis import significance
from armslength.analysis.intervals import wilson
from armslength.analysis.looks import Look
from armslength.analysis.power import PowerQuestion
from armslength.analysis.significance import holm, sign_flip, sign_test
from armslength.analysis.tallies import pass_k
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from support.results import answer, grid, simulated, store
from support.studies import ROOT, armslength

THIRDS = st.integers(-3, 3).map(lambda n: n / 3)
ANY_SHARE = st.integers(-(10**6), 10**6).map(lambda n: n / 10**6)


@given(st.lists(THIRDS, min_size=1, max_size=12) | st.lists(ANY_SHARE, min_size=1, max_size=12))
def test_the_sign_flip_test_counts_every_choice_of_signs(differences):
    sums = np.array(list(itertools.product((1, -1), repeat=len(differences)))) @ differences
    expected = np.mean(np.abs(sums) >= abs(sum(differences)) - 1e-9)
    assert sign_flip(np.array(differences)) == (approx(expected, rel=1e-9), True)


@pytest.mark.parametrize("tasks", [1, 5, 6, 9, 40, 300])
def test_all_tasks_won(tasks):
    assert sign_flip(np.ones(tasks)) == (approx(2 / 2**tasks, rel=1e-9, abs=0), True)


@pytest.mark.parametrize(("higher", "lower"), [(59, 47), (113, 59), (3, 3), (12_600, 12_100)])
def test_with_one_repeat_it_is_the_sign_test(higher, lower):
    expected = approx(stats.binomtest(higher, higher + lower).pvalue, rel=1e-8)
    assert sign_flip(np.repeat([1.0, -1.0, 0.0], [higher, lower, 50])) == (expected, True)
    assert sign_test(higher, lower) == expected


def test_monte_carlo_is_seeded_and_close_to_the_exact_value(monkeypatch):
    differences = np.random.default_rng(3).integers(-9, 11, 300) / 10
    exact, is_exact = sign_flip(differences)
    monkeypatch.setattr(significance, "MAX_ADDITIONS", 0)
    assert is_exact and 0.001 < exact < 0.5
    assert sign_flip(differences) == (approx(exact, abs=0.005), False)
    assert sign_flip(differences) == sign_flip(differences[::-1])


def test_holm_corrects_each_p_by_its_rank():
    assert holm([0.04, 0.01, 0.03, 0.9]) == [0.09, 0.04, 0.09, 0.9]


@pytest.mark.parametrize(
    ("tasks", "arms", "p_holm", "verdict"),
    [
        (5, 1, 0.0625, "inconclusive"),
        (6, 1, 0.03125, "helps"),
        (6, 3, 0.09375, "inconclusive"),
        (9, 3, 6 / 512, "helps"),
    ],
)
def test_the_fewest_tasks_for_a_verdict(tasks, arms, p_holm, verdict):
    trials = grid(native="0" * tasks, **{f"arm{n}": "1" * tasks for n in range(arms)})
    assert {(c.p_holm, c.verdict) for c in answer(trials).comparisons} == {(p_holm, verdict)}


def test_the_interval_is_the_t_interval_with_two_half_tasks():
    [found] = answer(grid(native="001100000010", mine="111101100100")).comparisons
    values, weights = [1, 1, 0, 0, 0, 1, 1, 0, 0, 1, -1, 0, 1, -1], [1] * 12 + [0.5, 0.5]
    mean = np.average(values, weights=weights)
    variance = np.average((values - mean) ** 2, weights=weights) * 13 / 12
    expected = stats.t.interval(0.95, 12, mean, np.sqrt(variance / 13))
    assert (found.delta, found.ci) == (approx(100 / 3), approx([100 * end for end in expected]))


def test_one_task_decides_nothing_and_ties_are_not_equivalence():
    [one] = answer(grid(native="0", mine="1")).comparisons
    assert (one.verdict, one.sd, one.p, one.ci) == ("inconclusive", None, 1, (-100, 100))
    [few], [many] = (answer(grid(a="1" * n, b="1" * n)).comparisons for n in (12, 60))
    assert (few.verdict, many.verdict) == ("inconclusive", "equivalent")
    assert wilson([1] * 5).ci == (approx(56.55, abs=0.01), 100)


def test_repeats_are_not_tasks():
    [found] = answer(grid(repeats=3, native="0000", mine="1111")).comparisons
    assert (found.tasks, found.p, found.p_sign, found.verdict) == (4, 0.125, 0.125, "inconclusive")


def test_pass_k_is_undefined_past_the_repeats():
    assert pass_k(Counter({(2, 0): 1}), 5).pass_at_k is None
    found = pass_k(Counter({(4, 2): 1, (1, 1): 7}), 2)
    assert (found.tasks, found.pass_at_k, found.pass_all_k) == (1, approx(500 / 6), approx(100 / 6))


def test_five_looks_have_the_published_bounds(monkeypatch):
    monkeypatch.setattr("armslength.analysis.looks.SHAPE", 0.25)
    looks = [Look([20, 40, 60, 80, 100], number) for number in range(1, 6)]
    bounds = [stats.norm.isf(look.alpha / 2) for look in looks]
    assert bounds == approx([3.19, 2.69, 2.43, 2.26, 2.14], abs=0.006)
    assert [look.corrected(look.alpha) for look in looks] == approx([0.05] * 5)


@pytest.mark.parametrize(
    ("delta", "tasks"), [(5, [126, 169]), (7.5, [56, 75]), (10, [32, 43]), (15, [14, 19])]
)
def test_the_normal_approximation(delta, tasks):
    assert [PowerQuestion(20, delta, power).normal_tasks() for power in (0.8, 0.9)] == tasks


@pytest.mark.parametrize(("sd", "delta"), [(20, 10), (20, 15), (45, 20)])
def test_the_advised_size_has_its_power_under_the_real_rule(sd, delta, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    from error_rates import ComparisonRules, judge

    tasks, random = PowerQuestion(sd, delta).tasks_for_verdict(), np.random.default_rng(0)
    draws = random.normal(delta / 100, sd / 100, (1500, tasks)).round(1)
    power = np.mean([judge(each, 0 * each, ComparisonRules()).verdict == "helps" for each in draws])
    assert 0.77 < power < 0.9


@pytest.mark.long
def test_the_quick_calibration():
    command = [sys.executable, ROOT / "tools/calibrate.py", "--quick"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("%")) == (0, 145), done.stdout + done.stderr


def test_power_from_a_pilot(tmp_path):
    store(tmp_path, simulated(20, native=0, a=0, b=0))
    size = json.loads(armslength("power", "--delta", 10, "--json", cwd=tmp_path).stdout)
    assert 30 < size["sd"] < 50 and size["tasks_for_verdict"] > 1.15 * size["tasks"]
    assert size["trials"] == size["tasks_for_verdict"] * 3 * 3
    assert size["cost_usd"] == approx(size["trials"] * 0.26, rel=0.2)
    store(tmp_path, grid(a="01", b="01"), run="free", rehearsal=True)
    assert "is a rehearsal" in armslength("power", cwd=tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sd 20 --power 80", "Give a fraction"),
        ("--sd 0.2 --delta 0.05", "look like fractions"),
        ("--sd 20 --delta 0", "--delta is 0"),
        ("--sd nan", "--sd is nan"),
        ("--sd 90 --delta 0.01", "over 1,000,000 tasks"),
        ("", "Give --sd"),
    ],
)
def test_power_refuses_bad_flags(tmp_path, flags, message):
    assert message in armslength("power", *flags.split(), cwd=tmp_path, status=2).stderr
