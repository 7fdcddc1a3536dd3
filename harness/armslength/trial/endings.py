"""Each way that an attempt can end, and what follows from it.

What the agent causes is graded. What it does not cause is never a score.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class EndingPolicy:
    """What a run does with an attempt that ended in one way.

    grade: the agent had its turn, so its work is graded.
    retry: start the trial again, a few times at most.
    pause: wait until a subscription can be used again. With an API key, stop.
    skip: leave the trial without a grade, and go on with the others.
    void: the layer did not arrive, so the trial tested nothing.
    stop: start no more trials.
    """

    action: Literal["grade", "retry", "pause", "skip", "void", "stop"]
    advice: str = ""


ENDINGS = {
    "exited": EndingPolicy("grade"),
    "lingered": EndingPolicy("grade"),  # it reported its result, and then did not exit
    "stopped": EndingPolicy("grade"),  # a search's author, whose part is over
    "timeout": EndingPolicy("grade"),
    "turn_limit": EndingPolicy("grade"),
    "cost_limit": EndingPolicy("grade"),
    "request_limit": EndingPolicy("grade"),
    "output_limit": EndingPolicy("grade"),
    "memory_limit": EndingPolicy("grade"),
    "disk_limit": EndingPolicy("grade"),
    "tree_limit": EndingPolicy("grade"),
    "refusal": EndingPolicy("grade"),  # the provider's safety systems blocked the agent's work
    "outage": EndingPolicy("retry"),
    "queued": EndingPolicy("retry"),  # the agent gave up on a request that waited for the budget
    "suspended": EndingPolicy("retry"),  # the machine or the harness stood still
    "engine": EndingPolicy("retry"),
    "usage_limit": EndingPolicy("pause"),
    "no_start": EndingPolicy("skip"),
    "budget_share": EndingPolicy("skip"),  # the other trials need the rest of the budget
    "no_verdict": EndingPolicy("skip"),  # its judge failed
    "no_layer": EndingPolicy("void"),
    "refused_key": EndingPolicy("stop", "Check the key, its credit and the model's name"),
    "certificate": EndingPolicy("stop"),  # the upstream's is not trusted
    "no_model": EndingPolicy("stop"),  # a proxy lacks a subagent's
    "unpriced": EndingPolicy("stop"),
    "budget": EndingPolicy("stop", "Raise --budget to go on"),
    "disk_full": EndingPolicy("stop", "Free some space"),
    "interrupted": EndingPolicy("stop"),
}
UNFLAGGED = ("exited", "lingered")  # the agent ended by itself
