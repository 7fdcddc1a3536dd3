"""How OpenCode is started, sent to the gateway and driven in a rehearsal."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from armslength.agents.agent import GATEWAY_URL, Access, Events, Rehearsable
from armslength.agents.opencode import first_start, opencode_events
from armslength.agents.opencode.opencode_build import BUILD, MODELS, PROGRAM
from armslength.agents.opencode.opencode_layers import PLACES, OpenCodeLayerReader
from armslength.agents.tools import Tools
from armslength.agents.transcript_entries import Event, TranscriptEntry, as_object, as_text
from armslength.gateway.provider_choice import ModelRoute
from armslength.gateway.scripted import Turn
from armslength.gateway.untrusted_json import json_lines, json_object
from armslength.gateway.wire.wire_values import ToolCall
from armslength.results.usage import Tokens
from armslength.sandbox.layout import AGENT_BUILD
from armslength.study.config import AgentConfig
from armslength.trees import Tree

TOOLS = Tools(
    shells=("bash",),
    reading=("read",),
    editing=("edit", "write"),
    patching=("apply_patch",),  # OpenAI's models get this in place of those two
    delegating=("task",),
    others=("glob", "grep", "skill", "todowrite"),
    command_arguments=("command",),
    folder_arguments=("workdir",),
    path_arguments=("filePath",),
    patch_arguments=("patchText",),
    refusals=(
        "(?:Error: )?The user rejected permission to use ",
        "(?:Error: )?The user has specified a rule which prevents you ",
        r"The \w+ tool was called with invalid arguments",
    ),
)
SETTINGS = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",  # they sign in to providers
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_MODELS_PATH": f"{AGENT_BUILD}/{MODELS}",
}
# Its providers, each with the library that speaks its API.
CLIENTS = {
    "anthropic": "@ai-sdk/anthropic",
    "openai": "@ai-sdk/openai",  # the Responses API
    "compatible": "@ai-sdk/openai-compatible",  # Chat Completions
}
OPENAIS_OWN = re.compile(r"(ft:)?(gpt-(?!oss)|o\d)")
# The last rule that matches decides, and a key that the layer also has would keep its place.
NO_WEB_TOOLS = {"webfetch*": "deny", "websearch*": "deny"}
LOGGED_ERROR = re.compile(r'level=ERROR .*? error="((?:[^"\\]|\\.){1,300})')
GOES_ON = ("tool-calls", "unknown")  # reasons for an answer's end


class OpenCode(Rehearsable):
    """The open-source agent, with a model of Anthropic's, of OpenAI's or on any server."""

    kind = "opencode"
    build = BUILD
    places = PLACES
    tools = TOOLS
    reader = OpenCodeLayerReader()
    marks_subagents = True
    may_linger = False
    takes_subscription = False
    providers = ("anthropic", "openai")
    rehearsal_model = usual_model = "claude-sonnet-5-5"
    subagent_file = ".opencode/agents/{name}.md"

    def route(self, model: str) -> ModelRoute:
        """Its users write PROVIDER/NAME. A bare name is enough, and may have a slash of its own."""
        provider, slash, name = model.partition("/")
        # No model of that name is served by OpenAI, and this is what its weights are called.
        is_whole_name = model.startswith("openai/gpt-oss")
        if slash and provider in self.providers and not is_whole_name:
            return ModelRoute((provider,), name)
        return ModelRoute(("anthropic",) if model.startswith("claude") else ("openai",), model)

    def argv(self, config: AgentConfig, access: Access) -> list[str]:
        provider, name = self._model(access)
        return [
            f"{AGENT_BUILD}/{PROGRAM}",
            "run",
            "--format=json",
            "--thinking",  # prints it
            "--auto",  # allows what it would ask about, and not what the layer denies
            "--title=Task",  # or it pays a second model to write one
            "--print-logs",  # its own message for an error only points to them
            "--log-level=ERROR",
            f"--model={provider}/{name}",
            *config.args,
        ]

    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]:
        return {
            **SETTINGS,
            **config.env,
            "OPENCODE_CONFIG_CONTENT": json.dumps(self._overrides(access)),
            "GATEWAY_API_KEY": access.token,
        }

    def _overrides(self, access: Access) -> dict[str, Any]:
        """Settings that it lays over a layer's own."""
        options = {"baseURL": f"{GATEWAY_URL}/v1", "apiKey": "{env:GATEWAY_API_KEY}"}
        providers: dict[str, dict[str, Any]] = {}
        for provider, library in CLIENTS.items():
            providers[provider] = {"npm": library, "options": options}
        provider, name = self._model(access)
        # A model that it does not know has to be named, and one that it knows keeps its facts.
        providers[provider]["models"] = {name: {"id": name, "status": "active"}}
        return {
            "provider": providers,
            "enabled_providers": list(providers),
            "disabled_providers": [],
            "permission": NO_WEB_TOOLS,
            "agent": {"build": {"permission": NO_WEB_TOOLS}},
            "share": "disabled",
            "snapshot": False,  # copies of the project at each step, for a person to undo it
        }

    def _model(self, access: Access) -> tuple[str, str]:
        """Its own name for the provider, and the model's."""
        route = self.route(access.model or self.usual_model)
        [provider] = route.providers
        if provider == "openai" and not OPENAIS_OWN.match(route.model):
            return "compatible", route.model
        return provider, route.model

    def project_files(self, project: Tree) -> Tree:
        return first_start.project_files(project)

    def home_files(self, home: Tree, project: Tree, workdir: str) -> Tree:
        return first_start.home_files(home)

    def long_command_variables(self, seconds: float) -> Mapping[str, str]:
        return {"OPENCODE_EXPERIMENTAL_BASH_DEFAULT_TIMEOUT_MS": str(round(1000 * seconds))}

    def invocation(self, skill: str, paths: Collection[str]) -> str:
        return ""

    def invocation_arguments(self, skill: str) -> list[str]:
        return [f"--command={skill}"]

    def verdict(self, line: bytes) -> bool | None:
        """It has no closing event, so this is of its latest answer."""
        event = json_object(line)
        if event.get("type") == "error":
            return False
        if event.get("type") != "step_finish" or event.get("subagent"):
            return None
        return None if as_object(event.get("part")).get("reason") in GOES_ON else True

    def answer(self, transcript: Path, changed_files: bool) -> str:
        last = ""
        for event in json_lines(transcript):
            if event.get("type") == "text" and not event.get("subagent"):
                last = as_text(as_object(event.get("part")).get("text"))
        return last

    def read_events(self, events: Iterable[Event]) -> Events:
        return Events(calls=opencode_events.reported_calls(events))

    def own_tokens(self, events: Iterable[Event]) -> Tokens | None:
        return opencode_events.own_tokens(events)

    def cause_in(self, errors: str) -> str:
        """Each line of its log ends with a long stack trace."""
        return " ".join(LOGGED_ERROR.findall(errors)[-1:])

    def entries_in(
        self, event: Event, calls: dict[str, TranscriptEntry]
    ) -> Iterator[TranscriptEntry]:
        return opencode_events.entries_in(event, calls)

    def shell(self, command: str) -> ToolCall:
        return ToolCall("bash", {"command": command, "timeout": 600_000})

    def read(self, path: str) -> ToolCall:
        return ToolCall("read", {"filePath": path})

    def open_skill(self, path: str, name: str) -> ToolCall:
        return ToolCall("skill", {"name": name})

    def write(self, path: str, text: str) -> ToolCall:
        return ToolCall("write", {"filePath": path, "content": text})

    def delegate(self, name: str, defined: bool, prompt: str, role: int) -> list[Turn]:
        kind = name if defined else "general"
        return [[ToolCall("task", {"description": name, "prompt": prompt, "subagent_type": kind})]]
