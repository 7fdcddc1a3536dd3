"""Fetching an attempt that ended while its worker could not reach the client."""

from pathlib import Path
from typing import Any

from armslength import trees
from armslength.run.cluster import worker_cache
from armslength.run.cluster.remote_trial import TICKET, store_files
from armslength.run.cluster.scheduler_link import SchedulerLink
from armslength.storage import scratch_directory

ANSWERING_S = 45
PACKING_S = 600


def collect(link: SchedulerLink, attempt: Path) -> bool:
    """Whether a worker had this attempt, which is now in its folder."""
    visit = (attempt / TICKET).read_text("utf-8", "replace")
    answers = link.client.run(
        worker_cache.has,
        visit,
        workers=sorted(link.answering),
        on_error="ignore",
        callback_timeout=ANSWERING_S,
    )
    keepers = [address for address, has_it in answers.items() if has_it]
    is_collected = bool(keepers) and _fetch(link.client, keepers[0], visit, attempt)
    (attempt / TICKET).unlink(missing_ok=True)
    return is_collected


def _fetch(client: Any, worker: str, visit: str, attempt: Path) -> bool:
    def call(function: Any, *arguments: object) -> Any:
        given = (visit, *arguments)
        return client.run(function, *given, workers=[worker], callback_timeout=PACKING_S)[worker]

    has_ended: bool = call(worker_cache.pack, attempt.name)
    if has_ended:
        with scratch_directory() as scratch:
            with (archive := scratch / "attempt.tar").open("wb") as file:
                while chunk := call(worker_cache.read, file.tell()):
                    file.write(chunk)
            store_files(trees.read_archive(archive), attempt)
    call(worker_cache.remove)
    return has_ended
