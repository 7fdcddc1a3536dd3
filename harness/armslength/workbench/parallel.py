"""Doing work in parallel on a workbench, and stopping it cleanly at Ctrl-C."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

from armslength.errors import Interrupted, Suspended
from armslength.storage import signalled
from armslength.workbench.workbench import Workbench

Item = TypeVar("Item")
Result = TypeVar("Result")
MAX_SUSPENSIONS = 3
_cancel_events: list[threading.Event] = []  # a search's, and that of the run inside it


def run_each(
    workbench: Workbench,
    work: Callable[[Item], Result],
    items: Iterable[Item],
    done: Callable[[Item, Result], None],
) -> None:
    """Work in parallel, starting in order. `done` gets all that finishes, in this thread.

    An item that raises Interrupted is skipped, and one that raises Suspended is done again. After
    any other error, what is running may finish, since it may have been paid for.
    """
    failure: BaseException | None = None

    with ThreadPoolExecutor(workbench.jobs) as pool:
        futures = {}
        for item in items:
            futures[pool.submit(despite_suspensions, workbench, partial(work, item))] = item
        for future in as_completed(futures):
            try:
                done(futures.pop(future), future.result())
            except Interrupted:
                pass
            except BaseException as error:
                failure = failure or error
                workbench.halt.set()
    if failure:
        raise failure


def despite_suspensions(workbench: Workbench, work: Callable[[], Result]) -> Result:
    """Work that the machine's sleep disturbed is done again. None starts once the run is ending."""

    def once() -> Result:
        if workbench.is_ending:
            raise Interrupted
        return work()

    for _ in range(MAX_SUSPENSIONS):
        with suppress(Suspended):
            return once()
    return once()


def finish_each(
    workbench: Workbench,
    work: Callable[[Item], Result],
    items: Iterable[Item],
    done: Callable[[Item, Result], None],
) -> None:
    """As `run_each`, for work that is of no use in part: Ctrl-C raises Interrupted."""
    with signals_cancel(workbench.cancel):
        run_each(workbench, work, items, done)
    if workbench.cancel.is_set():
        raise Interrupted


@contextmanager
def signals_cancel(cancel: threading.Event) -> Iterator[None]:
    """While sandboxes are open, Ctrl-C asks workers to stop, so that each can clean up."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, a hang-up is ignored and has to stay so.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    _cancel_events.append(cancel)
    old_handlers = {}
    for number in numbers:
        old_handlers[number] = signal.signal(number, _cancel_all)
    try:
        yield
    finally:
        for number, handler in old_handlers.items():
            signal.signal(number, handler)
        _cancel_events.pop()
        if not _cancel_events:
            signalled.clear()


def _cancel_all(*_: object) -> None:
    for cancel in _cancel_events:
        cancel.set()
    signalled.set()
