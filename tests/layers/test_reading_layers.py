"""Reading skills, imports and settings as the pinned agents do, and judging them by requests."""

import json

import pytest
from armslength.agents import AGENTS, read_front_matter
from armslength.agents.agent import Events, HookRun
from armslength.agents.at_imports import find_imports, without_comments
from armslength.audit.delivery import DeliveryAudit
from armslength.compare.skills.skill_folder import read_skill
from armslength.compare.skills.skill_study import SkillStudy
from armslength.errors import InputError
from armslength.gateway.conversation import Conversation
from armslength.layers.in_repository import find_layer
from armslength.layers.limitations import Workspace, find_limitations
from armslength.layers.parts import find_parts, layer_files
from armslength.layers.requirements import find_requirements
from armslength.layers.token_estimate import estimate_tokens
from armslength.trees import Entry
from hypothesis import given
from hypothesis import strategies as st

SKILL = ".claude/skills/sing/SKILL.md"
SETTINGS = ".claude/settings.json"
STEPS = "Warm up with three slow scales.\nThen sing the whole song through twice.\n"


def tree(files):
    texts = {p: text if isinstance(text, str) else json.dumps(text) for p, text in files.items()}
    return {path: Entry.of(text.encode()) for path, text in texts.items()}


def skill(fields="", body=STEPS, description="Sings a song on request."):
    return f"---\ndescription: {description}\n{fields}\n---\n{body}"


def hooks(event, command):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def audit(files, *sent, events=None, agent="claude"):
    conversation = Conversation()
    conversation.add({}, {"messages": list(sent)})
    parts = find_parts(tree(files), {}, agent)
    return DeliveryAudit(agent, conversation, events or Events()).report(parts, (), {}, [])


def limitations(files, agent="claude", fixture=None):
    present = Workspace(layer_files(tree(files), {}), fixture)
    return find_limitations(find_parts(tree(files), {}, agent), present, agent)


def requirements(files):
    layer = tree(files)
    found = find_requirements(find_parts(layer, {}, "claude"), layer)
    return {f"{each.kind} {each.name}" for wanted in found.values() for each in wanted}


@given(st.text("ab:-#>|[]{}'\"\\&*!%@`?=<\t\r\n \0", max_size=40))
def test_any_front_matter_is_read_or_explained(header):
    text = f"---\nname: a\n{header}\n---\nBody"
    for agent in (*AGENTS, None):
        document = read_front_matter(text, agent)
        assert document.header + document.body == text
        assert bool(document.fields) != bool(document.error)


@pytest.mark.parametrize(
    ("text", "imported"),
    [
        ("See @a.md, **@b\\ c.md** and @é.md#top.", ["d/a.md", "d/b c.md", "d/é.md"]),
        ("@../a.md @~/b.md @/workspace/c.md", ["a.md", "~/b.md", "c.md"]),
        ("`@a.md` me@b.md (@c.md)\n\n~~~\n@d.md\n~~~\n\n    @e.md\n\n<!-- @f.md -->", []),
    ],
)
def test_the_files_that_instructions_import_are_found(text, imported):
    assert find_imports("d/CLAUDE.md", text, ()) == imported


def test_only_a_comment_that_starts_a_block_is_dropped():
    kept = "A <!-- b --> c\n\n```\n<!-- d -->\n```\n"
    assert without_comments(f"<!-- a\n\na -->\n{kept}").strip() == kept.strip()


@pytest.mark.parametrize(
    ("model", "tokens"),
    [
        ("claude-sonnet-4-5-20250929", 100),
        ("claude-sonnet-4-20250514", 100),
        ("claude-3-7-sonnet", 100),
        ("gpt-6.1-sol", 100),
        ("anthropic/claude-opus-4.7", 130),
        (None, 130),
    ],
)
def test_newer_claude_models_make_more_tokens(model, tokens):
    assert estimate_tokens("x" * 400, "claude", model) == tokens


def test_a_skill_whose_description_is_cut_can_still_be_opened():
    report = audit({SKILL: skill()}, "- sing: Sings a song…\n- other: More.", STEPS)
    assert (report.parts[0].state, report.skill_use) == ("cut", "opened")


def test_text_that_other_parts_have_does_not_open_a_skill():
    shared = "Before anything else, read the house rules.\n"
    files = {
        SKILL: skill(body=f"Sings a song on request.\n{shared}{STEPS}"),
        ".claude/skills/hum/SKILL.md": skill(body=f"{shared}Hum it with your lips closed."),
    }
    listed = "- sing: Sings a song on request.\n- hum: Sings a song on request."
    report = audit(files, listed, f"{shared}Hum it with your lips closed.")
    assert [part.state for part in report.parts] == ["listed", "opened"]


