"""Asking a model to judge pairs. Each answer is saved as it comes, with its cost."""

import asyncio
from collections.abc import Iterator
from itertools import islice

from armslength.errors import Abort, InputError
from armslength.gateway.asking import DirectClient
from armslength.gateway.money import Budget
from armslength.gateway.paid_model import FAILURES_IN_A_ROW, FINAL_ENDINGS, PaidModel
from armslength.gateway.wire.wire_values import PDF
from armslength.judging.judge_question import JudgeQuestion, JudgeVerdict, Order
from armslength.judging.judges_folder import JudgesFolder
from armslength.judging.model_view import ATTACHABLE_TYPES
from armslength.judging.spending import keep_second_record, spent_before
from armslength.report.live_progress import TerminalProgress
from armslength.report.numbers import dollars
from armslength.results.judgements import Pair, Vote
from armslength.results.usage import Usage
from armslength.study.config import StudyConfig

PairInOrder = tuple[Pair, Order]


class ModelJudge:
    """Sends a model its questions within a budget, and records its votes under the name `judge`."""

    def __init__(
        self,
        folder: JudgesFolder,
        judge: str,
        model: str,
        config: StudyConfig,
        budget_usd: float | None,
        progress: TerminalProgress,
    ) -> None:
        self.stopped: str | None = None  # why it sends no more questions
        self._folder = folder
        self._judge = judge
        self._model = model
        self._budget_usd = budget_usd
        self._progress = progress
        self._client = DirectClient(model)
        self._attachable_types = ATTACHABLE_TYPES
        if not self._client.takes_pdf:
            self._attachable_types -= {PDF}
        self._budget = Budget(budget_usd)
        self._paid = PaidModel(self._client, config, self._budget)
        self._settled = spent_before(folder, judge, self._usual_cost_of_any)
        self._budget.charge(self._settled.charged_usd)
        # These are saved too, in case this process is killed.
        self._in_flight: dict[JudgeQuestion, Usage] = {}
        self._failures_in_a_row = 0
        self._key_was_refused = False

    def _usual_cost(self, todo: list[PairInOrder]) -> float | None:
        """Of one of these questions, on average. None if the model has no price."""
        total_bytes = 0
        for pair, order in todo:
            question = JudgeQuestion(self._folder, pair, order, self._attachable_types)
            total_bytes += question.for_model.size
        return self._paid.usual_cost(total_bytes // len(todo))

    def _usual_cost_of_any(self) -> float:
        return self._usual_cost([(pair, "AB") for pair in self._folder.index.pairs]) or 0

    def confirm(self, todo: list[PairInOrder]) -> bool:
        """Say what these questions would cost, and ask whether to send them."""
        self._paid.require_price()
        cost_of_one = self._usual_cost(todo)
        if cost_of_one is None:
            estimate = None
            remedy = f'Add [prices."{self._model}"] to study.toml, in dollars for a million tokens.'
            self._progress.warn(f"{self._model} has no price, so costs will be unknown. {remedy}")
        else:
            estimate = cost_of_one * len(todo)
        if self._folder.index.rehearsal:
            self._progress.warn("These outputs come from a rehearsal. No real model made them.")

        budget = f"a budget of ${self._budget_usd:g}" if self._budget_usd else "no --budget"
        plan = (
            f"Requests to pay for: {len(todo)} (two for a pair), to {self._model}, with {budget}. "
            f"Estimated cost: {dollars(estimate)}."
        )
        if self._budget.spent:
            plan += f" Spent before: {dollars(self._budget.spent)}."
        self._progress.notify(f"Upstream: {self._client.account.describe()}")
        self._progress.notify(plan)
        return self._progress.ask("Send them?")

    async def run(self, todo: list[PairInOrder], jobs: int) -> None:
        self._progress.begin("Judging", len(todo))
        self._save()
        queue = iter(todo)
        try:
            await self._work(islice(queue, 1))  # alone, so that a bad key is tried only once
            await asyncio.gather(*(self._work(queue) for _ in range(jobs)))
        finally:
            await self._client.close()
        if self._key_was_refused:
            account = self._client.account.describe()
            raise InputError(f"{account}: {self.stopped}. Check the key and --model.")

    async def _work(self, queue: Iterator[PairInOrder]) -> None:
        for pair, order in queue:
            if self.stopped:
                return
            try:
                await self._ask_about(pair, order)
                self._failures_in_a_row = 0
            except Abort as abort:
                self._note_failure(pair, abort)
            self._progress.advance()

    def _note_failure(self, pair: Pair, abort: Abort) -> None:
        self._failures_in_a_row += 1
        if abort.ending == "refused_key":
            self._key_was_refused = True
        if abort.ending in FINAL_ENDINGS:
            self.stopped = self.stopped or str(abort)
        elif not self.stopped:
            self._progress.warn(f"pair {pair.id} has no vote: {abort}")
            if self._failures_in_a_row >= FAILURES_IN_A_ROW:
                self.stopped = f"{self._failures_in_a_row} requests in a row gave no vote"

    async def _ask_about(self, pair: Pair, order: Order) -> None:
        question = JudgeQuestion(self._folder, pair, order, self._attachable_types)
        try:
            await self._ask(question)
        except Abort as abort:
            if abort.ending != "request" or not question.attachments:
                raise
            await self._ask(JudgeQuestion(self._folder, pair, order, attachable_types=()))

    async def _ask(self, question: JudgeQuestion) -> None:
        verdict = None

        def on_send(pending: Usage) -> None:
            if self.stopped:
                raise Abort("stop", self.stopped)
            self._in_flight[question] = pending
            self._save()

        def on_end(usage: Usage, outcome: str | Abort) -> None:
            nonlocal verdict
            if isinstance(outcome, str):
                verdict = question.verdict(outcome)
            self._settled += usage
            del self._in_flight[question]
            self._save(question.pair.id, verdict)

        await self._paid.ask(question.for_model, on_send, on_end)
        if not verdict:
            raise Abort("unreadable", "the answer had no verdict that could be read")

    def _save(self, pair_id: str = "", verdict: JudgeVerdict | None = None) -> None:
        """Save what has been spent, and the verdict if there is one."""
        with self._folder.editing(self._judge, model_labelled=True) as ballot:
            ballot.usage = sum(self._in_flight.values(), self._settled)
            keep_second_record(self._folder, ballot)
            if verdict:
                verdict.add_to(ballot.votes.setdefault(pair_id, Vote(choice=None)))
