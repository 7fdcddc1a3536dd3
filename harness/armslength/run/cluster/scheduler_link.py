"""The client's connection to the scheduler. It watches the cluster, and says what goes wrong."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

CONNECTING_S = 10
CLOSING_S = 5
CHECK_S = 2.0
SILENT_S = 30.0  # a worker reports every few seconds
RECONNECTING_S = 45.0
WAITING_S = 600.0  # for a first worker, or a scheduler that is connected but silent
RESUME = "Then go on with --resume and --scheduler, which fetches what the workers have finished"


def connect(address: str) -> Any:
    from distributed import Client

    return Client(address, timeout=CONNECTING_S, set_as_default=False)


def _close(client: Any) -> None:
    with suppress(OSError):  # the scheduler does not answer
        client.close(timeout=CLOSING_S)


class SchedulerLink:
    """The connection to the scheduler, and which workers answer over it."""

    def __init__(self, address: str, warn: Callable[[str], None]) -> None:
        self._address = address
        self._warn = warn
        self.client = connect(address)  # another after the connection was lost
        self.failure: str | None = None  # why the run cannot go on
        self.answering: set[str] = set()  # workers' addresses
        self.silent: set[str] = set()
        self._reports: dict[str, tuple[float, float]] = {}  # its last: when, there and here
        self._listed_at = 0.0
        self._empty_since: float | None = None
        self._cut_since: float | None = None
        self._has_warned_of_cut = False
        self.closed = threading.Event()

    def start(self) -> None:
        self._check()
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self.closed.set()
        _close(self.client)

    @property
    def is_usable(self) -> bool:
        return self._cut_since is None and self.client.status == "running" and bool(self.answering)

    def has_left(self, worker: str, seen_at: float) -> bool:
        return self._listed_at > seen_at and worker not in self._reports

    def _watch(self) -> None:
        while not self.closed.wait(CHECK_S) and not self.failure:
            self._check()

    def _check(self) -> None:
        asked_at = time.monotonic()
        try:
            if self.client.status != "running":  # Dask's own reconnecting can stall for good
                old = self.client
                self.client = connect(self._address)
                _close(old)
            identity = self.client.scheduler.identity
            listed = self.client.sync(identity, n_workers=-1, callback_timeout=CONNECTING_S)
        except Exception:  # Dask has many ways to say that its scheduler is gone
            if not self.closed.is_set():
                self._note_cut()
            return
        self._cut_since = None
        self._has_warned_of_cut = False
        self._note_workers(listed["workers"])
        self._listed_at = asked_at

    def _note_cut(self) -> None:
        if self._cut_since is None:  # once may be only this machine waking up
            self._cut_since = time.monotonic()
            return
        if not self._has_warned_of_cut:
            self._has_warned_of_cut = True
            self._warn("the cluster's scheduler does not answer. Waiting for it")
        patience_s = WAITING_S if self.client.status == "running" else RECONNECTING_S
        if time.monotonic() - self._cut_since > patience_s:
            self.failure = (
                f"the cluster's scheduler no longer answers. Check it and the network. {RESUME}"
            )

    def _note_workers(self, listed: dict[str, Any]) -> None:
        now = time.monotonic()
        for address in sorted(self._reports.keys() - listed.keys()):
            self._warn(f"the worker at {address} has left the cluster")
        reports = {}
        silent = set()
        for address, worker in listed.items():
            reported, noticed = self._reports.get(address, (None, now))
            if worker["last_seen"] != reported:
                noticed = now
            reports[address] = worker["last_seen"], noticed
            if now - noticed > SILENT_S:
                silent.add(address)
        for address in sorted(silent - self.silent):
            self._warn(
                f"the worker at {address} does not answer. Its trials wait until it does, or "
                "until the scheduler gives it up"
            )
        self._reports = reports
        self.silent = silent
        self.answering = reports.keys() - silent
        if self.answering:
            self._empty_since = None
        elif self._empty_since is None:
            self._empty_since = now
            self._warn(
                f"the cluster has no worker that answers. Waiting up to {WAITING_S / 60:.0f} "
                "minutes for one"
            )
        elif now - self._empty_since > WAITING_S:
            self.failure = f"the cluster has no worker left. Start one. {RESUME}"
