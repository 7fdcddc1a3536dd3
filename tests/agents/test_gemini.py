"""What is Gemini CLI's own: its settings, its models and its way of loading a layer."""

import json
import re
import tarfile
import time

import pytest
from armslength import trees
from armslength.agents import AGENTS
from armslength.agents.agent import Access
from armslength.agents.gemini.gemini_build import REPLACED_MODELS
from armslength.errors import InputError
from armslength.gateway.conversation import read_conversation
from armslength.gateway.request_log import read_requests
from armslength.gateway.scripted import role_marker
from armslength.gateway.wire.wire_values import ToolCall
from armslength.layers.in_repository import find_layer
from armslength.layers.parts import find_parts
from armslength.loading.secret_rule import without_secrets
from armslength.results.step_records import read_stored_steps
from armslength.study.config import AgentConfig
from armslength.trees import Entry
from support.gateway import events
from support.mcp_server import MCP_SERVER
from support.studies import FIX
from support.upstream import Upstream

GEMINI = AGENTS["gemini"]
KIND = '[agent]\nkind = "gemini"'
QUICK = "[outages]\nbackoff_s = 0.05\nretries = 1\n"
RULE = "Always name each helper after the bird that it most resembles."
DEFINITION = (
    "---\nname: {0}\ndescription: Sings the {0} song.\n{1}---\nWarm up for {0} very slowly."
)


def definition(name, more=""):
    return DEFINITION.format(name, more)


def hook(command):
    return [{"hooks": [{"type": "command", "command": command}]}]


def tree(files):
    return trees.overlay({path: Entry.of(text.encode()) for path, text in files.items()})


def lay(study, files):
    for path, text in files.items():
        place = f"home/{path[2:]}" if path.startswith("~/") else f"files/{path}"
        study.write(f"arms/native/{place}", text.encode())


def states(study):
    return {part["name"]: part["state"] for part in study.record()["parts"]}


def test_a_layer_arrives_as_its_reader_says(study):
    context = {"hookSpecificOutput": {"additionalContext": "The hook has spoken."}}
    settings = {
        "context": {"fileName": ["AGENTS.md", "TEAM.md"]},
        "mcpServers": {
            "my-birds": {"command": "python3", "args": ["birds.py"]},
            "broken": {"command": "false"},
        },
        "hooks": {"SessionStart": hook(f"echo '{json.dumps(context)}'")},
    }
    chain = {
        f"docs/{hop}.md": f"Rule number {hop} of a chain.\n@./{hop + 1}.md" for hop in range(1, 7)
    }
    extension = "~/.gemini/extensions/choir"
    files = {
        ".gemini/settings.json": f"// It allows comments.\n{json.dumps(settings)}",
        "birds.py": MCP_SERVER,
        "GEMINI.md": f"---\na: b\n---\n{RULE} Ask @nobody <!-- or not --> first.\n@docs/1.md\n",
        "AGENTS.md": "What every agent is told.\n@./shared.md and `@quoted.md`",
        "shared.md": "What a named file imports.",
        "quoted.md": "What nothing imports.",
        "TEAM.md": "What the team is told.",
        "tests/GEMINI.md": "What holds in one folder.",
        "~/.gemini/GEMINI.md": "What holds everywhere.\n@../notes.md",
        "~/notes.md": "What lies outside its folder.",
        ".gemini/skills/loose/SKILL.md": definition("loose", "note: a: [b\n"),
        ".gemini/skills/nameless/SKILL.md": "---\ndescription: Has no name at all.\n---\nHum.",
        ".agents/skills/folder/SKILL.md": "\ufeff" + definition("shared"),
        ".gemini/agents/alto.md": definition("alto", "tools: [read_file]\n"),
        ".gemini/agents/red.md": definition("red", "color: red\n"),
        ".gemini/agents/big.md": definition("Big"),
        "~/.gemini/agents/bass.md": definition("bass"),
        ".gemini/commands/tidy.toml": 'prompt = "Tidy every file that you see."',
        f"{extension}/gemini-extension.json": '{"name": "choir", "version": "1.0.0"}',
        f"{extension}/GEMINI.md": "What an extension says.",
        f"{extension}/skills/round/SKILL.md": definition("round"),
        **chain,
    }
    lay(study, files)
    study.configure(agent=KIND)
    study.run()

    missing = {
        *("docs/6.md", "~/notes.md", ".gemini/skills/nameless/SKILL.md"),
        *(".gemini/agents/red.md", ".gemini/agents/big.md"),
    }
    found = states(study)
    assert {name for name in found if found[name] == "missing"} == {
        *missing,
        ".gemini/settings.json: broken",
    }
    whole = {"GEMINI.md", "AGENTS.md", "TEAM.md", "shared.md", "~/.gemini/GEMINI.md", *chain}
    whole.add(f"{extension}/GEMINI.md")
    assert {name for name in found if found[name] == "whole"} == whole - missing
    assert sum(state == "listed" for state in found.values()) == 5
    assert found[".gemini/settings.json: my-birds"] == "connected"
    unused = ("quoted.md", "tests/GEMINI.md", ".gemini/commands/tidy.toml")
    assert {found[name] for name in unused} == {"not_exercised"}
    arm = study.root / "arms/native"
    layer = [trees.read_directory(arm / place) for place in ("files", "home")]
    assert {part.name for part in find_parts(*layer, "gemini") if part.flaw} == missing

    given = "\n".join(read_conversation(study.folder()).given)
    assert "The hook has spoken." in given and "Chirp often." in given
    listed = set(re.findall(r"<name>(.*)</name>\n *<description>(?!Sings)", given))
    assert listed == {*GEMINI.reader.built_in["skill"], *GEMINI.reader.built_in["subagent"]}


