"""Asking a model within a budget, so that each request is accounted for however it ends."""

import asyncio
import time
from collections.abc import Callable, Mapping

from armslength.errors import Abort, InputError
from armslength.gateway.asking import ModelClient, ModelResponse
from armslength.gateway.bill import BYTES_PER_TOKEN
from armslength.gateway.faults import ProviderError, cause_of, retry_time
from armslength.gateway.money import Budget
from armslength.gateway.prices import cost_of
from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import Call, NotConnected, Provider, Untrusted, UpstreamUnreachable
from armslength.gateway.wire.wire_values import ModelQuestion
from armslength.results.usage import Tokens, Usage
from armslength.study.config import Price, StudyConfig

FAILURES_IN_A_ROW = 6  # after which no more is asked
LONGEST_WAIT_S = 120
USUAL_ANSWER_TOKENS = 500
# The endings after which no other question would be answered either.
FINAL_ENDINGS = ("refused_key", "certificate", "usage_limit", "budget")
PAID_ENDINGS = ("refusal", "unreadable")  # asking again would cost as much, and end alike
# It gets a request's usage until its answer comes, and may raise to hold the request back.
OnSend = Callable[[Usage], None]
# It gets a request's final usage, and the answer's text or why there is none.
OnEnd = Callable[[Usage, str | Abort], None]


def usual_question_cost(
    size: int,
    provider: Provider,
    model: str,
    prices: Mapping[str, Price],
    answer_tokens: int = USUAL_ANSWER_TOKENS,
) -> float | None:
    """Of a question of that many bytes. None if the model has no price."""
    usual = Tokens(input=size // BYTES_PER_TOKEN, output=answer_tokens)
    return cost_of(usual, provider, model, prices)


class PaidModel:
    """A model, its prices, and the budget that pays for its answers."""

    def __init__(
        self,
        client: ModelClient,
        config: StudyConfig,
        budget: Budget,
        most_retries: int | None = None,
    ) -> None:
        self.client = client
        self.budget = budget
        self._prices = config.prices
        self._outages = config.outages
        self._retries = config.outages.retries
        if most_retries is not None:
            self._retries = min(self._retries, most_retries)

    def usual_cost(self, size: int, answer_tokens: int = USUAL_ANSWER_TOKENS) -> float | None:
        client = self.client
        return usual_question_cost(size, client.provider, client.model, self._prices, answer_tokens)

    def most_cost(self, question: ModelQuestion) -> float:
        return self.client.bill(question.size, self._prices).at_most() or 0

    def require_price(self) -> None:
        """A budget cannot be kept without one."""
        model = self.client.model
        if self.budget.limit and self.usual_cost(0) is None:
            raise InputError(
                f'--budget needs a price, and {model} has none. Add [prices."{model}"] '
                "to study.toml, in dollars for a million tokens."
            )

    def ask_and_wait(self, question: ModelQuestion, on_end: OnEnd) -> str:
        """`ask`, where no event loop is running."""

        async def ask_and_close() -> str:
            try:
                return await self.ask(question, lambda pending: None, on_end)
            finally:
                await self.client.close()

        return asyncio.run(ask_and_close())

    async def ask(self, question: ModelQuestion, on_send: OnSend, on_end: OnEnd) -> str:
        """The whole answer's text, or it raises Abort. It tries again after an outage."""
        retries = 0
        while True:
            try:
                return await self._ask_within_budget(question, on_send, on_end)
            except Abort as abort:
                if abort.ending != "outage" or retries == self._retries:
                    raise
                requested_wait_s = min(abort.retry_at - time.time(), LONGEST_WAIT_S)
            await asyncio.sleep(max(self._outages.backoff_s * 2**retries, requested_wait_s))
            retries += 1

    async def _ask_within_budget(
        self, question: ModelQuestion, on_send: OnSend, on_end: OnEnd
    ) -> str:
        bill = self.client.bill(question.size, self._prices)
        at_most = bill.at_most() or 0
        if not await self.budget.hold(at_most):
            raise Abort("budget", f"the budget of ${self.budget.limit:g} was spent")
        try:
            on_send(bill.pending())
            response = self.client.new_response()
            outcome: str | Abort = Abort("interrupted", "it was interrupted")
            try:
                outcome = await self._answer(question, response)
            finally:
                usage = response.usage(bill)
                self.budget.charge(usage.charged_usd)
                on_end(usage, outcome)
        finally:
            self.budget.release(at_most)
        if isinstance(outcome, Abort):
            raise outcome
        return outcome

    async def _answer(self, question: ModelQuestion, response: ModelResponse) -> str | Abort:
        call = self.client.call(question)
        failure = await send_call(self.client, call, response, self._outages.silence_s)
        return failure or response.text


async def send_call(
    client: ModelClient, call: Call, response: ModelResponse, timeout_s: float
) -> Abort | None:
    """Fills `response`, and returns why it is no whole answer, if it is not."""
    try:
        await client.send(call, response, timeout_s)
    except (UpstreamUnreachable, TimeoutError) as error:
        response.was_sent = not isinstance(error, NotConnected)
        ending = "certificate" if isinstance(error, Untrusted) else "outage"
        return Abort(ending, str(error) or f"no answer came in {timeout_s:g} s")
    if response.is_http_error:
        return _http_abort(response, client.model)
    return _why_unfinished(response)


def _http_abort(response: ModelResponse, model: str) -> Abort:
    """The ending "request" means that the question itself was at fault."""
    status = response.status
    body = response.body
    error = ProviderError.read(status, json_object(body), body)
    ending = cause_of(error, response.headers, model, served=())
    if ending in ("outage", "overload"):
        # Some local servers answer an image with a 500.
        refuses_images = status == 500 and b"image" in body
        ending = "request" if status in (400, 413, 415, 422) or refuses_images else "outage"
    reason = f"HTTP {status}: {body[:300].decode(errors='replace').strip()}"
    return Abort(ending, reason, retry_time(error, response.headers))


def _why_unfinished(response: ModelResponse) -> Abort | None:
    """What a model wrote before it was stopped is no answer, even if it reads like one."""
    answer = response.answer
    if answer.refusal:
        return Abort("refusal", f"the provider refused to answer ({answer.refusal})")
    if answer.failure and answer.failure.cause in ("refused_key", "usage_limit"):
        return Abort(answer.failure.cause, str(answer.error))
    if not answer.is_whole:
        return Abort("outage", answer.error or "the response had no whole answer")
    if response.early_stop_reason:
        return Abort("unreadable", f"the answer was cut short ({response.early_stop_reason})")
    return None
