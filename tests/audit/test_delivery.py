"""Whether a layer reached the model, from the real agents' requests."""

import json
import re

import pytest
from armslength.agents import AGENTS
from armslength.gateway.conversation import read_conversation
from armslength.layers.parts import find_parts
from armslength.trees import read_directory
from support.mcp_server import MCP_SERVER
from support.studies import FIX

RULE = "Always name each helper after the bird that it most resembles."
SKILL = "---\nname: {name}\ndescription: {description}\n---\n\nStep one of {name}: sing aloud.\n"
USE = "Use this whenever arithmetic goes wrong in a small module."
SKILLS = {"claude": ".claude/skills", "codex": ".agents/skills"}


def skill(name, description=USE):
    return SKILL.format(name=name, description=description)


def hook(command, matcher=None):
    return [{"hooks": [{"type": "command", "command": command}]} | (matcher or {})]


def states(study, arm):
    return {part["name"]: part["state"] for part in study.record(arm)["parts"]}


def shadowed(study):
    study.write("benchmarks/double/base/CLAUDE.md", "This project uses four spaces.")
    study.write("arms/layered/files/AGENTS.md", RULE)


def too_long(study):
    study.write("arms/layered/files/AGENTS.md", "".join(f"{n}. {RULE}\n" for n in range(550)))


def with_bom(study):
    study.write(
        "arms/layered/files/.agents/skills/sing/SKILL.md", skill("sing").encode("utf-8-sig")
    )


def crowded(study):
    for n in range(200):
        for skills in SKILLS.values():
            text = skill(f"sing-{n}", f"Number {n}. {USE * 5}")
            study.write(f"arms/layered/files/{skills}/sing-{n}/SKILL.md", text)


def server_missing(study):
    servers = {"mcpServers": {"birds": {"command": "no-such-server"}}}
    study.write("arms/layered/files/.mcp.json", json.dumps(servers))


@pytest.mark.parametrize(
    ("agent", "trap", "remedy"),
    [
        ("claude", shadowed, "a CLAUDE.md with the line @AGENTS.md"),
        ("codex", too_long, "project_doc_max_bytes"),
        ("codex", with_bom, "it starts with a BOM"),
        ("claude", crowded, "SLASH_COMMAND_TOOL_CHAR_BUDGET"),
        ("codex", crowded, "the list of skills is too long"),
        ("claude", server_missing, "its command did not start"),
    ],
)
def test_a_trap_stops_a_paid_run_with_its_remedy(study, upstream, agent, trap, remedy):
    trap(study)
    said = study.refusal(*study.pay(upstream, agent), "--arm", "layered")
    assert remedy in said and "arms/layered" in said
    assert not upstream.requests


def test_an_accepted_cut_is_graded_and_every_report_says_so(study, upstream):
    too_long(study)
    study.write("arms/layered/arm.toml", 'accept_cuts = ["AGENTS.md"]')
    trial = study.trial(*study.pay(upstream, "codex"), "--arm", "layered")
    assert (trial["status"], trial["delivery"]) == ("graded", "partial")
    assert "AGENTS.md is cut, as accepted" in study.command("summarize").stdout


def test_the_fixtures_instructions_are_listed_and_the_hosts_are_absent(study, tmp_path):
    shadowed(study)
    study.configure(agent='[agent]\nkind = "claude"')
    personal = "A personal rule that must stay on this machine."
    for path in ("../home/.claude/CLAUDE.md", "../CLAUDE.md", "CLAUDE.md"):
        study.write(path, personal)
    study.env = {"HOME": str(tmp_path / "home"), "ARMSLENGTH_CACHE": study.cache}
    results = study.run(status=3)
    verdicts = [(t["arm"], t["status"], t["delivery"]) for t in results["trials"]]
    assert verdicts == [("layered", "void", "missing"), ("native", "graded", "delivered")]
    assert results["fixture_instructions"] == {"double": ["CLAUDE.md"]}
    assert personal.encode() not in study.stored_bytes()


def test_hooks_and_servers_are_reported_from_the_agents_events(study):
    study.configure(agent='[agent]\nkind = "claude"')
    hooks = {"SessionStart": hook("true"), "PreToolUse": hook("true", {"matcher": "NotebookEdit"})}
    study.write("arms/native/files/.claude/settings.json", json.dumps({"hooks": hooks}))
    servers = {"birds": {"command": "python3", "args": ["birds.py"]}}
    study.write("arms/native/files/.mcp.json", json.dumps({"mcpServers": servers}))
    study.write("arms/native/files/birds.py", MCP_SERVER)
    assert study.trial()["delivery"] == "delivered"
    assert states(study, "native") == {
        ".claude/settings.json: SessionStart": "ran",
        ".claude/settings.json: PreToolUse": "not_exercised",
        ".mcp.json: birds": "connected",
    }


def test_a_codex_server_is_reported_from_its_requests(study):
    study.configure(agent='[agent]\nkind = "codex"')
    settings = '[mcp_servers.birds]\ncommand = "python3"\nargs = ["birds.py"]'
    study.write("arms/native/files/.codex/config.toml", settings)
    study.write("arms/native/files/birds.py", MCP_SERVER)
    assert study.trial()["delivery"] == "delivered"
    assert states(study, "native") == {".codex/config.toml: birds": "connected"}


