"""What a metric may look at while a trial is being recorded."""

from collections.abc import Sequence
from dataclasses import dataclass

from armslength.activity.trial_activity import Activity
from armslength.results.trial_records import Trial
from armslength.results.usage import Usage
from armslength.study.config import TaskConfig
from armslength.trees import Tree


@dataclass(frozen=True)
class TrialEvidence:
    """What the agent did in a trial's last attempt."""

    trial: Trial  # with its grade, checks and flags
    before: Tree  # the files as the agent found them
    after: Tree | None  # as it left them, or None if they were too large to keep
    changed_paths: Sequence[str] | None  # without receipts, and files that the project ignores
    usage: Usage  # its requests to the model
    activity: Activity  # its steps, and its changes line by line
    task: TaskConfig
    layer_paths: frozenset[str]  # the files that only layers bring. Those in HOME start with ~/
