"""The delay that the gateway adds to an answer's first byte, with 32 streams at once.

The gateway, the upstream and the clients each have a process. Each request is priced, held against
a budget and recorded, as in a paid run.
"""

import asyncio
import json
import multiprocessing
import random
import socket
import statistics
import tempfile
import time
from pathlib import Path

from aiohttp import ClientSession, web
from armslength.gateway.channel import Channel, GatewaySettings
from armslength.gateway.gateway_server import Gateway
from armslength.gateway.money import Budget
from armslength.gateway.providers import Providers, find_accounts
from armslength.study.config import Limits

STREAMS, REQUESTS, CHUNKS, GAP_S, TOKEN = 32, 10, 50, 0.02, "made-up"
MESSAGES = [{"role": "user", "content": "word " * 200}] * 100  # 100 KB
BODY = json.dumps({"model": "claude-sonnet-5-5", "max_tokens": 999, "messages": MESSAGES})
START = {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}}
TEXT = {"type": "content_block_delta", "delta": {"type": "text_delta", "text": "word"}}
END = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}}


def upstream(listener: socket.socket) -> None:
    async def answer(request: web.Request) -> web.StreamResponse:
        await request.read()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for event in (START, *[TEXT] * CHUNKS, END, {"type": "message_stop"}):
            await response.write(f"data: {json.dumps(event)}\n\n".encode())
            await asyncio.sleep(GAP_S)
        return response

    (app := web.Application()).router.add_post("/v1/messages", answer)
    web.run_app(app, sock=listener, print=None)


def gateway(listener: socket.socket, url: str, folder: Path) -> None:
    providers = Providers(find_accounts(["anthropic"], {"ANTHROPIC_BASE_URL": url}))
    channel = Channel(GatewaySettings(providers, {}, Budget(1e6)), Limits(), folder)
    channel.token = TOKEN
    with Gateway().open(channel, (), folder) as serve:
        while True:
            serve(listener.accept()[0])


async def first_bytes(url: str) -> list[float]:
    async def stream(number: int) -> None:
        await asyncio.sleep(random.Random(number).uniform(0, CHUNKS * GAP_S))
        for _ in range(REQUESTS):
            started = time.perf_counter()
            async with session.post(f"{url}/v1/messages", data=BODY) as response:
                await response.content.readany()
                delays.append(1000 * (time.perf_counter() - started))
                assert b"message_stop" in await response.content.read()

    delays: list[float] = []
    async with ClientSession(headers={"x-api-key": TOKEN, "anthropic-version": "1"}) as session:
        await asyncio.gather(*map(stream, range(STREAMS)))
    return delays


def main() -> None:
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    urls = [f"http://127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]
    with tempfile.TemporaryDirectory() as folder:
        servers = [
            multiprocessing.Process(target=upstream, args=listeners[:1]),
            multiprocessing.Process(target=gateway, args=(listeners[1], urls[0], Path(folder))),
        ]
        for server in servers:
            server.start()
        try:
            direct, through = (statistics.median(asyncio.run(first_bytes(url))) for url in urls)
        finally:
            for server in servers:
                server.kill()
    print(f"Median first byte: {direct:.1f} ms direct, {through:.1f} ms through the gateway")


if __name__ == "__main__":
    main()