def test_a_control_that_gets_another_arms_text_is_void(study, upstream):
    study.write("arms/layered/files/AGENTS.md", RULE)
    study.agent(f"ask '{RULE}'; {FIX}")
    trials = study.run(*study.pay(upstream), status=3)["trials"]
    assert [(t["arm"], t["status"], t["delivery"], t["oracle_pass"]) for t in trials] == [
        ("layered", "graded", "delivered", True),
        ("native", "void", "contaminated", None),
    ]


def test_a_command_agent_that_asks_no_model_is_unobserved_and_graded(study):
    study.write("arms/native/files/AGENTS.md", RULE)
    study.agent(FIX)
    trial = study.trial()
    assert (trial["status"], trial["delivery"]) == ("graded", "unobserved")


def test_a_layer_in_home_leaves_it_the_agents_own(sandboxed_study):
    sandboxed_study.write("arms/native/home/.claude/skills/sing/SKILL.md", skill("sing"))
    sandboxed_study.agent(f"touch ~/.claude/new ~/.claude/skills/sing/new && {FIX}")
    assert sandboxed_study.trial()["oracle_pass"] is True


def test_an_agent_that_can_do_nothing_stops_a_paid_run(study, upstream):
    flags = study.pay(upstream, "claude")
    study.configure(agent='[agent]\nkind = "claude"\nargs = ["--tools=Read"]')
    assert "asked for one file, and wrote none" in study.refusal(*flags)


# Front matter, and whether claude and codex then list the description whole.
HEADERS = {
    "signs": ('description: For >5 <b> & "so" &amp; on.', True, True),
    "hint": ('description: "Says \\"go\\" twice."\nargument-hint: [a] [b]', True, True),
    "colon": ("description: Use when: asked #twice\nwhen_to_use: On Sundays.", True, True),
    "titled": ("name: Bird Song\ndescription: |\n  One line.\n  - two: lines", True, True),
    "folded": ("description: >\n  Folded text.\nargument-hint: [a] [b]", False, True),
    "dashes": ("description: Before --- and after it.", False, True),
    "glob": ("description: For some files.\nglobs: *.py", True, False),
    "broken": ('description: "Quoted" and then not.', False, False),
}


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_the_reader_agrees_with_the_real_agent(study, agent):
    study.configure(agent=f'[agent]\nkind = "{agent}"')
    for name, (header, *_) in HEADERS.items():
        study.write(
            f"arms/layered/files/{SKILLS[agent]}/{name}/SKILL.md", f"---\n{header}\n---\nHum."
        )
    text = f"---\npaths: a\n---\n{RULE} <!-- kept --> Yes.\n\n<!-- gone -->\n\n@a\\ b.md, then.\n"
    study.write("arms/layered/files/AGENTS.md", text)
    study.write("arms/layered/files/a b.md", "An imported rule.")
    study.run()
    found = states(study, "layered")
    assert found["AGENTS.md"] == "whole"
    assert found["a b.md"] == ("whole" if agent == "claude" else "not_exercised")
    for part in find_parts(read_directory(study.root / "arms/layered/files"), {}, agent):
        if part.kind == "skill":
            is_whole = HEADERS[part.labels[0]][1 if agent == "claude" else 2]
            assert (found[part.name] == "listed", not part.flaw) == (is_whole, is_whole), part
    given = "\n".join(read_conversation(study.folder("native")).given)
    if agent == "claude":
        subagents, skills = given.split("Available agent types")[1].split("following skills")[:2]
        lists = {"subagent": subagents.split("\n\n")[0], "skill": skills.strip().split("\n\n")[1]}
        listed = {kind: re.findall(r"(?m)^- ([\w-]+):", text) for kind, text in lists.items()}
    else:
        listed = {"skill": re.findall(r"\(file: r0/([\w-]+)/", given)}
    for kind, names in listed.items():
        assert set(names) == set(AGENTS[agent].reader.built_in[kind])


def test_what_will_not_work_is_said_before_the_run_and_in_its_results(study, upstream):
    flags = study.pay(upstream, "claude")
    settings = {
        "permissions": {"ask": ["Bash(sed *)"]},
        "hooks": {"SessionStart": hook(f"echo '{RULE}'"), "Stop": hook("no-such-bell 2>&- || :")},
    }
    files = {
        "settings.json": json.dumps(settings),
        "skills/sing/SKILL.md": skill("sing") + "The key is !`no-such-tuner`.",
        "skills/sing/tune.py": "import json, pytest, no_such_scales",
        "skills/claude-api/SKILL.md": skill("claude-api"),
    }
    for path, text in files.items():
        study.write(f"arms/native/files/.claude/{path}", text)
    study.write("arms/native/arm.toml", 'accept_cuts = ["*/claude-api/*"]')
    tools = AGENTS["claude"]
    upstream.script = [[[tools.open_skill("sing/SKILL.md", "sing")], [tools.shell(FIX)]]]
    results = study.run(*flags)
    before = study.stderr.partition("Trials to pay for")[0]
    for words in (
        "'ask' permissions: Bash(sed *)",
        "the program no-such-bell,",
        "the program no-such-tuner and the Python module no_such_scales,",
        "claude keeps its built-in skill",
    ):
        assert words in before and words in " ".join(results["layer_warnings"])
    assert "sing/SKILL.md failed to load" in before
    [trial] = results["trials"]
    assert "permission_denied" in trial["flags"]
    assert (trial["delivery"], trial["skill"]) == ("partial", "cut_short")
    parts = {part["name"]: part for part in results["layers"]["native"]}
    assert parts[".claude/skills/claude-api/SKILL.md"]["state"] == "missing"
    assert parts[".claude/settings.json: SessionStart"]["tokens"] == 21
