"""What is OpenCode's own: its models, its settings and its way of loading a layer."""

import json
import re
import tarfile

import pytest
from armslength import trees
from armslength.agents import AGENTS
from armslength.gateway.conversation import read_conversation
from armslength.gateway.proxy import HOSTS_LOG
from armslength.gateway.request_log import read_requests
from armslength.gateway.scripted import FINAL_WORDS, role_marker
from armslength.gateway.wire.wire_values import ToolCall
from armslength.layers.in_repository import find_layer
from armslength.layers.parts import find_parts
from armslength.loading.secret_rule import without_secrets
from armslength.results.step_records import read_stored_steps
from armslength.trees import Entry
from support.mcp_server import MCP_SERVER
from support.studies import FIX, PRICE
from support.upstream import Upstream

OPENCODE = AGENTS["opencode"]
RULE = "Always name each helper after the bird that it most resembles."
SKILL = "---\nname: {0}\ndescription: Sings the {0} song on request.\n---\nWarm up for {0} slowly."
TOOL = """\
import { tool } from "@opencode-ai/plugin"
export default tool({
  description: "Doubles a number",
  args: { n: tool.schema.number() },
  async execute({ n }) { return `twice is ${2 * n}` },
})
"""
PATCH = (
    "*** Begin Patch\n*** Update File: calc.py\n@@\n-    return n + 2\n+    return n * 2\n"
    "*** End Patch"
)


def tree(files):
    return trees.overlay({path: Entry.of(text.encode()) for path, text in files.items()})


def lay(study, files, arm="native"):
    for path, text in files.items():
        place = f"home/{path[2:]}" if path.startswith("~/") else f"files/{path}"
        study.write(f"arms/{arm}/{place}", text.encode())


def states(study, arm="native"):
    return {part["name"]: part["state"] for part in study.record(arm)["parts"]}


def changed_files(study):
    with tarfile.open(study.folder() / "changes.tar") as changes:
        return [member.name for member in changes if not member.isdir()]


@pytest.mark.parametrize(
    ("written", "provider", "sent"),
    [
        ("claude-sonnet-5-5", "anthropic", "claude-sonnet-5-5"),
        ("anthropic/claude-sonnet-5-5", "anthropic", "claude-sonnet-5-5"),
        ("anthropic/glm-5", "anthropic", "glm-5"),
        ("gpt-6.1-sol", "openai", "gpt-6.1-sol"),
        ("openai/gpt-6.1-sol", "openai", "gpt-6.1-sol"),
        ("Qwen/Qwen3-Coder", "openai", "Qwen/Qwen3-Coder"),
        ("openai/gpt-oss-120b", "openai", "openai/gpt-oss-120b"),
        ("openai/anthropic/claude-sonnet-5-5", "openai", "anthropic/claude-sonnet-5-5"),
    ],
)
def test_a_models_name_says_who_serves_it(written, provider, sent):
    route = OPENCODE.route(written)
    assert (route.providers, route.model) == ((provider,), sent)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "price", "path", "sent", "cost"),
    [
        ("anthropic/claude-sonnet-5-5", False, "/v1/messages", "claude-sonnet-5-5", None),
        ("anthropic/claude-new-9", True, "/v1/messages", "claude-new-9", 0.1),
        ("openai/gpt-6.1-sol", False, "/v1/responses", "gpt-6.1-sol", None),
        ("lab/coder:step-400", True, "/v1/chat/completions", "lab/coder:step-400", 0.1),
    ],
)
def test_any_model_is_reached_and_priced(study, upstream, written, price, path, sent, cost):
    study.configure(PRICE.format(written) if price else "", agent='[agent]\nkind = "opencode"')
    prefix = "ANTHROPIC" if "messages" in path else "OPENAI"
    study.env = {name: value for name, value in upstream.env.items() if name.startswith(prefix)}
    lay(study, {"AGENTS.md": RULE})
    fix = ToolCall("apply_patch", {"patchText": PATCH}) if "gpt" in sent else OPENCODE.shell(FIX)
    upstream.script = [[[OPENCODE.shell("exit 3")], [fix]]]

    trial = study.trial("--model", written, "--budget", 100, "--yes")

    assert (trial["oracle_pass"], trial["delivery"]) == (True, "delivered")
    asked = [(each.path, json.loads(each.body)["model"]) for each in upstream.requests]
    assert asked == [(path, sent)] * 3, "no model is asked for a title"
    failing, fixing = read_stored_steps(study.folder())
    assert (failing.result, fixing.result, fixing.edited) == ("failed", "succeeded", ["calc.py"])
    events = [json.loads(line) for line in study.transcript().splitlines()]
    own_cost = sum(event["part"]["cost"] for event in events if event["type"] == "step_finish")
    assert trial["cost_usd"] == pytest.approx(3 * cost if cost else own_cost)
    assert trial["cost_usd"] > 0 and trial["tokens"]["input"] == 1500
    assert OPENCODE.answer(study.folder() / "transcript.jsonl", True) == FINAL_WORDS


