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
    found: Counter[str] = Counter()
    for folder in run.results.glob("*/trials/*/*/1/attempt-*"):
        path = folder / "attempt.json"
        ending = read(path)["ending"] if path.exists() else "no account"
        found[ending] += 1
    return found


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
    wanted = listed(clean)
    found = listed(run)
    for trial in sorted(wanted | found):
        for key in VERDICT:
            was = wanted.get(trial, {}).get(key)
            now = found.get(trial, {}).get(key)
            if was != now:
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
    for path, earlier in run.fixed.items():
        if fingerprint(path) != earlier:
            yield str(path)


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
    found = listed(run)
    folders = run.folders
    for trial, verdict in found.items():
        asked = [request for request in run.upstream.log if request.trial == trial]
        for failure in _metering_failures(verdict, _ledger(folders[trial]), asked):
            yield f"{trial}: {failure}"
    results = read(run.results / "latest.json")
    first_requests = results["rule_costs"]["first_requests"]["requests"]
    if not 0 < first_requests <= run.upstream.first_requests:  # a kill may cut one off
        yield f"it lists {first_requests} first requests, of {run.upstream.first_requests}"
    total = results["cost_usd"]
    sum_of_trials = sum(verdict["cost_usd"] or 0 for verdict in found.values())
    expected = sum_of_trials + first_requests * upstream.FIRST_REQUEST_USD
    if not math.isclose(total or 0, expected, abs_tol=1e-4):
        yield f"the run's cost, {total}, is not that of its trials and first requests"


def _metering_failures(verdict: Any, ledger: list[Any], asked: list[Any]) -> Iterator[str]:
    """`asked` are the trial's requests as the upstream saw them, each known by its input tokens."""
    entered_whole = {usage["tokens"]["input"] for usage in ledger if not usage["cut"]}
    metered_usd = 0
    missed = 0
    for request in asked:
        if not request.completed:
            continue
        if request.input_tokens in entered_whole:
            metered_usd += request.usd
        else:
            missed += 1
    if len(ledger) < len(asked) or missed > sum(usage["cut"] for usage in ledger):
        yield "its ledgers lack a request"
    if missed and verdict["metering"] != "partial":
        yield f"an answer is not in its cost, and metering is {verdict['metering']}"

    most_usd = metered_usd
    if verdict["metering"] != "whole":
        most_usd = sum(request.usd for request in asked)
    cost = verdict["cost_usd"]
    if cost is None or not metered_usd - 1e-9 <= cost <= most_usd + 1e-9:
        yield f"its cost is {cost}, and not from {metered_usd} to {most_usd}"


def all_fired(run: Run, planned: Counter[str]) -> Iterator[str]:
    """Each fault was made, and the harness met it."""
    served = {request.fault for request in run.upstream.log}
    for fault in upstream.FAULTS:
        if fault not in served:
            yield f"no request met '{fault}'"
    for fault, shortfall in (planned - run.fired).items():
        yield f"{fault}: {shortfall} too few"
    ended = endings(run)
    for ending in ("outage", "no account"):
        if not ended[ending]:
            yield f"no attempt ended in '{ending}'"
    for words in ("Docker failed", "disk is full"):
        if words not in run.log.read_text():
            yield f"the harness never said '{words}'"
