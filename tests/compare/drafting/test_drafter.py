import json
import os
import pty
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support.answering import Answering
from support.projects import LAYER

PAID = ("--model", "claude-sonnet-4-5", "--yes", "--json", "--repeat", "1")
FOR_A_LAYER = (*PAID, "--no-model-prompts")
SKILL = f"---\nname: careful\ndescription: Use it to multiply.\n---\n{LAYER}"
ADDS = {"edit": "a.py", "adds": ["n + n"]}
MULTIPLIES = {"edit": "a.py", "adds": ["n * 2"]}
EXAMPLES = {"keeps": [MULTIPLIES], "breaks": [ADDS]}
RULES = [
    {"name": "no-sums", "text": "never by adding again", "never_added": r"n \+ n", **EXAMPLES},
    {"name": "care", "text": "Always multiply with care", "ask": "Is it careful?", **EXAMPLES},
]


@pytest.fixture
def model(project, upstream):
    project.env |= upstream.env
    upstream.usage = {"input_tokens": 5000, "output_tokens": 9000}  # 15 cents
    draft = json.dumps({"rules": RULES})
    return Answering(upstream, lambda _, view: "no" if "n + n" in view else "yes", draft)


def compare_skill(project, *flags, **options):
    project.write("careful/SKILL.md", SKILL)
    project.write("prompts.txt", "Multiply two numbers.\n")
    skill = ("--skill", "careful", "--prompts", "prompts.txt")
    return project.command("compare", *skill, *flags, **options)


def copy_command(project):
    return [Path(word) for word in shlex.split(re.search(r"cp (\S+ \S+)", project.said)[1])]


@pytest.mark.slow
def test_a_layer_is_drafted_once_and_shown_before_trials_are_paid_for(project, upstream, model):
    project.fix(3)
    before = project.snapshot()
    results = project.command("compare", *FOR_A_LAYER, "--budget", "9")
    assert results["rules_file"]["drafted_by"] == "claude-sonnet-4-5"
    assert [trial["rules"] for trial in results["trials"]] == [{"no-sums": True, "care": True}] * 2
    assert project.said.index("never by adding again") < project.said.index("Trials to pay for")
    assert results["rule_costs"]["drafting"]["cost_usd"] == 0.75
    assert results["cost_usd"] == pytest.approx(0.15 * len(upstream.requests))
    assert project.snapshot() == before
    draft, own = copy_command(project)
    assert project.command("regrade", results["run"], "--json")["rules"] == results["rules"]

    draft.write_text(draft.read_text().replace("no-sums", "edited"))
    again = project.command("compare", *FOR_A_LAYER)
    assert len(model.drafts) == 1 and not again["rule_costs"]["drafting"]["requests"]
    assert "edited" in again["trials"][0]["rules"]

    shutil.copy(draft, own)
    project.write("CLAUDE.md", "Always multiply with care.\n")
    project.command("compare", "--repeat", "1")
    assert "no layer has the words that these rules quote: edited." in project.said
    own.write_text("")
    assert "rules" not in project.command("compare", *FOR_A_LAYER) and len(model.drafts) == 1


def test_a_skill_gets_a_draft_too(project, model):
    results = compare_skill(project, *PAID)
    assert [rule["name"] for rule in results["rules_file"]["rule"]] == ["no-sums", "care"]
    assert copy_command(project)[1] == Path("careful/.armslength-rules.toml")


@pytest.mark.slow
def test_a_run_goes_on_without_a_draft_that_failed(project, model):
    model.status = 400
    assert "rules_file" not in compare_skill(project, *PAID)
    assert "no rules were drafted" in project.said and len(model.drafts) == 1
    model.status, model.stop_reason = 200, "max_tokens"
    assert compare_skill(project, *PAID)["rule_costs"]["drafting"]["cost_usd"] == 0.15
    assert "rule_costs" not in compare_skill(project, *PAID) and len(model.drafts) == 2
    assert "to pay for another try, delete" in project.said


@pytest.mark.slow
def test_a_draft_cannot_take_most_of_a_small_budget(project, upstream, model):
    upstream.usage = {"input_tokens": 50, "output_tokens": 5}
    compare_skill(project, *PAID, "--budget", "0.2")
    assert "over half of the budget" in project.said and not model.drafts


@pytest.mark.slow
def test_an_ablation_drafts_once_and_pays_for_no_step_twice(project, upstream, model):
    project.write("CLAUDE.md", f"## One\n{LAYER.splitlines()[2]}\n## Two\nThe code is in src/.\n")
    project.fix(3)
    project.fix(4)
    first = project.command("ablate", *FOR_A_LAYER)
    assert first["parts"]["trials"][0]["rules"] == {"no-sums": True, "care": True}
    requests = len(upstream.requests)
    second = project.command("ablate", *FOR_A_LAYER)
    assert second["parts"]["cost_usd"] == first["parts"]["cost_usd"]
    assert len(upstream.requests) == requests and len(model.drafts) == 1


@pytest.mark.slow
def test_nothing_is_paid_before_a_yes_and_a_draft_outlasts_a_no(project, upstream, model):
    def answering(typed):
        keyboard, terminal = pty.openpty()
        os.write(keyboard, typed)
        compare_skill(project, *PAID[:2], stdin=terminal, status=2)
        os.close(keyboard)
        os.close(terminal)

    answering(b"n\n")
    assert not upstream.requests and "touch careful/.armslength-rules.toml" in project.said
    answering(b"y\nn\n")
    assert len(upstream.requests) == 5 and "Drafting rules cost $0.75" in project.said
    answering(b"n\n")
    assert len(upstream.requests) == 5 and "Draft them?" not in project.said
    assert project.said.index("never by adding again") < project.said.index("Trials to pay for")
