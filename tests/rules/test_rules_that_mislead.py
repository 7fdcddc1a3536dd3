"""A pattern that matches nothing, a program that is missing, and a hook that does the work."""

import json
from dataclasses import replace

import pytest
from armslength.layers.hooked_rules import hooked_rules
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.report.sections.caveats import caveats
from armslength.report.sections.rule_advice import edits
from armslength.report.sections.rule_words import verdict_words
from armslength.results.habit_records import Habits
from armslength.run.checks.pattern_check import pattern_warnings
from armslength.study.rules_file import Rule, RulesFile
from armslength.trees import Entry
from support.results import ruled_answer
from support.studies import ROOT


def study_with(files, **keys):
    study = load_study(read_inputs(ROOT / "examples/rules"))
    layer = study.trees.add({path: Entry.of(text.encode()) for path, text in files.items()})
    arms = {"layer": replace(study.arms[study.control], name="layer", files=layer)}
    return replace(study, arms=arms, rules=RulesFile(rule=[Rule(name="rule", **keys)]))


@pytest.mark.parametrize("folder", [".", "examples/rules"])
def test_the_examples_patterns_get_no_warning(folder):
    assert pattern_warnings(load_study(read_inputs(ROOT / folder))) == []


def test_a_lone_name_that_matches_no_file_is_named():
    study = study_with({}, never_added="print", in_files=["*.pyi"])
    assert '"*.pyi"' in pattern_warnings(study)[0]


def test_a_pattern_that_matches_no_file_is_named_with_one_that_does():
    patterns = ["app/*.py", "*.py", "*.pyi", "!absent.py"]
    study = study_with({"app/calc/a.py": ""}, never_added="print", in_files=patterns)
    [warning] = pattern_warnings(study)
    assert "\"app/*.py\" ('in_files' of rule)" in warning and '"app/**/*.py"' in warning
    assert warning in [each.text for each in caveats(ruled_answer(rule_warnings=[warning]))]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("python -m ruff format . || true", {"layer": ["rule"]}),
        ('"$CLAUDE_PROJECT_DIR"/.claude/tidy.sh', {"layer": ["rule"]}),
        ("echo run ruff format; ruff check", {}),
    ],
)
def test_a_hook_may_run_a_rules_command(command, expected):
    hooks = {"PostToolUse": [{"hooks": [{"type": "command", "command": command}]}]}
    files = {
        ".claude/settings.json": json.dumps({"hooks": hooks}),
        ".claude/tidy.sh": "#!/bin/sh\njq -r .path | xargs ruff format\n",
    }
    assert hooked_rules(study_with(files, ran=["ruff format"]), "claude") == expected


def test_no_hook_is_advised_where_one_runs_the_command():
    results = ruled_answer()
    [ignored] = [each for each in results.rules if each.verdict == "ignored"]
    assert "with a hook" in " ".join(edits(results))
    results.hooked_rules = {ignored.arm: [ignored.name]}
    assert verdict_words(ignored, results).brief == "ignored: a hook runs it instead"
    assert "with a hook" not in " ".join(edits(results))


def test_a_program_that_was_never_found_is_a_caveat():
    results = ruled_answer()
    for trial, tries in zip(results.counted, (3, 4), strict=False):
        trial.habits = Habits(not_found={"mypy": tries})
    [text] = [each.text for each in caveats(results) if "--package" in each.text]
    assert text.startswith("mypy was not found in the sandbox in 2 trials, so the agent's 7 tries")
