"""An attempt's waits for the provider and for the budget. None of them is the agent's time."""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from armslength.gateway.exchange import Exchange
from armslength.study.config import Outages

BACKOFFS_FOR_EACH_RETRY = 16
LEAST_OUTAGE_LIMIT_S = 160.0
LEAST_LIMIT_AT_THE_START_S = 20.0


class Outage:
    """Times an attempt's outages, each from a failed request until the next one that is served."""

    def __init__(self, settings: Outages) -> None:
        self._settings = settings
        self._patience_s = settings.backoff_s * max(BACKOFFS_FOR_EACH_RETRY * settings.retries, 1)
        self._limit_s = max(self._patience_s, LEAST_OUTAGE_LIMIT_S)
        self._lost_since: float | None = None  # when its first request was sent
        self._failed_at = 0.0  # when that one failed
        self._failures = 0
        self._next_try = 0.0
        self._lost_s = 0.0

    @property
    def lost_s(self) -> float:
        """To all of the attempt's outages so far."""
        since = self._lost_since
        if since is None:
            return self._lost_s
        # An agent that never asks again must still run out of time.
        latest = self._failed_at + self._limit_s + self._settings.silence_s
        return self._lost_s + min(time.monotonic(), latest) - since

    def note(self, exchange: Exchange) -> None:
        if exchange.fault:
            self._note_failure(exchange, exchange.fault.retry_at)
        elif exchange.was_abandoned:
            if self._lost_since is None:
                self._lost_s += exchange.silent_s
        elif self._lost_since is not None:
            self._lost_s += max(exchange.started_at, self._failed_at) - self._lost_since
            self._lost_since = None
            self._next_try = 0.0

    def _note_failure(self, exchange: Exchange, retry_at: float) -> None:
        if self._lost_since is None:
            self._lost_since = exchange.started_at
            self._failed_at = exchange.ended_at
            self._failures = 0
        backoff_s = self._settings.backoff_s
        wait_s = min(backoff_s / 5 * 2 ** min(self._failures, 10), 3 * backoff_s)
        wait_s = max(wait_s * random.uniform(0.8, 1), retry_at - time.time())
        self._failures += 1
        self._next_try = exchange.ended_at + wait_s

    async def wait(self) -> None:
        """Until it is time to ask the provider again."""
        wait_s = min(self._next_try - time.monotonic(), self._patience_s)
        if wait_s > 0:
            await asyncio.sleep(wait_s)

    def allows_repeat(self, first_failed_at: float) -> bool:
        """Whether the gateway may send once more a request that first failed then."""
        return self._next_try <= min(first_failed_at, self._failed_at) + self._patience_s

    def is_too_long(self, may_pass: bool) -> bool:
        """Whether to end the agent's own retries too. `may_pass` if the fault may be brief."""
        limit_s = self._limit_s if may_pass else LEAST_LIMIT_AT_THE_START_S
        return self._next_try > self._failed_at + limit_s


class BudgetWait:
    """The time during which any request of the attempt waited for a budget."""

    def __init__(self) -> None:
        self._waiting = 0
        self._since = 0.0
        self._waited_s = 0.0

    @property
    def lost_s(self) -> float:
        if self._waiting:
            return self._waited_s + time.monotonic() - self._since
        return self._waited_s

    @contextmanager
    def waiting(self) -> Iterator[None]:
        if not self._waiting:
            self._since = time.monotonic()
        self._waiting += 1
        try:
            yield
        finally:
            self._waited_s = self.lost_s
            self._since = time.monotonic()
            self._waiting -= 1
