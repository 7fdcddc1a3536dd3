"""Who does each arm's work: the run's agent and model, or the arm's own."""

from dataclasses import dataclass

from armslength.agents import AGENTS
from armslength.agents.agent import Agent
from armslength.gateway.provider_choice import ModelRoute
from armslength.study.config import AgentConfig
from armslength.study.model import Arm


@dataclass(frozen=True)
class Solver:
    """An agent with a model."""

    agent: AgentConfig
    model: str | None  # None if nothing is to be spent

    @property
    def program(self) -> Agent:
        return AGENTS[self.agent.kind]

    @property
    def route(self) -> ModelRoute:
        return self.program.route(self.model or "")

    def of_arm(self, arm: Arm) -> "Solver":
        """Of a run's own. No arm's model is used until the user has named one."""
        agent = self.agent
        if arm.agent and arm.agent != agent.kind:
            # Arguments are written for one program, and another would refuse them.
            agent = agent.model_copy(update={"kind": arm.agent, "args": []})
        model = self.model and (arm.model or self.model)
        return Solver(agent, model)

    def __str__(self) -> str:
        return f"{self.agent.kind} with {self.model}"
