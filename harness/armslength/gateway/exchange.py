"""One request to the upstream and its answer, which is passed on as it comes."""

import asyncio
import math
import secrets
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from aiohttp import web

from armslength.errors import Abort
from armslength.gateway import faults
from armslength.gateway.answer import Answer
from armslength.gateway.faults import Cause, ProviderError
from armslength.gateway.request_reading import requested_model, subagent_of
from armslength.gateway.untrusted_json import json_object
from armslength.gateway.upstream import (
    Call,
    NotConnected,
    Reply,
    Untrusted,
    Upstream,
    UpstreamUnreachable,
)
from armslength.gateway.wire import PROVIDERS, key_headers

MAX_ERROR_BYTES = 1 << 20
SILENCE_AFTER_ANSWER_S = 2.0
HOP_HEADERS = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host"}
    | {"content-length", "content-encoding", "accept-encoding", "proxy-authorization"}
    | {"set-cookie", "location", *key_headers()}
)


class Exchange:
    """One request and its answer.

    The answer's opening events are held back, so that the agent never sees a failure just after
    them, and the request can be repeated.
    """

    def __init__(
        self, call: Call, body: Mapping[str, Any], silence_s: float, served: Collection[str]
    ) -> None:
        """`served` are the models that have answered this attempt."""
        self.call = call
        self.model = requested_model(call, body)
        self.subagent = subagent_of(call.headers, body)
        self.has_tools = bool(body.get("tools"))
        self.id = secrets.token_hex(6)
        self.answer = Answer(call.provider)
        self.status: int | None = None
        self.cause: Cause | None = None  # of its failure, if it failed
        self.fault: Abort | None = None  # what went wrong through no doing of the agent's
        self.refusal: str | None = None
        self.billable = True
        self.found_no_model = False  # the upstream does not know one that has not answered yet
        self.needs_answer = True  # or else it asks no model, and any response will do
        self.may_repeat = True  # the agent has seen none of it, and the provider allows that
        self.received_at = self.started_at = self.ended_at = time.monotonic()
        self.silent_s = 0.0  # how long the upstream had sent nothing, if the agent left
        self.stalled_s = 0.0  # the same, where pings count as nothing
        self._silence_s = silence_s
        self._served = served
        self._response = web.StreamResponse()

    @property
    def answered(self) -> bool:
        return self.answer.is_whole and not self.fault

    @property
    def was_abandoned(self) -> bool:
        """The agent left before the answer's end."""
        return not (self.answer.ended or self.cause or self.fault)

    def give_up_waiting(self) -> None:
        """The agent left while this request waited for the budget."""
        self.billable = False
        self.ended_at = time.monotonic()
        self.fault = Abort("queued", "the agent gave up on a request that waited for the budget")

    async def forward(self, upstream: Upstream, request: web.BaseRequest) -> web.StreamResponse:
        clock = asyncio.timeout(self._silence_s)
        self.started_at = self._heard_at = self._advanced_at = time.monotonic()
        try:
            with suppress(ConnectionError):  # the agent has gone
                async with clock, upstream.send(self.call) as reply:
                    self.status = reply.status
                    if reply.status >= 300:
                        return await self._pass_error(reply)
                    await self._pass_answer(reply, request, clock)
        except (UpstreamUnreachable, TimeoutError) as error:
            if self.answer.had_last_event:  # nothing is lost, so the agent gets a clean end
                with suppress(ConnectionError):
                    await self._response.write(b"\n")
                return self._response
            if isinstance(error, NotConnected):
                self.billable = False
            self._fail("outage", str(error) or f"the upstream was silent for {self._silence_s:g} s")
            if isinstance(error, Untrusted):
                self.fault = Abort("certificate", str(error))
        finally:
            self.ended_at = time.monotonic()
            self.refusal = self.refusal or self.answer.refusal
            self.silent_s = max(self.ended_at - self._heard_at, 0)
            self.stalled_s = max(self.ended_at - self._advanced_at, 0)
        if self._is_outage:
            return await self._break_off(request)
        return self._response

    @property
    def _is_outage(self) -> bool:
        return self.cause in ("overload", "outage")

    async def _break_off(self, request: web.BaseRequest) -> web.StreamResponse:
        """Most agents retry a broken connection, and give up on some errors inside a stream."""
        provider = PROVIDERS[self.call.provider]
        if not self._response.prepared:
            body = provider.error_body("api_error", str(self.fault))
            return web.Response(status=502, body=body, content_type="application/json")
        ending = provider.broken_stream_ending(str(self.fault))
        if ending:
            with suppress(ConnectionError):
                await self._response.write(ending)
        elif request.transport:
            request.transport.close()
        return self._response

    async def _pass_answer(
        self, reply: Reply, request: web.BaseRequest, clock: asyncio.Timeout
    ) -> None:
        answer = self.answer
        held = bytearray()
        self._response = web.StreamResponse(status=reply.status, headers=end_to_end(reply.headers))
        async for chunk in reply.chunks:
            events = answer.events
            answer.feed(chunk)
            has_advanced = answer.events > events
            held += chunk
            self._read_failure(reply)
            if self._is_outage:
                return
            # An agent that is slow to read is not a silent upstream.
            clock.reschedule(None)
            self._hear(math.inf, has_advanced)
            if answer.is_under_way or answer.had_last_event:
                await self._write(request, held)
            wait_s = SILENCE_AFTER_ANSWER_S if answer.had_last_event else self._silence_s
            clock.reschedule(asyncio.get_running_loop().time() + wait_s)
            self._hear(time.monotonic(), has_advanced)
        clock.reschedule(None)
        answer.finish()
        self._read_failure(reply)
        if self.needs_answer and not answer.ended:
            self._fail("outage", "the response had no whole answer")
        if not self._is_outage:
            await self._write(request, held)

    def _hear(self, when: float, has_advanced: bool) -> None:
        self._heard_at = when
        if has_advanced:
            self._advanced_at = when

    async def _write(self, request: web.BaseRequest, held: bytearray) -> None:
        self.may_repeat = False
        await self._response.prepare(request)
        if held:
            await self._response.write(bytes(held))
            held.clear()

    def _read_failure(self, reply: Reply) -> None:
        if self.answer.failure and not self.cause:
            cause = faults.cause_of(self.answer.failure, reply.headers, self.model, self._served)
            self._fail(cause, f"the answer ended in an error: {self.answer.error}")
        elif self.answer.is_cut_short:
            self._fail("outage", "the response had no whole answer")

    async def _pass_error(self, reply: Reply) -> web.Response:
        self.billable = False
        body = b""
        headers = end_to_end(reply.headers)
        async for chunk in reply.chunks:
            body = (body + chunk)[:MAX_ERROR_BYTES]
        error = ProviderError.read(reply.status, json_object(body), body)
        cause = faults.cause_of(error, headers, self.model, self._served)
        reason = f"HTTP {reply.status}: {body[:300].decode(errors='replace').strip()}"
        self._fail(cause, reason, faults.retry_time(error, headers))
        self.found_no_model = error.is_unknown_model and self.model not in self._served
        if cause == "refusal":
            self.refusal = error.name
        self.may_repeat = headers.get("x-should-retry") != "false"
        return web.Response(status=reply.status, headers=headers, body=body)

    def _fail(self, cause: Cause, reason: str, retry_at: float = 0) -> None:
        self.cause = cause
        if cause not in ("request", "refusal"):  # those two are the agent's doing
            ending = "outage" if cause == "overload" else cause
            self.fault = Abort(ending, f"the model failed: {reason}", retry_at)


def end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    """The headers to pass on, in lower case, with repeated ones joined."""
    kept: dict[str, str] = {}
    for given_name, value in headers.items():
        name = given_name.lower()
        if name in kept:
            kept[name] += f", {value}"
        elif name not in HOP_HEADERS:
            kept[name] = value
    return kept