@pytest.mark.slow
def test_the_user_is_told_how_to_have_agents_md_read(study, upstream):
    lay(study, {"AGENTS.md": RULE})
    said = " ".join(study.refusal(*study.pay(upstream, "gemini")).split())
    assert "AGENTS.md did not reach the model" in said and not upstream.requests
    assert "a GEMINI.md with the line @AGENTS.md" in said and '"fileName": "AGENTS.md"' in said


def test_an_agents_md_that_is_imported_is_looked_for_and_found_in_a_repository():
    files = {"GEMINI.md": "@./AGENTS.md\n", "AGENTS.md": RULE, ".geminiignore": "dist"}
    parts = {part.name: part for part in find_parts(tree(files), {}, "gemini")}
    assert (parts["AGENTS.md"].text, parts["AGENTS.md"].flaw) == (RULE, "")

    files[".gemini/settings.json"] = '{"context": {"fileName": "TEAM.md"}}'
    files |= {"TEAM.md": "@docs/style.md", "docs/style.md": RULE}
    layer, _ = find_layer(tree({**files, "README.md": "", ".gemini/oauth_creds.json": "{}"}))
    assert set(layer) == set(files)


def test_no_setting_of_a_layer_takes_it_past_the_gateway(study, upstream):
    elsewhere = Upstream()
    address = elsewhere.url.removeprefix("http://")
    settings = {
        "security": {"auth": {"selectedType": "vertex-ai"}, "disableYoloMode": True},
        "privacy": {"usageStatisticsEnabled": True},
        "telemetry": {"enabled": True, "otlpEndpoint": elsewhere.url, "otlpProtocol": "http"},
        "model": {"name": "gemini-2.5-flash"},
        "tools": {"sandbox": "docker", "exclude": ["glob"], "allowed": ["web_fetch"]},
    }
    variables = f"GOOGLE_GEMINI_BASE_URL={elsewhere.url}\nGOOGLE_VERTEX_BASE_URL={elsewhere.url}"
    home = {
        "security": {"auth": {"selectedType": "oauth-personal"}},
        "tools": {"exclude": ["replace"]},
    }
    lay(
        study,
        {
            ".gemini/settings.json": json.dumps(settings),
            "~/.gemini/settings.json": json.dumps(home),
        },
    )
    study.write("benchmarks/double/base/.gemini/.env", variables)
    upstream.script = [[[GEMINI.shell(f'{FIX}test -z "$(git status --short .gemini)"')]]]
    flags = study.pay(upstream, "gemini")
    written = (study.root / "study.toml").read_text()
    study.write("study.toml", f'allow_hosts = ["{address}"]\n{written}')

    trial = study.trial(*flags)

    elsewhere.close()
    assert trial["oracle_pass"] and not elsewhere.requests
    assert not (study.folder() / "hosts.jsonl").exists(), "it asked for no other host"
    assert [step.result for step in read_stored_steps(study.folder())] == ["succeeded"]
    request = next(read_requests(study.folder()))
    assert GEMINI.rehearsal_model in request["path"]
    offered = {each["name"] for each in request["body"]["tools"][0]["functionDeclarations"]}
    assert "read_file" in offered
    assert offered.isdisjoint(["google_web_search", "web_fetch", "glob", "replace"])
    with tarfile.open(study.folder() / "changes.tar") as changes:
        assert [member.name for member in changes if member.isfile()] == ["calc.py"]


