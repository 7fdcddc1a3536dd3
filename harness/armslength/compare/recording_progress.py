"""Progress whose warnings can be given again, when the work that caused them is not redone."""

from armslength.results.trial_records import PartDelivery, TrialRecord
from armslength.run.planning.plan import Plan
from armslength.run.progress import Progress


class RecordingProgress:
    """It passes everything on, and keeps the warnings."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self.warnings: list[str] = []

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        self._progress.warn(message)

    def notify(self, message: str) -> None:
        self._progress.notify(message)

    def begin(self, stage: str, steps: int) -> None:
        self._progress.begin(stage, steps)

    def advance(self) -> None:
        self._progress.advance()

    def trial_ended(self, record: TrialRecord) -> None:
        self._progress.trial_ended(record)

    def layer_proved(self, arm: str, parts: list[PartDelivery]) -> None:
        self._progress.layer_proved(arm, parts)

    def confirm(self, plan: Plan, trials: int) -> bool:
        return self._progress.confirm(plan, trials)

    def ask(self, question: str) -> bool:
        return self._progress.ask(question)
