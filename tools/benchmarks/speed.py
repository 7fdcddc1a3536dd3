"""Trivial trials, two at a time: ours, the floor, and Harbor if `harbor` is on PATH.

Each trial writes one file in one container, and checks it. Every time is of a whole process.
Usage: python -m tools.benchmarks.speed [TRIALS]...
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from armslength.sandbox.docker.docker_engine import DockerEngine

JOBS = 2
WRITE, CHECK = "echo done >answer.txt", "grep -qx done answer.txt"
FLOOR = f"""\
import sys
from concurrent.futures import ThreadPoolExecutor
import docker

api, image = docker.from_env().api, sys.argv[1]


def run(command, archive=None):
    host = api.create_host_config(network_mode="none")
    box = api.create_container(image, ["sh", "-c", command], working_dir="/tmp", host_config=host)
    if archive:
        api.put_archive(box, "/tmp", archive)
    api.start(box)
    assert api.wait(box)["StatusCode"] == 0
    archive = archive or b"".join(api.get_archive(box, "/tmp/answer.txt")[0])
    api.remove_container(box)
    return archive


with ThreadPoolExecutor({JOBS}) as pool:
    list(pool.map(lambda _: run({CHECK!r}, run({WRITE!r})), range(int(sys.argv[2]))))
"""
STUDY = {
    "study.toml": f'[agent]\nkind = "command"\ncommand = ["sh", "-c", "{WRITE}"]\n',
    "arms/native/arm.toml": "",
    "benchmarks/write/issue.md": "Write done in answer.txt.\n",
    "benchmarks/write/base/README.md": "One file is missing.\n",
    "benchmarks/write/task.toml": 'test_command = "true"\n',
    "oracles/write.py": "exit(open('/workspace/answer.txt').read() != 'done\\n')\n",
    "oracles/write/solution/answer.txt": "done\n",
}
TUNING = "services:\n  main:\n    init: true\n    stop_grace_period: 0s\n"


def write(folder: Path, files: Mapping[str, str]) -> Path:
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return folder


def timed(command: Sequence[object], folder: Path) -> float:
    started, env = time.monotonic(), {**os.environ, "HARBOR_TELEMETRY": "off"}
    subprocess.run(list(map(str, command)), cwd=folder, env=env, check=True, capture_output=True)
    return time.monotonic() - started


def ours(folder: Path, sandbox: str, trials: int) -> float:
    study = write(folder / sandbox, STUDY)
    shutil.rmtree(study / "results", ignore_errors=True)
    flags = (f"--sandbox={sandbox}", f"--repeat={trials}", f"--jobs={JOBS}")
    seconds = timed([sys.executable, "-m", "armslength", "run", *flags], study)
    [arm] = json.loads((study / "results/latest.json").read_bytes())["arms"]
    assert arm["oracle_passed"] == trials
    return seconds


def harbor(folder: Path, image: str, trials: int, is_tuned: bool) -> float:
    files = {
        "task.toml": f'[environment]\ndocker_image = "{image}"\nworkdir = "/tmp"\n',
        "instruction.md": STUDY["benchmarks/write/issue.md"],
        "environment/Dockerfile": f"FROM {image}\n",
        "solution/solve.sh": f"#!/bin/sh\n{WRITE}\n",
        "tests/test.sh": f"#!/bin/sh\n{CHECK} && echo 1 >/logs/verifier/reward.txt\n",
    }
    files |= {"environment/docker-compose.yaml": TUNING} if is_tuned else {}
    home = folder / f"harbor-{is_tuned}-{trials}"
    flags = ("--agent=oracle", f"--n-attempts={trials}", f"--n-concurrent={JOBS}")
    seconds = timed(["harbor", "run", f"--path={write(home / 'task', files)}", *flags], home)
    assert len(list(home.glob("jobs/*/*/verifier/reward.txt"))) == trials
    return seconds


def main(sizes: Sequence[int]) -> None:
    with tempfile.TemporaryDirectory() as name, closing(DockerEngine(None, print)) as engine:
        folder, image = Path(name), engine.resolve_image(None)
        for sandbox in ("docker", "bubblewrap"):  # so that the task's validation is cached
            ours(folder, sandbox, 1)
        print(f"{engine.description}, {engine.cores} cores\n\n| Trials | What | Seconds | Floors |")
        for trials in sizes:
            times: dict[str, list[float]] = {"the floor": [], "docker": [], "bubblewrap": []}
            rounds = 5 if trials < 100 else 3  # a long run varies less
            for _ in range(rounds):  # in turns, so that drift meets all alike
                times["the floor"].append(
                    timed([sys.executable, "-c", FLOOR, image, trials], folder)
                )
                for sandbox in ("docker", "bubblewrap"):
                    times[sandbox].append(ours(folder, sandbox, trials))
            for kind in ("tuned", "as shipped") if shutil.which("harbor") else ():
                times[f"Harbor, {kind}"] = [harbor(folder, image, trials, kind == "tuned")]
            floor = statistics.median(times["the floor"])
            for what, seconds in ((what, statistics.median(own)) for what, own in times.items()):
                print(f"| {trials} | {what} | {seconds:.1f} | {seconds / floor:.2f} |", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [20, 200])
