"""The CPU time of one trial on a large repository, with the first release and with this tree.

Each version makes one run, a trial at a time, and its CPU time is read as each trial is recorded.
The agent edits one file, adds one and deletes one. It needs Linux, and a local engine for Docker.

Usage: python -m tools.benchmarks.large_repository [--files N] [--trials N] [--sandbox KIND]...
"""

import argparse
import json
import os
import random
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from armslength.sandbox.docker.docker_engine import DockerEngine

from .mining import FIRST_RELEASE, ROOT, export
from .speed import STUDY, WRITE, write

EDITED = "src/package_0/part_0/module_1.py"
DELETED = "src/package_0/part_0/module_2.py"
WORK = f"{WRITE}; echo 'LIMIT = 1' >>{EDITED}; rm {DELETED}"
MEAN_FUNCTIONS = 30  # in a file, which makes about 2 KB
POLL_S = 0.05


class CpuSeconds(NamedTuple):
    """What has been used up to some moment."""

    own: float  # by armslength's own process
    children: float  # by git, and by all that runs in bubblewrap
    engine: float  # by Docker's daemon and its helpers, without what runs in containers


def write_study(folder: Path, files: int) -> Path:
    """Twenty files are in each folder, and a tenth of them are tests."""
    study = {**STUDY, "study.toml": STUDY["study.toml"].replace(WRITE, WORK)}
    chance = random.Random(0)
    for number in range(files):
        place = f"package_{number // 1000}/part_{number // 20}"
        path = f"src/{place}/module_{number}.py"
        if number % 10 == 0:
            path = f"tests/{place}/test_module_{number}.py"
        functions = []
        for _ in range(chance.randint(1, 2 * MEAN_FUNCTIONS)):
            factor = chance.getrandbits(40)
            functions.append(f"def scaled_{factor:x}(value):\n    return value * {factor}\n\n\n")
        study[f"benchmarks/write/base/{path}"] = "".join(functions)
    return write(folder, study)


def cpu_of(pid: int) -> tuple[float, float]:
    """Its own seconds, and those of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system, children_user, children_system = map(int, fields[11:15])
    ticks = os.sysconf("SC_CLK_TCK")
    return (user + system) / ticks, (children_user + children_system) / ticks


def daemon_pid(endpoint: str) -> int:
    if not endpoint.startswith("unix://"):
        sys.exit("The CPU time of a remote engine cannot be read. Give --sandbox bubblewrap.")
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(endpoint.removeprefix("unix://"))
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    pid = int(struct.unpack("3i", peer)[0])
    if pid <= 1:  # systemd made the socket
        return int(Path("/var/run/docker.pid").read_text())
    return pid


def readings_of_run(
    source: Path, study: Path, trials: int, flags: list[str], daemon: int | None
) -> list[CpuSeconds]:
    """At its start, as its first trial begins, as each trial is recorded, and at its end."""
    shutil.rmtree(study / "results", ignore_errors=True)
    flags = [*flags, f"--repeat={trials}", "--jobs=1"]
    awaited = ["results/*/trials/*/*/1"]
    awaited += [f"results/*/trials/*/*/{repeat}/record.json" for repeat in range(1, trials + 1)]
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "armslength", "run", *flags],
            cwd=study,
            env={**os.environ, "PYTHONPATH": str(source / "harness"), "ARMSLENGTH_CACHE": cache},
            stdout=output,
            stderr=output,
        )

        def read() -> CpuSeconds:
            return CpuSeconds(*cpu_of(process.pid), sum(cpu_of(daemon)) if daemon else 0)

        def has_ended() -> bool:  # it is not collected, so that it can still be read
            return bool(os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT))

        readings = [read()]
        for pattern in awaited:
            while not (any(study.glob(pattern)) or has_ended()):
                time.sleep(POLL_S)
            readings.append(read())
        while not has_ended():
            time.sleep(POLL_S)
        readings.append(read())
        if process.wait():
            output.seek(0)
            sys.exit(output.read())
    [arm] = json.loads((study / "results/latest.json").read_bytes())["arms"]
    assert arm["oracle_passed"] == trials
    return readings


def used(start: CpuSeconds, end: CpuSeconds, trials: int = 1) -> CpuSeconds:
    return CpuSeconds(*((late - early) / trials for early, late in zip(start, end, strict=True)))


def compare(sandbox: str, sources: dict[str, Path], study: Path, trials: int) -> None:
    flags = [f"--sandbox={sandbox}"]
    daemon = None
    if sandbox == "docker":
        with closing(DockerEngine(None, print)) as engine:
            flags.append(f"--image={engine.resolve_image(None)}")
            daemon = daemon_pid(engine.endpoint)
    totals = []
    for name, source in sources.items():
        start, begun, first, *_, last, end = readings_of_run(source, study, trials, flags, daemon)
        each = used(first, last, trials - 1)
        totals.append(sum(each))
        fixed = sum(used(start, begun)) + sum(used(last, end))
        seconds = [fixed, sum(used(begun, first)), sum(each), *each]
        cells = " | ".join(f"{figure:.2f}" for figure in seconds)
        print(f"| {sandbox} | {name} | {cells} | {totals[-1] / totals[0]:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--sandbox", action="append", choices=("bubblewrap", "docker"))
    parser.add_argument("--before", default=FIRST_RELEASE)
    given = parser.parse_args()
    if given.trials < 2 or given.files < 3:
        parser.error("it takes at least 2 trials and 3 files")
    with tempfile.TemporaryDirectory() as scratch:
        study = write_study(Path(scratch, "study"), given.files)
        sources = {given.before: export(given.before, Path(scratch, "before")), "this tree": ROOT}
        print(
            "| Sandbox | Version | Outside trials | First trial | Each later trial "
            "| Its own process | Its children | The engine | Share of the first version |"
        )
        for sandbox in given.sandbox or ("bubblewrap", "docker"):
            compare(sandbox, sources, study, given.trials)


if __name__ == "__main__":
    main()
