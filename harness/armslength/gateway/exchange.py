"""One request to the upstream and its answer, passed on unbuffered."""

import asyncio
import secrets
import time
from collections.abc import Collection, Mapping
from contextlib import suppress

from aiohttp import web

from armslength.errors import Setback
from armslength.gateway import wire
from armslength.gateway.answer import Answer
from armslength.gateway.wire import Call, Reply, Upstream, UpstreamUnreachable

MAX_ERROR_BYTES = 1 << 20
SILENCE_AFTER_ANSWER_S = 2.0
HOP_HEADERS = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host"}
    | {"content-length", "content-encoding", "accept-encoding", "proxy-authorization"}
    | {"authorization", "x-api-key", "set-cookie", "location"}
)


class Exchange:
    def __init__(self, call: Call, model: str, silence_s: float, served: Collection[str]) -> None:
        """`served` are the models that have answered this attempt."""
        self.call = call
        self.model = model
        self.id = secrets.token_hex(6)
        self.answer = Answer(call.provider)
        self.status: int | None = None
        self.fault: Setback | None = None  # what went wrong through no doing of the agent's
        self.billable = True
        self.abandoned_after_s = 0.0  # how long the upstream had been silent when the agent left
        self.stalled_s = 0.0  # the same, where pings count as silence
        self._silence_s, self._served = silence_s, served
        self._response = web.StreamResponse()

    @property
    def answered(self) -> bool:
        return self.answer.ended and not (self.answer.error or self.fault)

    async def forward(self, upstream: Upstream, request: web.BaseRequest) -> web.StreamResponse:
        cause, clock = None, asyncio.timeout(self._silence_s)
        self._heard_at = self._advanced_at = time.monotonic()
        try:
            with suppress(ConnectionError):  # the agent has gone
                async with clock, upstream.send(self.call) as reply:
                    self.status = reply.status
                    if reply.status >= 300:
                        return await self._pass_error(reply)
                    await self._pass_answer(reply, request, clock)
                    cause = None if self.answer.ended else "the response had no whole answer"
        except (UpstreamUnreachable, TimeoutError) as error:
            if self.answer.had_last_event:  # nothing is lost, so the agent gets a clean end
                with suppress(ConnectionError):
                    await self._response.write(b"\n")
                return self._response
            cause = str(error) or f"the upstream was silent for {self._silence_s:g} s"
            self.billable &= not isinstance(error, wire.NotConnected)
            if not self._response.prepared:
                return web.Response(status=502, body=wire.error_body("api_error", cause))
            if request.transport:
                request.transport.close()  # the agent must see the cut too
        finally:
            if self.answer.error:
                cause = f"the answer ended in an error: {self.answer.error}"
            elif self.billable and not (cause or self.answer.ended):
                self.abandoned_after_s = time.monotonic() - self._heard_at
                self.stalled_s = time.monotonic() - self._advanced_at
            if cause:
                self.fault = Setback("outage", f"the model failed: {cause}")
        return self._response

    async def _pass_answer(
        self, reply: Reply, request: web.BaseRequest, clock: asyncio.Timeout
    ) -> None:
        self._response = web.StreamResponse(status=reply.status, headers=end_to_end(reply.headers))
        await self._response.prepare(request)
        async for chunk in reply.chunks:
            events, advanced_at = self.answer.events, self._advanced_at
            self.answer.feed(chunk)
            # An agent that is slow to read is not a silent upstream.
            clock.reschedule(None)
            self._heard_at = self._advanced_at = float("inf")
            await self._response.write(chunk)
            wait_s = SILENCE_AFTER_ANSWER_S if self.answer.had_last_event else self._silence_s
            clock.reschedule(asyncio.get_running_loop().time() + wait_s)
            self._heard_at = time.monotonic()
            self._advanced_at = self._heard_at if self.answer.events > events else advanced_at
        self.answer.finish()

    async def _pass_error(self, reply: Reply) -> web.Response:
        self.billable = False
        body = b""
        headers = end_to_end(reply.headers)
        async for chunk in reply.chunks:
            body = (body + chunk)[:MAX_ERROR_BYTES]
        if ending := wire.classify_error(reply, body, self.model, self._served):
            cause = f"HTTP {reply.status}: {body[:300].decode(errors='replace').strip()}"
            self.fault = Setback(ending, f"the model failed: {cause}", wire.retry_time(headers))
        return web.Response(status=reply.status, headers=headers, body=body)


def end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    kept: dict[str, str] = {}
    for name, value in headers.items():
        if (name := name.lower()) not in HOP_HEADERS:
            kept[name] = f"{kept[name]}, {value}" if name in kept else value
    return kept
