"""A whole plugin against none, with the real claude."""

import json
from pathlib import Path

import pytest
from armslength.agents import AGENTS
from armslength.gateway.conversation import read_conversation
from armslength.gateway.wire.wire_values import ToolCall
from armslength.judging.pairing import open_folder
from support.plugins import (
    LOGO_STEPS,
    MANIFEST,
    MARKETPLACE,
    SERVER,
    SMALL,
    WHOLE,
    hooks,
    marketplace,
    page,
    server,
    under,
    write_files,
)
from support.studies import armslength

CLAUDE = AGENTS["claude"]
TOKEN = "CLAUDE_PLUGIN_OPTION_TOKEN"
PAID = ("--model", CLAUDE.rehearsal_model, "--price", "1,1", "--yes")
FORECAST = "Draw a poster for the spring fair, with the logo at the top."


class Publisher:
    """Someone with a plugin in kit/, and a HOME of their own."""

    def __init__(self, home):
        self.home, self.sandbox = home, "bubblewrap"
        self.env = {"ARMSLENGTH_STUDIES": str(home / "studies")}
        write_files(home, {"prompts.txt": f"{FORECAST}\n", "rules.toml": ""})

    def compare(self, files, *flags, status=0):
        write_files(self.home / "kit", files)
        flags = ("--sandbox", self.sandbox, "--output", "study", "--json", *flags)
        if "--plugin" not in flags:
            flags += ("--plugin", "kit")
        done = armslength("compare", *flags, cwd=self.home, env=self.env, status=status)
        self.said = " ".join(done.stderr.split())
        self.results = json.loads(done.stdout or "null")
        return self.results

    def states(self, arm="plugin"):
        parts = self.results["layers"][arm]
        return {part["name"].removeprefix("brand-kit:"): part["state"] for part in parts}

    def attempt(self, arm):
        [folder] = self.home.glob(f"study/results/{self.results['run']}/trials/*/{arm}/1/attempt-1")
        return folder

    def sent(self, arm):
        return "\n".join(read_conversation(self.attempt(arm)).given)

    def stored(self):
        files = [path for path in (self.home / "study").rglob("*") if path.is_file()]
        return b"".join(path.read_bytes() for path in files)


@pytest.fixture
def publisher(tmp_path):
    return Publisher(tmp_path)


@pytest.mark.slow_in_docker
def test_each_part_is_proved_and_the_requests_bear_it_out(publisher, sandbox_kind):
    publisher.sandbox = sandbox_kind
    publisher.env[TOKEN] = "made-up-value-81f3"
    keys = {"evals/a/prompt.md": FORECAST, "evals/a/case.yaml": "", "docs/rubric.md": "THE KEY"}
    results = publisher.compare(WHOLE | keys, "--plugin-option", "tone=cold", "--secret", TOKEN)
    assert publisher.states() == {
        "brand-kit@local": "connected",
        "skills/logo/SKILL.md": "listed",  # a hook pastes its text, which does not open it
        "skills/bare/SKILL.md": "missing",
        "extra/type/SKILL.md": "listed",
        "pages/state.md": "listed",
        f"{MANIFEST}: about": "listed",
        f"{MANIFEST}: ship": "not_exercised",
        "agents/rev.md": "listed",
        "agents/print/proof.md": "listed",
        "output-styles/terse.md": "whole",
        "hooks/hooks.json: SessionStart": "ran",
        f"{MANIFEST}: UserPromptSubmit": "ran",
        ".mcp.json: palette": "connected",
        ".mcp.json: vault": "connected",
        f"{MANIFEST}: py": "cut",
        "bin/swatch": "not_exercised",
    }
    assert "bare/SKILL.md did not reach the model: it has no 'description'" in publisher.said
    assert "py did not start: Error performing documentSymbol: Executable not" in publisher.said
    sent = publisher.sent("plugin")
    listed = {line.split()[1].rstrip(":") for line in sent.splitlines() if "- brand-kit:" in line}
    names = ("logo", "type", "status", "about", "reviewer", "print:proof")
    assert listed == {f"brand-kit:{name}" for name in names}
    for text in (LOGO_STEPS, "The tone is cold", "very few words", "mcp__plugin_brand-kit_vault__"):
        assert text in sent
    assert "brand-kit" not in publisher.sent("native")
    assert {t["arm"]: t["delivery"] for t in results["trials"]} == {
        "native": "delivered",
        "plugin": "partial",
    }
    stored = publisher.stored()
    assert b"THE KEY" not in stored and b"made-up-value-81f3" not in stored
    assert "Given ['***" in sent
    assert not list(publisher.home.glob("study/arms/*/plugins/*/evals"))


