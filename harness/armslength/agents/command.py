"""Any program as an agent."""

from collections.abc import Mapping
from pathlib import Path

from armslength.agents.agent import GATEWAY_URL, Access, Agent
from armslength.agents.layer_reader import LayerReader
from armslength.agents.tools import Tools
from armslength.storage import tail
from armslength.study.config import MEGABYTE, AgentConfig

# Of Gemini CLI, Qwen Code, pi, Goose, OpenHands, SWE-agent and Anthropic's own tools.
COMMON_TOOLS = Tools(
    shells=("exec", "run_shell_command", "execute_bash", "execute_command", "terminal")
    + ("run_command", "run_terminal_cmd", "developer__shell"),
    reading=("read_file", "view"),
    editing=("multiedit", "write_file", "edit_file", "replace", "create")
    + ("write_to_file", "replace_in_file", "file_editor", "developer__text_editor")
    + ("str_replace_editor", "str_replace_based_edit_tool"),
    patching=("patch",),
    delegating=("invoke_agent",),
    others=("grep_search", "search_file_content", "find", "list", "ls")
    + ("list_directory", "list_files", "activate_skill", "think", "finish", "submit")
    + ("todo", "todoread", "todo_write", "write_todos", "task_tracker"),
    folder_arguments=("cwd", "dir_path", "directory"),
    path_arguments=("absolute_path",),
    patch_arguments=("patch",),
    viewing_commands=("view",),
    exit_codes=(
        r"\A<returncode>(-?\d+)",
        r'\A\{\s*"returncode": ?(-?\d+)',
        r"\nExit Code: (\d+)\n",
        r"\[Command finished with exit code (\d+)\]",
        r"\nCommand exited with code (\d+)\s*\Z",
    ),
    refusals=("Tool execution denied by policy",),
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

    def argv(self, config: AgentConfig, access: Access) -> list[str]:
        return [*config.command, *config.args]

    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]:
        variables = dict(config.env)
        if access.model:
            variables["ARMSLENGTH_MODEL"] = access.model
        return variables | {
            "ANTHROPIC_BASE_URL": GATEWAY_URL,
            "ANTHROPIC_API_KEY": access.token,
            "OPENAI_BASE_URL": f"{GATEWAY_URL}/v1",
            "OPENAI_API_KEY": access.token,
        }

    def answer(self, transcript: Path, changed_files: bool) -> str:
        """If it changed files, what it printed is taken for a log."""
        return "" if changed_files else tail(transcript, MEGABYTE)
