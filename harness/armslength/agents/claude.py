"""Claude Code, as `claude -p`."""

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from armslength.agents.agent import GATEWAY_URL, Access, Events, HookRun, Rehearsable
from armslength.agents.claude_calls import ClaudeCalls
from armslength.agents.claude_layers import ClaudeLayerReader
from armslength.agents.places import Places
from armslength.agents.tools import Tools
from armslength.agents.transcript_entries import (
    Event,
    TranscriptEntry,
    arguments_text,
    as_object,
    as_text,
    result_text,
)
from armslength.builds.pinned_build import Build
from armslength.builds.wheels import Wheel
from armslength.gateway.scripted import Turn
from armslength.gateway.untrusted_json import json_lines, json_object, objects, strings
from armslength.gateway.wire.anthropic_setup import AnthropicSetup
from armslength.gateway.wire.model_provider import count_or_zero
from armslength.gateway.wire.wire_values import ToolCall
from armslength.results.usage import Tokens
from armslength.sandbox.layout import AGENT_BUILD, WORKSPACE
from armslength.study.config import AgentConfig, AgentLimits

BUILD = Build(
    program="Claude Code 2.1.358",
    packages=(
        Wheel(
            name="claude-agent-sdk",
            version="0.2.205",
            folder="claude_agent_sdk/_bundled",
            sha256={
                "x86_64": "54c62ab2fca0ba1ecb5c6b90949e2bd67a0de24390534252a5170a984974ffa8",
                "aarch64": "c6e9fb6d6eac3a9b5486aac2e7f34ee13807b5022f869f77199752b62e2f1ade",
            },
        ),
    ),
    megabytes=170,
)
PLACES = Places(
    instructions=(r"CLAUDE(\.local)?\.md", r"AGENTS\.md", r"(~/)?\.claude/(CLAUDE|rules/.+)\.md"),
    skills=(r"(~/)?\.claude/skills/[^/]+/SKILL\.md",),
    subagents=(r"(~/)?\.claude/agents/.+\.md",),
    commands=(r"(~/)?\.claude/commands/.+\.md",),
    settings=(r"(~/)?\.claude/settings(\.local)?\.json", r"\.mcp\.json"),
    other_settings=(r"\.claude\.json", r"hooks\.json", r"\.claude-plugin/.+"),
    main_instructions=("CLAUDE.md",),
    personal_instructions=("CLAUDE.local.md",),
    own_folders=(".claude",),
    skill_folders=(".claude/skills",),
    root_files=(".mcp.json",),
    home_files=(".claude.json",),
    server_files=(".mcp.json",),
    personal_settings=(".claude/settings.local.json",),
    checkout_folders=(".claude/worktrees",),
    written_in_home=(".claude/projects/",),
    system_paths=("/etc/claude-code",),
    above_the_project=("/CLAUDE.md", "/CLAUDE.local.md", "/AGENTS.md", "/.claude", "/.mcp.json"),
    server_keys=("mcpServers",),
    plugin_keys=("enabledPlugins",),
    folder_variables=(r"CLAUDE_PLUGIN_\w+",),
    skill_variables=("${CLAUDE_SKILL_DIR}",),
    before_loaded_path=("Contents of ", "Base directory for this skill: "),
)
TOOLS = Tools(
    shells=("Bash",),
    lasting_shells=("Bash",),
    reading=("Read",),
    editing=("Edit", "Write", "MultiEdit", "NotebookEdit"),
    delegating=("Agent", "Task"),
    others=("Grep", "Glob", "Skill", "ToolSearch", "TodoWrite", "TaskCreate", "TaskUpdate"),
    command_arguments=("command",),
    path_arguments=("file_path", "notebook_path"),
    still_running=(r"\ACommand [^\n]{0,100}background[^\n]{0,10}ID: (\w+)",),
    refusals=(
        "<tool_use_error>",
        "Permission to use ",
        "Claude requested permissions to ",
        "This command requires approval",
        r"PreToolUse:\S+ hook error",
    ),
)
# A layer is used through these, so no task takes them away. Subagents get the same limits.
LAYER_TOOLS = ("Skill", "Agent", "LSP")
SETTINGS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "CLAUDE_CODE_MAX_RETRIES": "15",  # the gateway ends a long outage
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",  # else an error can switch a trial to another model
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # so that its result is its last event
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",
}
# A layer's `env` would override the sandbox's variables, and may name its team's cloud or proxy.
ROUTE = {"ANTHROPIC_BASE_URL": GATEWAY_URL} | {each.variable: "" for each in AnthropicSetup.clouds}


