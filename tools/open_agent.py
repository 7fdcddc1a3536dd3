"""Runs examples/open-agent against a real model on this machine, and checks what was recorded.

It shows the path, not the model: no check asks for the task to be solved.
"""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from armslength.results.records import Results
from armslength.results.trial_records import Trial
from armslength.storage import cached_directory, tail

ROOT = Path(__file__).resolve().parents[1]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = "slug-accents"
TORCH, TRANSFORMERS = "2.13.0", "5.27.1"
START_S = 600  # the first start downloads the model
# No key or upstream of the user's takes part.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith(("ANTHROPIC_", "CLAUDE_", "OPENAI_", "CODEX_"))
}


def install_server(venv: Path) -> None:
    print("Installing the model server (once)", file=sys.stderr)
    pip = [str(venv / "bin/python"), "-m", "pip", "install", "--quiet", "--no-compile"]
    packages = [f"torch=={TORCH}", f"transformers[serving]=={TRANSFORMERS}"]
    for command in ([sys.executable, "-m", "venv", str(venv)], pip + packages):
        if subprocess.run(command).returncode:
            sys.exit("error: the model server could not be installed.")


def is_ready(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    with closing(connection), suppress(OSError):
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


@contextmanager
def model_server(log: Path) -> Iterator[str]:
    """Its base URL, for as long as it runs."""
    venv = cached_directory(f"transformers-{TRANSFORMERS}-torch-{TORCH}", install_server)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Through python, since the script's first line names the folder before the cache renamed it.
    command = [f"{venv}/bin/python", f"{venv}/bin/transformers", "serve", MODEL]
    options = f"--host 127.0.0.1 --port {port} --device cpu --dtype float32".split()
    one_thread = ENVIRONMENT | {"OMP_NUM_THREADS": "1"}  # more of them crawl on a busy machine
    print(f"Starting {MODEL}", file=sys.stderr)
    with log.open("w") as file:
        server = subprocess.Popen([*command, *options], env=one_thread, stdout=file, stderr=file)
    try:
        deadline = time.monotonic() + START_S
        while not is_ready(port):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"error: the model server did not start. {log} ends:\n{tail(log)}")
            time.sleep(1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()


def run(study: Path, base_url: str) -> Results:
    shutil.copytree(ROOT / "examples/open-agent", study)
    for part in ("benchmarks", "oracles"):
        shutil.copytree(ROOT / part / TASK, study / part / TASK)
    options = f"--model {MODEL} --sandbox docker --jobs 1 --yes --json".split()
    done = subprocess.run(
        [sys.executable, "-m", "armslength", "run", "--study", study, *options],
        env=ENVIRONMENT | {"OPENAI_BASE_URL": base_url},
        stdout=subprocess.PIPE,
    )
    if done.returncode:
        sys.exit(f"error: armslength run exited {done.returncode}. The study is in {study}")
    return Results.model_validate_json(done.stdout)


def check(trial: Trial, trials: Path) -> bool:
    """Prints the trial, and each check that it fails."""
    folder = max((trials / trial.task / trial.arm / str(trial.repeat)).glob("attempt-*"))
    log = folder / "requests.jsonl"
    requests = map(json.loads, log.read_bytes().splitlines() if log.exists() else [])
    answered = sum(request["status"] == 200 and not request["fault"] for request in requests)
    read, written = (trial.tokens.input, trial.tokens.output) if trial.tokens else (0, 0)
    checks = {
        "it was graded": trial.status == "graded",
        "its layer was delivered": trial.delivery == "delivered",
        "the model answered several requests": answered > 1,
        "its tokens were counted": trial.metering == "whole" and read > 0 and written > 0,
        "it has no leak or tamper flag": not {"leak", "tamper"} & set(trial.flags),
    }
    print(
        f"{trial.arm}: {trial.status}, {trial.delivery}, {answered} requests answered, "
        f"{read} tokens in, {written} out, oracle_pass {trial.oracle_pass}, flags {trial.flags}"
    )
    for claim, holds in checks.items():
        if not holds:
            print(f"  FAILED: {claim}")
    return all(checks.values())


def main() -> int:
    work = Path(tempfile.mkdtemp(prefix="open-agent-"))
    with model_server(work / "server.log") as base_url:
        results = run(work / "study", base_url)
    folder = work / "study/results" / results.run
    passed = [check(trial, folder / "trials") for trial in results.trials]
    works = results.complete and all(passed)
    print(f"The path {'works' if works else 'is broken'}. The run is in {folder}")
    return 0 if works else 1


if __name__ == "__main__":
    sys.exit(main())
