"""The summary says what a layer changed in what the agent does, and what to edit."""

import csv
import io
import shlex

import pytest
import typer
from armslength import cli
from armslength.report.markdown import markdown_summary
from armslength.report.paper.build import build_paper
from armslength.report.summary import summarize
from armslength.report.tables.rule_tables import habits_table, rules_table
from armslength.report.terminal import show_summary
from rich.console import Console
from support.results import (
    RULED_FIELDS,
    RULES,
    answer,
    grid,
    ruled_answer,
    ruled_trials,
    with_rules,
)
from support.summaries import findings, next_step

CLAUDE_MD = {"kind": "instructions", "name": "CLAUDE.md", "state": "whole", "tokens": 90}
PDF = {"kind": "skill", "name": ".claude/skills/pdf/SKILL.md", "state": "listed"}
COMPARED = {
    "mined": {"task-000": "abc"},
    "newer_layers": {"task-000": []},
    "layers": {"native": [], "layer": [CLAUDE_MD]},
}
ALL = "1" * 24
NONE = "0" * 24
HALF = "01" * 12
NEVER_UP = "-" * 24


def ruled(control="native", arms=("layer",), fields=COMPARED, definitions=RULES, **rules):
    """Each rule has its marks in the control, and then in each arm."""
    trials = grid(**dict.fromkeys([control, *arms], HALF))
    for name, marks in rules.items():
        with_rules(trials, name, **dict(zip([control, *arms], marks, strict=True)))
    listed = [{"name": name, **definitions[name]} for name in rules]
    return answer(trials, **{"rules_file": {"rule": listed}, **fields})


def with_habits(ours, theirs, tasks=12, commands=("mypy",)):
    trials = grid(native="1" * tasks, layer="1" * tasks)
    for each in trials:
        habits = ours if each["arm"] == "layer" else theirs
        each["habits"] = {"ran": [], "succeeded": [], "read": [], "changed": []} | habits
    return answer(trials, named={"commands": list(commands)}, **COMPARED)


def rows(results, table=0):
    return [[cell.inline for cell in row] for row in summarize(results).changes[table].rows]


def printed(results, width=80):
    console = Console(file=io.StringIO(), width=width)
    show_summary(console, summarize(results))
    return "\n".join(line.rstrip() for line in console.file.getvalue().splitlines())


def test_the_table_stands_under_the_pass_rate_and_fits_80_columns():
    text = printed(ruled_answer(**COMPARED))
    table = text[text.index("What CLAUDE.md changed") :].splitlines()
    assert [table[0], *table[2:12]] == [
        "What CLAUDE.md changed             with  without",
        "Run mypy before you finish        27/28     2/29  works",
        "Never push                        15/30    30/30  backfires: see why it is kept",
        "                                                    less",
        "Add a changelog entry              3/30     1/30  ignored: reword it, or enforce",
        "                                                    it with a hook",
        "Imports go at the top             21/21    19/20  kept without the file too",
        "Comments give reasons             20/25    15/25  unclear (model-labelled, 10",
        "                                                    unknown)",
        "Regenerate after a schema change      -        -  did not come up",
        "Turns                              15.8      9.9  a habit, which differs",
    ]
    assert text.index("Pass rate") < text.index("What CLAUDE.md changed")
    assert "not whether its work was better" in " ".join(text.split())


def test_a_narrow_terminal_cuts_no_figure():
    assert "27/28     2/29" in printed(ruled_answer(**COMPARED), width=36)


def test_of_forty_rules_those_to_act_on_are_shown_and_the_rest_counted():
    marks = {f"idle-{number}": (NEVER_UP, NEVER_UP) for number in range(38)}
    marks |= {"ignored": (NONE, NONE), "working": (NONE, ALL)}
    results = ruled(definitions=dict.fromkeys(marks, {"ran": ["make"]}), **marks)
    [table] = summarize(results).changes
    assert [row[0].text for row in table.rows][:3] == ["working", "ignored", "idle-0"]
    assert len(table.rows) == 10 and "30 more rules (did not come up: 30)" in table.note
    assert len(rules_table(results).rows) == 40


