"""One attempt's way through the gateway: its token, its limits, and how each request ended."""

import asyncio
import hmac
import json
import secrets
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from aiohttp import web

from armslength.errors import Abort
from armslength.gateway import untrusted_json
from armslength.gateway.exchange import Exchange, end_to_end
from armslength.gateway.meter import Meter
from armslength.gateway.money import LEDGER, NO_CAPS, Bill, Budget, TrialCaps
from armslength.gateway.request_log import REQUESTS, RequestLog
from armslength.gateway.upstream import Call, Upstream
from armslength.gateway.waiting import Outage, Queue
from armslength.results.usage import Usage
from armslength.study.config import MEGABYTE, Limits, Outages, Price
from armslength.study.secret_values import NO_SECRETS, SecretValues

COMMANDS_PATH = "/commands/"


class HarnessCommands(Protocol):
    """Commands that the harness itself serves to an agent, under COMMANDS_PATH."""

    async def serve(self, command: str, body: bytes) -> bytes: ...

    def is_closed(self) -> bool:
        """Whether the agent is to be stopped."""
        ...


@dataclass(frozen=True)
class GatewaySettings:
    """What all attempts of a run share. With no upstream, every request is refused."""

    upstream: Upstream | None = None
    prices: Mapping[str, Price] | None = None  # None where nothing is paid for
    budget: Budget = field(default_factory=lambda: Budget(None))
    outages: Outages = field(default_factory=Outages)
    commands: HarnessCommands | None = None
    copy_ledger: Callable[[str], object] = lambda line: None  # where the folder may be lost


