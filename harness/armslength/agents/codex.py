"""Codex, as `codex exec`."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from armslength.agents.agent import GATEWAY_URL, Access, Events, Rehearsable
from armslength.agents.codex_layers import CodexLayerReader
from armslength.agents.places import Places
from armslength.agents.tools import ReportedCall, Tools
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
from armslength.gateway.untrusted_json import json_lines, json_object, objects
from armslength.gateway.wire.model_provider import count_or_zero
from armslength.gateway.wire.wire_values import ToolCall
from armslength.results.step_records import StepResult
from armslength.results.usage import Tokens
from armslength.sandbox.layout import AGENT_BUILD
from armslength.study.config import AgentConfig

BUILD = Build(
    program="codex-cli 0.169.0",
    packages=(
        Wheel(
            name="openai-codex-cli-bin",
            version="0.169.0",
            folder="codex_cli_bin",
            sha256={
                "x86_64": "8e0a30a55b05a44f2a8228afca04bbc5e231592be375d2f98fc99eb24bd1ebb5",
                "aarch64": "23ca658c8bf6b19807ab33cfa27d0d4fec240cf4679e9e7addd5af8870e40222",
            },
        ),
    ),
    megabytes=170,
)
PLACES = Places(
    instructions=(r"(~/\.codex/)?AGENTS(\.override)?\.md",),
    skills=(r"(~/)?\.(agents|codex)/skills/.+/SKILL\.md",),
    subagents=(r"(~/)?\.codex/agents/.+\.toml",),
    settings=(r"(~/)?\.codex/(hooks\.json|config\.toml)",),
    other_settings=(r"\.codex/agents/.+\.toml",),
    main_instructions=("AGENTS.md",),
    personal_instructions=("AGENTS.override.md",),
    own_folders=(".codex",),
    skill_folders=(".agents/skills", ".codex/skills"),
    server_files=(".codex/config.toml",),
    login_files=(".codex/auth.json",),
    written_in_home=(".codex/skills/.system",),
    system_paths=("/etc/codex",),
    server_keys=("mcp_servers",),
    plugin_keys=("plugins",),
    folder_variables=("CODEX_HOME",),
    before_loaded_path=(r"`r\d+` = `", r"\(file: "),
)
HEADER = r"\A(?:Chunk ID: \w+\n)?Wall time: [\d.]+ seconds\n"
IN_JSON = r'\A\{"chunk_id":"\w+","wall_time_seconds":'  # as code mode prints a result
TOOLS = Tools(
    shells=("exec_command", "shell", "shell_command"),
    reading=("view_image",),
    editing=("file_change",),  # in its output only
    patching=("apply_patch",),
    scripting=("exec",),
    waiting=("write_stdin", "wait"),
    delegating=("wait_agent",),
    others=("update_plan", "spawn_agent", "send_message", "list_agents", "tool_search"),
    command_arguments=("command", "cmd"),
    folder_arguments=("workdir",),
    path_arguments=("path",),
    patch_arguments=("input",),
    running_arguments=("session_id", "cell_id"),
    typing_arguments=("chars",),
    exit_codes=(
        rf"{HEADER}Process exited with code (-?\d+)",
        rf"(?:\A|{HEADER}Output:\n)Exit code: (-?\d+)",
        rf'{IN_JSON}[\d.e-]+,"exit_code":(-?\d+)',
    ),
    still_running=(
        rf"{HEADER}Process running with session ID (\d+)",
        rf'{IN_JSON}[\d.e-]+,"session_id":(\d+)',
        r"\AScript running with cell ID (\w+)",
    ),
    durations=(r"\AChunk ID: \w+\nWall time: (\d+\.\d+)", rf"{IN_JSON}(\d+\.\d+(?:e-\d+)?)"),
    refusals=(
        r"(?:Command|Tool call) blocked by PreToolUse hook",
        "failed to parse function arguments",
        r"unsupported (?:custom tool )?call: ",
        "apply_patch verification failed",
        "patch rejected",
        r"(?:exec_command|write_stdin) failed",
    ),
    failures=("Exit code: [1-9]",),
)
SHELL_AND_OPTION = re.compile(r"\S+ -l?c ")
QUOTED = re.compile(r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)""", re.DOTALL)
ESCAPE_IN_QUOTES = re.compile(r"""\\([$`"\\])""")
NOT_STARTED = "Failed to create unified exec process"
RESULTS: dict[str, StepResult] = {
    "completed": "succeeded",
    "failed": "failed",
    "declined": "refused",
}
NO_SUBAGENT_ENTRIES = "Codex does not print its subagents' steps. They are in steps.jsonl."
# As flags, so that an arm can bring a config.toml of its own.
SETTINGS = (
    'model_provider="gateway"',
    f'model_providers.gateway.base_url="{GATEWAY_URL}/v1"',
    'model_providers.gateway.env_key="OPENAI_API_KEY"',
    'model_providers.gateway.wire_api="responses"',
    "model_providers.gateway.request_max_retries=1",
    "model_providers.gateway.stream_max_retries=30",  # the gateway ends a long outage
    'web_search="disabled"',
    "check_for_update_on_startup=false",
    "analytics.enabled=false",
    "feedback.enabled=false",
    'otel.metrics_exporter="none"',
    "features.plugins=false",
    "features.apps=false",
    "features.unbounded_connection_retries=false",
)


