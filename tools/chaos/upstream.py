"""A model provider on loopback that fails some requests, and keeps its own account of all."""

import itertools
import json
import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from armslength.gateway.wire.wire_format import TINY_PROMPT

from . import study

KEY = "made-up-key-for-chaos"
OUTPUT_TOKENS = 40
FIRST_REQUEST_USAGE = {"input_tokens": 10, "output_tokens": 1}
FIRST_REQUEST_USD = (10 * study.INPUT_USD + study.OUTPUT_USD) / 1e6
PACE_S = 0.03  # between events, so that other faults can land inside an answer
ANSWERS_PER_FAULT = 4
# How many of an answer's seven events each fault lets through.
FAULTS = {
    "429": 0,
    "500": 0,
    "silent at once": 0,
    "silent midway": 3,
    "cut midway": 3,
    "ended midway": 3,
    "error midway": 3,
    "cut after the last event": 7,
    "silent after the last event": 7,
}


@dataclass
class Request:
    trial: study.Trial
    input_tokens: int  # no two have the same, so this finds it in a ledger
    is_last: bool
    fault: str | None
    arrived: float
    completed: bool = False

    @property
    def usd(self) -> float:
        return (self.input_tokens * study.INPUT_USD + OUTPUT_TOKENS * study.OUTPUT_USD) / 1e6


def _events(request: Request) -> Iterator[dict[str, Any]]:
    text = study.answer(request.trial)[0] if request.is_last else "I will mend the function."
    usage = {"input_tokens": request.input_tokens, "output_tokens": 1}
    yield {"type": "message_start", "message": {"role": "assistant", "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}
    for part in (text[:10], text[10:]):
        delta = {"type": "text_delta", "text": part}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {}, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "Upstream"

    def handle(self) -> None:
        with suppress(ConnectionError):  # the harness was killed
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(length := int(self.headers["content-length"]))
        if len(body) < length or self.headers["x-api-key"] != KEY:
            return self.send_error(401)
        if TINY_PROMPT.encode() in body:
            return self._answer_first_request()
        request = self.server.admit(body.decode())
        fault = request.fault or ""
        if fault.isdecimal():
            return self.send_error(int(fault))
        events = list(_events(request))[: FAULTS.get(fault)]
        if fault == "error midway":
            events.append({"type": "error", "error": {"type": "overloaded_error"}})
        if events:
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.send_header("transfer-encoding", "chunked")
            self.end_headers()
        for event in events:
            time.sleep(PACE_S)
            self._send(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
            request.completed = event["type"] == "message_stop"
        if fault.startswith("silent"):
            self.rfile.read()  # until the gateway gives up
        if fault.startswith(("silent", "cut")):
            time.sleep(PACE_S)
            self.close_connection = True
        else:
            self._send(b"")

    def _answer_first_request(self) -> None:
        """Each start of a run sends one. It belongs to no trial, and meets no fault."""
        self.server.first_requests += 1
        answer = {"content": [{"text": "ready"}], "stop_reason": "end_turn"}
        body = json.dumps({**answer, "usage": FIRST_REQUEST_USAGE}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _send(self, chunk: bytes) -> None:
        self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def log_message(self, *arguments: Any) -> None:
        pass


class Upstream(ThreadingHTTPServer):
    def __init__(self, faults: Sequence[str], seed: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.log: list[Request] = []
        self.first_requests = 0
        self._lock, self._random = threading.Lock(), random.Random(seed)
        # Dealt from a deck, so that even a short run meets every fault.
        deck = [*faults, *[None] * ANSWERS_PER_FAULT * len(FAULTS)]
        self._faults = (f for _ in itertools.count() for f in self._random.sample(deck, len(deck)))
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def admit(self, body: str) -> Request:
        trial, is_last = study.sender(body), len(json.loads(body)["messages"]) > 1
        with self._lock:
            request = Request(trial, 1000 + len(self.log), is_last, next(self._faults), time.time())
            self.log.append(request)
        return request

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()
