"""The answers that a draft of rules rests on."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from armslength.errors import Abort
from armslength.gateway.paid_model import PAID_ENDINGS, PaidModel
from armslength.gateway.wire.wire_values import ModelQuestion
from armslength.results.rule_answers import RuleAnswer
from armslength.results.rule_records import RuleFinding
from armslength.results.usage import Usage
from armslength.rules.rule_questions import ASKINGS, RuleQuestions, conclude
from armslength.rules.work_view import WorkView
from armslength.storage import write_atomically


class KeptAnswers:
    """Each answer that drafting pays for is kept in a file, so none is paid for twice."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.usage = Usage()

    def file_for(self, *identity: object) -> Path:
        return self._folder / f"answer-{short_hash(identity)}.txt"

    def once(
        self,
        file: Path,
        paid: PaidModel,
        question: ModelQuestion,
        read: Callable[[str | Abort], str],
    ) -> str:
        """What `read` makes of the answer. It raises Abort after a failure that may pass."""

        def on_end(usage: Usage, outcome: str | Abort) -> None:
            self.usage += usage
            if isinstance(outcome, str) or outcome.ending in PAID_ENDINGS:
                write_atomically(file, [read(outcome).encode(errors="replace")])

        if not file.exists():
            try:
                paid.ask_and_wait(question, on_end)
            except Abort as failure:
                if failure.ending not in PAID_ENDINGS:
                    raise
        return file.read_text("utf-8", "replace")

    def about_example(self, paid: PaidModel, asked: str, view: WorkView) -> RuleFinding:
        """As a trial is asked about."""
        request = RuleQuestions([asked], view)

        def read(outcome: str | Abort) -> str:
            return request.answers_in(outcome)[asked].model_dump_json()

        answers = []
        for asking in range(ASKINGS):
            file = self.file_for(paid.client.model, asked, view.text, asking)
            try:
                answer = self.once(file, paid, request.for_model, read)
            except Abort as failure:
                return RuleFinding(state="unknown", reason=f"The model did not answer: {failure}")
            answers.append(RuleAnswer.model_validate_json(answer))
        return conclude(answers, view)[0]


def short_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
