"""Any program as an agent."""

from collections.abc import Mapping
from pathlib import Path

from armslength.agents.agent import GATEWAY_URL, Access, Agent
from armslength.agents.layer_reader import LayerReader
from armslength.storage import tail
from armslength.study.config import MEGABYTE, AgentConfig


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
