"""From trials to verdicts and to the sentences that state them."""

import random
import re

import pytest
from armslength.report.sections.verdicts import claim_sentence
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support.results import answer, grid, simulated, store, trial
from support.studies import armslength
from support.summaries import caveats, findings, next_step

MARKS = st.text("01?-", min_size=8, max_size=8)
CLAIM = {"claim": ["native", "routing", "protocol"]}


def others(results):
    return {each.outcome: each for each in results.other_comparisons}


def test_a_task_that_one_arm_lacks_is_listed_and_bounded():
    [found] = answer(grid(native="0010", mine="111-")).comparisons
    assert (found.tasks, found.unpaired, found.missing) == (3, ["task-003"], 1)
    assert (found.delta, found.bounds) == (approx(200 / 3), (50, 75))


def test_only_a_task_with_a_grade_is_said_to_be_in_an_arms_rate():
    said = " ".join(caveats(answer(grid(native="0010?", mine="111-?"))))
    assert "and so not compared: task-003." in said


def test_a_verdict_that_missing_trials_could_overturn_is_withheld():
    safe = answer(grid(native="0" * 21, mine="1" * 20 + "?"))
    assert (safe.comparisons[0].verdict, safe.comparisons[0].withheld) == ("helps", None)
    shaky = answer(grid(native="0" * 8 + "1" * 6, mine="1" * 8 + "?" * 6))
    [found] = shaky.comparisons
    assert (found.p_holm, found.verdict, found.withheld) == (2 / 256, "inconclusive", "helps")
    assert shaky.arms[1].missing == 6 and shaky.arms[1].oracle_bounds == (approx(800 / 14), 100)
    assert "raises the pass rate, but 6 missing trials could overturn" in findings(shaky)[0]


def test_trials_that_never_ran_count_as_missing():
    pending = [(f"later-{n}", arm, 1) for n in range(8) for arm in ("native", "mine")]
    results = answer(grid(native="0" * 8, mine="1" * 8), pending=pending)
    assert (results.comparisons[0].withheld, results.comparisons[0].bounds) == ("helps", (0, 100))
    assert "Incomplete: 16 of 32 trials finished." in caveats(results)
    assert "--resume r" in next_step(results)


@given(MARKS, MARKS, st.randoms(use_true_random=False))
def test_any_way_of_filling_the_gaps_is_within_the_bounds(native, mine, random):
    native, mine = "0" * 9 + native.replace("-", "?"), "1" * 9 + mine
    [found] = answer(grid(native=native, mine=mine)).comparisons
    filled = ("".join(random.choice("01") if m in "?-" else m for m in s) for s in (native, mine))
    [whole] = answer(grid(**dict(zip(("native", "mine"), filled, strict=True)))).comparisons
    low, high = found.bounds or (found.delta, found.delta)
    assert low <= whole.delta <= high
    assert found.verdict in ("inconclusive", whole.verdict)


@given(MARKS, MARKS)
def test_swapping_the_arms_mirrors_the_answer(one, other):
    trials = grid(a="1" + one, b="0" + other)
    [ab], [ba] = (answer(trials, control=control).comparisons for control in "ab")
    assert (ab.delta, ab.p, ab.ci) == (-ba.delta, ba.p, (-ba.ci[1], -ba.ci[0]))


def test_arms_with_no_task_in_common_have_no_figures():
    results = answer(grid(native="11--", mine="--11"))
    [found] = results.comparisons
    assert (found.tasks, found.delta, found.ci, found.verdict) == (0, None, None, "inconclusive")
    assert "no verdict" in findings(results)[0]


def test_costs_are_ratios_without_what_outages_wasted():
    trials = [
        trial(f"t{n}", arm, True, cost_usd=(n + 1) * price + waste, retry_cost_usd=waste, seconds=9)
        for n in range(120)
        for arm, price, waste in (("native", 1.0, 50), ("mine", 1.25, 0))
    ]
    found = others(answer(trials))
    assert (found["cost"].ratio, found["cost"].verdict) == (approx(1.25), "hurts")
    assert (found["seconds"].ratio, found["seconds"].verdict) == (1, "equivalent")
    assert "tokens" not in found and not found["cost"].primary
    trials[0]["cost_usd"] = None
    unknown = others(answer(trials))["cost"]
    assert (unknown.tasks, unknown.missing, unknown.ratio) == (119, 1, approx(1.25))


def test_an_evidence_score_is_never_called_correctness():
    trials = [
        trial(f"t{n}", arm, n % 2 == 0, route=arm != "native")
        for n in range(30)
        for arm in ("native", "protocol")
    ]
    results = answer(trials, analysis={"primary": "robustness", "claim": ["native", "protocol"]})
    assert [each.outcome for each in results.primary] == ["robustness"]
    assert results.comparisons[0].outcome == "oracle"
    first, raw, claim, *_ = findings(results)
    assert "no finding about correctness" in first and "pass rate" not in first
    assert raw.startswith("Side result: Too few tasks to tell whether 'protocol' changes the pass")
    assert "With 'protocol' 50%, with 'native' 50%" in raw
    assert "holds only on the evidence score" in claim
    held = {test.measure: test.holds for test in results.claim}
    assert len(held) == 8 and held["default"]
    assert not (held["raw"] or held["correctness"] or held["arm-neutral"])


