"""One attempt's way through the gateway: its token, its limits, and how each request ended."""

import asyncio
import hmac
import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from aiohttp import web

from armslength.errors import Abort
from armslength.gateway.bill import Bill
from armslength.gateway.cost_limits import CostLimits
from armslength.gateway.exchange import Exchange, end_to_end
from armslength.gateway.meter import Meter
from armslength.gateway.money import LEDGER, NO_CAPS, Budget, TrialCaps, ledger_line
from armslength.gateway.proxy_models import lacking_at_proxy
from armslength.gateway.request_log import REQUESTS, RequestLog
from armslength.gateway.request_reading import hosted_tools, parse_request
from armslength.gateway.upstream import Call, Upstream
from armslength.gateway.waiting import Outage
from armslength.gateway.wire import PROVIDERS, format_for, key_headers, key_parameters
from armslength.gateway.wire.model_provider import common_error_body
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
    """Checks, forwards, meters and records the requests of one attempt."""

    def __init__(
        self,
        settings: GatewaySettings,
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
        self._settings = settings
        self._limits = limits
        self._folder = folder
        self._passed = passed  # blanked in all that is stored
        self._cost_limits = CostLimits(limits.cost_usd, caps, settings.budget, self.meter)
        self._outage = Outage(settings.outages)
        self._log = RequestLog()
        self._served: set[str] = set()  # the models that have answered
        self._opened_at = time.monotonic()
        self._turns = 0
        self._bytes_received = 0

    @property
    def excused_s(self) -> float:
        """Time lost to the provider's faults or in line for a budget, which is not the agent's."""
        return self._outage.lost_s + self._cost_limits.waited_s

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if "upgrade" in request.headers.get("connection", "").lower():
            return _refusal(426, "Use plain HTTP.")  # codex then falls back at once
        commands = self._settings.commands
        if commands and request.path.startswith(COMMANDS_PATH):  # tools may not see the token
            return await self._serve_command(request, commands)
        if not self._has_token(request):
            return _refusal(401, "Send the key that is in this sandbox's environment.")

        headers = end_to_end(request.headers)
        wire_format = format_for(request.method, request.path, headers)
        if not wire_format:
            if "search" in request.path:
                self.web_tools.add("search")
            return _refusal(404, "The gateway forwards only model requests.")
        provider = wire_format.provider.name
        try:
            body = await self._read(request)
            target = request.rel_url.without_query_params(*key_parameters()).path_qs
            call = Call(provider, request.method, target, headers, body)
            return await self._serve(request, call, wire_format.is_model_call(request.path))
        except Abort as abort:
            self.cut = self.cut or abort
            # The one status after which both agents give up.
            return _refusal(429, str(self.cut), provider)

    async def _serve_command(
        self, request: web.BaseRequest, commands: HarnessCommands
    ) -> web.Response:
        try:
            body = await self._read(request)
        except Abort as too_large:
            return _refusal(413, str(too_large))
        command = request.path.removeprefix(COMMANDS_PATH)
        return web.Response(body=await commands.serve(command, body))

    def _has_token(self, request: web.BaseRequest) -> bool:
        keys = [request.headers.get(name, "").removeprefix("Bearer ") for name in key_headers()]
        keys += [request.query.get(name, "") for name in key_parameters()]
        for offered in keys:
            if hmac.compare_digest(offered.encode(errors="replace"), self.token.encode()):
                return True
        return False

    async def _read(self, request: web.BaseRequest) -> bytes:
        body = bytearray()
        async for chunk in request.content.iter_any():
            body += chunk
            self._bytes_received += len(chunk)
            _check_size(len(body), "request_mb", self._limits.request_mb)
            _check_size(self._bytes_received, "all_requests_mb", self._limits.all_requests_mb)
        return bytes(body)

    async def _serve(
        self, request: web.BaseRequest, call: Call, is_model_call: bool
    ) -> web.StreamResponse:
        try:
            body = parse_request(call.body)
            web_tools = hosted_tools(body)
        except (ValueError, RecursionError):
            return _refusal(400, "The request is not one JSON object in UTF-8.", call.provider)
        if self.cut:
            raise self.cut

        refusal = None
        if web_tools:
            self.web_tools.update(web_tools)
            message = f"Hosted tools are not allowed: {', '.join(web_tools)}."
            refusal = _refusal(400, message, call.provider)
        elif not self._settings.upstream:
            message = "This run has no --model, so no request is forwarded."
            refusal = _refusal(403, message, call.provider)
        if refusal is not None:
            if is_model_call:
                self._record(self._exchange(call, body), body, refusal.status)
            return refusal

        if not is_model_call:  # it is free
            exchange = self._exchange(call, body)
            exchange.needs_answer = False
            return await exchange.forward(self._upstream, request)
        if self._limits.turns and self._turns >= self._limits.turns:
            raise Abort("turn_limit", f"the agent used its {self._limits.turns} turns")
        return await self._ask_until_served(request, call, body)

    @property
    def _upstream(self) -> Upstream:
        assert self._settings.upstream
        return self._settings.upstream

    def _exchange(self, call: Call, body: dict[str, Any]) -> Exchange:
        return Exchange(call, body, self._settings.outages.silence_s, self._served)

    async def _ask_until_served(
        self, request: web.BaseRequest, call: Call, body: dict[str, Any]
    ) -> web.StreamResponse:
        """A failure of which the agent has seen nothing is repeated here, for any agent."""
        self._refuse_fallback(self._exchange(call, body))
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
                may_pass = bool(self._served) or exchange.cause == "overload"
                first_failed_at = first_failed_at or exchange.ended_at
                if may_pass and exchange.may_repeat and self._outage.allows_repeat(first_failed_at):
                    continue
                if self._outage.is_too_long(may_pass):
                    self.cut = exchange.fault
                return response
        finally:  # also when this handler is cancelled because the agent has gone
            if exchange.fault or exchange.status is None:
                self._turns -= 1

    def _refuse_fallback(self, asked: Exchange) -> None:
        """An agent may take its conversation to another model when one fails. That is no result."""
        if not asked.has_tools:  # a question on the side may be for any model
            return
        for last in reversed(self.exchanges):
            if last.has_tools and last.subagent == asked.subagent:
                if last.fault and last.model != asked.model:
                    reason = f"{last.fault}. The agent then asked for {asked.model} in its place"
                    raise Abort(last.fault.ending, reason, last.fault.retry_at)
                return

    async def _ask(
        self, request: web.BaseRequest, exchange: Exchange, body: dict[str, Any]
    ) -> web.StreamResponse:
        prices = self._settings.prices
        bill = None if prices is None else Bill.of(exchange.call, body, prices)
        with ExitStack() as held:
            if bill:
                await self._reserve(exchange, bill, held)
            if self.cut:  # it came while this request waited
                raise self.cut
            if bill:
                self._write_ledger(exchange, bill.pending())
            try:
                return await exchange.forward(self._upstream, request)
            finally:
                with suppress(Abort):  # `cut` has it, and the answer is already on its way
                    self._settle(exchange, body, bill)
                    self._record(exchange, body, exchange.status)

    async def _reserve(self, exchange: Exchange, bill: Bill, held: ExitStack) -> None:
        try:
            await self._cost_limits.reserve(bill, held)
        except asyncio.CancelledError:
            exchange.give_up_waiting()
            self.exchanges.append(exchange)
            raise

    def _settle(self, exchange: Exchange, body: dict[str, Any], bill: Bill | None) -> None:
        self.exchanges.append(exchange)
        self._outage.note(exchange)
        if exchange.answered:
            self._served.add(exchange.model)
        self.cut = self.cut or self._reason_to_stop(exchange, bill)
        usage = self.meter.add(exchange, body, bill)
        self._cost_limits.charge(usage.charged_usd, is_providers_fault=bool(exchange.fault))
        self._write_ledger(exchange, usage)

    def _reason_to_stop(self, exchange: Exchange, bill: Bill | None) -> Abort | None:
        lacking = lacking_at_proxy(exchange, self._settings.upstream)
        if lacking:
            return lacking
        if exchange.fault and exchange.fault.ending != "outage":
            return exchange.fault
        if exchange.refusal and not exchange.subagent:  # or a retry could turn it into a pass
            return Abort("refusal", f"the provider refused a request: {exchange.refusal}")
        if bill:
            return self._cost_limits.lack_of_price(bill, exchange.answer.tier)
        return None

    def _write_ledger(self, exchange: Exchange, usage: Usage) -> None:
        line = ledger_line(exchange.id, usage)
        self._settings.copy_ledger(line)  # first, since this folder may be gone
        self._append(LEDGER, line)

    def _record(self, exchange: Exchange, body: dict[str, Any], status: int | None) -> None:
        call = exchange.call
        fault = str(exchange.fault) if exchange.fault else None
        facts = {
            "path": call.target,
            "status": status,
            "fault": fault,
            "received_s": round(exchange.received_at - self._opened_at, 3),
            "ended_s": round(exchange.ended_at - self._opened_at, 3),
            "headers": call.headers,
        }
        self._append(REQUESTS, self._log.line(exchange.id, facts, body))
        exchange.call = replace(call, body=b"")  # an attempt keeps all of its exchanges

    def _append(self, name: str, line: str) -> None:
        try:
            with (self._folder / name).open("a", encoding="utf-8") as file:
                file.write(self._passed.blank_text(line) + "\n")
        except OSError as error:
            self.cut = Abort.of(error)
            raise self.cut from None


def _check_size(size: int, key: str, limit_mb: int) -> None:
    if size > limit_mb * MEGABYTE:
        raise Abort("request_limit", f"the agent passed limits.{key} ({limit_mb} MB)")


def _refusal(status: int, message: str, provider: str | None = None) -> web.Response:
    """The gateway's own error, in the provider's shape if the request has shown which."""
    error_body = PROVIDERS[provider].error_body if provider else common_error_body
    return web.Response(
        status=status,
        body=error_body("invalid_request_error", message),
        headers={"content-type": "application/json", "x-should-retry": "false"},
    )
