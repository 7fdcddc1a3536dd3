"""The gateway's event loop. It listens on no port: sandboxes hand it their connections."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from aiohttp import web

from armslength.gateway import proxy
from armslength.gateway.channel import Channel

MAX_CONNECTIONS = 128  # for one sandbox, so that it cannot use up the harness's descriptors
Result = TypeVar("Result")

# Malformed requests come from the sandbox, and are not for the user's terminal.
LOGGER = logging.getLogger("armslength.gateway")
LOGGER.addHandler(logging.NullHandler())


class Gateway:
    """The thread on which all sandboxes' connections are served."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    @contextmanager
    def open(
        self,
        channel: Channel | None,
        allowed_hosts: Sequence[str],
        folder: Path,
        as_this_machine: bool = False,
    ) -> Iterator[Callable[[socket.socket], None]]:
        """The function that serves one sandbox's connections. A grader's has no channel.

        With `as_this_machine`, hosts are reached through any proxy that this machine is set to.
        """
        connections = _Connections(channel, allowed_hosts, folder, as_this_machine)
        try:
            yield lambda connection: self.wait_for(connections.admit(connection))
        finally:
            self.wait_for(connections.close())

    def close(self) -> None:
        self.wait_for(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class _Connections:
    """One sandbox's connections, each of which goes to the proxy or to the channel."""

    def __init__(
        self,
        channel: Channel | None,
        allowed_hosts: Sequence[str],
        folder: Path,
        as_this_machine: bool,
    ) -> None:
        self._channel = channel
        self._allowed_hosts = allowed_hosts
        self._folder = folder
        self._as_this_machine = as_this_machine
        self._server: web.Server | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_open = True

    def _track(self, task: asyncio.Task[Any] | None) -> None:
        if task and task not in self._tasks:
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def admit(self, connection: socket.socket) -> None:
        self._server = self._server or web.Server(
            self._handle, handler_cancellation=True, logger=LOGGER, access_log=None
        )
        if self._is_open and max(len(self._server.connections), len(self._tasks)) < MAX_CONNECTIONS:
            self._track(asyncio.create_task(self._route(connection, self._server)))
        else:
            connection.close()

    async def _route(self, connection: socket.socket, server: web.Server) -> None:
        with ExitStack() as cleanup, suppress(OSError):
            cleanup.enter_context(connection)
            if await proxy.is_for_proxy(connection):
                await proxy.serve(
                    connection, self._allowed_hosts, self._folder, self._as_this_machine
                )
            else:
                await asyncio.get_running_loop().connect_accepted_socket(server, connection)
                cleanup.pop_all()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        self._track(asyncio.current_task())
        if not self._channel:
            return web.Response(status=403)
        return await self._channel.handle(request)

    async def close(self) -> None:
        self._is_open = False
        if self._server:
            for connection in self._server.connections:
                connection.force_close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
