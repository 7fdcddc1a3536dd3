"""Asking about each trial as soon as it is graded, so that one budget covers both in step."""

import asyncio
import secrets
from contextlib import suppress

from armslength.errors import Abort
from armslength.gateway.money import Budget, ledger_line
from armslength.gateway.paid_model import FAILURES_IN_A_ROW, FINAL_ENDINGS, PAID_ENDINGS, PaidModel
from armslength.results.rule_answers import IN_A_REGRADE
from armslength.results.usage import Usage
from armslength.rules.rule_questions import RuleQuestions
from armslength.run.preparation import Preparation
from armslength.run.questions.answerer import Answerer
from armslength.run.questions.open_questions import OpenQuestions
from armslength.run.stored.journal import Journal
from armslength.trial.trial_folder import ANSWERS, TrialFolder
from armslength.workbench.workbench import POLL_S


class RuleAsker:
    """Decides trials' `ask` rules by stored answers, and pays for those that are missing."""

    def __init__(
        self,
        prepared: Preparation,
        model: str | None,
        answerer: Answerer,
        run_budget: Budget,
        journal: Journal,
    ) -> None:
        self._workbench = prepared.workbench
        self._progress = prepared.progress
        self._model = model or ""
        self._journal = journal
        self._prefix = IN_A_REGRADE if answerer.own_budget else ""
        self._paid = None
        if answerer.client:
            budget = answerer.own_budget or run_budget
            self._paid = PaidModel(answerer.client, prepared.study.config, budget)
        self._failures_in_a_row = 0
        self._has_given_up = False

    def answer(self, trial: TrialFolder) -> None:
        """No failure of the model's costs the trial its grade."""
        questions = OpenQuestions(trial, self._workbench.trees, self._model)
        if self._paid:
            for request in questions.requests():
                self._workbench.gateway.wait_for(self._ask(self._paid, request, questions, trial))
        record = trial.record()
        questions.settle(record)
        trial.save(record)

    def close(self) -> None:
        if self._paid:
            self._workbench.gateway.wait_for(self._paid.client.close())

    async def _ask(
        self, paid: PaidModel, request: RuleQuestions, questions: OpenQuestions, trial: TrialFolder
    ) -> None:
        cancel = self._workbench.cancel
        if self._has_given_up or cancel.is_set():
            return
        name = ""

        def account(usage: Usage) -> None:
            trial.answers.requests[name] = usage
            self._journal.add_request(trial.folder / ANSWERS, ledger_line(name, usage))
            trial.save_answers()

        def on_send(pending: Usage) -> None:
            nonlocal name
            name = self._prefix + secrets.token_hex(8)
            account(pending)

        def on_end(usage: Usage, outcome: str | Abort) -> None:
            questions.keep(request.answers_in(outcome))
            account(usage)

        asking = asyncio.create_task(paid.ask(request.for_model, on_send, on_end))
        while not (asking.done() or cancel.is_set()):
            await asyncio.wait([asking], timeout=POLL_S)
        asking.cancel()
        try:
            with suppress(asyncio.CancelledError):
                await asking
            self._failures_in_a_row = 0
        except Abort as failure:
            self._note_failure(failure)

    def _note_failure(self, failure: Abort) -> None:
        if failure.ending in PAID_ENDINGS or self._has_given_up:
            return
        self._failures_in_a_row += 1
        if failure.ending in FINAL_ENDINGS or self._failures_in_a_row >= FAILURES_IN_A_ROW:
            self._has_given_up = True
            self._progress.warn(f"{self._model} is asked no more about rules: {failure}")
        else:
            self._progress.warn(f"{self._model} did not answer about a trial's rules: {failure}")
