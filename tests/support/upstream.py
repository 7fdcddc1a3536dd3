"""A model provider on loopback. It answers only the made-up key."""

import asyncio
import json
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from armslength.gateway.scripted import ScriptedModel
from armslength.gateway.upstream import Call
from armslength.gateway.wire import format_for
from armslength.gateway.wire.wire_format import TINY_PROMPT

KEY = "made-up~key/4f1c9e2b"
KEY_HEADERS = ("x-api-key", "x-goog-api-key", "authorization")


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, body)
        is_first = TINY_PROMPT.encode() in body
        (self.server.first_requests if is_first else self.server.requests).append(request)
        offered = next((headers[name] for name in KEY_HEADERS if name in headers), "")
        with suppress(ConnectionError):
            if offered.removeprefix("Bearer ") != self.server.key:
                self.fail(401, f"invalid key {offered}")
            elif is_first:
                self.server.respond_first(self, request)
            else:
                self.server.respond(self, request)

    do_GET = do_POST

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for name, value in {"content-type": "application/json", **dict(headers)}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def fail(self, status, message="it failed", headers=()):
        error = {"type": "error", "error": {"type": "api_error", "message": message}}
        self.reply(status, json.dumps(error).encode(), headers)

    def stream(self, chunks, whole=True):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if whole:
            self.wfile.write(b"0\r\n\r\n")
        self.close_connection = not whole

    def log_message(self, *arguments):
        pass


class Upstream(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.requests, self.script, self.respond = [], [[]], self.play
        self.first_requests, self.respond_first = [], self.play_first
        self.key, self.usage = KEY, {"input_tokens": 500, "output_tokens": 50}
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.env = {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": KEY,
        }
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, request, script=None):
        """What the scripted model would stream."""

        async def collect():
            wire_format = format_for("POST", request.path.partition("?")[0], request.headers)
            provider = wire_format.provider.name if wire_format else "openai"
            call = Call(provider, "POST", request.path, request.headers, request.body)
            async with ScriptedModel(script or self.script).send(call) as reply:
                return b"".join([chunk async for chunk in reply.chunks])

        free = b'{"input_tokens": 0, "output_tokens": 0'
        counts = json.dumps(self.usage).encode()[:-1] if self.usage else b'{"none": 0'
        googles = counts.replace(b"input_tokens", b"promptTokenCount")
        googles = googles.replace(b"output_tokens", b"candidatesTokenCount")
        chats = counts.replace(b"input_tokens", b"prompt_tokens")
        chats = chats.replace(b"output_tokens", b"completion_tokens")
        stream = asyncio.run(collect()).replace(free, counts)
        stream = stream.replace(b'{"prompt_tokens": 0, "completion_tokens": 0', chats)
        return stream.replace(b'{"promptTokenCount": 0, "candidatesTokenCount": 0', googles)

    def play(self, handler, request):
        handler.stream([self.answer(request)])

    def play_first(self, handler, request):
        """A run's first request is answered with no tool call, whatever the script."""
        if json.loads(request.body).get("stream") is False or "chat" in request.path:
            whole = {"content": [{"text": "ready"}], "stop_reason": "end_turn", "usage": self.usage}
            handler.reply(200, json.dumps(whole).encode())
        elif request.path.endswith(":generateContent"):
            counts = {"promptTokenCount": 20, "candidatesTokenCount": 1}
            whole = {"candidates": [{"finishReason": "STOP"}], "usageMetadata": counts}
            handler.reply(200, json.dumps(whole).encode())
        else:
            handler.stream([self.answer(request, [[]])])

    def fail_when(self, is_due, fault):
        """`is_due` gets each request's number, from 1. The others are answered as usual."""

        def respond(handler, request):
            if is_due(len(self.requests)):
                fault(handler)
            else:
                self.play(handler, request)

        self.respond = respond

    def close(self):
        self.shutdown()
        self.server_close()
