"""The free `compare` mines only the first few tasks, so that it answers in minutes."""

from dataclasses import replace

from armslength.compare.repository_setup import CompareOptions
from armslength.mining.history import History
from armslength.mining.mining_options import USUAL_LIMIT, MiningOptions
from armslength.mining.pins import find_pins

FIRST_TASKS = 5
SHORT_HISTORY = 100  # commits. Whether such a one has enough tasks at all is worth the wait


def with_first_tasks_only(options: CompareOptions, history: History) -> CompareOptions:
    mining = options.mining
    if mining.limit or mining.pins or find_pins(history) or history.is_shorter_than(SHORT_HISTORY):
        return options
    return replace(options, mining=replace(mining, usual_limit=FIRST_TASKS))


def tasks_still_to_mine(mining: MiningOptions, mined: int) -> int:
    """By a paid run with the same flags, at most."""
    if mining.limit or mining.usual_limit != FIRST_TASKS or mined < FIRST_TASKS:
        return 0
    return USUAL_LIMIT - mined


def describe_still_to_mine(mined: int, to_mine: int) -> str:
    return (
        f"This free run mined only the first {mined} tasks. A real run first mines up to {to_mine} "
        f"more, and these figures assume that it finds them. --limit {mined + to_mine} mines them "
        "now, for free."
    )