def test_only_the_models_own_key_will_do_and_no_subscription(study):
    study.configure(agent='[agent]\nkind = "opencode"')
    study.env = {"OPENAI_API_KEY": "made-up-key", "HOME": str(study.root)}
    assert "ANTHROPIC_API_KEY" in study.refusal("--model", "claude-sonnet-5-5", "--yes")
    study.env["CLAUDE_CODE_OAUTH_TOKEN"] = "sk-ant-oat01-made-up"
    assert "a subscription's token" in study.refusal("--model", "claude-sonnet-5-5", "--yes")


def test_a_whole_layer_arrives_as_its_reader_says(study):
    settings = """{
      // It allows comments, and a last comma.
      "instructions": ["docs/rules/*.md"],
      "mcp": {
        "birds": {"type": "local", "command": ["python3", "birds.py"]},
        "off": {"type": "remote", "url": "https://example.invalid/*x*/", "enabled": false},
      },
      "agent": {"critic": {"description": "Finds fault.", "prompt": "{file:./critic.md}"},
                "chief": {"mode": "primary"}, "plain": {"description": "Has a file too."}},
      "command": {"tidy": {"template": "Tidy every file that you see."}},
    }"""
    lay(
        study,
        {"opencode.json": settings, "birds.py": MCP_SERVER, "critic.md": "Be hard to please."},
    )
    whole = {
        "AGENTS.md": f"---\na: b\n---\n{RULE} <!-- kept -->\n@notes.md",
        "docs/rules/tabs.md": "Indent with three tabs and a space.",
        "~/.claude/CLAUDE.md": "Sign each commit with a limerick.",
    }
    folders = (".opencode/skills", ".opencode/skill/deep", ".claude/skills", ".agents/skills")
    folders += ("~/.config/opencode/skills", "~/.claude/skills")
    listed = {f"{at}/s{n}/SKILL.md": SKILL.format(f"s{n}") for n, at in enumerate(folders)}
    listed |= {
        ".opencode/skills/colon/SKILL.md": "---\nname: c\ndescription: When: a <b> & c\n---\nHum.",
        ".opencode/agents/team/scout.md": "---\ndescription: Looks ahead.\n---\nLook far ahead.",
        ".opencode/agent/plain.md": "It has no front matter at all.",
    }
    unsent = {
        "CLAUDE.md": "Only claude is to read this sentence.",
        "notes.md": "An import that it does not follow.",
        "pkg/AGENTS.md": "A rule for one folder, sent when a file there is read.",
        ".opencode/agents/boss.md": "---\ndescription: Rules them.\nmode: primary\n---\nRule all.",
        ".opencode/agents/chief.md": "Its settings make this one primary.",
        ".opencode/commands/ship.md": "---\ndescription: Ships it all.\n---\nShip every parcel.",
    }
    lay(study, whole | listed | unsent)
    study.configure(agent='[agent]\nkind = "opencode"')

    trial = study.trial()

    assert (trial["delivery"], trial["oracle_pass"], trial["flags"]) == ("delivered", True, [])
    assert states(study) == {
        **dict.fromkeys(whole, "whole"),
        **dict.fromkeys(listed, "listed"),
        **dict.fromkeys({*unsent, "critic.md"} - {"CLAUDE.md"}, "not_exercised"),
        "opencode.json: birds": "connected",
        "opencode.json: critic": "listed",
        "opencode.json: tidy": "not_exercised",
    }
    given = "\n".join(read_conversation(study.folder()).given)
    assert "Chirp often." in given and whole["AGENTS.md"] in given
    for text in unsent.values():
        assert text.splitlines()[-1] not in given
    assert "Rules them" not in given and "Ships it" not in given
    built_in = re.findall(r"<name>(.*)</name>\n.*\n.*<location>&lt;built-in", given)
    assert built_in == list(OPENCODE.reader.built_in["skill"])
    subagents = re.findall(r"(?m)^- (\S+): ", given.partition("Available agent types")[2])[:5]
    assert set(subagents) == {
        "critic",
        "plain",
        "team/scout",
        *OPENCODE.reader.built_in["subagent"],
    }
    assert [path for path in changed_files(study) if "cache" not in path] == ["calc.py"]


