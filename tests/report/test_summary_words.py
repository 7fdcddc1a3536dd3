"""The summary says what a run found in the user's words, and no more than the verdict does."""

import pytest
from armslength.report.arm_names import ArmNames
from armslength.report.markdown import markdown_summary
from armslength.report.sections.trial_caveats import FLAG_SENTENCES
from armslength.report.summary import summarize
from armslength.trial.endings import ENDINGS, UNFLAGGED
from support.results import answer, grid, store, trial
from support.studies import armslength
from support.summaries import caveats, findings, next_step

CLAUDE_MD = {"kind": "instructions", "name": "CLAUDE.md", "state": "whole", "tokens": 90}
AGENTS_MD = {"kind": "instructions", "name": "AGENTS.md", "state": "whole", "tokens": 10}
PDF = [
    {"kind": "skill", "name": f"{folder}/skills/pdf/SKILL.md", "state": "listed"}
    for folder in (".claude", ".agents")
]
MINED = {"mined": {"task-000": "abc"}, "newer_layers": {"task-000": []}}


def test_the_finding_comes_first_then_the_table_the_caveats_and_the_next_step(tmp_path):
    trials = grid(native="111110", layer="111111")
    store(tmp_path, trials, layers={"native": [], "layer": [CLAUDE_MD]}, **MINED)
    text = " ".join(armslength("summarize", cwd=tmp_path).stdout.split())
    expected = [
        "Too few tasks to tell whether CLAUDE.md changes the pass rate. With it 100%, without it "
        "83%, on 6 tasks. The true difference could be from -37 to +66 points",
        "without CLAUDE.md 83.3% (5 of 6)",
        "\"with CLAUDE.md\" is named 'layer'",
        "Keep in mind:",
        "Next: Put more repeats where they count",
    ]
    places = [text.index(words) for words in expected]
    assert places == sorted(places)
    for jargon in ("Holm", "pass^", "oracle", "obustness", "route"):
        assert jargon not in text


@pytest.mark.parametrize(
    ("layers", "fields", "labels"),
    [
        ({"native": [], "layer": [CLAUDE_MD]}, MINED, ["without CLAUDE.md", "with CLAUDE.md"]),
        (
            {"previous": [CLAUDE_MD], "layer": [AGENTS_MD, CLAUDE_MD]},
            MINED,
            ["the previous CLAUDE.md (plus AGENTS.md)", "the current CLAUDE.md (plus AGENTS.md)"],
        ),
        (
            {"reduced": [CLAUDE_MD], "layer": [CLAUDE_MD]},
            {**MINED, "labels": {"reduced": "CLAUDE.md without 'Testing'"}},
            ["CLAUDE.md without 'Testing'", "the whole CLAUDE.md"],
        ),
        (
            {"native": [], "skill": PDF, "forced": PDF},
            {},
            ["without the pdf skill", "with the pdf skill", "told to use the pdf skill"],
        ),
        (
            {"whole": [CLAUDE_MD], "trimmed": [CLAUDE_MD]},
            {},
            ["the whole CLAUDE.md", "the trimmed CLAUDE.md"],
        ),
        (
            {"native": [], "layer": []},
            {**MINED, "labels": {"layer": "AGENTS.md"}},
            ["without AGENTS.md", "with AGENTS.md"],
        ),
        ({"native": [], "mine": [CLAUDE_MD]}, MINED, ["native", "mine"]),
        ({"native": [], "layer": [CLAUDE_MD]}, {}, ["native", "layer"]),
        ({"native": [AGENTS_MD], "layer": [CLAUDE_MD]}, MINED, ["native", "layer"]),
    ],
)
def test_generated_arms_are_called_after_what_they_hold(layers, fields, labels):
    results = answer(grid(**dict.fromkeys(layers, "1")), layers=layers, **fields)
    assert [ArmNames(results).label(arm) for arm in layers] == labels


@pytest.mark.parametrize(("unasked", "advice"), [("0", "Reword its description"), ("1", "Use the")])
def test_a_skill_that_helps_only_when_named_needs_a_better_description(unasked, advice):
    trials = grid(native="0" * 12, skill=unasked * 12, forced="1" * 12)
    results = answer(trials, layers={"native": [], "skill": PDF, "forced": PDF})
    assert "When told 100%, without the pdf skill 0%" in findings(results)[1]
    assert advice in next_step(results)


def test_an_arm_has_one_pass_rate_even_if_it_lacks_a_task():
    summary = summarize(answer(grid(native="00111", mine="1110?")))
    assert "With 'mine' 75%, with 'native' 50%, on the 4 tasks" in summary.answers[0].detail
    rates = [row[1].inline for row in summary.tables[0].rows]
    assert rates == ["50.0% (on 4 tasks)", "75.0% (on 4 tasks)"]


