"""Gemini CLI, with its prompt on standard input."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from armslength.agents.agent import GATEWAY_URL, Access, Events, Rehearsable
from armslength.agents.gemini import gemini_settings
from armslength.agents.gemini.gemini_build import BUILD, REPLACED_MODELS
from armslength.agents.gemini.gemini_layers import PLACES, GeminiLayerReader
from armslength.agents.tools import ReportedCall, Tools
from armslength.agents.transcript_entries import (
    Event,
    TranscriptEntry,
    arguments_text,
    as_object,
    as_text,
)
from armslength.builds.ripgrep import TOOLS_FOLDER
from armslength.errors import InputError
from armslength.gateway.provider_choice import ModelRoute
from armslength.gateway.scripted import Turn
from armslength.gateway.untrusted_json import json_lines, json_object
from armslength.gateway.wire.model_provider import count_or_zero
from armslength.gateway.wire.wire_values import ToolCall
from armslength.results.usage import Tokens
from armslength.sandbox.layout import AGENT_BUILD, WORKSPACE
from armslength.study.config import AgentConfig
from armslength.trees import Tree

TOOLS = Tools(
    shells=("run_shell_command",),
    reading=("read_file",),
    editing=("write_file", "replace"),
    delegating=("invoke_agent",),
    others=("glob", "grep_search", "search_file_content", "list_directory", "read_many_files")
    + ("activate_skill", "write_todos", "update_topic", "complete_task", "get_internal_docs")
    + ("enter_plan_mode", "exit_plan_mode", "list_background_processes", "read_background_output"),
    command_arguments=("command",),
    folder_arguments=("dir_path",),
    path_arguments=("file_path", "absolute_path"),
    # It leaves out a code of 0.
    exit_codes=(r"\nExit Code: (\d+)\n", r"\nSignal: (\w+)\n", r"\nProcess Group PGID: \d+()"),
    refusals=(
        "Tool execution (?:denied by policy|blocked: |for .{1,200} (?:denied|requires user))",
        r'Tool "[^"]*" not found',
        r"params(?:/\S+)? must ",
    ),
)
SETTINGS = {
    "GEMINI_CLI_TRUST_WORKSPACE": "true",  # else the project's settings and skills are ignored
    "GEMINI_CLI_NO_RELAUNCH": "true",  # else it starts twice, to get a larger heap
    "GEMINI_SANDBOX": "false",  # whatever a layer's settings say: it is in one already
    "GEMINI_TELEMETRY_ENABLED": "false",
    "GEMINI_API_HEADERS_TIMEOUT_MS": "3600000",  # the gateway waits out outages, and ends long ones
}
# Only the sandbox knows its own PATH, so node adds to it there.
ADD_TOOLS_TO_PATH = f"data:text/javascript,process.env.PATH+=':{AGENT_BUILD}/{TOOLS_FOLDER}'"
REFUSED = ("policy_violation", "tool_not_registered")  # types of error
SPEAKING = "speaking"  # the key of the entry that its next words go on
NO_SUBAGENT_ENTRIES = "Gemini CLI does not print its subagents' steps. They are in steps.jsonl."


class Gemini(Rehearsable):
    """Google's Gemini CLI."""

    kind = "gemini"
    build = BUILD
    places = PLACES
    tools = TOOLS
    reader = GeminiLayerReader()
    marks_subagents = True
    providers = ("google",)
    rehearsal_model = usual_model = "gemini-3.8-flash"
    subagent_file = ".gemini/agents/{name}.md"

    def route(self, model: str) -> ModelRoute:
        replacement = REPLACED_MODELS.get(model.removeprefix("models/"))
        if replacement:
            raise InputError(
                f"{BUILD.program} would ask for {replacement} in place of {model}. "
                "Name that model, or another."
            )
        return super().route(model)

    def argv(self, config: AgentConfig, access: Access) -> list[str]:
        return [
            f"{AGENT_BUILD}/node",
            f"--import={ADD_TOOLS_TO_PATH}",
            f"{AGENT_BUILD}/bundle/gemini.js",
            "--output-format=stream-json",
            "--approval-mode=yolo",
            f"--model={access.model}",
            *config.args,
        ]

    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]:
        gateway = {"GOOGLE_GEMINI_BASE_URL": GATEWAY_URL, "GEMINI_API_KEY": access.token}
        return {**SETTINGS, **config.env, **gateway}

    def project_files(self, project: Tree) -> Tree:
        return gemini_settings.project_files(project)

    def home_files(self, home: Tree, project: Tree, workdir: str) -> Tree:
        return gemini_settings.home_files(home, project, workdir)

    def long_command_variables(self, seconds: float) -> Mapping[str, str]:
        return {gemini_settings.SHELL_TIMEOUT: str(round(seconds))}

    def invocation(self, skill: str, paths: Collection[str]) -> str:
        """With no terminal, it takes /NAME for a command, and never for a skill."""
        ending = f"/commands/{skill.replace(':', '/')}.toml"
        if any(path.endswith(ending) and PLACES.kind_of(path) for path in paths):
            return f"/{skill}"
        return super().invocation(skill, paths)

    def verdict(self, line: bytes) -> bool | None:
        if b'"result"' not in line:
            return None
        event = json_object(line)
        if event.get("type") != "result":
            return None
        return bool(event.get("status") == "success")

    def answer(self, transcript: Path, changed_files: bool) -> str:
        """It prints an answer in pieces, and does not repeat it at the end."""
        last: list[str] = []
        is_speaking = False
        for event in json_lines(transcript):
            if event.get("role") == "assistant":
                if not is_speaking:
                    last = []
                last.append(as_text(event.get("content")))
            is_speaking = event.get("role") == "assistant"
        return "".join(last)

    def own_tokens(self, events: Iterable[Event]) -> Tokens | None:
        """Its output leaves out the model's thoughts, and its total has them."""
        stats: Event = {}
        for event in events:
            if event.get("type") == "result":
                stats = as_object(event.get("stats"))
        if not stats:
            return None
        sent = count_or_zero(stats, "input_tokens")
        cached = min(count_or_zero(stats, "cached"), sent)
        written = count_or_zero(stats, "output_tokens")
        output = max(count_or_zero(stats, "total_tokens") - sent, written)
        return Tokens(input=sent - cached, cache_read=cached, output=output)

    def read_events(self, events: Iterable[Event]) -> Events:
        """It has no event for a hook, a server's connection or a subagent's call."""
        found = Events(omits_subagents_calls=True)
        found.calls = []
        running: dict[str, ReportedCall] = {}
        for event in events:
            key = as_text(event.get("tool_id"))
            if event.get("type") == "tool_use":
                tool = as_text(event.get("tool_name"))
                arguments = as_object(event.get("parameters"))
                running[key] = ReportedCall(tool, arguments, id=key.removeprefix(f"{tool}__"))
                found.calls.append(running[key])
            elif event.get("type") == "tool_result" and key in running:
                _end_call(running.pop(key), event)
        return found

    def entries_in(
        self, event: Event, calls: dict[str, TranscriptEntry]
    ) -> Iterator[TranscriptEntry]:
        if event.get("role") == "assistant":
            if SPEAKING not in calls:
                calls[SPEAKING] = TranscriptEntry("said", "Said")
                yield calls[SPEAKING]
            calls[SPEAKING].text += as_text(event.get("content"))
            return
        calls.pop(SPEAKING, None)
        kind = event.get("type")
        key = f"call {as_text(event.get('tool_id'))}"
        if kind == "tool_use":
            tool = as_text(event.get("tool_name"))
            calls[key] = TranscriptEntry("ran", tool, arguments_text(event.get("parameters")))
            yield calls[key]
            if tool in TOOLS.delegating and "subagents" not in calls:
                calls["subagents"] = TranscriptEntry("note", NO_SUBAGENT_ENTRIES)
                yield calls["subagents"]
        elif kind == "tool_result" and key in calls:
            calls[key].output = _output_of(event)
            calls[key].failed = event.get("status") == "error"
        elif kind == "error":
            yield TranscriptEntry("note", f"Warning: {as_text(event.get('message'))}")
        elif kind == "result" and event.get("status") != "success":
            reason = as_text(as_object(event.get("error")).get("message"))
            yield TranscriptEntry("said", "Ended with an error", reason, failed=True)

    def shell(self, command: str) -> ToolCall:
        # It runs the calls of one turn side by side, unless it is told to wait.
        return ToolCall("run_shell_command", {"command": command, "wait_for_previous": True})

    def read(self, path: str) -> ToolCall:
        return ToolCall("read_file", {"file_path": f"{WORKSPACE}/{path}"})

    def open_skill(self, path: str, name: str) -> ToolCall:
        return ToolCall("activate_skill", {"name": name})

    def write(self, path: str, text: str) -> ToolCall:
        return ToolCall("write_file", {"file_path": f"{WORKSPACE}/{path}", "content": text})

    def delegate(self, name: str, defined: bool, prompt: str, role: int) -> list[Turn]:
        chosen = name if defined else "generalist"
        return [[ToolCall("invoke_agent", {"agent_name": chosen, "prompt": prompt})]]


def _output_of(result: Event) -> str:
    return as_text(as_object(result.get("error")).get("message") or result.get("output"))


def _end_call(call: ReportedCall, result: Event) -> None:
    call.output = _output_of(result)
    if as_object(result.get("error")).get("type") in REFUSED:
        call.result = "refused"
    elif result.get("status") == "error":
        call.result = "failed"
    elif call.tool not in TOOLS.shells:  # a command is a success whatever its exit code
        call.result = "succeeded"
