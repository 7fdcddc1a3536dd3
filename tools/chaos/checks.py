"""What must hold. Each check yields its failures, and reads files without the harness's code."""

import json
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import study, upstream
from .run import Run, fingerprint, read
from .study import Trial

VERDICT = ("status", "public_pass", "oracle_pass", "score", "flags", "delivery", "robustness")


def listed(run: Run) -> dict[Trial, Any]:
    return {(t["task"], t["arm"]): t for t in read(run.results / "latest.json")["trials"]}


def endings(run: Run) -> Counter[str]:
    stored = (folder / "attempt.json" for folder in run.results.glob("*/trials/*/*/1/attempt-*"))
    return Counter(read(path)["ending"] if path.exists() else "no account" for path in stored)


def as_planned(clean: Run, trials: int) -> Iterator[str]:
    found, asked = listed(clean), len(clean.upstream.log)
    if (len(found), asked, clean.statuses) != (trials, 2 * trials, [0]):
        yield f"{len(found)} trials and {asked} requests, with exit statuses {clean.statuses}"
    for trial, verdict in found.items():
        passes = verdict["public_pass"], verdict["oracle_pass"]
        if (passes, verdict["delivery"]) != (study.answer(trial)[1], "delivered"):
            yield f"{trial}: {verdict}"


def ends_well(run: Run) -> Iterator[str]:
    if run.statuses[-1] != 0:
        yield f"the last resume ended with {run.statuses[-1]}"
    if "Traceback" in run.log.read_text():
        yield f"{run.log.name} has a traceback"


def same_verdicts(clean: Run, run: Run) -> Iterator[str]:
    wanted, found = listed(clean), listed(run)
    for trial in sorted(wanted | found):
        for key in VERDICT:
            if (was := wanted.get(trial, {}).get(key)) != (now := found.get(trial, {}).get(key)):
                yield f"{trial}: {key} is {now}, and not {was}"


def not_run_twice(run: Run) -> Iterator[str]:
    for trial, folder in run.folders.items():
        attempts = sorted(folder.glob("attempt-*"), key=lambda path: int(path.name.split("-")[1]))
        for path in (attempt / "attempt.json" for attempt in attempts[:-1]):
            if path.exists() and read(path)["ending"] == "exited":
                yield f"{trial}: {path.parent.name} finished, and is not the last"
    for request in run.upstream.log:
        if request.arrived > run.finished.get(request.trial, math.inf):
            yield f"{request.trial} asked the model after it had finished"


def nothing_changed(run: Run) -> Iterator[str]:
    yield from (str(path) for path, then in run.fixed.items() if fingerprint(path) != then)


def _ledger(folder: Path) -> list[Any]:
    """The last usage entered for each request of a trial."""
    entries = {}
    for path in folder.glob("*/ledger.jsonl"):
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):  # the disk was full
                entry = json.loads(line)
                entries[entry["request"]] = entry["usage"]
    return list(entries.values())


def all_metered(run: Run) -> Iterator[str]:
    found, folders = listed(run), run.folders
    for trial, verdict in found.items():
        ledger, cost = _ledger(folders[trial]), verdict["cost_usd"]
        asked = [request for request in run.upstream.log if request.trial == trial]
        whole = {usage["tokens"]["input"] for usage in ledger if not usage["cut"]}
        metered = sum(r.usd for r in asked if r.completed and r.input_tokens in whole)
        missed = sum(r.completed and r.input_tokens not in whole for r in asked)
        most = metered if verdict["metering"] == "whole" else sum(r.usd for r in asked)
        if len(ledger) < len(asked) or missed > sum(usage["cut"] for usage in ledger):
            yield f"{trial}: its ledgers lack a request"
        if missed and verdict["metering"] != "partial":
            yield f"{trial}: an answer is not in its cost, and metering is {verdict['metering']}"
        if cost is None or not metered - 1e-9 <= cost <= most + 1e-9:
            yield f"{trial}: its cost is {cost}, and not from {metered} to {most}"
    total = read(run.results / "latest.json")["cost_usd"]
    if not math.isclose(total or 0, sum(t["cost_usd"] or 0 for t in found.values()), abs_tol=1e-4):
        yield f"the run's cost, {total}, is not that of its trials"


def all_fired(run: Run, planned: Counter[str]) -> Iterator[str]:
    """Each fault was made, and the harness met it."""
    served = {request.fault for request in run.upstream.log}
    yield from (f"no request met '{fault}'" for fault in upstream.FAULTS if fault not in served)
    yield from (f"{fault}: {n} too few" for fault, n in (planned - run.fired).items())
    ended = endings(run)
    yield from (f"no attempt ended in '{e}'" for e in ("outage", "no account") if not ended[e])
    for words in ("Docker failed", "disk is full"):
        if words not in run.log.read_text():
            yield f"the harness never said '{words}'"