@pytest.mark.slow
def test_a_marketplaces_entry_can_be_the_whole_definition(publisher):
    entry = {"name": "brand-kit", "source": "./", "strict": False, "skills": ["./skills/logo"]}
    entry |= {"hooks": hooks("SessionStart", "echo From the entry"), "mcpServers": {"e": server()}}
    files = {
        MARKETPLACE: marketplace(entry, {"name": "other", "source": "./"}, name="agent-skills"),
        "skills/logo/SKILL.md": page("Draws the logo."),
        "skills/of-other/SKILL.md": page("Belongs to the other plugin."),
        "server.py": SERVER,
    }
    publisher.compare(files, "--prompts", "prompts.txt", status=2)
    assert "Choose one as NAME@kit, from: brand-kit, other" in publisher.said
    publisher.compare(files, "--prompts", "prompts.txt", "--plugin", "brand-kit@kit", "--forced")
    assert publisher.states() == {
        "brand-kit@agent-skills": "connected",
        "skills/logo/SKILL.md": "listed",
        f"{MARKETPLACE}: SessionStart": "ran",
        f"{MARKETPLACE}: e": "connected",
    }
    assert "of-other" not in publisher.sent("plugin")
    assert publisher.attempt("forced").joinpath("prompt.md").read_text().startswith("/brand-kit:lo")


@pytest.mark.slow
def test_a_plugin_that_does_not_load_stops_the_run_with_the_cause(publisher, upstream):
    publisher.env |= upstream.env
    needy = SMALL | {MANIFEST: {"name": "brand-kit", "dependencies": ["fonts"]}}
    publisher.compare(needy, "--prompts", "prompts.txt", *PAID, status=2)
    assert 'did not load: Dependency "fonts@local" is not installed' in publisher.said
    assert "give --plugin-copy DIR" in publisher.said and not upstream.requests

    write_files(publisher.home / "fonts", {"skills/serif/SKILL.md": page("Picks a serif.")})
    publisher.compare(needy, "--prompts", "prompts.txt", "--plugin-copy", "fonts")
    assert publisher.states()["fonts:skills/serif/SKILL.md"] == "listed"


@pytest.mark.slow
def test_nothing_is_spent_on_a_plugin_of_which_no_part_works(publisher, upstream):
    publisher.env |= upstream.env
    broken = {".mcp.json": {"palette": server()}}  # it has no server.py
    publisher.compare(broken, "--prompts", "prompts.txt", *PAID, status=2)
    assert "No part of the plugin works" in publisher.said and not upstream.requests


def test_an_agent_that_cannot_load_plugins_is_refused_at_once(publisher):
    publisher.compare(SMALL, "--prompts", "prompts.txt", "--agent", "codex", status=2)
    assert "codex cannot load a Claude Code plugin. Use --agent claude" in publisher.said
    assert not (publisher.home / "study").exists()


@pytest.mark.slow
def test_a_case_keeps_its_tools_and_turns_in_both_arms(publisher, upstream):
    publisher.env |= upstream.env
    settings = (
        "max_turns: 2\nallowed_tools: [Read, Bash]\ndisallowed_tools: ['Bash(rm *)']\nruns: 5"
    )
    case = {"evals/a/prompt.md": f"---\n{settings}\n---\n{FORECAST}", "evals/a/case.yaml": ""}
    tries = [CLAUDE.write("a", "a"), CLAUDE.shell("rm -f b"), ToolCall("WebFetch", {"url": "x"})]
    upstream.script = [[tries, *([CLAUDE.shell(f"echo {n}")] for n in range(3))]]
    results = publisher.compare(SMALL | case, *PAID, "--rules", "rules.toml")
    assert "in a, 'runs' is not used" in publisher.said
    assert len(upstream.requests) >= 4
    for trial in results["trials"]:
        assert (trial["status"], trial["delivery"]) == ("graded", "delivered")
        assert "turn_limit" in trial["flags"]
        conversation = read_conversation(publisher.attempt(trial["arm"]))
        assert conversation.requests == 2
        write, remove, fetch = (action.output for action in conversation.actions)
        assert "No such tool" in write and "denied" in remove and "No such tool" in fetch
    assert [trial["skill"] for trial in results["trials"] if trial["skill"]] == ["cut_short"]


@pytest.mark.slow
def test_a_judge_does_not_see_the_plugins_name(publisher, upstream):
    publisher.env |= upstream.env
    named = SMALL | {MANIFEST: {"name": "sparkle"}}
    text = "By sparkle:logo, of the Sparkle plugin."
    upstream.script = [[[CLAUDE.write("docs/sparkle/plan.md", text)]]]
    run = publisher.compare(named, "--prompts", "prompts.txt", *PAID, "--rules", "rules.toml")[
        "run"
    ]
    pack = open_folder(publisher.home / "study", Path(run)).path
    files = [path for path in pack.rglob("*") if path.is_file()]
    shown = b"".join(bytes(path.relative_to(pack)) + path.read_bytes() for path in files)
    assert b"By logo, of the guidelines" in shown and b"sparkle" not in shown.lower()


