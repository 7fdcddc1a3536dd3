"""One run of the study, resumed until it is complete, and what was on disk after each end."""

import json
import random
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .machine import Engine, filled, wait_until
from .study import MODEL, Trial
from .upstream import KEY, Upstream

KILL = "kill -9"
MAX_LAST_RESUMES = 10
LONGEST_DELAY_S = 2.0


def read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def fingerprint(path: Path) -> tuple[int, bytes] | None:
    return (path.stat().st_mtime_ns, path.read_bytes()) if path.exists() else None


class Run:
    def __init__(
        self, study: Path, engine: Engine, upstream: Upstream, jobs: int, env: Mapping[str, str]
    ) -> None:
        self.results, self.log = study / "results", study.with_suffix(".log")
        self.engine, self.upstream, self._study, self._jobs = engine, upstream, study, jobs
        self._env = {**env, "ANTHROPIC_BASE_URL": upstream.url, "ANTHROPIC_API_KEY": KEY}
        self._process: subprocess.Popen[bytes] | None = None
        self.statuses: list[int] = []
        self.fired: Counter[str] = Counter()
        self.finished: dict[Trial, float] = {}  # when it was first seen to have had its turn
        self.fixed: dict[Path, tuple[int, bytes] | None] = {}  # files that may never change again
        self.faults: dict[str, Callable[[], object]] = {
            KILL: self.kill,
            "engine restart": lambda: self._restart_engine(signal.SIGTERM),
            "engine crash": lambda: self._restart_engine(signal.SIGKILL),
            "full disk": self._fill_disk,
            "full disk for a moment": self._fill_disk_briefly,
        }

    @property
    def folders(self) -> dict[Trial, Path]:
        return {(f.parts[-3], f.parts[-2]): f for f in self.results.glob("*/trials/*/*/1")}

    def _is_running(self) -> bool:
        if self._process and (status := self._process.poll()) is not None:
            self._process = None
            self.statuses.append(status)
            self._note(f"the harness ended with {status}")
            self._take_snapshot()
        return bool(self._process)

    def _keep_running(self) -> None:
        if self._is_running():
            return
        command = [sys.executable, "-m", "armslength", "run", "--model", MODEL, "--yes"]
        command += ["--sandbox", "docker", "--jobs", str(self._jobs)]
        command += ["--resume"] * any(self.results.glob("*/manifest.json"))
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                command, cwd=self._study, env=self._env, stdout=log, stderr=log
            )

    def _await_end(self) -> None:
        def has_moved() -> bool:
            return len(self.upstream.log) > asked or not self._is_running()

        while self._is_running():
            asked = len(self.upstream.log)
            wait_until(has_moved, "the harness to go on")

    def _note(self, event: str) -> None:
        with self.log.open("a") as log:
            print(f"chaos: {time.strftime('%X')} {event}", file=log)

    def _take_snapshot(self) -> None:
        for trial, folder in self.folders.items():
            fixed = [*folder.glob("*/attempt.json"), *folder.glob("*/ledger.jsonl")]
            for path in folder.glob("*/attempt.json"):
                if read(path)["ending"] == "exited":
                    self.finished.setdefault(trial, time.time())
                    fixed.append(path.with_name("changes.tar"))
            if (record := folder / "record.json").exists() and read(record)["status"] != "error":
                fixed += filter(Path.is_file, folder.rglob("*"))
            self.fixed = {path: fingerprint(path) for path in fixed} | self.fixed

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._await_end()

    def _restart_engine(self, number: signal.Signals) -> None:
        self.engine.stop(number)
        self.engine.start()

    def _fill_disk(self) -> None:
        with filled(self.results):
            self._await_end()
            self._keep_running()  # a resume that comes too soon
            self._await_end()

    def _fill_disk_briefly(self) -> None:
        with filled(self.results):
            time.sleep(1)

    def inject(self, fault: str, after_trials: int, chance: random.Random) -> None:
        """A kill can land anywhere, start-up included. Other faults wait for an agent to ask."""
        asked = len(self.upstream.log)

        def is_due() -> bool:
            self._keep_running()
            begun = len({request.trial for request in self.upstream.log})
            return begun >= after_trials and (fault == KILL or len(self.upstream.log) > asked)

        wait_until(lambda: is_due() or 0 in self.statuses, f"the moment for {fault}")
        time.sleep(chance.uniform(0, LONGEST_DELAY_S))
        if self._is_running() and 0 not in self.statuses:
            self._note(fault)
            self.faults[fault]()
            self.fired[fault] += 1

    def complete(self) -> None:
        for _ in range(MAX_LAST_RESUMES):
            self._keep_running()
            self._await_end()
            if self.statuses[-1] == 0:
                return
