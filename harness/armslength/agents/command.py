"""Any program as an agent."""

from collections.abc import Mapping
from pathlib import Path

from armslength.agents.agent import GATEWAY_URL, Access, Agent
from armslength.storage import tail
from armslength.study.config import MEGABYTE, AgentConfig


class CommandAgent(Agent):
    providers = ("anthropic", "openai")

    def argv(self, config: AgentConfig, access: Access) -> list[str]:
        return [*config.command, *config.args]

    def answer(self, transcript: Path, changed_files: bool) -> str:
        """Beside files, what it printed is taken for a log."""
        return "" if changed_files else tail(transcript, MEGABYTE)

    def environment(self, config: AgentConfig, access: Access) -> Mapping[str, str]:
        return {
            **config.env,
            **({"ARMSLENGTH_MODEL": access.model} if access.model else {}),
            "ANTHROPIC_BASE_URL": GATEWAY_URL,
            "ANTHROPIC_API_KEY": access.token,
            "OPENAI_BASE_URL": f"{GATEWAY_URL}/v1",
            "OPENAI_API_KEY": access.token,
        }
