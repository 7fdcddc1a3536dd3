"""Each way that an attempt can end, and what follows from it.

What the agent causes is graded. What it does not cause is never a score.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Rule:
    action: Literal["grade", "retry", "pause", "skip", "void", "stop"]
    advice: str = ""


ENDINGS = {
    "exited": Rule("grade"),
    "lingered": Rule("grade"),  # it reported its result, and then did not exit
    "stopped": Rule("grade"),  # a search's author, whose part is over
    "timeout": Rule("grade"),
    "turn_limit": Rule("grade"),
    "cost_limit": Rule("grade"),
    "request_limit": Rule("grade"),
    "output_limit": Rule("grade"),
    "memory_limit": Rule("grade"),
    "disk_limit": Rule("grade"),
    "tree_limit": Rule("grade"),
    "refusal": Rule("grade"),  # the provider's safety systems blocked the agent's work
    "outage": Rule("retry"),
    "queued": Rule("retry"),  # the agent gave up on a request that waited for the budget
    "suspended": Rule("retry"),  # the machine or the harness stood still
    "engine": Rule("retry"),
    "usage_limit": Rule("pause"),
    "no_start": Rule("skip"),
    "budget_share": Rule("skip"),  # the budget is too small for it, and the others need the rest
    "no_verdict": Rule("skip"),  # its judge failed
    "no_layer": Rule("void"),
    "refused_key": Rule("stop", "Check the key, its credit and the model's name"),
    "unpriced": Rule("stop"),
    "budget": Rule("stop", "Raise --budget to go on"),
    "disk_full": Rule("stop", "Free some space"),
    "interrupted": Rule("stop"),
}
UNFLAGGED = ("exited", "lingered")
