"""`compare --all-agents`, with the real programs."""

import pytest
from support.studies import KNOWN_AGENTS

SKILL = "---\nname: tidy\ndescription: Tidy the code up, when asked to.\n---\nTidy it.\n"


@pytest.mark.slow
def test_one_table_shows_which_parts_reach_which_agent(project):
    (project.root / "CLAUDE.md").unlink()
    project.write("AGENTS.md", "Name each helper after a bird.\n")
    project.write(".claude/skills/tidy/SKILL.md", SKILL)
    found = project.command("compare", "--all-agents", "--json")
    assert list(found["parts"]) == KNOWN_AGENTS
    arrived = {}
    for agent, parts in found["parts"].items():
        arrived[agent] = {part["kind"] for part in parts if not part["problem"]}
    assert arrived == {
        "claude": {"instructions", "skill"},
        "codex": {"instructions"},
        "opencode": {"instructions", "skill"},
        "gemini": set(),
    }
    assert ".claude/skills/tidy yes NO yes NO" in " ".join(project.said.split())
    assert not list(project.home.glob("studies/*/results"))


@pytest.mark.slow
def test_a_file_that_only_imports_is_missed_by_an_agent_that_does_not_read_it(project):
    project.write("CLAUDE.md", "@docs/guide.md\n")
    project.write("docs/guide.md", "Name each helper after a bird.\n")
    project.command("compare", "--all-agents", "--json")
    assert "CLAUDE.md yes NO yes NO" in " ".join(project.said.split())


def test_it_spends_nothing(project):
    project.command("compare", "--all-agents", "--model", "m", "--yes", status=2)
    assert "--model does not go with --all-agents" in project.said
