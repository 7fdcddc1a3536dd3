"""Whether a layer reached the model, from the real agents' requests."""

import json

import pytest
from armslength.agents import AGENTS
from support.studies import FIX

RULE = "Always name each helper after the bird that it most resembles."
SKILL = "---\nname: {name}\ndescription: {description}\n---\n\nStep one of {name}: sing aloud.\n"
USE = "Use this whenever arithmetic goes wrong in a small module."
SKILLS = {"claude": ".claude/skills", "codex": ".agents/skills"}
MCP_SERVER = """\
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {"tools": [{"name": "chirp", "description": "", "inputSchema": {"type": "object"}}]}
    if request["method"] == "initialize":
        result = {"protocolVersion": request["params"]["protocolVersion"],
                  "capabilities": {"tools": {}}, "instructions": "Chirp often.",
                  "serverInfo": {"name": "birds", "version": "1"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def skill(name, description=USE):
    return SKILL.format(name=name, description=description)


def hook(command, matcher=None):
    return [{"hooks": [{"type": "command", "command": command}]} | (matcher or {})]


def states(study, arm):
    return {part["name"]: part["state"] for part in study.record(arm)["parts"]}


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_A1_A3_each_part_is_reported_and_only_its_own_arm_gets_it(study, upstream, agent):
    flags, tools, skills = study.pay(upstream, agent), AGENTS[agent], SKILLS[agent]
    study.write("arms/layered/files/AGENTS.md", f"\ufeff{RULE}\r\n<!-- for people -->\r\n".encode())
    study.write("arms/layered/files/docs/guide.md", "A guide that nobody is going to open today.")
    study.write(f"arms/layered/files/{skills}/idle/SKILL.md", skill("idle"))
    study.write(f"arms/layered/home/{skills}/used/SKILL.md", skill("used"))
    opening = tools.read(f"/home/agent/{skills}/used/SKILL.md")
    if agent == "claude":
        opening = type(opening)("Skill", {"skill": "used"})
    upstream.script = [[[tools.shell(FIX)], [opening]]]
    results = study.run(*flags)
    assert [(t["delivery"], t["flags"]) for t in results["trials"]] == [("delivered", [])] * 2
    assert states(study, "layered") == {
        "AGENTS.md": "whole",
        "docs/guide.md": "not_exercised",
        f"{skills}/idle/SKILL.md": "listed",
        f"~/{skills}/used/SKILL.md": "opened",
    }
    assert RULE not in (study.folder("native") / "requests.jsonl").read_text()
    tokens = {part["name"]: part["tokens"] for part in results["layers"]["layered"]}
    assert 15 <= tokens["AGENTS.md"] <= 17 and "tokens in each request" in study.stderr
    assert len(upstream.requests) == 6, "the proof of delivery is free"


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


def misplaced(study):
    study.write("arms/layered/files/skills/sing/SKILL.md", skill("sing"))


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
        ("claude", misplaced, "claude does not look there"),
        ("claude", server_missing, "its command did not start"),
    ],
)
def test_A2_A3_A4_a_trap_stops_a_paid_run_with_its_remedy(study, upstream, agent, trap, remedy):
    trap(study)
    said = study.refusal(*study.pay(upstream, agent), "--arm", "layered")
    assert remedy in said and "arms/layered" in said
    assert not upstream.requests


def test_A4_an_accepted_cut_is_graded_and_every_report_says_so(study, upstream):
    too_long(study)
    study.write("arms/layered/arm.toml", 'accept_cuts = ["AGENTS.md"]')
    trial = study.trial(*study.pay(upstream, "codex"), "--arm", "layered")
    assert (trial["status"], trial["delivery"]) == ("graded", "partial")
    assert "AGENTS.md is cut, as accepted" in study.command("summarize").stdout


def test_A6_the_fixtures_instructions_are_listed_and_the_hosts_are_absent(study, tmp_path):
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


def test_A5_a_control_that_gets_another_arms_text_is_void(study, upstream):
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


def test_A7_a_layer_in_home_leaves_it_the_agents_own(sandboxed_study):
    sandboxed_study.write("arms/native/home/.claude/skills/sing/SKILL.md", skill("sing"))
    sandboxed_study.agent(f"touch ~/.claude/new ~/.claude/skills/sing/new && {FIX}")
    assert sandboxed_study.trial()["oracle_pass"] is True


def test_B3_an_agent_that_can_do_nothing_stops_a_paid_run(study, upstream):
    flags = study.pay(upstream, "claude")
    study.configure(agent='[agent]\nkind = "claude"\nargs = ["--tools=Read"]')
    assert "asked for one file, and wrote none" in study.refusal(*flags)
