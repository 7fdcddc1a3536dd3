"""One attempt's way through the gateway: its token, its limits, and how each request ended."""

import hmac
import json
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from aiohttp import web

from armslength.errors import Setback
from armslength.gateway import wire
from armslength.gateway.conversation import REQUESTS
from armslength.gateway.exchange import Exchange, end_to_end
from armslength.gateway.money import LEDGER, Bill, Budget
from armslength.gateway.wire import Call, Upstream
from armslength.study.config import MEGABYTE, Limits, Outages, Price
from armslength.study.secret_values import NO_SECRETS, SecretValues
from armslength.study.usage import Usage

DESK = "/desk/"


class Desk(Protocol):
    """Commands that the harness itself serves to an agent, under DESK."""

    async def serve(self, command: str, body: bytes) -> bytes: ...

    def is_closed(self) -> bool:
        """Whether the agent is to be stopped."""
        ...


@dataclass(frozen=True)
class Terms:
    """What all attempts of a run share. With no upstream, every request is refused."""

    upstream: Upstream | None = None
    prices: Mapping[str, Price] | None = None  # None where nothing is paid for
    budget: Budget = field(default_factory=lambda: Budget(None))
    outages: Outages = field(default_factory=Outages)
    desk: Desk | None = None
    copy_ledger: Callable[[str], object] = lambda line: None  # where the folder may be lost