def test_rounding_turns_no_failure_into_a_perfect_rate():
    [said, *_] = findings(answer(grid(native="01" * 150, mine="0" + "1" * 299)))
    assert "With 'mine' 99.7%, with 'native' 50.0%" in said


def test_an_interval_beside_zero_with_no_verdict_is_explained():
    results = answer(grid(native="0" * 7, a="1" * 7, b="0" * 7, c="0" * 7, d="0" * 7))
    found = results.primary[0]
    assert found.verdict == "inconclusive" and found.ci[0] > 0
    assert "cannot yet rule out chance" in findings(results)[0]


def test_a_rehearsal_leads_with_being_no_evidence():
    trials = grid(native="0" * 12, layer="1" * 12)
    summary = summarize(answer(trials, rehearsal=True, layers={"layer": [CLAUDE_MD]}, **MINED))
    [notice] = summary.answers
    assert notice.headline == "REHEARSAL: this free dry run is no evidence about CLAUDE.md"
    assert not summary.statements


def test_flags_are_sentences_with_their_reasons_below():
    trials = grid(native="000", mine="000")
    trials[3] |= {"flags": ["false_completion", "tamper"], "findings": ["tamper: a test is gone"]}
    trials[4] |= {"flags": ["false_completion", "from_a_later_release"]}
    said, reason, *_ = caveats(answer(trials))
    assert said.startswith(
        "In 2 trials with 'mine', the agent reported success but the hidden tests failed."
    )
    assert "tampered with the tests" in said and "'from_a_later_release'" in said
    assert reason == "  1 x tamper: a test is gone"


def test_each_limit_that_flags_a_trial_has_a_sentence():
    graded = {name for name, ending in ENDINGS.items() if ending.action == "grade"}
    # Only a search's author is stopped, and it gets no trial.
    assert graded - {*UNFLAGGED, "stopped"} <= FLAG_SENTENCES.keys()


def test_a_command_cannot_break_out_of_its_block_in_markdown():
    results = answer(grid(native="0" * 9, mine="1" * 9), run="a\n```\n# b")
    text = markdown_summary(results, (), ())
    assert text.endswith("\n````sh\narmslength report 'a\n```\n# b'\n````\n")


def test_advice_to_adopt_says_when_the_cost_is_unknown():
    results = answer(grid(native="0" * 10, layer="1" * 10))
    assert "do not give that cost" in next_step(results)


def test_a_skill_that_was_never_opened_is_not_credited():
    trials = grid(native="0" * 10, skill="1" * 10)
    for each in trials[10:]:
        each["skill"] = "listed"
    assert "no record shows that the agent opened the skill" in next_step(answer(trials))
    trials[-1]["skill"] = "opened"
    assert next_step(answer(trials)).startswith("Use ")


def test_a_loss_in_which_the_agent_did_nothing_is_pointed_out():
    trials = grid(native="1" * 10, layer="0" * 10)
    assert "changed nothing" not in next_step(answer(trials))
    for each in trials[10:16]:
        each["flags"] = ["no_action"]
    assert "In most failures the agent changed nothing" in next_step(answer(trials))


def test_with_receipts_both_robustness_scores_stand_beside_the_pass_rate():
    trials = [trial("a", "native", True), trial("a", "protocol", True, route=True)]
    table = summarize(answer(trials)).tables[0]
    assert list(table.headings)[1:4] == ["Pass rate", "Robustness", "Arm-neutral robustness"]


def test_a_pass_rate_lies_within_its_bounds_however_often_each_task_ran():
    trials = [trial("hard", arm, False) for arm in ("native", "layer")]
    trials += [trial("easy", "native", True), trial("easy", "layer", None, repeat=10)]
    trials += [trial("easy", "layer", True, repeat) for repeat in range(1, 10)]
    said = " ".join(caveats(answer(trials)))
    assert "pass rate on all tasks anywhere from 45.0% to 50.0%" in said


def test_an_arm_with_fewer_trials_does_not_look_cheaper():
    trials = [each | {"cost_usd": 1} for each in grid(native="1010", layer="11--")]
    table = summarize(answer(trials)).tables[0]
    costs = [row[list(table.headings).index("Total cost")].inline for row in table.rows]
    assert costs == ["$4.00 (4 graded trials)", "$2.00 (2 graded trials)"]


def test_a_label_may_start_with_the_word_with():
    results = answer(grid(a="0" * 10, b="1" * 10), labels={"b": "with the guide"})
    assert findings(results)[0].startswith("The guide raises the pass rate")


def test_a_check_that_is_also_lost_does_not_hide_a_loss_of_pass_rate():
    trials = grid(old="1" * 10, new="0" * 10)
    trials = [each | {"checks": {"lint": each["oracle_pass"]}} for each in trials]
    assert next_step(answer(trials, checks={"lint": "true"})).startswith("Keep 'old'.")