class Claude(Rehearsable):
    """Anthropic's Claude Code."""

    kind = "claude"
    build = BUILD
    places = PLACES
    tools = TOOLS
    reader = ClaudeLayerReader()
    marks_subagents = True
    providers = ("anthropic",)
    rehearsal_model = "claude-sonnet-5-6"
    usual_model = "claude-sonnet-5-5"
    subagent_file = ".claude/agents/{name}.md"

    def argv(self, config: AgentConfig, access: Access) -> list[str]:
        return [
            f"{AGENT_BUILD}/claude",
            "-p",
            "--output-format=stream-json",
            "--verbose",
            "--include-hook-events",
            f"--model={access.model}",
            "--disallowedTools=WebSearch,WebFetch",
            "--dangerously-skip-permissions",
            f"--settings={json.dumps({'env': ROUTE})}",
            *config.args,
        ]

    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]:
        variable = "CLAUDE_CODE_OAUTH_TOKEN" if access.subscription else "ANTHROPIC_API_KEY"
        return {**SETTINGS, **config.env, "ANTHROPIC_BASE_URL": GATEWAY_URL, variable: access.token}

    def long_command_variables(self, seconds: float) -> Mapping[str, str]:
        milliseconds = str(round(1000 * seconds))
        return {"BASH_DEFAULT_TIMEOUT_MS": milliseconds, "BASH_MAX_TIMEOUT_MS": milliseconds}

    def limiting_arguments(self, limits: AgentLimits) -> list[str]:
        arguments = []
        if limits.turns:
            arguments.append(f"--max-turns={limits.turns}")
        if limits.tools is not None:
            arguments.append(f"--tools={','.join(dict.fromkeys([*limits.tools, *LAYER_TOOLS]))}")
        denied = [tool for tool in limits.denied_tools if tool not in (*LAYER_TOOLS, "Task")]
        if denied:
            arguments.append(f"--disallowedTools={','.join(denied)}")
        return arguments

    def invocation(self, skill: str, paths: Collection[str]) -> str:
        return f"/{skill}"

    def verdict(self, line: bytes) -> bool | None:
        if b'"result"' not in line:
            return None
        event = json_object(line)
        if event.get("type") != "result":
            return None
        return not event.get("is_error")  # its `subtype` says "success" after an API error too

    def answer(self, transcript: Path, changed_files: bool) -> str:
        last = ""
        for event in json_lines(transcript):
            if event.get("type") == "result":
                last = str(event.get("result") or "")
        return last

    def read_events(self, events: Iterable[Event]) -> Events:
        found = Events()
        found.hook_runs = []
        calls = ClaudeCalls()
        found.calls = calls.reported
        for event in events:
            calls.follow(event)
            if event.get("subtype") == "hook_response":
                found.hook_runs.append(_hook_run(event))
            if event.get("subtype") == "init":
                _note_what_loaded(event, found)
            if event.get("subtype") == "error_max_turns":
                found.used_all_turns = True
            if event.get("type") == "result":
                for denial in objects(event.get("permission_denials")):
                    found.denied_tools.append(str(denial.get("tool_name")))
        return found

    def own_tokens(self, events: Iterable[Event]) -> Tokens | None:
        by_model: Event = {}
        for event in events:
            if event.get("type") == "result":  # its `usage` lacks the subagents
                by_model = as_object(event.get("modelUsage"))
        if not by_model:
            return None
        total = Tokens()
        for usage in map(as_object, by_model.values()):
            total += Tokens(
                input=count_or_zero(usage, "inputTokens"),
                cache_read=count_or_zero(usage, "cacheReadInputTokens"),
                cache_write=count_or_zero(usage, "cacheCreationInputTokens"),
                output=count_or_zero(usage, "outputTokens"),
            )
        return total

    def entries_in(
        self, event: Event, calls: dict[str, TranscriptEntry]
    ) -> Iterator[TranscriptEntry]:
        yield from _message_entries(event, calls)
        if event.get("subtype") == "hook_response":
            name = as_text(event.get("hook_event"))
            output = as_text(event.get("output"))
            yield TranscriptEntry("ran", "Hook", name, output, failed=bool(event.get("exit_code")))
        elif event.get("subtype") == "compact_boundary":
            yield TranscriptEntry("note", "Its context was compacted.")
        elif event.get("type") == "result" and event.get("is_error"):
            reason = event.get("result") or event.get("errors") or event.get("subtype")
            yield TranscriptEntry("said", "Ended with an error", as_text(reason), failed=True)

    def shell(self, command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command, "timeout": 600_000})

    def read(self, path: str) -> ToolCall:
        return ToolCall("Read", {"file_path": f"{WORKSPACE}/{path}"})

    def open_skill(self, path: str, name: str) -> ToolCall:
        return ToolCall("Skill", {"skill": name})

    def ask_language_server(self, path: str) -> list[ToolCall]:
        place = {"filePath": f"{WORKSPACE}/{path}", "line": 1, "character": 1}
        return [ToolCall("LSP", {"operation": "documentSymbol", **place})]

    def write(self, path: str, text: str) -> ToolCall:
        return ToolCall("Write", {"file_path": f"{WORKSPACE}/{path}", "content": text})

    def delegate(self, name: str, defined: bool, prompt: str, role: int) -> list[Turn]:
        kind = name if defined else "general-purpose"
        return [[ToolCall("Agent", {"description": name, "prompt": prompt, "subagent_type": kind})]]