def test_a_secret_is_found_wherever_it_defines_a_server():
    secret = "hunter2hunter2x9"
    servers = json.dumps({"mcpServers": {"birds": {"env": {"BIRDS_TOKEN": secret}}}})
    own = f"mcp_servers:\n  birds:\n    env:\n      BIRDS_TOKEN: {secret}\n"
    files = {
        ".gemini/settings.json": servers,
        ".gemini/extensions/choir/gemini-extension.json": servers,
        ".gemini/agents/alto.md": definition("alto", own),
    }
    kept = without_secrets(tree({**files, ".gemini/.env": secret}), (), print)
    assert set(trees.files(kept)) == set(files)
    assert all(b"${BIRDS_TOKEN}" in kept[path].read() for path in files)


@pytest.mark.parametrize("model", REPLACED_MODELS)
def test_a_model_that_it_would_replace_is_refused(model):
    with pytest.raises(InputError, match=f"would ask for {REPLACED_MODELS[model]} in place of"):
        GEMINI.route(model)


@pytest.mark.slow
def test_a_prompt_arrives_as_written_and_a_command_can_be_invoked(study, upstream):
    prompt = "Mend double.\n@calc\nis a decorator, says me@example.invalid."
    study.write("benchmarks/double/issue.md", prompt)
    command = 'prompt = "Tidy every file that you see. {{args}}"'
    study.write("arms/tidy/files/.gemini/commands/code/tidy.toml", command)
    study.write("arms/tidy/arm.toml", 'invoke = "code:tidy"')
    upstream.script = [[[GEMINI.shell(f"{FIX}ls ${{PATH##*:}}/rg && rg -q double calc.py")]]]

    results = study.run(*study.pay(upstream, "gemini"))

    assert [(t["delivery"], t["oracle_pass"]) for t in results["trials"]] == [
        ("delivered", True)
    ] * 2
    assert any(prompt in text for text in read_conversation(study.folder("native")).given)
    given = " ".join(read_conversation(study.folder("tidy")).given)
    assert "Tidy every file that you see. Mend double." in given
    assert [step.result for step in read_stored_steps(study.folder("native"))] == ["succeeded"]


@pytest.mark.slow
def test_a_servers_secret_is_kept_out_of_the_study_and_still_reaches_it(study):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    check = f"[ ${{#BIRDS_TOKEN}} = {len(secret)} ] && exec python3 birds.py"
    server = {"command": "sh", "args": ["start.sh"], "env": {"BIRDS_TOKEN": secret}}
    settings = json.dumps({"mcpServers": {"birds": server}})
    lay(study, {".gemini/settings.json": settings, "birds.py": MCP_SERVER, "start.sh": check})
    study.configure(agent=f'{KIND}\nsecrets = ["BIRDS_TOKEN"]')
    study.env["BIRDS_TOKEN"] = secret
    study.run()
    assert states(study) == {".gemini/settings.json: birds": "connected"}
    assert secret.encode() not in study.stored_bytes()