class Codex(Rehearsable):
    """OpenAI's Codex."""

    kind = "codex"
    build = BUILD
    places = PLACES
    tools = TOOLS
    reader = CodexLayerReader()
    marks_subagents = True
    providers = ("openai",)
    rehearsal_model = usual_model = "gpt-6.1-sol"
    subagent_file = ".codex/agents/{name}.toml"

    def argv(self, config: AgentConfig, access: Access) -> list[str]:
        # Under OpenAI's name it compacts as it does for its users, which other servers may lack.
        name = "OpenAI" if "openai" in access.direct else "gateway"
        return [
            f"{AGENT_BUILD}/bin/codex",
            "exec",
            "--json",
            f"--model={access.model}",
            "--trust",  # else the project's config, subagents and MCP servers are ignored
            "--dangerously-bypass-hook-trust",
            "--dangerously-bypass-approvals-and-sandbox",
            "--skip-git-repo-check",
            *(f"--config={setting}" for setting in SETTINGS),
            f'--config=model_providers.gateway.name="{name}"',
            *config.args,
            "-",
        ]

    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]:
        return {**config.env, "OPENAI_API_KEY": access.token}

    def invocation(self, skill: str, paths: Collection[str]) -> str:
        return f"${skill}"

    def verdict(self, line: bytes) -> bool | None:
        if b'"turn.' not in line:
            return None
        kind = json_object(line).get("type")
        if kind not in ("turn.completed", "turn.failed"):
            return None  # its `error` events are also retries and warnings
        return bool(kind == "turn.completed")

    def answer(self, transcript: Path, changed_files: bool) -> str:
        last = ""
        for event in json_lines(transcript):
            item = as_object(event.get("item"))
            if item.get("type") == "agent_message":
                last = str(item.get("text") or "")
        return last

    def read_events(self, events: Iterable[Event]) -> Events:
        """It has no event for a hook or a server's connection."""
        found = Events()
        runs: dict[str, ReportedCall] = {}  # an item is printed when it starts, and when it ends
        for event in events:
            item = as_object(event.get("item"))
            if event.get("type") == "item.completed" and item.get("type") == "web_search":
                found.searched_web = True
            run = _reported_run(item)
            if run:
                runs[as_text(item.get("id"))] = run
            if event.get("type") == "turn.started":
                found.main_agents_runs = []
        if found.main_agents_runs is not None:  # or else it printed no events
            found.main_agents_runs = [run for run in runs.values() if run.result != "refused"]
        return found

    def own_tokens(self, events: Iterable[Event]) -> Tokens | None:
        """Without its subagents."""
        usage: Event = {}
        for event in events:
            if event.get("type") == "turn.completed":
                usage = as_object(event.get("usage"))
        if not usage:
            return None
        cached = count_or_zero(usage, "cached_input_tokens")
        fresh = max(count_or_zero(usage, "input_tokens") - cached, 0)
        return Tokens(input=fresh, cache_read=cached, output=count_or_zero(usage, "output_tokens"))

    def entries_in(
        self, event: Event, calls: dict[str, TranscriptEntry]
    ) -> Iterator[TranscriptEntry]:
        item = as_object(event.get("item"))
        if not item:
            if event.get("type") in ("error", "turn.failed"):
                message = event.get("message") or as_object(event.get("error")).get("message")
                yield TranscriptEntry("said", "Error", as_text(message), failed=True)
            return
        entry = _item_entry(item)
        key = f"item {as_text(item.get('id'))}"
        if key in calls:  # an item is printed when it starts, and again when it ends
            vars(calls[key]).update(vars(entry))
        else:
            calls[key] = entry
            yield entry
        if item.get("type") == "collab_tool_call" and "subagents" not in calls:
            calls["subagents"] = TranscriptEntry("note", NO_SUBAGENT_ENTRIES)
            yield calls["subagents"]

    def shell(self, command: str) -> ToolCall:
        return ToolCall("exec_command", {"cmd": command, "yield_time_ms": 30_000})

    def read(self, path: str) -> ToolCall:
        return self.shell(f"cat -- {shlex.quote(path)}")

    def write(self, path: str, text: str) -> ToolCall:
        added = "".join(f"+{line}\n" for line in text.split("\n")[:-1])
        patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
        return self.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")

    def delegate(self, name: str, defined: bool, prompt: str, role: int) -> list[Turn]:
        start = {"task_name": f"role_{role}", "message": prompt, "fork_turns": "none"}
        if defined:
            start["agent_type"] = name
        return [
            [ToolCall("spawn_agent", start, "collaboration")],
            [ToolCall("wait_agent", {"timeout_ms": 600_000}, "collaboration")],
        ]


