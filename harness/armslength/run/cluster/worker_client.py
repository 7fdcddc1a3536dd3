"""Asking a model through a worker, since a cluster's client may have no key."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from armslength.errors import InputError
from armslength.gateway.asking import DirectClient, ModelClient, ModelResponse, account_for
from armslength.gateway.upstream import Call, NotConnected, Provider, UpstreamUnreachable
from armslength.run.cluster.scheduler_link import SchedulerLink

ANSWERING_S = 45


class WorkerClient(ModelClient):
    """A worker sends each request with its own key. The budget and the answers stay here."""

    def __init__(self, model: str, among: Sequence[Provider], link: SchedulerLink) -> None:
        self._link = link
        try:
            provider = self._on_a_worker(ANSWERING_S, _provider_for, model, among)
        except UpstreamUnreachable as error:
            raise InputError(f"No worker can ask {model}: {error}.") from None
        super().__init__(model, provider)

    async def send(self, call: Call, response: ModelResponse, timeout_s: float) -> None:
        response.status, response.headers, response.body = await asyncio.to_thread(
            self._on_a_worker, timeout_s + ANSWERING_S, _relay, self.model, call, timeout_s
        )
        response.answer.feed(response.body)
        response.answer.finish()

    async def close(self) -> None:
        """It keeps no connection."""

    def _on_a_worker(self, wait_s: float, function: Callable[..., Any], *arguments: object) -> Any:
        worker = min(self._link.answering, default=None)
        if not worker:
            raise NotConnected("no worker answers")
        try:
            ended = self._link.client.run(
                function, *arguments, workers=[worker], callback_timeout=wait_s
            )
        except (InputError, UpstreamUnreachable, TimeoutError):
            raise
        except Exception:  # Dask has many ways to say that a worker or scheduler is gone
            raise UpstreamUnreachable("the worker was lost") from None
        return ended[worker]


def _provider_for(model: str, among: Sequence[Provider]) -> Provider:
    return account_for(model, among)[0]


async def _relay(model: str, call: Call, timeout_s: float) -> tuple[int, dict[str, str], bytes]:
    client = DirectClient(model, [call.provider])
    response = client.new_response()
    try:
        await client.send(call, response, timeout_s)
    finally:
        await client.close()
    return response.status, dict(response.headers), response.body