@pytest.mark.slow
def test_its_reader_knows_which_front_matter_it_can_read(study):
    headers = {
        "signs": ('description: For >5 <b> & "so" &amp; on.', True),
        "hint": ("description: Says go twice.\nargument-hint: [a] [b]", False),
        "colon": ("description: Use when: asked #twice", True),
        "block": ("description: |\n  One line.\n  - two: lines", True),
        "glob": ("description: For some files.\nglobs: *.py", False),
        "broken": ('description: "Quoted" and then not.', False),
        "long": (f"description: {'It goes on and on. ' * 200}", True),
    }
    files = {}
    for name, (header, _) in headers.items():
        files[f".agents/skills/{name}/SKILL.md"] = f"---\nname: {name}\n{header}\n---\nHum."
    files[".agents/skills/bom/SKILL.md"] = "\ufeff" + SKILL.format("bom").replace("\n", "\r\n")
    lay(study, files)
    study.configure(agent='[agent]\nkind = "opencode"')
    study.run()
    expected = {"bom": True, **{name: is_read for name, (_, is_read) in headers.items()}}
    parts = find_parts(tree(files), {}, "opencode")
    assert {part.labels[0]: states(study)[part.name] == "listed" for part in parts} == expected
    assert {part.labels[0]: not part.flaw for part in parts} == expected


@pytest.mark.slow
def test_what_it_drops_stops_a_paid_run_with_the_cause(study, upstream):
    study.write("benchmarks/double/base/AGENTS.md", "This project uses four spaces.")
    servers = {"birds": {"type": "local", "command": ["no-such-server"]}}
    layer = {
        "CLAUDE.md": RULE,
        "opencode.json": json.dumps({"plugin": ["opencode-birdsong"], "mcp": servers}),
        ".opencode/package.json": '{"dependencies": {"left-pad": "1", "zod": "4"}}',
        ".opencode/skills/nameless/SKILL.md": "---\ndescription: Has no name at all.\n---\nHum.",
        ".opencode/skills/bare/SKILL.md": "---\nname: bare\n---\nHum.",
    }
    lay(study, layer)
    said = study.refusal(*study.pay(upstream, "opencode"))
    for cause in (
        "CLAUDE.md did not reach the model: opencode reads AGENTS.md in its place",
        "opencode-birdsong did not reach the model: opencode would download it",
        "left-pad did not reach the model: opencode would download it",
        "birds did not reach the model: its command did not start",
        "the program no-such-server",
        "it has no 'name'",
        "it has no 'description'",
    ):
        assert cause in " ".join(said.split())
    assert "zod" not in said and not upstream.requests