def test_a_claim_needs_every_pair_under_holm():
    trials = grid(native="0" * 18, routing="1" * 9 + "0" * 9, protocol="1" * 18)
    raw = answer(trials, analysis=CLAIM).claim[0]
    assert raw.holds and list(raw.means.values()) == [0, 50, 100]
    assert [pair.p_holm for pair in raw.pairs] == approx([4 / 512, 6 / 2**18, 4 / 512])
    tied = answer(grid(native="0" * 18, routing="1" * 18, protocol="1" * 18), analysis=CLAIM)
    assert claim_sentence(tied).endswith("is not shown under any way of scoring.")
    assert "has no arm routing" in claim_sentence(
        answer(grid(native="0", protocol="1"), analysis=CLAIM)
    )


def test_a_rehearsal_has_no_verdict():
    trials = grid(native="0" * 18, routing="1" * 9 + "0" * 9, protocol="1" * 18)
    results = answer(trials, analysis=CLAIM, rehearsal=True)
    pairs = [pair for test in results.claim for pair in test.pairs]
    assert {c.verdict for c in (*results.comparisons, *results.other_comparisons, *pairs)} == {None}
    assert {test.holds for test in results.claim} == {None} and not list(findings(results))


def test_macro_and_micro_averages_ceiling_and_floor():
    trials = grid(native="11100", mine="11010")
    for each in trials:
        each["suite"] = "small" if each["task"] == "task-004" else "large"
    results = answer(trials)
    arm = results.arms[0]
    assert (arm.micro.rate, arm.macro.rate, arm.suites["large"].rate) == (60, 37.5, 75)
    assert arm.macro.ci[0] < 37.5 < arm.macro.ci[1]
    assert (results.ceiling, results.floor) == (["task-000", "task-001"], ["task-004"])
    assert "Add harder tasks" in next_step(answer(grid(native="111110", mine="111110")))


@pytest.mark.parametrize(
    ("mine", "verdict", "step"),
    [
        ("1" * 100, "'mine' raises the pass rate", "Use 'mine'"),
        ("0" * 100, "'mine' lowers the pass rate", "Keep 'native'"),
        ("01" * 50, "'mine' changes the pass rate by less than 5 points", "choose by cost"),
        ("0110" * 25, "Too few tasks to tell", "1 more repeat of each task"),
    ],
    ids=["helps", "hurts", "equivalent", "inconclusive"],
)
def test_each_verdict_has_a_sentence_and_a_next_step(mine, verdict, step):
    results = answer(grid(native="01" * 50, mine=mine))
    assert findings(results)[0].startswith(verdict) and step in next_step(results)


def priced(trials, **prices):
    sizes = random.Random(0)
    return [t | {"cost_usd": prices[t["arm"]] * sizes.lognormvariate(0, 0.1)} for t in trials]


@pytest.mark.parametrize(
    ("mine", "price", "step"),
    [
        ("1" * 40, 1.5, "'mine' passed more"),
        ("0" * 40, 0.5, "lost on pass rate"),
        ("01" * 20, 1.02, "a difference as small as 5% takes about"),
    ],
)
def test_advice_on_cost_heeds_the_pass_rate_and_the_costs_own_noise(mine, price, step):
    trials = priced(grid(native="01" * 20, mine=mine), native=1, mine=price)
    advice = next_step(answer(trials, analysis={"primary": "cost"}))
    assert step in advice and all(int(n) < 200 for n in re.findall(r"(\d+) tasks", advice))


def test_no_arm_is_advised_that_a_placebo_matches_or_that_tampered():
    trials = grid(native="0" * 12, mine="1" * 12, placebo="1" * 12)
    assert "neutral text" in next_step(answer(trials, generated={"placebo": "placebo"}))
    trials[12]["flags"] = ["tamper"]
    assert "1 trial that passed with signs of tampering" in next_step(answer(trials[:24]))


def test_totals_that_seem_to_contradict_a_comparison_are_explained():
    trials = priced(grid(native="1" * 40, mine="1" * 40), native=1, mine=0.5)
    trials[-1]["cost_usd"] = 60
    notes = "\n".join(caveats(answer([*trials, trials[-1] | {"repeat": 2}])))
    assert "The comparison weighs tasks alike" in notes and "unequal repeats" in notes


def test_equal_costs_on_few_tasks_do_not_rule_out_a_rare_runaway():
    found = others(answer(priced(grid(native="1" * 60, mine="1" * 60), native=1, mine=1)))["cost"]
    assert found.verdict == "inconclusive" and found.ci[1] > 100 * (10**0.03 - 1)


def test_the_summary_fits_80_columns(tmp_path):
    lifts = {"native": 0, "baseline-routing": 0, "protocol": 0.3, "delegated-receipts": 1}
    store(tmp_path, simulated(12, **lifts))
    lines = armslength("summarize", cwd=tmp_path, env={"COLUMNS": "80"}).stdout.splitlines()
    assert max(map(len, lines[:-1])) <= 80  # a command is never broken
    row = next(line.split() for line in lines if line.startswith("delegated-receipts "))
    assert row[1:7] == ["100.0%", "(36", "of", "36)", "90.0", "87.5"]
