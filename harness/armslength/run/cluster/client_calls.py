"""A worker's calls to the client. They go in order, on a thread of their own."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.errors import Abort
from armslength.gateway.money import Budget
from armslength.trees import Tree

CHUNK_BYTES = 4 << 20
PATIENCE_S = 900  # for a client that is still connected, but does not answer
LONGEST_BLOCK_S = 1.0


class ClientCalls:
    """Through two of the scheduler's queues. After one call has failed, all later ones do."""

    def __init__(self, run: str, visit: str, is_abandoned: Callable[[], bool]) -> None:
        from distributed import Queue

        self._visit = visit
        self._is_abandoned = is_abandoned
        self._calls = Queue(run)
        self._answers = Queue(visit)
        self._sender = ThreadPoolExecutor(1)
        self._failure: Abort | None = None
        self._last_copy: Future[Any] | None = None

    def send(self, action: str, *arguments: object) -> Future[Any]:
        return self._sender.submit(self._call, action, arguments)

    def ask(self, action: str, *arguments: object) -> Any:
        return self.send(action, *arguments).result()

    def copy_ledger(self, entry: str) -> None:
        """The client should know of a request before it goes out, in case this worker dies.

        All trials share the gateway's thread, so it does not wait for a client that is behind.
        """
        is_behind = self._last_copy is not None and not self._last_copy.done()
        self._last_copy = self.send("enter", entry)
        if not is_behind:
            wait([self._last_copy], LONGEST_BLOCK_S)

    def _call(self, action: str, arguments: tuple[object, ...]) -> Any:
        if self._failure:
            raise self._failure
        try:
            self._calls.put((self._visit, action, arguments))
            failure, answer = self._await_answer()
        except Exception:  # Dask has many ways to say that its scheduler is gone
            failure = "engine", "its worker lost the connection to the scheduler"
        if failure:
            self._failure = Abort(*failure)
            raise self._failure
        return answer

    def _await_answer(self) -> Any:
        for _ in range(PATIENCE_S):  # counted, so that this machine's own suspension uses none
            with suppress(TimeoutError):
                return self._answers.get(timeout=1)
            if self._is_abandoned():
                break
        return ("engine", "its worker lost touch with the machine that started the run"), None

    def download(self, name: str, archive: Path) -> Tree:
        with archive.open("wb") as file:
            while chunk := self.ask("read", name, file.tell()):
                file.write(chunk)
        return trees.read_archive(archive)

    def upload(self, files: Tree) -> None:
        pending = bytearray()
        for chunk in trees.archive_chunks(files):
            pending += chunk
            if len(pending) >= CHUNK_BYTES:
                self.ask("write", bytes(pending))
                pending.clear()
        self.ask("write", bytes(pending))
        self.ask("store")

    def close(self) -> None:
        self._sender.shutdown()
        self._calls.close()
        self._answers.close()


class SharedBudget(Budget):
    """The client's budget. While the client is away, no request of this trial starts."""

    def __init__(self, limit: float | None, client: ClientCalls) -> None:
        super().__init__(limit)
        self._client = client

    async def hold(self, dollars: float) -> bool:
        while True:
            asked = self._client.send("hold", dollars)
            try:
                is_held: bool | None = await asyncio.wrap_future(asked)
            except asyncio.CancelledError:  # the agent has stopped waiting
                asked.add_done_callback(lambda late: self._give_back(late, dollars))
                raise
            if is_held is not None:
                return is_held
            await asyncio.sleep(0.05)

    def _give_back(self, asked: Future[Any], dollars: float) -> None:
        if not asked.cancelled() and not asked.exception() and asked.result():
            self.release(dollars)

    def release(self, dollars: float) -> None:
        self._client.send("release", dollars)

    def charge(self, dollars: float) -> None:
        """The client charges by its copy of the ledger."""