def test_naming_a_skill_or_a_server_in_instructions_does_not_deliver_it():
    rules = "- sing: use it often\nCall mcp__birds__chirp first."
    files = {"CLAUDE.md": rules, SKILL: skill(), ".mcp.json": {"mcpServers": {"birds": {"a": 1}}}}
    assert [part.state for part in audit(files, rules).parts] == ["whole", "missing", "missing"]


@pytest.mark.parametrize(
    ("event", "status", "stderr", "state"),
    [
        ("SessionStart", 0, "a.sh: line 2: jq: command not found", "cut"),
        ("SessionStart", 127, "/bin/sh: 1: jq: not found", "missing"),
        ("UserPromptSubmit", 1, "ModuleNotFoundError: No module named 'yaml'", "cut"),
        ("PostToolUse", 127, "/bin/sh: 1: jq: not found", "cut"),
        ("Stop", 2, "ModuleNotFoundError: No module named 'calc'", "ran"),
        ("SessionStart", 0, "config not found, using defaults", "ran"),
    ],
)
def test_a_hook_that_lacks_a_program_did_not_just_run(event, status, stderr, state):
    events = Events(hook_runs=[HookRun(event, status, "", stderr)])
    [part] = audit({SETTINGS: hooks(event, "a.sh")}, "Hello", events=events).parts
    assert part.state == state
    assert stderr in part.problem if state != "ran" else not part.problem


def test_a_plugin_is_missing_unless_the_agent_loaded_it():
    files = {SETTINGS: {"enabledPlugins": {"a@m": True, "b@m": True, "off@m": False}}}
    report = audit(files, "Hello", events=Events(plugins={"a@m"}))
    assert [part.state for part in report.parts] == ["connected", "missing"]


@pytest.mark.parametrize(
    ("files", "agent", "words"),
    [
        ({SKILL: skill("effort: max")}, "claude", "sets effort to max"),
        ({".claude/agents/a.md": skill("name: a\nmodel: haiku")}, "claude", "sets model to haiku"),
        ({".claude/agents/a.md": skill("name: Plan")}, "claude", "built-in subagent"),
        ({".claude/commands/init.md": "Start."}, "claude", "built-in skill"),
        ({".codex/config.toml": 'service_tier = "fast"'}, "codex", "service_tier to fast"),
        ({SETTINGS: {"env": {"CLAUDE_CODE_SUBAGENT_MODEL": "opus"}}}, "claude", "to opus"),
        ({SETTINGS: {"advisorModel": "opus"}}, "claude", "no advisor"),
        ({SETTINGS: hooks("Stop", '"$HOME"/bin/ring.sh')}, "claude", "$HOME/bin/ring.sh"),
        ({SKILL: skill(body="Read ../common/a.md.")}, "claude", "../common/a.md,"),
        ({SKILL: skill(body="Run ${CLAUDE_SKILL_DIR}/../x/a.py")}, "claude", "../x/a.py"),
        ({SKILL: skill("compatibility: Needs Docker")}, "claude", "Needs Docker"),
        ({SKILL: skill("allowed-tools: mcp__jira__get")}, "claude", "MCP server jira"),
        ({SKILL: skill(body="Use run_in_background.")}, "claude", "background tasks"),
        ({"CLAUDE.md": "@a.md", "a.md": "@../../team.md"}, "claude", "a.md imports ../../team.md"),
        ({"AGENTS.md": "@a.md", "a.md": "A rule."}, "codex", "codex follows no imports"),
    ],
)
def test_what_will_not_work_is_named(files, agent, words):
    [sentence] = limitations(files, agent)
    assert words in sentence


def test_an_ordinary_layer_has_no_limitations():
    files = {
        "CLAUDE.md": "Ask @maria about @types/node. See @docs/a.md.",
        "docs/a.md": "A rule.",
        SKILL: skill("model: inherit", "Read ../hum/SKILL.md and ${CLAUDE_SKILL_DIR}/SKILL.md."),
        ".claude/skills/hum/SKILL.md": skill(),
        SETTINGS: {"permissions": {"allow": ["Bash"], "deny": ["Read(.env)"], "ask": []}},
    }
    assert limitations(files) == []


def test_a_projects_file_is_called_absent_only_where_the_project_is_known():
    files = {"CLAUDE.md": "@README.md"}
    assert limitations(files) == limitations(files, fixture=tree({"README.md": ""})) == []
    assert "imports README.md" in limitations(files, fixture={})[0]
    assert "imports README.md" in find_layer(tree(files))[1][0]