class Channel:
    def __init__(
        self,
        terms: GatewaySettings,
        limits: Limits,
        folder: Path,
        passed: SecretValues = NO_SECRETS,
        caps: TrialCaps = NO_CAPS,
    ) -> None:
        self.token = "sk-" + secrets.token_hex(16)
        self.exchanges: list[Exchange] = []  # model calls, in the order in which they ended
        self.cut: Abort | None = None  # why the agent has to be stopped now
        self.web_tools: set[str] = set()
        self.meter = Meter()
        self._terms, self._limits, self._folder = terms, limits, folder
        self._passed = passed  # blanked in all that is stored
        self._caps = caps
        self._own_budget = Budget(limits.cost_usd)
        self._outage = Outage(terms.outages)
        self._queue = Queue()
        self._log = RequestLog()
        self._served: set[str] = set()  # the models that have answered
        self._turns = 0
        self._received = 0

    @property
    def excused_s(self) -> float:
        """Time lost to the provider's faults or in line for a budget, which is not the agent's."""
        return self._outage.lost_s + self._queue.lost_s

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if "upgrade" in request.headers.get("connection", "").lower():
            return _refusal(426, "Use plain HTTP.")  # codex then falls back at once
        if self._terms.commands and request.path.startswith(
            COMMANDS_PATH
        ):  # tools may not see the token
            try:
                body = await self._read(request)
            except Abort as excess:
                return _refusal(413, str(excess))
            return web.Response(
                body=await self._terms.commands.serve(request.path[len(COMMANDS_PATH) :], body)
            )
        offered = (request.headers.get(name, "") for name in ("x-api-key", "authorization"))
        tokens = (text.removeprefix("Bearer ").encode(errors="replace") for text in offered)
        if not any(hmac.compare_digest(token, self.token.encode()) for token in tokens):
            return _refusal(401, "Send the key that is in this sandbox's environment.")
        headers = end_to_end(request.headers)
        if not (provider := untrusted_json.provider_for(request.method, request.path, headers)):
            if "search" in request.path:
                self.web_tools.add("search")
            return _refusal(404, "The gateway forwards only model requests.")
        try:
            body = await self._read(request)
            call = Call(provider, request.method, request.rel_url.path_qs, headers, body)
            return await self._serve(request, call)
        except Abort as abort:
            self.cut = self.cut or abort
            return _refusal(429, str(self.cut))  # the one status after which both agents give up

    async def _read(self, request: web.BaseRequest) -> bytes:
        body = bytearray()
        async for chunk in request.content.iter_any():
            body += chunk
            self._received += len(chunk)
            for key, size in (("request_mb", len(body)), ("all_requests_mb", self._received)):
                if size > (limit := getattr(self._limits, key)) * MEGABYTE:
                    raise Abort("request_limit", f"the agent passed limits.{key} ({limit} MB)")
        return bytes(body)

    async def _serve(self, request: web.BaseRequest, call: Call) -> web.StreamResponse:
        try:  # strictly, so that the provider cannot find a tool in it that we did not
            body = json.loads(call.body.decode() or "{}", object_pairs_hook=_without_repeats)
            web_tools = untrusted_json.hosted_tools({**body})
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
        if request.path not in untrusted_json.MODEL_CALLS:  # these are free
            return refusal or await self._exchange(call, body).forward(self._upstream, request)
        if refusal:
            self._record(self._exchange(call, body), body, refusal.status)
            return refusal
        if self._limits.turns and self._turns >= self._limits.turns:
            raise Abort("turn_limit", f"the agent used its {self._limits.turns} turns")
        return await self._ask_until_served(request, call, body)

    @property
    def _upstream(self) -> Upstream:
        assert self._terms.upstream
        return self._terms.upstream

    def _exchange(self, call: Call, body: dict[str, Any]) -> Exchange:
        model = str(body.get("model"))[:200]
        return Exchange(call, model, self._terms.outages.silence_s, self._served)

    async def _ask_until_served(
        self, request: web.BaseRequest, call: Call, body: dict[str, Any]
    ) -> web.StreamResponse:
        """A failure of which the agent has seen nothing is repeated here, for any agent."""
        first_failed_at = None
        self._turns += 1
        try:
            while True:
                exchange = self._exchange(call, body)
                await self._outage.wait()
                response = await self._ask(request, exchange, body)
                if self.cut or not exchange.fault:
                    return response
                # Before the first answer, any other fault may be in the set-up, and last.
                is_worth_waiting = bool(self._served) or exchange.cause == "overload"
                first_failed_at = first_failed_at or exchange.ended_at
                if is_worth_waiting and exchange.may_repeat:
                    if self._outage.allows_repeat(first_failed_at):
                        continue
                if self._outage.is_too_long(is_worth_waiting):
                    self.cut = exchange.fault
                return response
        finally:  # also when this handler is cancelled because the agent has gone
            if exchange.fault or exchange.status is None:
                self._turns -= 1

    async def _ask(
        self, request: web.BaseRequest, exchange: Exchange, body: dict[str, Any]
    ) -> web.StreamResponse:
        call, prices = exchange.call, self._terms.prices
        bill = None if prices is None else Bill(call.provider, body, len(call.body), prices)
        with ExitStack() as held:
            if bill:
                try:
                    await self._reserve(bill, held)
                except asyncio.CancelledError:
                    exchange.give_up_waiting()
                    self.exchanges.append(exchange)
                    raise
            if self.cut:  # it came while this request waited
                raise self.cut
            if bill:
                self._enter(exchange, bill.pending())
            try:
                return await exchange.forward(self._upstream, request)
            finally:
                with suppress(Abort):  # `cut` has it, and the answer is already on its way
                    self._settle(exchange, body, bill)
                    self._record(exchange, body, exchange.status)

    @property
    def _has_a_cap(self) -> bool:
        caps = (self._own_budget.limit, self._terms.budget.limit, self._caps.graded_usd)
        return any(cap is not None for cap in caps)

    async def _reserve(self, bill: Bill, held: ExitStack) -> None:
        # Even with no cap the budget is asked, by which a worker learns that its client is gone.
        at_most = bill.at_most() if self._has_a_cap else 0
        if at_most is None:
            raise _unpriced(bill.missing_price(bill.asked_tier))
        cap = self._caps.graded_usd
        if cap is not None and self.meter.own_usd >= cap:
            raise Abort("cost_limit", f"the trial's cap of ${cap:.2f} was spent")
        share = self._caps.ungraded_usd
        if share is not None and self.meter.usage.charged_usd >= share:
            words = "it spent all that one trial may. Resume, with a larger --budget if it is small"
            raise Abort("budget_share", words)
        for ending, budget in (("cost_limit", self._own_budget), ("budget", self._terms.budget)):
            with self._queue.waiting():
                is_held = await budget.hold(at_most)
            if not is_held:
                whose = "run's budget" if ending == "budget" else "trial's limit"
                raise Abort(ending, f"the {whose} of ${budget.limit:g} was spent")
            held.callback(budget.release, at_most)

    def _settle(self, exchange: Exchange, body: dict[str, Any], bill: Bill | None) -> None:
        self.exchanges.append(exchange)
        self._outage.note(exchange)
        if exchange.answered:
            self._served.add(exchange.model)
        self.cut = self.cut or self._reason_to_stop(exchange, bill)
        usage = self.meter.add(exchange, body, bill)
        if not exchange.fault:
            self._own_budget.charge(usage.charged_usd)
        self._terms.budget.charge(usage.charged_usd)
        self._enter(exchange, usage)

    def _reason_to_stop(self, exchange: Exchange, bill: Bill | None) -> Abort | None:
        if exchange.fault and exchange.fault.ending != "outage":
            return exchange.fault
        if exchange.refusal and not exchange.subagent:  # or a retry could turn it into a pass
            return Abort("refusal", f"the provider refused a request: {exchange.refusal}")
        if bill and self._has_a_cap and (name := bill.missing_price(exchange.answer.tier)):
            return _unpriced(name)
        return None

    def _enter(self, exchange: Exchange, usage: Usage) -> None:
        line = json.dumps({"request": exchange.id, "usage": usage.model_dump()})
        self._terms.copy_ledger(line)  # first, since this folder may be gone
        self._append(LEDGER, line)

    def _record(self, exchange: Exchange, body: dict[str, Any], status: int | None) -> None:
        call = exchange.call
        fault = exchange.fault and str(exchange.fault)
        facts = {"path": call.target, "status": status, "fault": fault, "headers": call.headers}
        self._append(REQUESTS, self._log.line(exchange.id, facts, body))
        exchange.call = replace(call, body=b"")  # an attempt keeps all of its exchanges

    def _append(self, name: str, line: str) -> None:
        try:
            with (self._folder / name).open("a", encoding="utf-8") as file:
                file.write(self._passed.blank_text(line) + "\n")
        except OSError as error:
            self.cut = Abort.of(error)
            raise self.cut from None


def _unpriced(name: str | None) -> Abort:
    cause = f"a request needed a price for {name}, and none is known"
    return Abort("unpriced", f'{cause}. Add [prices."{name}"] to study.toml')


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(table := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return table


def _refusal(status: int, message: str) -> web.Response:
    return web.Response(
        status=status,
        body=untrusted_json.error_body("invalid_request_error", message),
        headers={"content-type": "application/json", "x-should-retry": "false"},
    )
