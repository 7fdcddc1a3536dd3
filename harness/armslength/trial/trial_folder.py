"""What a trial has on disk, and how far that shows it to have come."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from armslength.agents import AGENTS
from armslength.agents.agent import Rehearsable
from armslength.errors import Abort
from armslength.gateway.money import read_ledger
from armslength.results.records import Attempt, Trial, TrialRecord
from armslength.results.usage import Usage
from armslength.storage import make_folder
from armslength.study.parsing import read_if_whole, write_document
from armslength.trial.endings import ENDINGS
from armslength.trial.spec import TrialSpec

RECORD = "record.json"
# In an attempt's folder:
ATTEMPT = "attempt.json"
RECOVERED = "recovered.json"  # what could be pieced together of a lost attempt.json
PROMPT = "prompt.md"
ADVICE = "preflight.txt"
PREFLIGHT_ERRORS = "preflight-stderr.txt"
PREFLIGHT_CHANGES = "preflight.tar"
TRANSCRIPT = "transcript.jsonl"
AGENT_ERRORS = "agent-stderr.txt"
CHANGES = "changes.tar"
PATCH = "patch.diff"


def read_attempt(folder: Path) -> Attempt:
    """One that left no account of itself was interrupted, and its ledger has what it cost."""
    for name in (ATTEMPT, RECOVERED):
        if attempt := read_if_whole(folder / name, Attempt):
            return attempt
    return Attempt(reason="it was interrupted", usage=read_ledger(folder))


class TrialFolder:
    """Attempts are only ever added, and the record is made from them."""

    def __init__(self, spec: TrialSpec, folder: Path, regrade: int) -> None:
        self.spec, self.folder, self.regrade = spec, folder, regrade
        agent = AGENTS[spec.agent.kind]
        self.rehearsed = agent if spec.model is None and isinstance(agent, Rehearsable) else None
        self.damage: str | None = None  # why its stored work cannot be graded
        self._awaits_regrade = False
        self.read()

    def read(self) -> None:
        # One that is missing or half written is made again from its attempts.
        self._stored = read_if_whole(self.folder / RECORD, TrialRecord)
        self.attempts: list[Attempt] = []
        while self.attempt_folder(len(self.attempts) + 1).exists():
            self.attempts.append(read_attempt(self.attempt_folder(len(self.attempts) + 1)))

    def attempt_folder(self, number: int) -> Path:
        return self.folder / f"attempt-{number}"

    @property
    def next_attempt_folder(self) -> Path:
        return self.attempt_folder(len(self.attempts) + 1)

    @contextmanager
    def new_attempt(self) -> Iterator[Path]:
        """Its folder. Whatever is left there counts, however it ends."""
        folder = self.attempt_folder(len(self.attempts) + 1)
        make_folder(self.folder)
        try:
            yield folder
        finally:
            if folder.exists():
                self.attempts.append(read_attempt(folder))

    @property
    def last_folder(self) -> Path:
        return self.attempt_folder(len(self.attempts))

    @property
    def output_folder(self) -> Path:
        """Where its graders write."""
        return self.folder / f"regrade-{self.regrade}" if self.regrade else self.last_folder

    @property
    def has_work(self) -> bool:
        """Whether the agent has had its turn, which is never paid for again."""
        return bool(self.attempts) and ENDINGS[self.attempts[-1].ending].action == "grade"

    @property
    def is_settled(self) -> bool:
        """Whether its stored record is a verdict, and is up to date."""
        record = self._stored
        if not record or record.status == "error" or self._awaits_regrade:
            return False
        return self.has_work and record.regrade == self.regrade and record.attempts == self.attempts

    @property
    def is_worth_listing(self) -> bool:
        """One that was only interrupted, at no cost, might as well not have started."""
        if any(attempt.ending != "interrupted" for attempt in self.attempts):
            return True
        return self.usage.cost_usd != 0 or bool(self.usage.cut)

    def reduce_caps(self, spent_usd: float) -> None:
        """A trial's retries share its caps."""
        self.spec = replace(self.spec, caps=self.spec.caps.after(spent_usd))

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for attempt in self.attempts), Usage())

    def record(self, abort: Abort | None = None) -> TrialRecord:
        """The verdict if there is one, and else why there is none."""
        if self._stored and self.is_settled:
            return self._stored
        record = self.blank_record()
        if self.damage:
            record.reason = (
                f"its {self.damage}, so it cannot be graded. It is not run again: restore the "
                "file, or exclude the task"
            )
        elif self.has_work:
            record.reason = f"its tree is stored and not graded{f': {abort}' if abort else ''}"
        else:
            record.reason = str(abort) if abort else self.attempts[-1].reason
            if self.attempts and ENDINGS[self.attempts[-1].ending].action == "void":
                record.status, record.delivery = "void", "missing"
        return record

    def blank_record(self) -> TrialRecord:
        spec, usage, stored = self.spec, self.usage, self._stored
        last = self.attempts[-1] if self.attempts else Attempt()
        earlier = list(stored.earlier) if stored else []
        if stored and self.has_work and stored.status != "error" and stored.regrade < self.regrade:
            earlier.append(Trial.model_validate(stored.model_dump()))
        return TrialRecord(
            task=spec.task.name,
            arm=spec.arm.name,
            repeat=spec.repeat,
            suite=spec.task.config.suite,
            rehearsal=bool(self.rehearsed),
            status="error",
            public_pass=None,
            oracle_pass=None,
            seconds=last.seconds,
            cost_usd=usage.cost_usd,
            retry_cost_usd=sum((a.usage for a in self.attempts[:-1]), Usage()).cost_usd,
            cold_cost_usd=last.cold_cost_usd,
            tokens=last.usage.tokens,
            models=last.models,
            metering=usage.metering,
            attempts=list(self.attempts),
            regrade=self.regrade,
            earlier=earlier,
        )

    def begin_regrade(self, number: int, keeps_verdict: bool) -> None:
        self.regrade = number
        self._awaits_regrade = True  # even if a record of this number is left from a lost manifest
        if keeps_verdict and self._stored:
            self.save(self._stored.model_copy(update={"regrade": number}))

    def save(self, record: TrialRecord) -> None:
        write_document(self.folder / RECORD, record)
        self._stored = record
        self._awaits_regrade = False
