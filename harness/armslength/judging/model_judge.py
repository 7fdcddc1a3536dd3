"""Asking a model to judge pairs. Each answer is saved as it comes, with its cost."""

import asyncio
import time
from collections.abc import Iterator
from itertools import islice

from armslength.errors import Abort, InputError
from armslength.gateway.asking import ModelClient, ModelResponse
from armslength.gateway.bill import BYTES_PER_TOKEN
from armslength.gateway.faults import ProviderError, cause_of, retry_time
from armslength.gateway.money import Budget
from armslength.gateway.prices import cost_of
from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import NotConnected, UpstreamUnreachable
from armslength.gateway.wire.wire_values import PDF
from armslength.judging.judge_question import JudgeQuestion, JudgeVerdict, Order
from armslength.judging.judges_folder import JudgesFolder
from armslength.judging.model_view import ATTACHABLE_TYPES
from armslength.judging.spending import keep_second_record, spent_before
from armslength.report.live_progress import TerminalProgress
from armslength.report.numbers import dollars
from armslength.results.judgements import Pair, Vote
from armslength.results.usage import Tokens, Usage
from armslength.study.config import StudyConfig

FAILURES_IN_A_ROW = 6
LONGEST_WAIT_S = 120
USUAL_ANSWER_TOKENS = 500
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
        self._config = config
        self._budget_usd = budget_usd
        self._progress = progress
        self._client = ModelClient(model)
        self._attachable_types = ATTACHABLE_TYPES
        if not self._client.takes_pdf:
            self._attachable_types -= {PDF}
        self._settled = spent_before(folder, judge, self._usual_cost_of_any)
        self._budget = Budget(budget_usd, self._settled.charged_usd)
        # These are saved too, in case this process is killed.
        self._in_flight: dict[JudgeQuestion, Usage] = {}
        self._failures_in_a_row = 0
        self._key_was_refused = False

    def _usual_cost(self, todo: list[PairInOrder]) -> float | None:
        """Of one of these questions, on average. None if the model has no price."""
        total_bytes = 0
        for pair, order in todo:
            total_bytes += JudgeQuestion(self._folder, pair, order, self._attachable_types).size
        mean_bytes = total_bytes // len(todo)
        usual = Tokens(input=mean_bytes // BYTES_PER_TOKEN, output=USUAL_ANSWER_TOKENS)
        return cost_of(usual, self._client.provider, self._model, self._config.prices)

    def _usual_cost_of_any(self) -> float:
        return self._usual_cost([(pair, "AB") for pair in self._folder.index.pairs]) or 0

    def confirm(self, todo: list[PairInOrder]) -> bool:
        """Say what these questions would cost, and ask whether to send them."""
        cost_of_one = self._usual_cost(todo)
        if cost_of_one is None:
            estimate = None
            remedy = f'Add [prices."{self._model}"] to study.toml, in dollars for a million tokens.'
            if self._budget_usd:
                raise InputError(f"--budget needs a price, and {self._model} has none. {remedy}")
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
                await self._ask_with_retries(pair, order)
                self._failures_in_a_row = 0
            except Abort as abort:
                self._note_failure(pair, abort)
            self._progress.advance()

    def _note_failure(self, pair: Pair, abort: Abort) -> None:
        self._failures_in_a_row += 1
        if abort.ending == "refused_key":
            self._key_was_refused = True
        if abort.ending in ("refused_key", "usage_limit", "stop"):
            self.stopped = str(abort)
        elif not self.stopped:
            self._progress.warn(f"pair {pair.id} has no vote: {abort}")
            if self._failures_in_a_row >= FAILURES_IN_A_ROW:
                self.stopped = f"{self._failures_in_a_row} requests in a row gave no vote"

    async def _ask_with_retries(self, pair: Pair, order: Order) -> None:
        outages = self._config.outages
        question = JudgeQuestion(self._folder, pair, order, self._attachable_types)
        retries = 0
        while True:
            try:
                return await self._ask(question)
            except Abort as abort:
                if abort.ending == "request" and question.attachments:
                    question = JudgeQuestion(self._folder, pair, order, attachable_types=())
                    continue
                if abort.ending != "outage" or retries == outages.retries:
                    raise
                requested_wait_s = min(abort.retry_at - time.time(), LONGEST_WAIT_S)
            await asyncio.sleep(max(outages.backoff_s * 2**retries, requested_wait_s))
            retries += 1

    async def _ask(self, question: JudgeQuestion) -> None:
        bill = self._client.bill(question.size, self._config.prices)
        at_most = bill.at_most() or 0
        if not await self._budget.hold(at_most):
            raise Abort("stop", self.stopped or f"the budget of ${self._budget_usd:g} was spent")
        if self.stopped:
            self._budget.release(at_most)
            raise Abort("stop", self.stopped)
        call = self._client.call(question.for_model)
        response = self._client.new_response()
        verdict = None
        was_sent = True
        silence_s = self._config.outages.silence_s
        self._in_flight[question] = bill.pending()
        self._save()
        try:
            await self._client.send(call, response, silence_s)
            if response.is_http_error:
                raise _http_abort(response, self._model)
            _require_finished(response)
            verdict = question.verdict(response.text)
            if not verdict:
                raise Abort("unreadable", "the answer had no verdict that could be read")
        except (UpstreamUnreachable, TimeoutError) as error:
            was_sent = not isinstance(error, NotConnected)
            raise Abort("outage", str(error) or f"no answer came in {silence_s:g} s") from None
        finally:
            if not was_sent:
                usage = Usage()
            elif response.is_http_error:
                usage = Usage(requests=1)
            else:
                usage = bill.settle(response.answer)
            self._settled += usage
            self._budget.charge(usage.charged_usd)
            self._budget.release(at_most)
            del self._in_flight[question]
            self._save(question.pair.id, verdict)

    def _save(self, pair_id: str = "", verdict: JudgeVerdict | None = None) -> None:
        """Save what has been spent, and the verdict if there is one."""
        with self._folder.editing(self._judge, model_labelled=True) as ballot:
            ballot.usage = sum(self._in_flight.values(), self._settled)
            keep_second_record(self._folder, ballot)
            if verdict:
                verdict.add_to(ballot.votes.setdefault(pair_id, Vote(choice=None)))


def _http_abort(response: ModelResponse, model: str) -> Abort:
    """Only after the ending "request" is a question asked again without its attachments."""
    status = response.status
    body = response.body
    error = ProviderError.read(status, json_object(body), body)
    ending = cause_of(error, response.headers, model, served=())
    if ending in ("outage", "overload"):
        # Some local servers answer an image with a 500.
        refuses_images = status == 500 and b"image" in body
        ending = "request" if status in (400, 413, 415, 422) or refuses_images else "outage"
    reason = f"HTTP {status}: {body[:300].decode(errors='replace').strip()}"
    return Abort(ending, reason, retry_time(response.headers))


def _require_finished(response: ModelResponse) -> None:
    """What a model wrote before it was stopped is no verdict, even if it reads like one."""
    answer = response.answer
    if answer.refusal:
        raise Abort("refusal", f"the provider refused to answer ({answer.refusal})")
    if answer.failure and answer.failure.cause in ("refused_key", "usage_limit"):
        raise Abort(answer.failure.cause, str(answer.error))
    if not answer.is_whole:
        raise Abort("outage", answer.error or "the response had no whole answer")
    if response.early_stop_reason:
        raise Abort("unreadable", f"the answer was cut short ({response.early_stop_reason})")
