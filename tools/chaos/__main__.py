"""Runs one study twice, cleanly and under faults, and checks that the faults changed nothing.

It needs root, dockerd, and a Docker engine from which to copy the default image. That engine is
left running: the faults hit a private one. The seed fixes the faults' order, but not the clock.
"""

import argparse
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from . import checks, study, upstream
from .machine import PATH, private_engine, small_disk
from .run import KILL, Run

FEWEST_TRIALS = 24  # enough requests for every fault of the upstream's
LAST_FAULT_AT = 0.85  # of the trials, so that the run is not over before it
MAX_FAILURES_SHOWN = 5


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tools.chaos", description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--kills", type=int, help="by default one for every ten trials")
    parser.add_argument("--others", type=int, default=2, help="of each engine and disk fault")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", action="store_true", help="keep the runs even if all is well")
    options = parser.parse_args()
    if options.trials < FEWEST_TRIALS or options.trials % len(study.TASKS):
        parser.error(f"--trials takes a multiple of {len(study.TASKS)}, from {FEWEST_TRIALS} up")
    if os.geteuid() or not shutil.which("dockerd", path=PATH):
        parser.error("it needs root and dockerd, to start an engine and to mount a disk")
    options.kills = options.kills or options.trials // 10
    return options


def describe(name: str, run: Run, seconds: float) -> None:
    def counts(counted: Mapping[str, int]) -> str:
        return ", ".join(f"{key}: {n}" for key, n in sorted(counted.items())) or "none"

    log, verdicts = run.upstream.log, checks.listed(run).values()
    solved = Counter(request.trial for request in log if request.is_last and request.completed)
    rows = {
        "Oracle passes": f"{sum(bool(v['oracle_pass']) for v in verdicts)} of {len(verdicts)}",
        "Exit statuses": counts(Counter(map(str, run.statuses))),
        "Machine faults": counts(run.fired),
        "Upstream faults": counts(Counter(request.fault for request in log if request.fault)),
        "Attempts": counts(checks.endings(run)),
        "Metering": counts(Counter(verdict["metering"] for verdict in verdicts)),
        "Answers": f"{sum(request.completed for request in log)} to {len(log)} requests",
        "Solved again": f"{solved.total() - len(solved)}, as a fault came before it was stored",
    }
    print(f"{name}: {seconds:.0f} s")
    for label, value in rows.items():
        print(f"  {label:16} {value}")


def judge(found: Mapping[str, Iterable[str]]) -> bool:
    failures = {check: list(each) for check, each in found.items()}
    for check, each in failures.items():
        status = f"FAILED ({len(each)})" if each else "ok"
        print(f"{check:40} {status}")
        for failure in each[:MAX_FAILURES_SHOWN]:
            print(f"  {failure}")
    return not any(failures.values())


def experiment(folder: Path, options: argparse.Namespace, held: ExitStack) -> bool:
    engine = held.enter_context(private_engine(folder / "engine"))
    env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    for variable in ("HOME", "TMPDIR", "ARMSLENGTH_CACHE"):
        env[variable] = tempfile.mkdtemp(prefix=variable, dir=folder)
    env["DOCKER_HOST"] = engine.host

    def prepare(name: str, faults: Iterable[str]) -> Run:
        study.write_study(folder / name, options.trials // len(study.TASKS))
        held.enter_context(small_disk(folder / name / "results", 16 + options.trials // 2))
        server = held.enter_context(upstream.Upstream(list(faults), options.seed))
        run = Run(folder / name, engine, server, options.jobs, env)
        held.callback(run.kill)
        return run

    clean, faulty = prepare("clean", ()), prepare("faulty", upstream.FAULTS)
    started = time.monotonic()
    clean.complete()
    describe("The clean run", clean, time.monotonic() - started)
    left = engine.containers("--all")

    planned = Counter(dict.fromkeys(faulty.faults, options.others) | {KILL: options.kills})
    chance = random.Random(options.seed)
    last = int(options.trials * LAST_FAULT_AT)
    schedule = sorted((chance.randint(0, last), fault) for fault in planned.elements())
    started = time.monotonic()
    for after_trials, fault in schedule:
        faulty.inject(fault, after_trials, chance)
    faulty.complete()
    describe("The faulty run", faulty, time.monotonic() - started)
    return judge(
        {
            "The clean run is as planned": checks.as_planned(clean, options.trials),
            "Every kind of fault fired": checks.all_fired(faulty, planned),
            "It ends complete, with no traceback": checks.ends_well(faulty),
            "Its verdicts are the clean run's": checks.same_verdicts(clean, faulty),
            "No finished trial ran again": checks.not_run_twice(faulty),
            "Nothing stored was changed or lost": checks.nothing_changed(faulty),
            "Every answer is metered, or marked": checks.all_metered(faulty),
            "No container is left": {*left, *engine.containers("--all")},
        }
    )


def main() -> int:
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that all is unmounted
    folder = Path(tempfile.mkdtemp(prefix="chaos-"))
    print(f"Seed {options.seed}. If a check fails, the runs and logs stay in {folder}", flush=True)
    with ExitStack() as held:
        passed = experiment(folder, options, held)
    if passed and not options.keep:
        shutil.rmtree(folder)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