@pytest.mark.parametrize(
    ("control", "arm", "fields", "headings", "remark"),
    [
        (
            "native",
            "skill",
            {"layers": {"native": [], "skill": [PDF]}},
            ["What the pdf skill changed", "with", "without"],
            "kept without the skill too",
        ),
        (
            "previous",
            "layer",
            COMPARED | {"stated_rules": {"previous": ["types"], "layer": ["types"]}},
            ["What the current CLAUDE.md changed", "the current CLAUDE.md"],
            "kept on both sides",
        ),
        (
            "reduced",
            "layer",
            COMPARED | {"stated_rules": {"reduced": [], "layer": ["types"]}},
            ["What the whole CLAUDE.md changed", "the whole CLAUDE.md", "CLAUDE.md less one part"],
            "kept without being asked too",
        ),
        ("old", "mine", {}, ["What 'mine' changed", "mine", "old"], "kept on both sides"),
    ],
)
def test_headings_and_verdicts_are_true_of_the_control(control, arm, fields, headings, remark):
    results = ruled(control, [arm], fields, types=(ALL, ALL))
    assert summarize(results).changes[0].headings[: len(headings)] == headings
    assert rows(results)[0][-1] == remark


def test_an_arm_is_not_blamed_for_the_rule_of_another():
    fields = {"generated": {"placebo": "placebo"}, "stated_rules": {"mine": ["types"], "other": []}}
    results = ruled(arms=["mine", "other", "placebo"], fields=fields, types=[NONE] * 4)
    assert [table.title for table in summarize(results).changes] == ["What 'mine' changed"]
    assert "ignores \"Run mypy before you finish\" (in 'mine'): reword it" in next_step(results)
    verdicts = [row["Verdict"] for row in rules_table(results).records]
    assert verdicts[1:] == ["seldom kept, and not in this layer"] * 2


def test_a_rule_that_was_taken_out_is_not_said_to_backfire():
    fields = COMPARED | {"stated_rules": {"previous": ["types"], "layer": []}}
    results = ruled("previous", fields=fields, types=(ALL, NONE))
    assert rows(results)[0][-1] == "kept less, and not in this layer"


def test_a_real_difference_in_coming_up_is_said():
    results = ruled(types=("1" + "-" * 23, ALL))
    assert rows(results)[-1] == [
        "Came up: Run mypy before you finish",
        "24/24",
        "1/24",
        "comes up more often",
    ]


def test_rules_that_call_for_care_are_marked():
    drafted = RULED_FIELDS["rules_file"] | {"drafted_by": "a-model"}
    stated = {"native": [], "layer": [name for name in RULES if name != "push"]}
    results = ruled_answer(rules_file=drafted, late_rules=["types"], stated_rules=stated)
    assert rows(results)[0][-1] == "works (added after the run)"
    assert "not found in the layer" in rows(results)[1][-1]
    assert "model-written, by a-model" in summarize(results).changes[0].note
    all_late = ruled_answer(late_rules=list(RULES))
    assert rows(all_late)[0][-1] == "works"
    assert "The rules were added after the run." in summarize(all_late).changes[0].note


def test_a_command_and_its_success_are_one_fact():
    commands = ["mypy", "uv run mypy src"]
    results = with_habits({"ran": commands, "succeeded": commands}, {}, commands=commands)
    assert rows(results) == [["Ran mypy", "12/12", "0/12"]]
    assert "Of 4 habits compared" in summarize(results).changes[0].note


def test_tries_that_failed_are_said_and_unknown_ends_are_not_called_failures():
    failed = with_habits({"ran": ["mypy"]}, {})
    assert rows(failed) == [["Ran mypy", "12/12", "0/12", "tried in 12 of 12, succeeded in none"]]
    unknown = with_habits({"ran": ["mypy"], "succeeded": None}, {})
    assert rows(unknown) == [["Ran mypy", "12/12", "0/12"]]


