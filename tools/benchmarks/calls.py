"""Where a trivial trial's time goes: each kind of call to the engine, for the floor and for us.

Usage: python -m tools.benchmarks.calls
"""

import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from armslength.sandbox.docker.docker_engine import DockerEngine

from .speed import FLOOR, JOBS, STUDY, ours, write

TRIALS = 20
# Put before a program, it prints the seconds that each call took to answer, by kind.
TIMING = """\
import atexit, collections, json, re, time, docker

calls, send = collections.defaultdict(list), docker.APIClient.send


def timed(self, request, **options):
    path = re.sub(r"^/v[\\d.]+|/[0-9a-f]{64}|\\?.*", "", request.path_url)
    started, answer = time.monotonic(), send(self, request, **options)
    calls[f"{request.method} {path}"].append(time.monotonic() - started)
    return answer


docker.APIClient.send = timed
atexit.register(lambda: print(json.dumps(calls)))
"""
OURS = "from armslength.cli import main\nmain()\n"


def profile(name: str, folder: Path, program: str, *arguments: str) -> None:
    command = [sys.executable, "-c", TIMING + program, *arguments]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    calls: dict[str, list[float]] = json.loads(done.stdout.splitlines()[-1])
    for kind, seconds in sorted(calls.items(), key=lambda each: -sum(each[1])):
        if len(seconds) >= TRIALS:
            mean_ms = 1000 * statistics.fmean(seconds)
            print(f"| {name} | {kind} | {len(seconds)} | {mean_ms:.0f} | {sum(seconds):.1f} |")


def main() -> None:
    with tempfile.TemporaryDirectory() as name, closing(DockerEngine(None, print)) as engine:
        folder = Path(name)
        ours(folder, "docker", 1)  # so that the task's validation is cached
        print("| Whose | Call | How many | Mean ms | Seconds |")
        profile("the floor", folder, FLOOR, engine.resolve_image(None), str(TRIALS))
        flags = ("--sandbox=docker", f"--repeat={TRIALS}", f"--jobs={JOBS}")
        profile("ours", write(folder / "docker", STUDY), OURS, "run", *flags)


if __name__ == "__main__":
    main()
