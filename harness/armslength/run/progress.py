"""How a run speaks to whoever started it."""

from typing import Protocol

from armslength.results.trial_records import PartDelivery, TrialRecord
from armslength.run.planning.plan import Plan


class Progress(Protocol):
    """Where a run sends its messages and its progress, and where it asks before spending."""

    def notify(self, message: str) -> None: ...

    def warn(self, message: str) -> None: ...

    def begin(self, stage: str, steps: int) -> None: ...

    def advance(self) -> None: ...

    def trial_ended(self, record: TrialRecord) -> None: ...

    def layer_proved(self, arm: str, parts: list[PartDelivery]) -> None: ...

    def confirm(self, plan: Plan, trials: int) -> bool:
        """Ask before money is spent."""
        ...

    def ask(self, question: str) -> bool:
        """The same, for what is not a trial."""
        ...
