"""One patch through SWE-bench Pro's `swe_bench_pro_eval.py`, from the user's checkout."""

import importlib
import io
import json
import os
import sys
import tarfile
import threading
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import docker

from .. import driver_support
from ..driver_support import Json

GROUPS = ("fail_to_pass", "pass_to_pass")
COLLECTED = ("stdout.log", "stderr.log", "output.json")


@dataclass
class LocalRun:
    """In place of the script's Docker client, which always pulls, mounts a folder of this
    machine, and waits without end."""

    image: str
    timeout_s: float
    is_late: bool = False
    log: str = ""
    failure: str = "the script ended before its tests"

    def client(self) -> SimpleNamespace:
        images = SimpleNamespace(pull=lambda *_, **__: None)
        return SimpleNamespace(images=images, containers=SimpleNamespace(run=self._run))

    def _run(self, _: str, volumes: Json, **options: Any) -> SimpleNamespace:
        try:
            status = self._run_in(Path(*volumes), options)
        except Exception as error:  # the script would only print it
            self.failure = str(error)
            raise
        self.failure = "its parser wrote no result"
        return SimpleNamespace(wait=lambda: status)

    def _run_in(self, workspace: Path, options: Json) -> object:
        del options["remove"]  # its files are read after it ends
        container = docker.from_env().containers.create(self.image, **options)
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.add(workspace, "workspace")
        container.put_archive("/", archive.getvalue())
        container.start()

        def cut() -> None:
            self.is_late = True
            container.kill()

        timer = threading.Timer(self.timeout_s, cut)
        timer.start()
        try:
            status = container.wait()
        finally:
            timer.cancel()
        self.log = container.logs().decode(errors="replace")
        found = {
            name: driver_support.read_file(container, f"/workspace/{name}") for name in COLLECTED
        }
        outputs = [self.log.encode(), found["stdout.log"], found["stderr.log"]]
        driver_support.OUTPUT.write_bytes(b"\n".join(filter(None, outputs)))
        if found["output.json"]:
            (workspace / "output.json").write_bytes(found["output.json"])
        return status


def literal(row: Json, key: str) -> str:
    """The script hands these fields to eval(), on this machine."""
    if not (isinstance(row[key], list) and all(isinstance(each, str) for each in row[key])):
        sys.exit(f"'{key}' is no list of names. Import the task again")
    return ascii(row[key])


def verdict(row: Json, request: Json) -> Json:
    name = row["instance_id"]
    checkout = Path(os.environ["CHECKOUT"])
    lists = {key: literal(row, key) for key in (*GROUPS, "selected_test_files_to_run")}
    for folder in ("run_scripts", "dockerfiles/base_dockerfile", "dockerfiles/instance_dockerfile"):
        if not (checkout / folder / name).is_dir():
            sys.exit(f"{checkout} has no {folder}/{name}. Run `git pull` there")
    Path("dockerfiles").symlink_to(checkout / "dockerfiles")
    Path("rows.jsonl").write_text(json.dumps(row | lists))
    patch = Path("submission.patch").read_bytes().decode(errors="replace")
    prediction = {"instance_id": name, "patch": patch, "prefix": "trial"}
    Path("patches.json").write_text(json.dumps([prediction]))

    sys.path.insert(0, str(checkout))
    sys.dont_write_bytecode = True
    script: Any = importlib.import_module("swe_bench_pro_eval")
    run = LocalRun(row["image"], request["timeout_s"])
    script.docker = SimpleNamespace(from_env=run.client)
    sys.argv[1:] = ["--raw_sample_path=rows.jsonl", "--patch_path=patches.json", "--output_dir=out"]
    sys.argv += [f"--scripts_dir={checkout}/run_scripts", "--dockerhub_username=unused"]
    sys.argv += ["--use_local_docker", "--block_network", "--num_workers=1"]
    script.main()

    if run.is_late:
        return driver_support.TIMED_OUT
    output = Path("out", name, "trial_output.json")
    if not output.exists():
        sys.exit(run.failure)  # the script reports this as False
    tests = json.loads(output.read_text())["tests"]
    passed = {test["name"] for test in tests if test["status"] == "PASSED"}
    is_resolved = json.loads(Path("out/eval_results.json").read_text())[name]
    counts = {}
    failed = []
    for group in GROUPS:
        wanted = set(row[group])
        counts[group] = f"{len(passed & wanted)} of {len(wanted)}"
        failed += [test for test in row[group] if test not in passed]
    applied = script.strip_binary_hunks(patch).encode()
    return {
        "passed": is_resolved,
        "score": int(is_resolved),
        "details": counts | driver_support.patch_details(applied, run.log),
        "failed_tests": failed,
    }


if __name__ == "__main__":
    driver_support.judge(verdict)