def test_an_arm_of_a_study_can_have_plugins(study):
    study.configure(agent="")
    write_files(study.root / "arms/kit/plugins/brand-kit", SMALL | {"evals/key.md": "THE KEY"})
    look = "grep -rl 'THE K[E]Y' ~/.claude/plugins; cat ~/.claude/settings.json"
    study.write("arms/more/arm.toml", f'extends = "kit"\nrehearsed_commands = ["{look}"]')
    study.write("arms/more/home/.claude/settings.json", '{"env": {"MINE": "1"}}')
    trial = study.trial("--arm", "more")
    assert (trial["delivery"], trial["skill"]) == ("delivered", "listed")
    seen = read_conversation(study.folder("more")).actions[-1].output
    assert json.loads(seen) == {"env": {"MINE": "1"}, "enabledPlugins": {"brand-kit@local": True}}


def enable(project, *ids, **more):
    settings = {"enabledPlugins": dict.fromkeys(ids, True), **more}
    write_files(project.root, {".claude/settings.json": settings})


def states(results, arm):
    return {part["name"]: part["state"] for part in results["layers"][arm]}


def install_for_user(project, files):
    """In a HOME that the test made."""
    config = project.home / "user/.claude"
    copy = write_files(config / "plugins/cache/acme/brand-kit/1.2.0", files)
    record = {"scope": "user", "installPath": str(copy)}
    listed = {"version": 2, "plugins": {"brand-kit@acme": [record]}}
    write_files(config, {"plugins/installed_plugins.json": listed})
    project.env["CLAUDE_CONFIG_DIR"] = str(config)


def test_the_free_check_does_not_promise_a_server_that_is_the_project_itself(project):
    name = "@modelcontextprotocol/server-memory"
    servers = {"memory": {"command": "npx", "args": ["-y", name]}}
    own = {"package.json": {"name": name}, ".mcp.json": {"mcpServers": servers}}
    write_files(project.root, own)
    project.commit("Use our own server")
    results = project.command("compare", "--fail-on", "delivery", "--json", status=1)
    assert states(results, "layer")[".mcp.json: memory"] == "missing"
    assert f"a release of {name}" in project.said and "for all arms" not in project.said


def test_a_repository_gets_the_plugins_that_its_settings_enable(project):
    source = {"source": {"source": "github", "repo": "acme/plugins"}}
    enable(project, "brand-kit@acme", "gone@acme", extraKnownMarketplaces={"acme": source})
    install_for_user(project, SMALL)
    results = project.command("compare", "--fail-on", "delivery", "--json", status=1)
    assert states(results, "layer") == {
        "CLAUDE.md": "whole",
        ".claude/settings.json: gone@acme": "missing",
        "brand-kit@acme": "connected",
        "brand-kit:skills/logo/SKILL.md": "listed",
    }
    assert "`claude plugin marketplace add acme/plugins` and `claude plugin install gone@acme`" in (
        project.said
    )


@pytest.mark.slow
def test_a_change_to_the_repositorys_own_plugin_is_a_change_to_its_layer(project):
    own = under("tools/kit", SMALL) | {
        f"tools/{MARKETPLACE}": marketplace({"name": "brand-kit", "source": "./kit"})
    }
    source = {"source": {"source": "directory", "path": "./tools"}}
    enable(project, "brand-kit@acme", extraKnownMarketplaces={"acme": source})
    write_files(project.root, own)
    project.commit("Add the plugin")
    project.command("compare", "--against", "HEAD", "--fail-on", "delivery")
    assert "The layer is unchanged" in project.said

    write_files(project.root, {"tools/kit/skills/logo/SKILL.md": "Lost its front matter"})
    flags = ("compare", "--fail-on", "delivery", "--json")
    results = project.command(*flags, "--against", "HEAD", status=1)
    skill = "brand-kit:skills/logo/SKILL.md"
    assert [states(results, arm)[skill] for arm in ("previous", "layer")] == ["listed", "missing"]
    results = project.command(*flags, "--without", "brand-kit", status=1)
    assert states(results, "reduced") == {"CLAUDE.md": "whole"}


@pytest.mark.slow
def test_a_plugin_is_tested_on_mined_tasks_beside_the_repositorys_layer(project):
    project.fix(3)
    enable(project, "brand-kit@acme", hooks=hooks("SessionStart", "echo Our own hook"))
    install_for_user(
        project, SMALL | {"hooks/hooks.json": {"hooks": hooks("SessionStart", "true")}}
    )
    results = project.command("compare", "--plugin", "brand-kit@acme", "--json")
    own = {"CLAUDE.md": "whole", ".claude/settings.json: SessionStart": "ran"}
    assert states(results, "native") == own
    shared = ".claude/settings.json: SessionStart and brand-kit:hooks/hooks.json: SessionStart"
    assert states(results, "plugin")[shared] == "ran"
    assert {(t["delivery"], t["oracle_pass"]) for t in results["trials"]} == {("delivered", True)}
    armslength("report", cwd=project.root, env=project.env)
    [page_file] = Path(project.env["ARMSLENGTH_STUDIES"]).glob("*/results/*/report.html")
    assert "without the brand-kit plugin" in page_file.read_text()
