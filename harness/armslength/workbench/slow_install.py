"""Telling a user who waits for an install what takes the time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from armslength.languages.ecosystem import Ecosystem

SLOW_S = 60


@contextmanager
def explained_if_slow(
    ecosystem: Ecosystem, notify: Callable[[str], None], explained: threading.Event
) -> Iterator[None]:
    """Only the first of a run's slow installs is explained."""

    def explain() -> None:
        if explained.is_set():
            return
        explained.set()
        notify(
            f"This install has taken a minute so far. {ecosystem.why_slow} Commits with other "
            "dependencies each need their own. Every finished install and validation is kept, so "
            "you can stop and go on later."
        )

    timer = threading.Timer(SLOW_S, explain)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
