"""A trial's steps, for a rule that is unknown where they do not show enough."""

import math
from collections.abc import Iterable, Sequence

from armslength.activity.moments import CommandRun, runs_in
from armslength.activity.step import Step
from armslength.activity.trial_activity import Activity
from armslength.rules.findings import Undecidable, quoted
from armslength.shell.script_parser import first_words_of


def steps_of(activity: Activity) -> list[Step]:
    """Those that were not refused."""
    if activity.steps is None:
        raise Undecidable("No recorded request shows the agent's steps.")
    return [step for step in activity.steps if step.result != "refused"]


def require_clear(activity: Activity, first: int = 1, last: float = math.inf) -> None:
    """Before concluding that something did not happen in these steps."""
    for step in steps_of(activity):
        if step.is_unclear and first <= step.number <= last:
            raise Undecidable("One of its steps does not show all that it did.", step.number)


def runs_of(commands: Sequence[str], activity: Activity) -> list[CommandRun]:
    """Those that it surely tried."""
    return [run for run in possible_runs_of(commands, activity) if not run.command.is_doubtful]


def require_sure(runs: Iterable[CommandRun]) -> None:
    """Of runs that would change the answer."""
    for run in runs:
        if run.command.is_doubtful:
            command = quoted(" ".join(run.command.words))
            reason = f"Its script failed, and may have stopped before {command}."
            raise Undecidable(reason, run.moment.step)


def require_never_ran(commands: Sequence[str], activity: Activity) -> None:
    """Where no run is sure."""
    require_clear(activity)
    require_sure(possible_runs_of(commands, activity))


def possible_runs_of(commands: Sequence[str], activity: Activity) -> list[CommandRun]:
    wanted = [first_words_of(command) for command in commands]
    runs = runs_in(steps_of(activity))
    return [run for run in runs if any(map(run.command.starts_with, wanted))]
