"""Any program as an agent."""

import os
from collections.abc import Mapping
from pathlib import Path

from armslength.agents.agent import GATEWAY_URL, Access, Agent
from armslength.agents.layer_reader import LayerReader
from armslength.agents.tools import Tools
from armslength.gateway.provider_choice import ModelRoute, providers_for
from armslength.storage import tail
from armslength.study.config import MEGABYTE, AgentConfig

# Of Qwen Code, pi, Goose, OpenHands, SWE-agent and Anthropic's own tools.
COMMON_TOOLS = Tools(
    shells=("exec", "execute_bash", "execute_command", "terminal")
    + ("run_command", "run_terminal_cmd", "developer__shell"),
    reading=("view",),
    editing=("multiedit", "edit_file", "create")
    + ("write_to_file", "replace_in_file", "file_editor", "developer__text_editor")
    + ("str_replace_editor", "str_replace_based_edit_tool"),
    patching=("patch",),
    others=("find", "list", "ls", "list_files", "think", "finish", "submit")
    + ("todo", "todoread", "todo_write", "task_tracker"),
    folder_arguments=("cwd", "directory"),
    patch_arguments=("patch",),
    viewing_commands=("view",),
    exit_codes=(
        r"\A<returncode>(-?\d+)",
        r'\A\{\s*"returncode": ?(-?\d+)',
        r"\[Command finished with exit code (\d+)\]",
        r"\nCommand exited with code (\d+)\s*\Z",
    ),
    failures=(r"(?:Error|ERROR)\b",),
)


class CommandLayerReader(LayerReader):
    """It is the user's own program that loads the layer, in a way that is not known."""

    def shown_description(self, entry: str) -> str:
        return ""

    def remedy(self, kind: str, path: str, is_cut: bool) -> str:
        return "have the agent send it with its first request"


class CommandAgent(Agent):
    """The program that the user names, with any provider's usual variables."""

    kind = "command"
    providers = ("anthropic", "openai")
    tools = COMMON_TOOLS
    reader = CommandLayerReader()

    def route(self, model: str) -> ModelRoute:
        return ModelRoute(providers_for(model, os.environ), model)

    def argv(self, config: AgentConfig, access: Access) -> list[str]:
        return [*config.command, *config.args]

    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]:
        variables = dict(config.env)
        if access.model:
            variables["ARMSLENGTH_MODEL"] = access.model
            # Only for its own models: a program may choose its provider by the keys that it finds.
            if "google" in self.route(access.model).providers:
                variables |= {"GOOGLE_GEMINI_BASE_URL": GATEWAY_URL, "GEMINI_API_KEY": access.token}
        return variables | {
            "ANTHROPIC_BASE_URL": GATEWAY_URL,
            "ANTHROPIC_API_KEY": access.token,
            "OPENAI_BASE_URL": f"{GATEWAY_URL}/v1",
            "OPENAI_API_KEY": access.token,
        }

    def answer(self, transcript: Path, changed_files: bool) -> str:
        """If it changed files, what it printed is taken for a log."""
        return "" if changed_files else tail(transcript, MEGABYTE)