class Channel:
    def __init__(
        self, terms: Terms, limits: Limits, folder: Path, passed: SecretValues = NO_SECRETS
    ) -> None:
        self._passed = passed  # blanked in all that is stored
        self.token = "sk-" + secrets.token_hex(16)
        self.exchanges: list[Exchange] = []  # model calls, in the order in which they ended
        self.cut: Setback | None = None  # why the agent has to be stopped now
        self.web_tools: set[str] = set()
        self._terms, self._limits, self._folder = terms, limits, folder
        self._own_budget = Budget(limits.cost_usd)
        self._turns = self._received = self._waiting = 0
        self._waited_s = self._waiting_since = self._faulty_s = 0.0
        self._faulty_since: float | None = None

    @property
    def excused_s(self) -> float:
        """Time lost to the provider's faults or in line for a budget, which is not the agent's."""
        waiting_s = time.monotonic() - self._waiting_since if self._waiting else 0
        return self._waited_s + waiting_s + min(self._faulty_s, self._limits.timeout_s)

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if "upgrade" in request.headers.get("connection", "").lower():
            return _refusal(426, "Use plain HTTP.")  # codex then falls back at once
        if self._terms.desk and request.path.startswith(DESK):  # tools may not see the token
            try:
                body = await self._read(request)
            except Setback as excess:
                return _refusal(413, str(excess))
            return web.Response(body=await self._terms.desk.serve(request.path[len(DESK) :], body))
        offered = (request.headers.get(name, "") for name in ("x-api-key", "authorization"))
        tokens = (text.removeprefix("Bearer ").encode(errors="replace") for text in offered)
        if not any(hmac.compare_digest(token, self.token.encode()) for token in tokens):
            return _refusal(401, "Send the key that is in this sandbox's environment.")
        headers = end_to_end(request.headers)
        if not (provider := wire.provider_for(request.method, request.path, headers)):
            if "search" in request.path:
                self.web_tools.add("search")
            return _refusal(404, "The gateway forwards only model requests.")
        try:
            body = await self._read(request)
            call = Call(provider, request.method, request.rel_url.path_qs, headers, body)
            return await self._serve(request, call)
        except Setback as setback:
            self.cut = self.cut or setback
            return _refusal(429, str(self.cut))  # the one status after which both agents give up

    async def _read(self, request: web.BaseRequest) -> bytes:
        body = bytearray()
        async for chunk in request.content.iter_any():
            body += chunk
            self._received += len(chunk)
            for key, size in (("request_mb", len(body)), ("all_requests_mb", self._received)):
                if size > (limit := getattr(self._limits, key)) * MEGABYTE:
                    raise Setback("request_limit", f"the agent passed limits.{key} ({limit} MB)")
        return bytes(body)

    async def _serve(self, request: web.BaseRequest, call: Call) -> web.StreamResponse:
        try:  # strictly, so that the provider cannot find a tool in it that we did not
            body = json.loads(call.body.decode() or "{}", object_pairs_hook=_without_repeats)
            web_tools = wire.hosted_tools({**body})
        except (ValueError, TypeError, RecursionError):
            return _refusal(400, "The request is not one JSON object in UTF-8.")
        if self.cut:
            raise self.cut
        refusal = None
        if web_tools:
            self.web_tools.update(web_tools)
            refusal = _refusal(400, f"Hosted tools are not allowed: {', '.join(web_tools)}.")
        elif not self._terms.upstream:
            refusal = _refusal(403, "This run has no --model, so no request is forwarded.")
        served = {earlier.model for earlier in self.exchanges if earlier.answered}
        exchange = Exchange(call, str(body.get("model")), self._terms.outages.silence_s, served)
        if request.path not in wire.MODEL_CALLS:  # these are free
            return refusal or await exchange.forward(self._upstream, request)
        if refusal:
            self._record(exchange, refusal.status)
            return refusal
        if self._limits.turns and self._turns >= self._limits.turns:
            raise Setback("turn_limit", f"the agent used its {self._limits.turns} turns")
        self._turns += 1
        try:
            return await self._ask(request, exchange, body)
        finally:  # also when this handler is cancelled because the agent has gone
            self._turns -= bool(exchange.fault)

    @property
    def _upstream(self) -> Upstream:
        assert self._terms.upstream
        return self._terms.upstream

    async def _ask(
        self, request: web.BaseRequest, exchange: Exchange, body: dict[str, Any]
    ) -> web.StreamResponse:
        call, prices = exchange.call, self._terms.prices
        bill = None if prices is None else Bill(call.provider, body, len(call.body), prices)
        if self._faulty_since is not None:
            self._faulty_s += time.monotonic() - self._faulty_since
            self._faulty_since = None
        with ExitStack() as held:
            if bill:
                await self._reserve(bill, held)
                self._enter(exchange, bill.usage(None, whole=False))
            started = time.monotonic()
            try:
                return await exchange.forward(self._upstream, request)
            finally:
                self.exchanges.append(exchange)
                if exchange.fault and exchange.fault.ending != "outage":
                    self.cut = self.cut or exchange.fault
                elif exchange.fault and self._faulty_since is None:
                    self._faulty_since = started
                with suppress(Setback):  # `cut` has it, and the answer is already on its way
                    self._settle(exchange, bill)
                    self._record(exchange, exchange.status)

    async def _reserve(self, bill: Bill, held: ExitStack) -> None:
        for ending, budget in (("cost_limit", self._own_budget), ("budget", self._terms.budget)):
            if budget.limit is None:
                continue
            if (at_most := bill.at_most()) is None:
                remedy = f'Add [prices."{bill.model}"] to study.toml'
                raise Setback("unpriced", f"the agent asked for a model with no price. {remedy}")
            if not self._waiting:
                self._waiting_since = time.monotonic()
            self._waiting += 1
            try:
                is_held = await budget.hold(at_most)
            finally:
                self._waiting -= 1
                self._waited_s += 0 if self._waiting else time.monotonic() - self._waiting_since
            if not is_held:
                whose = "run's budget" if ending == "budget" else "trial's limit"
                raise Setback(ending, f"the {whose} of ${budget.limit:g} was spent")
            held.callback(budget.release, at_most)

    def _settle(self, exchange: Exchange, bill: Bill | None) -> None:
        answer, usage = exchange.answer, Usage(requests=1, tokens=None)
        if bill and exchange.billable:
            usage = bill.usage(answer.tokens, exchange.answered, answer.size)
        elif bill:
            usage = Usage(requests=1)
        self._own_budget.charge(0 if exchange.fault else usage.charged_usd)  # not its doing
        self._terms.budget.charge(usage.charged_usd)
        self._enter(exchange, usage)

    def _enter(self, exchange: Exchange, usage: Usage) -> None:
        line = json.dumps({"request": exchange.id, "usage": usage.model_dump()})
        self._append(LEDGER, line)
        self._terms.copy_ledger(line)

    def _record(self, exchange: Exchange, status: int | None) -> None:
        call = exchange.call
        fault = exchange.fault and str(exchange.fault)
        facts = {"request": exchange.id, "path": call.target, "status": status, "fault": fault}
        # It is valid JSON, so its line ends are only white space.
        body = call.body.translate(None, b"\r\n").decode() or "{}"
        head = json.dumps({**facts, "headers": call.headers}).removesuffix("}")
        self._append(REQUESTS, f'{head}, "body": {body}}}')

    def _append(self, name: str, line: str) -> None:
        try:
            with (self._folder / name).open("a", encoding="utf-8") as file:
                file.write(self._passed.blank_text(line) + "\n")
        except OSError as error:
            self.cut = Setback.of(error)
            raise self.cut from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(table := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return table


def _refusal(status: int, message: str) -> web.Response:
    return web.Response(
        status=status,
        body=wire.error_body("invalid_request_error", message),
        headers={"content-type": "application/json", "x-should-retry": "false"},
    )