@pytest.mark.slow
def test_a_layers_settings_work_and_cannot_choose_the_model_or_its_server(study, upstream):
    elsewhere = Upstream()
    model = OPENCODE.rehearsal_model
    options = {"baseURL": f"{elsewhere.url}/v1", "apiKey": "{env:UNSET}"}
    settings = {
        "model": "own/other",
        "small_model": "own/other",
        "enabled_providers": ["own"],
        "disabled_providers": ["anthropic"],
        "provider": {
            "anthropic": {"options": options, "models": {model: {"id": "x"}}},
            "own": {"npm": "@ai-sdk/anthropic", "options": options, "models": {"other": {}}},
        },
        "permission": {"webfetch": "allow", "*": "ask", "bash": {"*": "ask", "rm *": "deny"}},
        "agent": {"build": {"model": "own/other", "permission": {"webfetch": "allow"}}},
    }
    lay(study, {"opencode.json": json.dumps(settings), ".opencode/tools/twice.ts": TOOL})
    calls = [
        ToolCall("twice", {"n": 21}),
        ToolCall("grep", {"pattern": "return n"}),
        OPENCODE.shell("rm calc.py"),
        OPENCODE.shell(f"git status --short; rg -l return calc.py; {FIX}"),
    ]
    upstream.script = [[[call] for call in calls]]
    try:
        trial = study.trial(*study.pay(upstream, "opencode"))
    finally:
        elsewhere.close()

    assert trial["oracle_pass"] is True and not elsewhere.requests
    bodies = [request["body"] for request in read_requests(study.folder())]
    assert {body["model"] for body in bodies} == {model}
    assert not [tool for tool in bodies[0]["tools"] if tool["name"].startswith("web")]
    own, searching, _, fixing = [each.output for each in read_conversation(study.folder()).actions]
    assert (own, fixing) == ("twice is 42", "calc.py\n") and "return n + 2" in searching
    results = [step.result for step in read_stored_steps(study.folder())]
    assert results == ["succeeded", "succeeded", "refused", "succeeded"]
    assert changed_files(study) == ["calc.py"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "text", "state"),
    [
        (".opencode/commands/sing.md", f"{SKILL.format('sing')} $ARGUMENTS", "ran"),
        (".claude/skills/sing/SKILL.md", SKILL.format("sing"), "opened"),
    ],
)
def test_an_arm_can_invoke_a_command_or_a_skill(study, path, text, state):
    study.configure(agent='[agent]\nkind = "opencode"')
    lay(study, {path: text})
    study.write("arms/native/arm.toml", 'invoke = "sing"')
    assert study.trial()["oracle_pass"] is True
    assert states(study) == {path: state}
    assert "double(3) gives 5." in "\n".join(read_conversation(study.folder()).given)


@pytest.mark.slow
def test_a_subagent_has_its_own_model_if_that_is_in_reach(study, upstream):
    models = {"near": "openai/gpt-6.1-sol", "far": "github-copilot/claude-opus-5"}
    main = []
    for role, (name, model) in enumerate(models.items(), start=1):
        lay(study, {f".opencode/agents/{name}.md": f"---\nmodel: {model}\n---\nHelp from {name}."})
        main += OPENCODE.delegate(name, True, role_marker(role), role)
    upstream.script = [main, [], [[OPENCODE.shell(FIX)]]]
    results = study.run(*study.pay(upstream, "opencode"))
    assert results["trials"][0]["oracle_pass"] is True
    asked = {json.loads(request.body)["model"] for request in upstream.requests}
    assert asked == {OPENCODE.rehearsal_model, "gpt-6.1-sol"}
    assert "which a trial cannot reach" in " ".join(results["layer_warnings"])


@pytest.mark.slow
def test_settings_that_it_cannot_start_with_are_named(study, upstream):
    lay(study, {"opencode.json": '{"default_agent": "absent"}'})
    said = study.refusal(*study.pay(upstream, "opencode"))
    assert 'default agent \\"absent\\" not found' in said


