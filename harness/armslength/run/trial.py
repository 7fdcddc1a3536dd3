"""One trial, from its spec to its record. It goes on from whatever its folder holds."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from armslength.agents import AGENTS
from armslength.agents.base import Rehearsable
from armslength.errors import Setback
from armslength.gateway.channel import Terms
from armslength.gateway.scripted import ScriptedModel
from armslength.gateway.wire import json_object
from armslength.run.assessment import Assessment
from armslength.run.attempt import FAULTS, AttemptRunner, TrialSpec, read_attempt
from armslength.run.endings import ENDINGS
from armslength.run.rehearsal import write_script
from armslength.run.workbench import Workbench
from armslength.storage import write_atomically
from armslength.study.parsing import parse_json
from armslength.study.records import Attempt, Trial, TrialRecord
from armslength.study.usage import Usage

RECORD = "record.json"


class TrialFolder:
    """Attempts are only ever added, and the record is made from them."""

    def __init__(self, spec: TrialSpec, folder: Path, regrade: int) -> None:
        self.spec, self.folder, self.regrade = spec, folder, regrade
        agent = AGENTS[spec.agent.kind]
        self._rehearsed = agent if spec.model is None and isinstance(agent, Rehearsable) else None
        self.read()

    def read(self) -> None:
        path = self.folder / RECORD
        # One that is missing or half written is made again from its attempts.
        content = path.read_bytes() if path.exists() else b""
        self._stored = parse_json(str(path), content, TrialRecord) if json_object(content) else None
        self.attempts: list[Attempt] = []
        while self.attempt_folder(len(self.attempts) + 1).exists():
            self.attempts.append(read_attempt(self.attempt_folder(len(self.attempts) + 1)))

    def attempt_folder(self, number: int) -> Path:
        return self.folder / f"attempt-{number}"

    @property
    def output_folder(self) -> Path:
        """Where its graders write."""
        last = self.attempt_folder(len(self.attempts))
        return self.folder / f"regrade-{self.regrade}" if self.regrade else last

    @property
    def has_work(self) -> bool:
        """Whether the agent has had its turn, which is never paid for again."""
        return bool(self.attempts) and ENDINGS[self.attempts[-1].ending].action == "grade"

    @property
    def is_settled(self) -> bool:
        record = self._stored
        is_current = record and (record.regrade, record.attempts) == (self.regrade, self.attempts)
        return bool(record and is_current and self.has_work and record.status != "error")

    @property
    def usage(self) -> Usage:
        return sum((attempt.usage for attempt in self.attempts), Usage())

    def record(self, setback: Setback | None = None) -> TrialRecord:
        """The verdict if there is one, and else why there is none."""
        if self._stored and self.is_settled:
            return self._stored
        record = self._blank_record()
        if self.has_work:
            record.reason = f"its tree is stored and not graded{f': {setback}' if setback else ''}"
        else:
            record.reason = str(setback) if setback else self.attempts[-1].reason
            if self.attempts and ENDINGS[self.attempts[-1].ending].action == "void":
                record.status, record.delivery = "void", "missing"
        return record

    def _blank_record(self) -> TrialRecord:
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
            rehearsal=bool(self._rehearsed),
            status="error",
            public_pass=None,
            oracle_pass=None,
            seconds=last.seconds,
            cost_usd=usage.cost_usd,
            retry_cost_usd=sum((a.usage for a in self.attempts[:-1]), Usage()).cost_usd,
            tokens=last.usage.tokens,
            metering=usage.metering,
            attempts=list(self.attempts),
            regrade=self.regrade,
            earlier=earlier,
        )

    def advance(
        self, bench: Workbench, terms: Terms, acted: Callable[[], None] = lambda: None
    ) -> Setback | None:
        """Try once for a verdict. The setback is what stood in its way."""
        try:
            if not self.has_work:
                self._act(bench, terms)
                acted()
            last, folder = self.attempts[-1], self.attempt_folder(len(self.attempts))
            if not self.has_work:
                return Setback(last.ending, last.reason or "", last.retry_at)
            record = self._blank_record()
            self.output_folder.mkdir(exist_ok=True)
            Assessment(self.spec, bench, last, folder).complete(record, self.output_folder)
            self.save(record)
        except FAULTS as error:
            return Setback.of(error)
        return None

    def _act(self, bench: Workbench, terms: Terms) -> None:
        spec, model = self.spec, self.spec.model
        if agent := self._rehearsed:
            script = write_script(agent, spec.task, spec.arm, spec.repeat, bench.trees)
            terms, model = replace(terms, upstream=ScriptedModel(script)), agent.rehearsal_model
        folder = self.attempt_folder(len(self.attempts) + 1)
        try:
            AttemptRunner(spec, bench, terms, folder).run(model)
        finally:
            self.attempts += [read_attempt(folder)] if folder.exists() else []

    def save(self, record: TrialRecord) -> None:
        write_atomically(self.folder / RECORD, record.model_dump_json(indent=2) + "\n")
        self._stored = record