def _item_entry(item: Event) -> TranscriptEntry:
    kind = as_text(item.get("type"))
    if kind == "agent_message":
        return TranscriptEntry("said", "Said", as_text(item.get("text")))
    if kind == "reasoning":
        return TranscriptEntry("said", "Thought", as_text(item.get("text")))
    if kind == "error":
        return TranscriptEntry("note", f"Warning: {as_text(item.get('message'))}")
    if kind == "command_execution":
        entry = _shell_entry(item)
    elif kind == "file_change":
        entry = _edit_entry(item)
    else:
        entry = _other_tool_entry(kind, item)
    if item.get("status") in ("failed", "declined"):
        entry.failed = True
    if item.get("status") == "in_progress":
        entry.output = None
    return entry


def _shell_entry(item: Event) -> TranscriptEntry:
    status = item.get("exit_code")
    return TranscriptEntry(
        kind="ran",
        title=f"Shell, exit {as_text(status)}" if status else "Shell",
        text=as_text(item.get("command")),
        output=as_text(item.get("aggregated_output")),
        failed=bool(status),
    )


def _edit_entry(item: Event) -> TranscriptEntry:
    lines = []
    for change in objects(item.get("changes")):
        lines.append(f"{as_text(change.get('kind'))} {as_text(change.get('path'))}")
    return TranscriptEntry("ran", "Edit", "\n".join(lines), output="")


def _other_tool_entry(kind: str, item: Event) -> TranscriptEntry:
    arguments = {}
    for name, value in item.items():
        if value and name not in ("id", "type", "status", "result"):
            arguments[name] = value
    output = result_text(as_object(item.get("result")).get("content"))
    return TranscriptEntry("ran", kind.replace("_", " "), arguments_text(arguments), output)


def _reported_run(item: Event) -> ReportedCall | None:
    result = RESULTS.get(as_text(item.get("status")), "unknown")
    if item.get("type") == "file_change":
        paths = [as_text(change.get("path")) for change in objects(item.get("changes"))]
        return ReportedCall("file_change", {"path": paths}, result=result)
    if item.get("type") != "command_execution":
        return None
    output = as_text(item.get("aggregated_output"))
    if item.get("exit_code") == -1 and output.startswith(NOT_STARTED):
        result = "refused"
    script = _script_in(as_text(item.get("command")))
    return ReportedCall("exec_command", {"cmd": script}, output=output, result=result)


def _script_in(command_line: str) -> str:
    """From `/bin/bash -lc 'SCRIPT'`. shlex would keep some backslashes, and is slow."""
    start = SHELL_AND_OPTION.match(command_line)
    return QUOTED.sub(_unquoted, command_line[start.end() :]) if start else command_line


def _unquoted(piece: re.Match[str]) -> str:
    return piece[1] or piece[3] or ESCAPE_IN_QUOTES.sub(r"\1", piece[2] or "")
