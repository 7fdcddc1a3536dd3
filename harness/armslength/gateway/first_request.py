"""One tiny request, which shows whether a model can be reached and its tokens counted."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from armslength.errors import Abort
from armslength.gateway.asking import ModelClient, ModelResponse
from armslength.gateway.bill import Bill
from armslength.gateway.faults import ProviderError
from armslength.gateway.money import Budget
from armslength.gateway.paid_model import FINAL_ENDINGS, PAID_ENDINGS, send_call
from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import Call
from armslength.results.usage import Usage
from armslength.study.config import StudyConfig

LONGEST_WAIT_S = 60  # after which the trials, which have more patience, are left to find out


@dataclass(frozen=True)
class FirstAnswer:
    """What came of it."""

    response: ModelResponse
    failure: Abort | None

    @property
    def is_final(self) -> bool:
        """Whether it failed in a way that would also stop a run."""
        return bool(self.failure and self.failure.ending in FINAL_ENDINGS)

    @property
    def found_nothing(self) -> bool:
        """Whether the upstream lacks that model, or that API."""
        response = self.response
        error = ProviderError.read(response.status, json_object(response.body), response.body)
        return error.is_unknown_model


async def send_first_request(
    client: ModelClient,
    call: Call,
    config: StudyConfig,
    budget: Budget,
    on_usage: Callable[[Usage], None],
) -> FirstAnswer:
    """After an outage it is sent once more. Each try is charged, however it ends."""
    outages = config.outages
    bill = Bill.of(call, json_object(call.body), config.prices)

    async def send() -> FirstAnswer:
        response = client.new_response()
        try:
            timeout_s = min(outages.silence_s, LONGEST_WAIT_S)
            failure = await send_call(client, call, response, timeout_s)
        finally:
            usage = response.usage(bill)
            budget.charge(usage.charged_usd)
            on_usage(usage)
        if failure and failure.ending in PAID_ENDINGS:  # a model answered, whatever it said
            failure = None
        return FirstAnswer(response, failure)

    try:
        first = await send()
        is_outage = first.failure and first.failure.ending == "outage"
        if not (is_outage and outages.retries) or budget.used_up:
            return first
        await asyncio.sleep(outages.backoff_s / 5)
        return await send()
    finally:
        await client.close()
