"""The parts that we read of a Harbor job's files, as of Harbor 0.26."""

from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from armslength.errors import InputError
from armslength.external.cells import MAX_AMOUNT
from armslength.study.data_files import read_text

Model = TypeVar("Model", bound=BaseModel)


def last_part(path: str) -> str:
    return PureWindowsPath(path).name  # it splits at both kinds of slash


class HarborTaskEntry(BaseModel):
    """The task that a trial was given."""

    name: str | None = None
    path: str = ""
    source: str | None = None

    @property
    def key(self) -> str:
        """What a plan calls it. A result may have another name, from the task's own settings."""
        return self.name or last_part(self.path)


class HarborAgent(BaseModel):
    """The agent that a trial was given."""

    name: str | None = None
    import_path: str | None = None
    model_name: str | None = None
    skills: list[str] = []
    kwargs: dict[str, Any] = {}
    env: dict[str, Any] = {}
    mcp_servers: list[dict[str, Any]] = []


class HarborTrialConfig(BaseModel):
    """A trial's config.json, or its entry in the job's lock.json."""

    task: HarborTaskEntry = HarborTaskEntry()
    agent: HarborAgent = HarborAgent()


class Lock(BaseModel):
    """A job's lock.json, which lists its planned trials."""

    trials: list[HarborTrialConfig] = []


class JobResult(BaseModel):
    """A job's result.json."""

    n_total_trials: int = 0


class Timing(BaseModel):
    """When one phase of a trial started and finished."""

    started_at: datetime | None = None
    finished_at: datetime | None = None

    @property
    def seconds(self) -> float | None:
        if not (self.started_at and self.finished_at):
            return None
        seconds = round(self.finished_at.timestamp() - self.started_at.timestamp(), 6)
        return seconds if seconds >= 0 else None


class HarborUsage(BaseModel):
    """What the agent spent."""

    cost_usd: float | None = Field(default=None, ge=0, le=MAX_AMOUNT)


class HarborVerdict(BaseModel):
    """What the verifier gave."""

    rewards: dict[str, float | None] | None = None


class Failure(BaseModel):
    """The exception that ended a trial or a step."""

    exception_type: str


class HarborStep(BaseModel):
    """The outcome of a trial, or of one of its steps."""

    agent_result: HarborUsage | None = None
    verifier_result: HarborVerdict | None = None
    exception_info: Failure | None = None
    agent_execution: Timing | None = None
    verifier: Timing | None = None


class ModelInfo(BaseModel):
    """The model that a trial ran with."""

    name: str


class AgentInfo(BaseModel):
    """The agent that a trial ran with."""

    name: str | None = None
    model_info: ModelInfo | None = None


class TrialResult(HarborStep):
    """A trial's result.json."""

    schema_version: int = Field(default=1, le=1)
    id: str | None = None
    task_name: str = Field(min_length=1)
    source: str | None = None
    config: HarborTrialConfig = HarborTrialConfig()
    agent_info: AgentInfo = AgentInfo()
    step_results: list[HarborStep] | None = None

    @property
    def rewards(self) -> dict[str, float | None]:
        return (self.verifier_result.rewards if self.verifier_result else None) or {}

    @property
    def agent(self) -> HarborAgent:
        """As configured, which is how a plan knows it too."""
        if self.config.agent.name or self.config.agent.import_path:
            return self.config.agent
        model = self.agent_info.model_info
        found = {"name": self.agent_info.name, "model_name": model.name if model else None}
        return self.config.agent.model_copy(update=found)


def load_harbor_file(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate_json(read_text(path))
    except ValidationError as errors:
        error = errors.errors()[0]
    cause = error["msg"]
    if error["loc"]:
        key = ".".join(map(str, error["loc"]))
        cause = f"{key}: {cause}"
    raise InputError(
        f"{path}: it is not as Harbor 0.26 writes it ({cause}). Name a job's own folder. "
        "If a trial's result is damaged, delete it: it counts as missing."
    )
