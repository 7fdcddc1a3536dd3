"""The gateway's event loop. It listens on no port: sandboxes hand it their connections."""

import asyncio
import logging
import socket
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from aiohttp import web

from armslength.gateway.channel import Channel
from armslength.gateway.wire import Upstream

MAX_CONNECTIONS = 128  # for one attempt, so that it cannot use up the harness's descriptors
Result = TypeVar("Result")

# Malformed requests come from the sandbox, and are not for the user's terminal.
LOGGER = logging.getLogger("armslength.gateway")
LOGGER.addHandler(logging.NullHandler())


class Gateway:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def _wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    @contextmanager
    def open(
        self, upstream: Upstream | None, log: Path
    ) -> Iterator[tuple[Channel, Callable[[socket.socket], None]]]:
        """A channel, and the function that serves a connection on it. No upstream refuses all."""
        handlers: set[asyncio.Task[Any] | None] = set()
        is_open = True

        async def handle(request: web.BaseRequest) -> web.StreamResponse:
            handlers.add(asyncio.current_task())
            try:
                return await channel.handle(request)
            finally:
                handlers.discard(asyncio.current_task())

        async def make_server() -> web.Server:
            return web.Server(handle, handler_cancellation=True, logger=LOGGER, access_log=None)

        async def accept(connection: socket.socket) -> None:
            if is_open and len(server.connections) < MAX_CONNECTIONS:
                await self._loop.connect_accepted_socket(server, connection)
            else:
                connection.close()

        async def shut() -> None:
            for connection in server.connections:
                connection.force_close()
            running = [task for task in handlers if task]
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

        with log.open("w", encoding="utf-8") as file:
            channel, server = Channel(upstream, file), self._wait_for(make_server())
            try:
                yield channel, lambda connection: self._wait_for(accept(connection))
            finally:
                is_open = False
                self._wait_for(shut())

    def close(self, last: Callable[[], Awaitable[None]] | None = None) -> None:
        """`last` runs on the loop before it ends."""

        async def finish() -> None:
            if last:
                await last()
            await self._loop.shutdown_asyncgens()

        self._wait_for(finish())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
