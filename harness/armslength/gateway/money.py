"""Budgets, and the ledger from which what an attempt spent is read even after a crash."""

import asyncio
import json
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from armslength.gateway.untrusted_json import json_object
from armslength.results.usage import Usage

LEDGER = "ledger.jsonl"
POLL_S = 0.02


@dataclass(frozen=True)
class TrialCaps:
    """What one trial may spend. They hold no request back, so subagents never take turns."""

    graded_usd: float | None = None  # a trial that has spent this is graded on what it has done
    ungraded_usd: float | None = None  # one that has spent this is missing data

    def after(self, spent_usd: float) -> "TrialCaps":
        """For another attempt. One that is cut for what an outage wasted must not be graded."""
        caps = [cap for cap in (self.graded_usd, self.ungraded_usd) if cap is not None]
        if not caps or not spent_usd:
            return self
        return replace(self, ungraded_usd=round(min(caps) - spent_usd, 10))


NO_CAPS = TrialCaps()


class Budget:
    """A cap that only the last request can pass.

    Each request in flight holds the most that it could cost, and no more start while those
    could reach the cap. So near it, requests go one at a time.
    """

    def __init__(self, limit: float | None, spent: float = 0.0) -> None:
        self.limit = limit
        self.spent = spent
        self._held: list[float] = []
        self._lock = threading.Lock()

    @property
    def used_up(self) -> bool:
        return self._is_reached_by(self.spent)

    def try_hold(self, dollars: float) -> bool | None:
        """False once it is used up, and None while the request has to wait."""
        with self._lock:
            if self.used_up:
                return False
            if self._is_reached_by(self.spent + sum(self._held)):
                return None
            self._held.append(dollars)
            return True

    async def hold(self, dollars: float) -> bool:
        while True:
            is_held = self.try_hold(dollars)
            if is_held is not None:
                return is_held
            await asyncio.sleep(POLL_S)

    def release(self, dollars: float) -> None:
        with self._lock:
            self._held.remove(dollars)

    def charge(self, dollars: float) -> None:
        with self._lock:
            self.spent += dollars

    def _is_reached_by(self, dollars: float) -> bool:
        return self.limit is not None and round(dollars, 9) >= self.limit


def ledger_line(request_id: str, usage: Usage) -> str:
    return json.dumps({"request": request_id, "usage": usage.model_dump()})


def read_ledger(folder: Path) -> Usage:
    """A request has a line as it starts, and one that replaces it as it ends."""
    path = folder / LEDGER
    if not path.exists():
        return Usage()
    latest = {}
    for line in path.read_bytes().splitlines():
        entry = json_object(line)
        with suppress(KeyError, ValueError):  # a line that a crash cut short
            latest[str(entry["request"])] = Usage.model_validate(entry["usage"])
    return sum(latest.values(), Usage())
