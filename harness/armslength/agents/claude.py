"""Claude Code, as `claude -p`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from armslength import wheels
from armslength.agents.agent import GATEWAY_URL, Access, Events, HookRun, Rehearsable
from armslength.gateway.scripted import Turn
from armslength.gateway.untrusted_json import json_lines, json_object
from armslength.gateway.wire.wire_values import ToolCall
from armslength.sandbox.layout import AGENT_BUILD, WORKSPACE
from armslength.study.config import AgentConfig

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


class Claude(Rehearsable):
    kind = "claude"
    build = wheels.CLAUDE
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
            *config.args,
        ]

    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]:
        variable = "CLAUDE_CODE_OAUTH_TOKEN" if access.subscription else "ANTHROPIC_API_KEY"
        return {**SETTINGS, **config.env, "ANTHROPIC_BASE_URL": GATEWAY_URL, variable: access.token}

    def verdict(self, line: bytes) -> bool | None:
        event = json_object(line) if b'"result"' in line else {}
        # Its `subtype` says "success" after an API error too.
        return not event.get("is_error") if event.get("type") == "result" else None

    def invocation(self, skill: str) -> str:
        return f"/{skill}"

    def answer(self, transcript: Path, changed_files: bool) -> str:
        results = [e.get("result") for e in json_lines(transcript) if e.get("type") == "result"]
        return str(results[-1] or "") if results else ""

    def read_events(self, events: Iterable[dict[str, Any]]) -> Events:
        found, runs = Events(), []
        for event in events:
            if event.get("subtype") == "hook_response":
                stdout, stderr = str(event.get("stdout") or ""), str(event.get("stderr") or "")
                runs.append(
                    HookRun(str(event.get("hook_event")), event.get("exit_code"), stdout, stderr)
                )
            if event.get("subtype") == "init":
                for server in _tables(event.get("mcp_servers")):
                    if server.get("status") == "connected":
                        found.servers.add(str(server.get("name")))
                for plugin in _tables(event.get("plugins")):
                    found.plugins.add(str(plugin.get("source")))
            if event.get("type") == "result":
                for denial in _tables(event.get("permission_denials")):
                    found.denied_tools.append(str(denial.get("tool_name")))
        found.hook_runs = runs
        return found

    def shell(self, command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command, "timeout": 600_000})

    def read(self, path: str) -> ToolCall:
        return ToolCall("Read", {"file_path": f"{WORKSPACE}/{path}"})

    def open_skill(self, path: str) -> ToolCall:
        return ToolCall("Skill", {"skill": path.split("/")[-2]})

    def write(self, path: str, text: str) -> ToolCall:
        return ToolCall("Write", {"file_path": f"{WORKSPACE}/{path}", "content": text})

    def delegate(self, name: str, defined: bool, prompt: str, role: int) -> list[Turn]:
        kind = name if defined else "general-purpose"
        return [[ToolCall("Agent", {"description": name, "prompt": prompt, "subagent_type": kind})]]


def _tables(listed: object) -> list[dict[str, Any]]:
    """The transcript comes out of a sandbox, so it may have any shape."""
    if not isinstance(listed, list):
        return []
    return [item for item in listed if isinstance(item, dict)]
