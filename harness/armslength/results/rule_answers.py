"""What a model answered about a trial's `ask` rules, and what models cost for a run's rules."""

from typing import Literal, Self

from pydantic import BaseModel, Field

from armslength.results.usage import Usage

# `none`: it was paid for, and was refused or could not be read.
AnswerChoice = Literal["yes", "no", "did_not_come_up", "cannot_tell", "none"]
# `undecided`: asking again would not help. `unanswered`: it might.
AskingOutcome = Literal["agreed", "disagreed", "undecided", "unanswered"]
IN_A_REGRADE = "regrade-"  # starts the name of a request that the run's own budget did not pay for


class RuleAnswer(BaseModel):
    """One answer to one rule's question."""

    choice: AnswerChoice
    reason: str = ""
    step: int | None = Field(default=None, description="As numbered for the model.")


class RuleCosts(BaseModel):
    """What a run paid a model for, beside its trials. No arm's cost has any of it."""

    drafting: Usage = Usage()
    prompts: Usage = Field(
        default=Usage(),
        description="Writing and checking the tasks' prompts.",
        exclude_if=lambda usage: not usage.requests,
    )
    first_requests: Usage = Field(
        default=Usage(),
        description="The tiny requests with which the run tried each model.",
        exclude_if=lambda usage: not usage.requests,
    )
    asking: Usage = Usage()
    regrading: Usage = Field(default=Usage(), description="Asking that had a budget of its own.")

    def __add__(self, other: Self) -> Self:
        return type(self)(**{name: usage + getattr(other, name) for name, usage in self})

    def __bool__(self) -> bool:
        return bool(self.total.requests)

    @property
    def within_budget(self) -> Usage:
        return self.drafting + self.prompts + self.first_requests + self.asking

    @property
    def total(self) -> Usage:
        return self.within_budget + self.regrading


class StoredAnswers(BaseModel):
    """A trial's answers.json. Nothing is ever removed, so nothing is paid for twice."""

    format: Literal[1] = 1
    answers: dict[str, list[RuleAnswer]] = Field(
        default={}, description="By a hash of the question, what the model saw, and the model."
    )
    requests: dict[str, Usage] = {}

    @property
    def costs(self) -> RuleCosts:
        costs = RuleCosts()
        for name, usage in self.requests.items():
            if name.startswith(IN_A_REGRADE):
                costs.regrading += usage
            else:
                costs.asking += usage
        return costs
