"""What was settled before a run's first trial."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from armslength.study.config import AgentConfig, Analysis, Limits, Weights, is_empty
from armslength.study.model import Arm, Task, TreeHash, TreeStore, bare_arm

Ending = Literal["verdict", "futility", "last_look"]


def _digest(*values: object) -> str:
    def plain(value: BaseModel | datetime) -> object:
        if isinstance(value, datetime):
            return value.isoformat()
        # Without defaults, so that a release that adds a key changes no hash.
        return value.model_dump(exclude_defaults=True)

    return hashlib.sha256(json.dumps(values, default=plain, sort_keys=True).encode()).hexdigest()


def _layer_digest(arm: Arm) -> str:
    return _digest(
        *(arm.invoke, arm.preamble, arm.preflight, arm.receipts, arm.files, arm.home, arm.setup),
        *sorted(arm.by_task.items()),
    )


class Hashes(BaseModel):
    """SHA-256 of what an agent meets and a grade rests on. Names and descriptions are not in it."""

    agent: str = ""
    arms: dict[str, str] = {}
    tasks: dict[str, str] = {}
    solvers: dict[str, str] = Field(
        default={}, exclude_if=is_empty, description="By arm: its own agent and model, if any."
    )

    @classmethod
    def of(
        cls, agent: AgentConfig, files: TreeHash, arms: Sequence[Arm], tasks: Iterable[Task]
    ) -> Self:
        return cls(
            agent=_digest(agent, files),
            arms={arm.name: _layer_digest(arm) for arm in arms},
            tasks={
                t.name: _digest(
                    *(t.config, t.issue, t.base, t.service_files, t.oracle, t.solution),
                    *filter(None, [t.image_files, t.installed]),
                )
                for t in tasks
            },
            solvers={a.name: _digest(a.agent, a.model) for a in arms if a.agent or a.model},
        )

    def is_bare(self, arm: str) -> bool:
        """Whether the arm has no layer at all."""
        return self.arms.get(arm) == _layer_digest(bare_arm(TreeStore()))


class Preregistration(BaseModel):
    """The plan of a study, as it was frozen before any trial."""

    registered: datetime
    control: str
    repeats: int
    analysis: Analysis
    weights: Weights
    limits: Limits = Limits()
    hashes: Hashes = Field(description="Its keys are the registered arms and tasks.")
    sampled_from: int | None = Field(default=None, description="If the tasks are a seeded subset.")
    seed: int | None = None
    until_decided: bool = False


class EarlierRun(BaseModel):
    """A run, not a rehearsal, that had already tried some of these tasks."""

    run: str
    started: datetime | None
    tasks: int = Field(description="How many of these tasks it had.")
    edited: list[str] = Field(description="The arms whose layer has been edited since.")


class Looks(BaseModel):
    """The plan of a run that may stop early, and how far it came."""

    tasks: list[int] = Field(description="How many tasks have run at each look.")
    reached: int = Field(default=1, ge=1)
    ended: Ending | None = None


class Focus(BaseModel):
    """The further repeats that a run gives to the tasks whose outcomes vary."""

    repeats: int | None = Field(default=None, description="As --repeat gave them.")
    rounds_left: int = Field(ge=0, description="At most. Each is one task once in every arm.")
    rounds: list[tuple[str, int]] = Field(default=[], description="Task and repeat of each so far.")


class RunEntry(BaseModel):
    """One of the runs behind a results document."""

    run: str
    started: datetime | None = None
    frozen: bool = False
    trials: int = 0
    graded: int = 0
    cost_usd: float | None = None
    notional: bool = False
