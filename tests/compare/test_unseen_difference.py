"""Nothing is paid for where the arms differ only in files that the agent does not load."""

import pytest
from armslength import trees
from armslength.compare.compared_arm import ComparedArm
from armslength.compare.repository_arms import Contest
from armslength.compare.unseen_difference import unseen_difference
from armslength.results.trial_records import PartDelivery
from armslength.trees import Entry

HOOK = '{"hooks": {"SessionStart": [{"hooks": [{"command": "cat AGENTS.md"}]}]}}'
RULES = "# Names\n\nName each helper after a bird.\n\n# Testing\n\nRun the tests twice.\n"


def arm(name, files):
    entries = {path: Entry.of(text.encode()) for path, text in files.items()}
    return ComparedArm(name, trees.overlay(entries))


@pytest.mark.parametrize(
    ("agent", "changed", "others", "is_unseen"),
    [
        ("gemini", "AGENTS.md", {"GEMINI.md": "Be brief.", "CLAUDE.md": "@AGENTS.md"}, True),
        ("gemini", "AGENTS.md", {"GEMINI.md": "Read AGENTS.md first."}, False),
        ("gemini", "AGENTS.md", {".gemini/settings.json": HOOK}, False),
        ("gemini", ".gemini/settings.json", {"GEMINI.md": "Be brief."}, False),
        ("gemini", "docs/style.md", {"GEMINI.md": "See the docs."}, False),
        ("opencode", "CLAUDE.md", {"AGENTS.md": "Be brief."}, True),
        ("claude", "AGENTS.md", {}, False),
        ("codex", "GEMINI.md", {"AGENTS.md": "Be brief."}, True),
    ],
)
def test_a_change_counts_if_the_agent_may_meet_it(agent, changed, others, is_unseen):
    before = arm("previous", {**others, changed: "{}"})
    after = arm("layer", {**others, changed: "{ }"})
    delivery = {"layer": [PartDelivery(kind="prompt", name="preamble", state="whole")]}
    said = unseen_difference(Contest(before, after, "", ""), delivery, agent)
    assert (f"differ only in {changed}, which {agent} does not load" in said) == is_unseen


@pytest.mark.slow
def test_gemini_is_not_paid_to_test_an_agents_md_that_it_does_not_read(project, upstream):
    (project.root / "CLAUDE.md").unlink()
    project.write("AGENTS.md", RULES)
    project.fix(3)
    project.env |= upstream.env
    paid = ("compare", "--agent", "gemini", "--model", "gemini-3.8-flash", "--yes")

    project.command(*paid, status=2)
    assert "AGENTS.md did not reach the model" in project.said and "would be alike" in project.said
    assert "Give the layer a GEMINI.md with the line @AGENTS.md" in project.said

    project.write("GEMINI.md", "Keep each answer as short as it can be.\n")
    project.command(*paid, "--without", "Testing")
    assert "The arms differ only in AGENTS.md, which gemini does not load" in project.said
    assert not upstream.requests and not upstream.first_requests