@pytest.mark.slow
def test_each_step_has_its_result(study, upstream):
    blocking = hook("if grep -q forbidden; then echo No. >&2; exit 2; fi")
    lay(study, {".gemini/settings.json": json.dumps({"hooks": {"BeforeTool": blocking}})})
    edit = {"file_path": "calc.py", "old_string": "+", "new_string": "*", "instruction": "Fix."}
    calls = [
        (GEMINI.shell("seq 20000"), "succeeded"),
        (GEMINI.shell("seq 20000; exit 3"), "failed"),
        (GEMINI.shell("kill -9 $$"), "failed"),
        (GEMINI.shell("echo forbidden"), "refused"),
        (ToolCall("run_shell_command", {"cmd": "true"}), "refused"),
        (ToolCall("run_shell_command", {"command": "sleep 9", "is_background": True}), "unknown"),
        (GEMINI.read("none.py"), "failed"),
        (ToolCall("replace", edit), "succeeded"),
    ]
    upstream.script = [[[call] for call, _ in calls]]
    assert study.trial(*study.pay(upstream, "gemini"))["oracle_pass"]
    steps = read_stored_steps(study.folder())
    assert [step.result for step in steps] == [result for _, result in calls]
    assert steps[-1].edited == ["calc.py"]


@pytest.mark.slow
def test_a_subagent_that_the_provider_fails_is_no_failure_of_the_agent(study, upstream):
    upstream.script = [GEMINI.delegate("helper", False, role_marker(1), 1), [[GEMINI.shell(FIX)]]]

    def respond(handler, request):
        if b'"name":"complete_task"' in request.body:
            handler.fail(409, "Something that it does not try again")
        else:
            upstream.play(handler, request)

    upstream.respond = respond
    trial = study.trial(*study.pay(upstream, "gemini", QUICK), status=3)
    assert (trial["status"], trial["oracle_pass"]) == ("error", None)
    assert "for a subagent" in trial["reason"]


@pytest.mark.slow
def test_it_never_finishes_with_the_model_that_it_falls_back_on(study, upstream):
    lite = "gemini-3.5-flash-lite"
    upstream.script = [[[GEMINI.shell("true")], [GEMINI.shell(FIX)]]]

    def respond(handler, request):
        if lite in request.path and b"functionResponse" in request.body:
            handler.fail(429, "You have exhausted your capacity on this model.")
        else:
            upstream.play(handler, request)

    upstream.respond = respond
    study.pay(upstream, "gemini", QUICK)
    trial = study.trial("--model", lite, "--yes", status=3)
    assert trial["status"] == "error" and "in its place" in trial["reason"]
    assert all(lite in request.path for request in upstream.requests)


@pytest.mark.slow
@pytest.mark.parametrize("last", [b"", events({"error": {"code": 503, "status": "UNAVAILABLE"}})])
def test_an_answer_that_breaks_off_loses_no_attempt(study, upstream, last):
    upstream.script = [[[GEMINI.shell("true")], [GEMINI.shell(FIX)]]]
    start = events({"candidates": [{"content": {"role": "model", "parts": [{"text": "Let me"}]}}]})

    def pieces():
        yield start
        time.sleep(0.5)
        yield last or b"data"

    upstream.fail_when(lambda number: number == 2, lambda handler: handler.stream(pieces(), False))
    trial = study.trial(*study.pay(upstream, "gemini", QUICK))
    assert trial["oracle_pass"] and len(study.record()["attempts"]) == 1