def test_a_template_or_a_folders_own_skill_is_not_misplaced():
    files = {
        SKILL: skill(),
        ".claude/skills/sing/templates/new/SKILL.md": skill(),
        "web/.claude/skills/hum/SKILL.md": skill(body="Hum."),
        ".claude/agents/README.md": "About them.",
    }
    assert audit(files, "- sing: Sings a song on request.").verdict == "delivered"


@pytest.mark.parametrize(("name", "is_accepted"), [("sing", True), ("claude-api", False)])
def test_a_long_description_is_tested_as_it_arrives(tmp_path, name, is_accepted):
    folder = write_skill(tmp_path, skill(description="La la. " * 300), name)
    (tmp_path / "prompts.txt").write_text("Sing.")
    inputs = SkillStudy(folder, prompts=[tmp_path / "prompts.txt"]).inputs(print)
    assert (b"accept_cuts" in inputs["arms/skill/arm.toml"].read()) == is_accepted


def test_requirements_are_what_is_run_and_not_what_is_quoted():
    body = "!`gh pr diff`\n```bash\nf() { jq . a; }\nf 'ffmpeg' <<E\nsox\nE\npip install x\n```\n"
    files = {
        SKILL: skill("metadata: {any: {requires: {bins: [lame], env: [TUNE]}}}", body),
        ".claude/skills/sing/a.py": "import os, b, sing\nif os.getenv('A_KEY'): import c",
        ".claude/skills/sing/b.py": "",
        SETTINGS: hooks("Stop", '"$CLAUDE_PROJECT_DIR"/.claude/ring'),
        ".claude/ring": "#!/usr/bin/env node\nconst bell = require('bell')",
    }
    assert requirements(files) == {
        *(f"program {name}" for name in ("gh", "jq", "lame", "node")),
        "Python module sing",
        "Node package bell",
        "download pip install",
        "variable TUNE",
        "variable A_KEY",
    }


def write_skill(root, text, name="Song Book"):
    (root / name).mkdir()
    (root / name / "SKILL.md").write_text(text)
    return root / name


@pytest.mark.parametrize(
    ("text", "name", "warning"),
    [
        (skill("name: sing_2\nargument-hint: [song]"), "sing_2", None),
        (skill("name: a\nargument-hint: [song] [key]"), "a", "opencode will drop"),
        (skill("name: ../Sing Along"), "song-book", "cannot be a command"),
        (skill("name: 404\nglobs: *.py"), "404", "codex will drop"),
        (skill("name: a\nargument-hint: [a] [b]", description=">\n  Sings."), "a", "misread"),
        ("# Sings a song\n", "song-book", "by its first line"),
        (skill("name: a", "First use choir:hum."), "a", "not installed with it: hum"),
    ],
)
def test_a_skill_that_an_agent_loads_is_not_refused(tmp_path, text, name, warning):
    write_skill(tmp_path, skill(), "hum")
    warnings = []
    assert read_skill(write_skill(tmp_path, text), (), warnings.append).name == name
    assert warning in " ".join(warnings) if warning else not warnings


def test_a_skill_that_neither_agent_can_read_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 2: not valid YAML"):
        read_skill(write_skill(tmp_path, skill(description='"Sings" well')), (), print)


def test_a_skill_finds_its_files_where_its_author_installed_it(tmp_path):
    folder = write_skill(tmp_path, skill("name: sing", "Run ~/.claude/skills/sing/tune.sh"))
    (folder / "tune.sh").write_text("true")
    (tmp_path / "prompts.txt").write_text("Sing.")
    inputs = SkillStudy(folder, prompts=[tmp_path / "prompts.txt"]).inputs(print)
    at_home = [path for path in inputs if path.startswith("arms/skill/home/.claude/skills/sing/")]
    assert at_home == ["arms/skill/home/.claude/skills/sing/tune.sh"]


def test_a_skill_with_a_title_for_a_name_can_be_forced(tmp_path):
    folder = write_skill(tmp_path, skill("name: Sing Along"), "sing")
    (tmp_path / "prompts.txt").write_text("Sing.")
    inputs = SkillStudy(folder, prompts=[tmp_path / "prompts.txt"], forced=True).inputs(print)
    assert inputs[f"arms/skill/files/{SKILL}"].read().decode() == skill("name: Sing Along")
    assert inputs[f"arms/forced/files/{SKILL}"].read().decode() == skill("name: sing")


def test_a_damaged_transcript_has_no_denials_or_plugins():
    events = [{"type": "result", "permission_denials": [1]}, {"subtype": "init", "plugins": "x"}]
    found = AGENTS["claude"].read_events(events)
    assert (found.denied_tools, found.plugins) == ([], set())
