"""How many trials run at once: fewer while the provider limits the rate."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


class Pace:
    """The number of trials that may run at once.

    A rate limit halves it, and each trial that meets none adds one, up to `most`.
    """

    def __init__(self, most: int, warn: Callable[[str], None]) -> None:
        self._most = most
        self._allowed = most
        self._warn = warn
        self._running = 0
        self._halvings = 0
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[Callable[[bool], None]]:
        """Wait for room. What it yields is to be told whether the trial met a rate limit."""
        with self._changed:
            self._changed.wait_for(lambda: self._running < self._allowed)
            self._running += 1
            report = partial(self._adjust, self._halvings)
        try:
            yield report
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _adjust(self, halvings_at_start: int, was_limited: bool) -> None:
        with self._changed:
            if halvings_at_start != self._halvings:
                return  # it began at the old pace, so it tells nothing new
            if not was_limited:
                self._allowed = min(self._allowed + 1, self._most)
            elif self._allowed > 1:
                self._allowed //= 2
                self._halvings += 1
                self._warn(
                    "the provider is limiting the rate of requests, so trials now run "
                    f"{self._allowed} at a time"
                )
