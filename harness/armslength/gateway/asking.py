"""Questions that the harness itself asks a model, outside any sandbox."""

import asyncio
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from armslength.errors import InputError
from armslength.gateway.answer import Answer
from armslength.gateway.bill import Bill
from armslength.gateway.event_stream import event_data
from armslength.gateway.provider_choice import providers_for
from armslength.gateway.providers import (
    Account,
    Providers,
    find_accounts,
    refuse_other_routes,
    require_accounts,
)
from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import Call, Provider
from armslength.gateway.wire import PROVIDERS, WIRE_FORMATS
from armslength.gateway.wire.model_provider import ModelProvider
from armslength.gateway.wire.wire_format import QuestionFormat
from armslength.gateway.wire.wire_values import ModelQuestion
from armslength.results.usage import Usage
from armslength.study.config import Price

QUESTION_FORMATS = {
    wire_format.provider.name: wire_format
    for wire_format in WIRE_FORMATS
    if isinstance(wire_format, QuestionFormat)
}


@dataclass
class ModelResponse:
    """As much of the response to a question as has arrived."""

    answer: Answer
    status: int = 0  # until its head arrives
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    was_sent: bool = True

    def usage(self, bill: Bill) -> Usage:
        if not self.was_sent:
            return Usage()
        if self.is_http_error:
            return Usage(requests=1)
        return bill.settle(self.answer)

    @property
    def is_http_error(self) -> bool:
        return self.status >= 300

    @property
    def text(self) -> str:
        """What the model said, without any thinking."""
        texts = []
        for event in _events(self.body):
            texts += _texts(event)
        return "".join(texts)

    @property
    def early_stop_reason(self) -> str | None:
        """Why the model was stopped before it had finished, if it was."""
        keys = []
        reasons: list[str] = []
        for wire_format in QUESTION_FORMATS.values():
            keys.append(wire_format.stop_reason_key)
            reasons += wire_format.early_stop_reasons
        # Inside the answer's text these quotes would be escaped, so only a real field matches.
        pattern = rf'"(?:{"|".join(keys)})"\s*:\s*"({"|".join(reasons)})"'
        found = re.search(pattern.encode(), self.body)
        return found[1].decode() if found else None


class ModelClient(ABC):
    """Puts questions to one model."""

    key_variable: str | None = None  # which has the key, where that is known

    def __init__(self, model: str, provider: Provider) -> None:
        self.model = model
        self.provider = provider
        self._format = QUESTION_FORMATS[provider]

    @abstractmethod
    async def send(self, call: Call, response: ModelResponse, timeout_s: float) -> None:
        """Fills `response`, so that what came before UpstreamUnreachable or a timeout is billed."""

    @abstractmethod
    async def close(self) -> None:
        """Ends its connections. It can be used again, on any event loop."""

    def call(self, question: ModelQuestion) -> Call:
        return self._format.question_call(self.model, question)

    def bill(self, size: int, prices: Mapping[str, Price]) -> Bill:
        """For a question of that many bytes."""
        settings = self._format.question_settings(self.model)
        return Bill(self.provider, self.model[:200], settings, size, prices)

    def new_response(self) -> ModelResponse:
        return ModelResponse(Answer(self.provider))


class DirectClient(ModelClient):
    """Asks with the account that this process's environment has for the model."""

    def __init__(self, model: str, among: Sequence[Provider] = ()) -> None:
        provider, self.account = account_for(model, among)
        super().__init__(model, provider)
        self.key_variable = self.account.variable
        self._providers = Providers({provider: self.account})

    @property
    def takes_pdf(self) -> bool:
        return self._format.takes_pdf(is_direct=self.provider in self._providers.direct)

    async def send(self, call: Call, response: ModelResponse, timeout_s: float) -> None:
        async with asyncio.timeout(timeout_s), self._providers.send(call) as reply:
            response.status = reply.status
            response.headers = reply.headers
            async for chunk in reply.chunks:
                response.answer.feed(chunk)
                response.body += chunk
        response.answer.finish()

    async def close(self) -> None:
        await self._providers.close()
        self._providers = Providers(self._providers.accounts)


def account_for(model: str, among: Sequence[Provider] = ()) -> tuple[Provider, Account]:
    """`among` are the providers through which an agent reaches this model, whatever its name."""
    possible = among if len(among) == 1 else providers_for(model, os.environ)
    accounts = find_accounts(possible, os.environ)
    candidates = _named_by(model, [PROVIDERS[name] for name in possible])
    if len(candidates) == 1:
        provider = candidates[0].name
    elif len(accounts) == 1:
        [provider] = accounts
    else:
        provider = next(each.name for each in candidates if each.serves_other_models)
    if provider not in accounts:
        refuse_other_routes([each.name for each in candidates], os.environ)
        raise InputError(
            f"--model {model} needs a key. Set {_variables_to_set(candidates)}. "
            "An agent's sign-in cannot pay for this."
        )
    account = require_accounts([provider], os.environ)[provider]
    refuse_subscription(account)
    return provider, account


def _named_by(model: str, providers: list[ModelProvider]) -> list[ModelProvider]:
    """The one that its name shows, or else all."""
    for provider in providers:
        if model.startswith(provider.model_prefixes):
            return [provider]
    return providers


def _variables_to_set(providers: list[ModelProvider]) -> str:
    variables = [provider.api_key_variable for provider in providers]
    for provider in providers:
        if provider.serves_other_models:
            variables.append(f"or {provider.base_url_variable} for a local server")
    return ", ".join(variables)


def refuse_subscription(account: Account) -> None:
    variables = " or ".join(provider.api_key_variable for provider in PROVIDERS.values())
    for provider in PROVIDERS.values():
        plan = provider.subscription
        if not plan:
            continue
        if account.variable == plan.variable or account.key.startswith(plan.token_prefix):
            raise InputError(
                f"{account.variable} is a subscription's token, which only {plan.agent} may use, "
                f"so it cannot pay for this. Set {variables} to an API key."
            )


def _events(body: bytes) -> list[dict[str, Any]]:
    """The one JSON document in a body, or else its events."""
    document = json_object(body)
    if document:
        return [document]
    events = []
    for line in body.split(b"\n"):
        data = event_data(line)
        if data is not None:
            events.append(json_object(data))
    return events


def _texts(event: dict[str, Any]) -> list[str]:
    # From the last format, since the first takes any event for its own.
    for wire_format in reversed(QUESTION_FORMATS.values()):
        texts = wire_format.answer_texts(event)
        if texts is not None:
            return [text for text in texts if isinstance(text, str)]
    return []