def _note_what_loaded(event: Event, found: Events) -> None:
    for server in objects(event.get("mcp_servers")):
        if server.get("status") == "connected":
            found.servers.add(str(server.get("name")))
    for plugin in objects(event.get("plugins")):
        found.plugins.add(str(plugin.get("source")))
    for error in objects(event.get("plugin_errors")):
        found.plugin_errors.setdefault(str(error.get("plugin")), str(error.get("message")))
    found.commands.update(strings(event.get("slash_commands")))
    if "LSP" in strings(event.get("tools")):
        found.has_language_servers = True


def _hook_run(event: Event) -> HookRun:
    return HookRun(
        event=str(event.get("hook_event")),
        exit_code=event.get("exit_code"),
        stdout=str(event.get("stdout") or ""),
        stderr=str(event.get("stderr") or ""),
    )


def _message_entries(event: Event, calls: dict[str, TranscriptEntry]) -> Iterator[TranscriptEntry]:
    by_subagent = bool(event.get("parent_tool_use_id"))
    content = as_object(event.get("message")).get("content")
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    for block in objects(content):
        kind = block.get("type")
        if kind == "tool_use":
            arguments = arguments_text(block.get("input"))
            started = TranscriptEntry(
                "ran", as_text(block.get("name")), arguments, by_subagent=by_subagent
            )
            calls[as_text(block.get("id"))] = started
            yield started
        elif kind == "tool_result":
            call = calls.pop(as_text(block.get("tool_use_id")), None)
            if call is None:
                call = TranscriptEntry("ran", "A call that is not shown", by_subagent=by_subagent)
                yield call
            call.output = result_text(block.get("content"))
            call.failed = bool(block.get("is_error"))
        elif kind in ("text", "thinking"):
            text = as_text(block.get(kind))
            if text:
                yield TranscriptEntry(
                    "said", _title_of_text(event, kind), text, by_subagent=by_subagent
                )


def _title_of_text(event: Event, kind: str) -> str:
    if event.get("type") == "user":
        return "Was told"
    return "Said" if kind == "text" else "Thought"
