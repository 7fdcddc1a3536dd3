"""What a trial has on disk, and so which of its steps are done."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from armslength.agents.agent import Rehearsable
from armslength.errors import Abort
from armslength.results.rule_answers import StoredAnswers
from armslength.results.trial_records import Attempt, GradeRecord, Trial, TrialRecord
from armslength.results.usage import Usage
from armslength.storage import make_folder
from armslength.study.parsing import read_if_whole, write_document
from armslength.trial.attempt_files import read_attempt
from armslength.trial.endings import ENDINGS
from armslength.trial.spec import TrialSpec

RECORD = "record.json"
ANSWERS = "answers.json"
GRADE = "grade.json"  # beside the graders' output


def total_usage(attempts: Iterable[Attempt]) -> Usage:
    return sum((attempt.usage for attempt in attempts), Usage())


def read_answers(folder: Path) -> StoredAnswers:
    return read_if_whole(folder / ANSWERS, StoredAnswers) or StoredAnswers()


class TrialFolder:
    """One trial's stored attempts, grade and record.

    Attempts are only ever added. The grade and the record can be made again from them.
    """

    def __init__(self, spec: TrialSpec, folder: Path, regrade: int) -> None:
        self.spec = spec
        self.folder = folder
        self.regrade = regrade
        self.damage: str | None = None  # why its stored work cannot be graded
        self._awaits_regrade = False
        self.read()

    def read(self) -> None:
        # A record that is missing or half written is made again from the attempts.
        self._stored = read_if_whole(self.folder / RECORD, TrialRecord)
        self.answers = read_answers(self.folder)
        self.attempts: list[Attempt] = []
        while self.next_attempt_folder.exists():
            self.attempts.append(read_attempt(self.next_attempt_folder))

    @property
    def rehearsed(self) -> Rehearsable | None:
        """The agent, if the scripted model is to drive it."""
        treatment = self.spec.attempt.treatment
        if treatment.model is None and isinstance(treatment.program, Rehearsable):
            return treatment.program
        return None

    def attempt_folder(self, number: int) -> Path:
        return self.folder / f"attempt-{number}"

    @property
    def last_folder(self) -> Path:
        return self.attempt_folder(len(self.attempts))

    @property
    def next_attempt_folder(self) -> Path:
        return self.attempt_folder(len(self.attempts) + 1)

    @property
    def output_folder(self) -> Path:
        """Where its graders write."""
        if self.regrade:
            return self.folder / f"regrade-{self.regrade}"
        return self.last_folder

    @contextmanager
    def new_attempt(self) -> Iterator[Path]:
        """Its folder. Whatever is left there counts, however it ends."""
        folder = self.next_attempt_folder
        make_folder(self.folder)
        try:
            yield folder
        finally:
            if folder.exists():
                self.attempts.append(read_attempt(folder))

    @property
    def _last_action(self) -> str | None:
        return ENDINGS[self.attempts[-1].ending].action if self.attempts else None

    @property
    def has_work(self) -> bool:
        """Whether the agent has had its turn, which is never paid for again."""
        return self._last_action == "grade"

    @property
    def is_settled(self) -> bool:
        """Whether its stored record is up to date, and is graded or void."""
        record = self._stored
        if not record or record.status == "error" or self._awaits_regrade:
            return False
        return self.has_work and record.regrade == self.regrade and record.attempts == self.attempts

    @property
    def belongs_in_results(self) -> bool:
        """One that was only interrupted, at no cost, might as well not have started."""
        if any(attempt.ending != "interrupted" for attempt in self.attempts):
            return True
        return self.usage.cost_usd != 0 or bool(self.usage.cut)

    @property
    def usage(self) -> Usage:
        return total_usage(self.attempts)

    @property
    def example_usd(self) -> float:
        """What a trial like it takes of a budget: its last attempt, and questions about that."""
        return self.attempts[-1].usage.charged_usd + self.answers.costs.asking.charged_usd

    def save_answers(self) -> None:
        write_document(self.folder / ANSWERS, self.answers)

    def reduce_caps(self, spent_usd: float) -> None:
        """A trial's retries share its caps."""
        attempt = self.spec.attempt
        reduced = replace(attempt, caps=attempt.caps.after(spent_usd))
        self.spec = replace(self.spec, attempt=reduced)

    def stored_grade(self) -> GradeRecord | None:
        """None unless it is whole, and is of the last attempt."""
        grade = read_if_whole(self.output_folder / GRADE, GradeRecord)
        if grade and grade.attempt == self.attempts[-1]:
            return grade
        return None

    def save_grade(self, grade: GradeRecord) -> None:
        write_document(self.output_folder / GRADE, grade)

    def record(self, abort: Abort | None = None) -> TrialRecord:
        """The stored record if the trial is settled, and else one that says why it is not."""
        if self._stored and self.is_settled:
            return self._stored
        record = self.blank_record()
        if self.damage:
            record.reason = (
                f"its {self.damage}, so it cannot be graded. It is not run again: restore the "
                "file, or exclude the task"
            )
        elif self.has_work:
            record.reason = "the agent's work is stored, but not graded yet"
            if abort:
                record.reason += f": {abort}"
        else:
            record.reason = str(abort) if abort else self.attempts[-1].reason
            if self._last_action == "void":
                record.status = "void"
                record.delivery = "missing"
        return record

    def blank_record(self) -> TrialRecord:
        """With what the attempts cost, and no grade."""
        usage = self.usage
        last = self.attempts[-1] if self.attempts else Attempt()
        return TrialRecord(
            task=self.spec.task.name,
            arm=self.spec.arm.name,
            repeat=self.spec.repeat,
            suite=self.spec.task.config.suite,
            rehearsal=bool(self.rehearsed),
            status="error",
            public_pass=None,
            oracle_pass=None,
            seconds=last.seconds,
            cost_usd=usage.cost_usd,
            retry_cost_usd=total_usage(self.attempts[:-1]).cost_usd,
            cold_cost_usd=last.cold_cost_usd,
            spending=last.spending,
            tokens=last.usage.tokens,
            models=last.models,
            miscounts=last.miscounts,
            metering=usage.metering,
            reused=last.reused,
            attempts=list(self.attempts),
            regrade=self.regrade,
            earlier=self._earlier_grades(),
        )

    def _earlier_grades(self) -> list[Trial]:
        stored = self._stored
        if not stored:
            return []
        earlier = list(stored.earlier)
        if self.has_work and stored.status != "error" and stored.regrade < self.regrade:
            earlier.append(Trial.model_validate(stored.model_dump()))
        return earlier

    def begin_regrade(self, number: int, keeps_grade: bool) -> None:
        self.regrade = number
        # A manifest restored from a copy may give a number again, whose files are then outdated.
        self._awaits_regrade = True
        (self.output_folder / GRADE).unlink(missing_ok=True)
        if keeps_grade and self._stored:
            self.save(self._stored.model_copy(update={"regrade": number}))

    def save(self, record: TrialRecord) -> None:
        write_document(self.folder / RECORD, record)
        self._stored = record
        self._awaits_regrade = False