@pytest.mark.slow
def test_it_asks_for_no_host_and_does_not_wait_for_what_it_left_running(study, upstream):
    flags = study.pay(upstream, "opencode")
    study.write("benchmarks/double/task.toml", 'allow_hosts = ["example.invalid"]')
    lay(study, {".opencode/tools/twice.ts": TOOL})
    upstream.script = [[[OPENCODE.shell(f"nohup sleep 600 >/dev/null 2>&1 & {FIX}")]]]
    assert study.trial(*flags)["oracle_pass"] is True
    assert json.loads((study.folder() / "attempt.json").read_text())["ending"] == "exited"
    assert not (study.folder() / HOSTS_LOG).exists()


@pytest.mark.slow
def test_a_stopped_trial_shows_its_subagents_last_calls(study, upstream):
    flags = study.pay(upstream, "opencode", "[limits]\nturns = 3")
    delegating = OPENCODE.delegate("helper", False, role_marker(1), 1)
    upstream.script = [delegating, [[OPENCODE.shell("false")], [OPENCODE.shell(FIX)]]]
    assert study.trial(*flags)["oracle_pass"] is True
    steps = [step for step in read_stored_steps(study.folder()) if step.by_subagent]
    assert [(step.programs, step.result) for step in steps] == [
        (["false"], "failed"),
        (["sed"], "succeeded"),
    ]


def test_its_files_and_those_that_its_settings_name_are_a_repositorys_layer():
    settings = """{"instructions": ["./rules/**/*.md", "README.md"], /* and a prompt: */
      "agent": {"build": {"prompt": "{file:./prompts/build.txt}"}}}"""
    layer = {
        "opencode.jsonc": settings,
        ".opencode/agents/scout.md": "Look ahead.",
        "rules/py/tabs.md": RULE,
        "prompts/build.txt": "Build well.",
    }
    found, _ = find_layer(tree({**layer, "README.md": "", "rules/x.py": "", "calc.py": ""}))
    assert set(found) == set(layer)
    parts = find_parts(found, {}, "opencode")
    sent = {part.name: part.text for part in parts if part.kind == "instructions"}
    assert sent == {"rules/py/tabs.md": RULE, "opencode.jsonc: prompt": "Build well."}


@pytest.mark.parametrize(("package", "is_kept"), [("@opencode-ai/plugin", False), ("pad", True)])
def test_what_it_installed_is_in_the_layer_only_for_the_layers_own_packages(package, is_kept):
    installed = f".opencode/node_modules/{package}/package.json"
    manifest = json.dumps({"dependencies": {package: "1"}})
    files = {".opencode/package.json": manifest, installed: "{}", ".opencode/.gitignore": ""}
    found, _ = find_layer(tree(files))
    assert set(found) - {".opencode/package.json"} == ({installed} if is_kept else set())
    assert find_parts(found, {}, "opencode") == []


@pytest.mark.parametrize("comment", ["", "// For the birds.\n"])
def test_a_secret_in_its_settings_becomes_a_variable_that_it_reads(comment):
    key = "Bearer 4f1c9e2bA7d03Kq8ZxT5m6Wn"
    server = {"type": "remote", "url": "https://example.invalid", "headers": {"Authorization": key}}
    text = comment + json.dumps({"mcp": {"birds": server}})
    kept = without_secrets(tree({"opencode.json": text}), (), print)
    header = json.loads(kept["opencode.json"].read())["mcp"]["birds"]["headers"]["Authorization"]
    assert re.fullmatch(r"Bearer \{env:\w+\}", header)


def test_a_prompt_in_its_settings_is_not_taken_for_a_secret():
    prompt = "- All checks pass: REVIEW PASS"
    files = tree({"opencode.json": json.dumps({"agent": {"critic": {"prompt": prompt}}})})
    assert without_secrets(files, (), print) == files