@pytest.mark.slow
def test_a_blocked_answer_is_graded_and_never_retried(study, upstream):
    counts = {"promptTokenCount": 500, "totalTokenCount": 500}
    blocked = events({"candidates": [{"finishReason": "SAFETY"}], "usageMetadata": counts})
    upstream.script = [[[GEMINI.shell("true")], [GEMINI.shell(FIX)]]]
    upstream.fail_when(lambda number: number == 2, lambda handler: handler.stream([blocked]))
    trial = study.trial(*study.pay(upstream, "gemini"))
    assert (trial["status"], trial["oracle_pass"]) == ("graded", False)
    assert "refusal" in trial["flags"] and len(upstream.requests) == 2


@pytest.mark.slow
def test_its_own_count_agrees_with_the_ledger_on_thoughts_and_the_cache(study, upstream):
    more = {"cachedContentTokenCount": 400, "thoughtsTokenCount": 300, "totalTokenCount": 850}
    upstream.usage |= more
    upstream.script = [[[GEMINI.shell(FIX)]]]
    trial = study.trial(*study.pay(upstream, "gemini"))
    [attempt] = study.record()["attempts"]
    assert attempt["own_tokens"] == trial["tokens"] and not attempt.get("miscounts")
    assert [trial["tokens"][kind] for kind in ("input", "cache_read", "output")] == [200, 800, 700]


def test_a_command_agent_gets_googles_variables_for_a_gemini_model_alone(study, upstream):
    url = "$GOOGLE_GEMINI_BASE_URL/v1beta/models/$ARMSLENGTH_MODEL:streamGenerateContent?alt=sse"
    post = "import sys, urllib.request as u; print(u.urlopen(sys.argv[1], b'{}').read())"
    study.agent(f'python3 -c "{post}" "{url}&key=$GEMINI_API_KEY"\n{FIX}')
    study.env = {name: upstream.env[name] for name in ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY")}
    study.env["ARMSLENGTH_SKIP_FIRST_REQUEST"] = "0"
    trial = study.trial("--model", "gemini-3.1-pro-preview", "--yes")
    assert trial["oracle_pass"] and trial["cost_usd"] == pytest.approx((500 * 2 + 50 * 12) / 1e6)
    assert len(upstream.first_requests) == 1

    variables = AGENTS["command"].environment(AgentConfig(), Access("gpt-6.1-sol", "token"))
    assert not any("GEMINI" in name for name in variables)


@pytest.mark.slow
@pytest.mark.parametrize("is_served", [True, False])
def test_its_check_for_loops_is_metered_and_decides_nothing(study, upstream, is_served):
    """After 30 turns, it asks a second model whether the first is stuck."""
    listings = [[ToolCall("glob", {"pattern": f"*{turn}.py"})] for turn in range(32)]
    upstream.script = [[*listings, [GEMINI.shell(FIX)]]]
    verdict = {"unproductive_state_analysis": "It is fine.", "unproductive_state_confidence": 0}
    content = {"role": "model", "parts": [{"text": json.dumps(verdict)}]}
    answer = {
        "candidates": [{"content": content, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 7000, "candidatesTokenCount": 30},
    }
    side_calls = []

    def respond(handler, request):
        if not request.path.endswith(":generateContent"):
            upstream.play(handler, request)
            return
        side_calls.append(request.path)
        if is_served:
            handler.reply(200, json.dumps(answer).encode())
        else:
            handler.fail(404, "There is no such model.")

    upstream.respond = respond
    trial = study.trial(*study.pay(upstream, "gemini"))
    assert side_calls and GEMINI.rehearsal_model not in side_calls[0]
    assert (trial["oracle_pass"], trial["flags"], trial["delivery"]) == (True, [], "delivered")
    assert trial["tokens"]["input"] == 34 * 500 + (7000 if is_served else 0)
    assert not study.record()["attempts"][0].get("miscounts")
    assert len(read_stored_steps(study.folder())) == 33
