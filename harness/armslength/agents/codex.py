"""Codex, as `codex exec`."""

import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from armslength import wheels
from armslength.agents.agent import GATEWAY_URL, Access, Events, Rehearsable
from armslength.gateway.scripted import Turn
from armslength.gateway.untrusted_json import json_lines, json_object
from armslength.gateway.wire.wire_values import ToolCall
from armslength.sandbox.layout import AGENT_BUILD
from armslength.study.config import AgentConfig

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
    kind = "codex"
    build = wheels.CODEX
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

    def verdict(self, line: bytes) -> bool | None:
        kind = json_object(line).get("type") if b'"turn.' in line else None
        # Its `error` events are also retries and warnings.
        return kind == "turn.completed" if kind in ("turn.completed", "turn.failed") else None

    def invocation(self, skill: str) -> str:
        return f"${skill}"

    def answer(self, transcript: Path, changed_files: bool) -> str:
        items = (event.get("item") for event in json_lines(transcript))
        said = [
            i.get("text") for i in items if isinstance(i, dict) and i.get("type") == "agent_message"
        ]
        return str(said[-1] or "") if said else ""

    def read_events(self, events: Iterable[dict[str, Any]]) -> Events:
        """It has no event for a hook or a server's connection."""
        items = (event.get("item") for event in events if event.get("type") == "item.completed")
        kinds = [item.get("type") for item in items if isinstance(item, dict)]
        return Events(searched_web="web_search" in kinds)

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
        start |= {"agent_type": name} if defined else {}
        return [
            [ToolCall("spawn_agent", start, "collaboration")],
            [ToolCall("wait_agent", {"timeout_ms": 600_000}, "collaboration")],
        ]
