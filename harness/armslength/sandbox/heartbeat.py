"""Notices when the harness, the machine or a sandbox stands still while a command runs."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from armslength.errors import SandboxError

BEAT_S = 0.5
SHORTEST_GAP_S = 1.5  # less than this is ordinary on a busy machine


class Heartbeat:
    """A thread that beats while all is running. A gap between two beats is a suspension."""

    def __init__(self, is_running: Callable[[], bool]) -> None:
        self._is_running = is_running
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._beat_at = time.monotonic()
        self._beat_on_calendar = time.time()
        self._lost_s = 0.0
        self._longest_s = 0.0

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_beating, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._ended.set()

    @property
    def lost_s(self) -> float:
        """How much of the monotonic clock's time went by in gaps, the present one included."""
        with self._lock:
            return self._lost_s + self._present_gap()[0]

    @property
    def longest_gap_s(self) -> float:
        with self._lock:
            return max(self._longest_s, self._present_gap()[1])

    def _present_gap(self) -> tuple[float, float]:
        """By the monotonic clock, and in all. Only the calendar counts a laptop's sleep."""
        counted_s = time.monotonic() - self._beat_at
        whole_s = max(counted_s, time.time() - self._beat_on_calendar)
        if whole_s < SHORTEST_GAP_S:
            return 0.0, 0.0
        return counted_s, whole_s

    def _keep_beating(self) -> None:
        while not self._ended.wait(BEAT_S):
            is_running = True
            with suppress(SandboxError):  # the command meets the same error
                is_running = self._is_running()
            if is_running:
                self._beat()

    def _beat(self) -> None:
        with self._lock:
            counted_s, whole_s = self._present_gap()
            self._lost_s += counted_s
            self._longest_s = max(self._longest_s, whole_s)
            self._beat_at = time.monotonic()
            self._beat_on_calendar = time.time()
