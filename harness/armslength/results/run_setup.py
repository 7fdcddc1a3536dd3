"""What a run's trials ran with: the agents, the models, the sandbox and the limits."""

from collections.abc import Iterable

from pydantic import BaseModel, Field

from armslength.study.config import AgentKind, Limits, is_empty


class SolverSetup(BaseModel):
    """The agent and the model that did one arm's work."""

    agent: AgentKind
    agent_build: str | None = Field(description="Null for a command agent.")
    agent_sha256: str | None = Field(description="Of the package that the build came from.")
    model: str | None = Field(description="In a rehearsal, the one that a real run would use.")

    @property
    def program(self) -> str:
        return self.agent_build or "a command agent"


class Setup(BaseModel):
    """Everything that all arms of a run shared, and the exceptions in `arms`."""

    armslength: str = Field(description="The harness's version.")
    agent: AgentKind
    agent_build: str | None = Field(description="Null for a command agent.")
    agent_sha256: str | None = Field(description="Of the package that the build came from.")
    model: str | None = Field(description="Null where no model was named.")
    sandbox: str
    engine: str
    architecture: str
    images: dict[str, str] = Field(
        description="By task: an image's id or tag, or bubblewrap's toolchain."
    )
    limits: Limits
    seed: int
    arms: dict[str, SolverSetup] = Field(
        default={}, exclude_if=is_empty, description="Those with another agent or model."
    )
    agent_args: list[str] = Field(
        default=[], exclude_if=is_empty, description="Those that only `agent` got, in some arms."
    )

    @property
    def usual_solver(self) -> SolverSetup:
        """That of the arms that name no other."""
        return SolverSetup(**self.model_dump(include=set(SolverSetup.model_fields)))

    def solver(self, arm: str) -> SolverSetup:
        return self.arms.get(arm) or self.usual_solver

    def solvers(self, arms: Iterable[str]) -> list[SolverSetup]:
        """Each that one of these arms had, once."""
        distinct: list[SolverSetup] = []
        for solver in map(self.solver, arms):
            if solver not in distinct:
                distinct.append(solver)
        return distinct or [self.usual_solver]
