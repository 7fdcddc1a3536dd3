"""What a search stores, and what its results say of it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from armslength.study.config import AgentConfig, AgentKind


class SearchAttempt(BaseModel):
    """One candidate layer, on the development tasks. Number 0 is the starting layer."""

    attempt: int
    status: Literal["running", "scored", "refused", "incomplete"] = "running"
    score: float | None = Field(default=None, description="In points. It is optimistic.")
    cost_usd: float = 0
    seconds: float = 0
    note: str = Field(default="", description="The author's own words.")
    reason: str | None = Field(default=None, description="Why it has no score.")
    diff: str = Field(default="", description="From the starting layer. Empty if refused.")
    layer: str = Field(default="", description="Its hash.")


class Search(BaseModel):
    """The settings and the outcome of a search for a better layer."""

    start: str = Field(description="The arm that it started from.")
    development: list[str]
    held_out: list[str]
    seed: int
    author: AgentKind
    author_model: str | None
    budget_usd: float | None
    deadline: datetime
    patience: int
    baseline: SearchAttempt = SearchAttempt(attempt=0)
    author_cost_usd: float = 0
    first_requests_usd: float = Field(
        default=0,
        exclude_if=lambda dollars: not dollars,
        description="The part of that which went on trying the author's model.",
    )
    chosen: int | None = Field(default=None, description="The attempt that was evaluated.")
    was_submitted: bool = Field(default=False, description="If not, it is the best one.")
    seen_before: list[str] = Field(default=[], description="Searches that tuned on held-out tasks.")


class SearchState(BaseModel):
    """A search's search.json: all that resuming it needs beside its runs."""

    format: Literal[1] = 1
    search: Search
    attempts: list[SearchAttempt] = []
    author: AgentConfig
    agent: AgentKind | None
    model: str | None
    repeats: int
    sandbox: str
    image: str | None
