"""Where a difference in cost or time comes from. Every reader computes it again."""

from typing import Literal

from pydantic import BaseModel, Field

# Of cost: the layer's `text`, `turns`, the model's `output` and the tools' `results`.
# Of time: `commands`, and waiting for the `model`.
# What is left is the `rest`, or is `unrecorded` in a run that did not measure its parts.
Source = Literal["text", "turns", "output", "results", "commands", "model", "rest", "unrecorded"]


class DifferencePart(BaseModel):
    """One source's part of a difference."""

    source: Source
    amount: float = Field(description="Dollars or seconds a trial. A saving is below 0.")
    turns: float | None = Field(default=None, description="How many more, if they go with it.")
    commands: list[str] = Field(default=[], description="Those that it is in, or mostly after.")


class Breakdown(BaseModel):
    """A difference that is beyond chance, in parts that add up to it, on the same trials."""

    arm: str
    control: str
    outcome: Literal["cost", "seconds"]
    control_mean: float = Field(description="Dollars or seconds a trial: the mean over tasks.")
    parts: list[DifferencePart]

    @property
    def difference(self) -> float:
        return sum(part.amount for part in self.parts)
