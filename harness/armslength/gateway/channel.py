"""One attempt's way through the gateway: its token, its requests, and how each one ended."""

import hmac
import json
import secrets
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TextIO

from aiohttp import web

from armslength.gateway import wire
from armslength.gateway.wire import Call, Reply, StreamWatch, Upstream, UpstreamUnreachable

MAX_REQUEST_BYTES = 64 << 20
SILENCE_S = 120.0
HOP_HEADERS = frozenset(
    {"connection", "keep-alive", "te", "trailer", "transfer-encoding", "upgrade", "expect", "host"}
    | {"content-length", "content-encoding", "accept-encoding", "proxy-authorization"}
    | {"authorization", "x-api-key", "set-cookie", "location"}
)


@dataclass
class Exchange:
    path: str
    status: int | None = None
    answered: bool = False
    fault: str | None = None  # what went wrong upstream, through no doing of the agent's
    fatal: bool = False  # the fault will not pass by itself
    seconds: float = 0.0


class Channel:
    def __init__(self, upstream: Upstream | None, log: TextIO) -> None:
        self.token = "sk-" + secrets.token_hex(16)
        self.exchanges: list[Exchange] = []  # model calls, in the order in which they ended
        self._upstream, self._log = upstream, log

    @property
    def outage(self) -> Exchange | None:
        """The upstream's failure, if that is the last that the agent heard from it."""
        heard = [exchange for exchange in self.exchanges if exchange.status or exchange.fault]
        return heard[-1] if heard and heard[-1].fault else None

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if "upgrade" in request.headers.get("connection", "").lower():
            return _refusal(426, "Use plain HTTP.")  # codex then falls back at once
        offered = (request.headers.get(name, "") for name in ("x-api-key", "authorization"))
        tokens = (text.removeprefix("Bearer ").encode(errors="replace") for text in offered)
        if not any(hmac.compare_digest(token, self.token.encode()) for token in tokens):
            return _refusal(401, "Send the key that is in this sandbox's environment.")
        headers = _end_to_end(request.headers)
        if not (provider := wire.provider_for(request.method, request.path, headers)):
            return _refusal(404, "The gateway forwards only model requests.")
        if not self._upstream:
            return _refusal(403, "This run has no --model, so no request is forwarded.")
        body = bytearray()
        async for chunk in request.content.iter_any():
            body += chunk
            if len(body) > MAX_REQUEST_BYTES:
                return _refusal(413, f"The request is over {MAX_REQUEST_BYTES >> 20} MB.")
        call = Call(provider, request.method, request.rel_url.path_qs, headers, bytes(body))
        return await self._forward(self._upstream, request, call)

    async def _forward(
        self, upstream: Upstream, request: web.BaseRequest, call: Call
    ) -> web.StreamResponse:
        exchange, watch, response = Exchange(request.path), StreamWatch(), web.StreamResponse()
        started = last_heard = time.monotonic()
        try:
            async with upstream.send(call) as reply:
                if reply.status >= 300:
                    return await self._pass_error(reply, exchange)
                response = web.StreamResponse(status=reply.status)
                response.headers.update(_end_to_end(reply.headers))
                await response.prepare(request)
                async for chunk in reply.chunks:
                    last_heard = time.monotonic()
                    watch.feed(chunk)
                    await response.write(chunk)
                if response.content_type != "text/event-stream":
                    watch.ended = True
                elif not watch.ended:
                    exchange.fault = "the stream ended before the answer did"
        except UpstreamUnreachable as error:
            exchange.fault = None if watch.ended else str(error)
            if not response.prepared:
                return web.Response(status=502, body=wire.error_body("api_error", str(error)))
            if request.transport:
                request.transport.close()  # the agent must see the cut too
        except ConnectionError:
            pass  # the agent has gone
        finally:  # also when this handler is cancelled because the agent has gone
            silence = time.monotonic() - last_heard
            if watch.ended:
                exchange.status, exchange.answered = response.status, not watch.error
                exchange.fault = watch.error and f"the stream ended in an error: {watch.error}"
            elif not (exchange.status or exchange.fault) and silence > SILENCE_S:
                exchange.fault = f"the upstream was silent for {silence:.0f} s"
            exchange.seconds = round(time.monotonic() - started, 3)
            self._record(call, exchange)
        return response

    async def _pass_error(self, reply: Reply, exchange: Exchange) -> web.Response:
        body = b"".join([chunk async for chunk in reply.chunks])
        answered_before = any(earlier.answered for earlier in self.exchanges)
        exchange.status, headers = reply.status, _end_to_end(reply.headers)
        exchange.fatal = wire.is_account_fault(reply.status, body, answered_before)
        if exchange.fatal or wire.is_upstream_fault(reply.status, answered_before):
            exchange.fault = f"HTTP {reply.status}: {body[:300].decode(errors='replace').strip()}"
        if exchange.fatal:
            headers["x-should-retry"] = "false"  # else claude tries a bad key for minutes
        return web.Response(status=reply.status, headers=headers, body=body)

    def _record(self, call: Call, exchange: Exchange) -> None:
        if exchange.path in wire.MODEL_CALLS:
            self.exchanges.append(exchange)
        body = wire.json_object(call.body) or call.body.decode(errors="replace")
        line = {**asdict(exchange), "headers": call.headers, "body": body}
        self._log.write(json.dumps(line) + "\n")


def _end_to_end(headers: Mapping[str, str]) -> dict[str, str]:
    kept: dict[str, str] = {}
    for name, value in headers.items():
        if (name := name.lower()) not in HOP_HEADERS:
            kept[name] = f"{kept[name]}, {value}" if name in kept else value
    return kept


def _refusal(status: int, message: str) -> web.Response:
    return web.Response(
        status=status,
        body=wire.error_body("invalid_request_error", message),
        headers={"content-type": "application/json", "x-should-retry": "false"},
    )