@pytest.mark.parametrize(
    ("tasks", "ours", "words"),
    [(12, {}, "None of 2 habits is shown to differ"), (4, {"ran": ["mypy"]}, "Too few tasks")],
)
def test_with_nothing_to_show_one_line_says_why(tasks, ours, words):
    results = with_habits(ours, {}, tasks)
    assert not summarize(results).changes
    assert any(line.startswith(words) and "habits" in line for line in findings(results))


def test_a_blind_run_gives_away_no_rule_or_habit():
    results = ruled_answer(is_blind=True, **COMPARED)
    text = printed(results)
    assert "mypy" not in text and "changelog" not in text and "habit" not in text
    assert not rules_table(results) and not habits_table(results)


def test_a_rehearsal_has_counts_and_no_verdict():
    results = ruled_answer(rehearsal=True, **COMPARED)
    assert rows(results)[0] == ["Run mypy before you finish", "27/28", "2/29", ""]
    assert "no evidence" in summarize(results).changes[0].note
    text = printed(results)
    assert not any(word in text for word in ("works", "ignore", "backfires", "CLAUDE.md changed"))


def test_a_rules_text_stays_text():
    text = "| [x](http://a) \x1b[2J <b>\n" + "long " * 500
    results = ruled(definitions={"odd": {"text": text, "ran": ["make"]}}, odd=(NONE, NONE))
    assert "\x1b" not in printed(results) and printed(results).count("long") < 30
    assert "| \\| \\[x\\](http://a) \\\\x1b\\[2J \\<b> long" in markdown_summary(results, [], [])


def test_the_next_step_says_what_to_edit_before_it_asks_for_tasks():
    step = next_step(ruled_answer(**COMPARED))
    assert step.startswith('Find out why the agent is less likely to keep "Never push".')
    assert step.index("enforce it with a hook") < step.index("Add tasks")
    assert step.endswith("armslength report r")


def test_only_a_rule_that_asks_for_action_is_offered_for_a_test_without_it():
    untested = next_step(ruled(push=(ALL, ALL), imports=(ALL, ALL), schema=(NEVER_UP, NEVER_UP)))
    assert "remove" not in untested and untested.startswith("Add tasks")
    spare = next_step(ruled(types=(ALL, ALL)))
    assert "Before you remove it, test the rest without it" in spare and "--without" in spare


@pytest.mark.parametrize(("native", "layer"), [("01" * 50, "01" * 50), ("1" * 12, "0" * 12)])
def test_advice_that_could_drop_a_layer_spares_its_prohibitions_and_facts(native, layer):
    step = next_step(answer(grid(native=native, layer=layer), **COMPARED))
    assert "keep its prohibitions and its facts" in step


def test_a_run_with_no_rules_says_how_to_get_them_for_free():
    tip = summarize(with_habits({}, {})).tip
    assert tip.line == "armslength regrade r --rules .armslength-rules.toml"
    _, name, *arguments = shlex.split(tip.line)
    typer.main.get_command(cli.whole_app()).commands[name].make_context(name, arguments)
    assert summarize(ruled_answer(**COMPARED)).tip is None


def test_the_paper_has_the_tables_and_their_data():
    files, _ = build_paper(answer(ruled_trials(), **RULED_FIELDS, **COMPARED))
    paper = files["paper.md"].decode()
    assert "| Run mypy before you finish | 27/28 | 2/29 | works |" in paper
    assert "### Rules" in paper and "### Habits" in paper

    def records(name):
        return list(csv.DictReader(io.StringIO(files[f"data/{name}.csv"].decode())))

    types = records("rules")[0]
    assert (types["name"], types["kept"], types["verdict"]) == ("types", "27", "works")
    states = [each["rule:types"] for each in records("trials") if each["arm"] == "layer"]
    assert [states.count(each) for each in ("kept", "broken", "did_not_come_up")] == [27, 1, 2]
    differing = [each["subject"] for each in records("habits") if each["differs"] == "true"]
    assert "turns" in differing
    claims = [each["Statement"] for each in records("claims")]
    assert 'With CLAUDE.md, the agent keeps "Never push" less often.' in claims
