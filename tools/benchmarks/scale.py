"""What grows with a run: many trials, their resuming, and a large fixture. In bubblewrap.

Usage: python -m tools.benchmarks.scale [TRIALS]...
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from .speed import JOBS, STUDY, write

FIXTURE_MB = 200
# It says its own peak, which leaves out that of git and the sandboxes.
MEASURED = """\
import atexit, resource, runpy
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024))
runpy.run_module("armslength", run_name="__main__")
"""


def run(study: Path, *flags: str) -> tuple[float, float, int]:
    """The seconds to its first trial's start and to its end, and its peak memory in MB."""
    command = [sys.executable, "-c", MEASURED, "run", "--sandbox=bubblewrap", f"--jobs={JOBS}"]
    started, first = time.monotonic(), 0.0
    with subprocess.Popen(
        [*command, *flags], cwd=study, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        for line in process.stdout or ():
            if line.startswith("Trials to"):
                first = time.monotonic() - started
    assert process.returncode == 0, line
    return first, time.monotonic() - started, int(line)


def main(sizes: Sequence[int]) -> None:
    with tempfile.TemporaryDirectory() as name:
        run(study := write(Path(name), STUDY), "--repeat=1")
        for trials in sizes:
            shutil.rmtree(study / "results")
            _, seconds, memory = run(study, f"--repeat={trials}")
            assert len(json.loads((study / "results/latest.json").read_bytes())["trials"]) == trials
            shutil.rmtree(next(study.glob(f"results/*/trials/*/*/{trials}")))
            first, _, resumed = run(study, "--resume")
            print(
                f"{trials} trials: {1000 * seconds / trials:.0f} ms each, {memory} MB; "
                f"resuming starts in {first:.1f} s, {resumed} MB",
                flush=True,
            )
        shutil.rmtree(study / "results")
        with (study / "benchmarks/write/base/large.bin").open("wb") as file:
            file.writelines(os.urandom(1 << 20) for _ in range(FIXTURE_MB))
        _, seconds, memory = run(study, "--repeat=6")
        stored = sum(path.stat().st_size for path in (study / "results").rglob("*")) >> 20
        print(f"6 trials of {FIXTURE_MB} MB: {seconds:.0f} s, {memory} MB, {stored} MB stored")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [1000, 10_000])
