"""How many trials run at once: fewer while the provider limits the rate."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Pace:
    """A rate limit halves it, and each trial without one adds a trial, up to `most`."""

    def __init__(self, most: int, warn: Callable[[str], None]) -> None:
        self._most, self._allowed, self._warn = most, most, warn
        self._running = self._halvings = 0
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[Callable[[bool], None]]:
        """What it yields is told whether the trial met a rate limit."""
        with self._changed:
            self._changed.wait_for(lambda: self._running < self._allowed)
            self._running, halvings = self._running + 1, self._halvings

        def report(was_limited: bool) -> None:
            with self._changed:
                if halvings != self._halvings:  # it began at the old pace, so it tells nothing new
                    return
                if not was_limited:
                    self._allowed = min(self._allowed + 1, self._most)
                elif self._allowed > 1:
                    self._allowed, self._halvings = self._allowed // 2, halvings + 1
                    self._warn(f"the provider limits the rate, so now {self._allowed} at a time")

        try:
            yield report
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()
