"""steps.jsonl: what an agent did in a trial, one step on each line."""

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, FiniteFloat

STEPS = "steps.jsonl"  # in a trial's folder for the graders' output
MAX_BYTES_READ = 16_000_000

# `refused`: a hook, a permission or the tool stopped it before it ran.
StepResult = Literal["succeeded", "failed", "refused", "unknown"]


class StoredStep(BaseModel):
    """A tool call of the agent or of a subagent. Long texts and lists are cut short."""

    number: int = Field(description="From 1. A rule's finding names it.")
    turn: int = Field(description="Which of the model's answers asked for it, from 1.")
    tool: str
    text: str = Field(description="The script, the path or the arguments.")
    result: StepResult
    output: str = Field(default="", description="Its start and its end.")
    programs: list[str] = Field(default=[], description="Those that it ran.")
    read: list[str] = Field(default=[], description="From the project's root, or absolute.")
    edited: list[str] = Field(default=[], description="From the project's root, or absolute.")
    seconds: FiniteFloat | None = Field(default=None, description="Null if it is not known.")
    by_subagent: bool = False
    is_unclear: bool = Field(default=False, description="It may have done more than is listed.")


def read_stored_steps(folder: Path) -> list[StoredStep] | None:
    """None if none are stored. A damaged line is left out, and so is the end of a huge file."""
    path = folder / STEPS
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):
            return None
        with path.open("rb") as file:
            content = file.read(MAX_BYTES_READ)
    except (OSError, ValueError):  # a name from a results file may be no path at all
        return None
    steps = []
    for line in content.split(b"\n"):
        with suppress(ValueError):
            steps.append(StoredStep.model_validate_json(line))
    return steps
