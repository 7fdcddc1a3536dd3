"""Times the report of a made-up run: to write it, to open it in Chromium, and to open a trial."""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from armslength.results.records import Results
from armslength.results.run_setup import Setup
from armslength.results.trial_records import Trial, TrialRecord
from armslength.run.stored.store import trial_folder
from armslength.study.config import Limits
from playwright.sync_api import sync_playwright

ARMS, REPEATS, OPENINGS = ("native", "rules", "skills", "protocol"), 5, 5
chance = random.Random(0)
# Real code, so that it compresses as agents' output does.
CODE = "".join(
    path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
)


def code(median_length: int) -> str:
    start = chance.randrange(len(CODE))
    return CODE[start : start + round(median_length * chance.lognormvariate(0, 0.9))]


def events() -> Iterator[dict[str, object]]:
    """As Claude Code prints them, with each result twice."""
    for call in range(round(25 * chance.lognormvariate(0, 0.5))):
        use = {"type": "tool_use", "id": str(call), "name": "Bash", "input": {"command": code(150)}}
        yield {"type": "assistant", "message": {"content": [{"type": "text", "text": code(120)}]}}
        yield {"type": "assistant", "message": {"content": [use]}}
        result = {"type": "tool_result", "tool_use_id": str(call), "content": code(1200)}
        yield {"type": "user", "message": {"content": [result]}, "tool_use_result": result}


def store_trial(run: Path, task: str, arm: str, repeat: int) -> Trial:
    passed = chance.random() < 0.6
    record = TrialRecord(
        task=task,
        arm=arm,
        repeat=repeat,
        status="graded",
        public_pass=True,
        oracle_pass=passed,
        score=passed,
        cost_usd=chance.uniform(0.1, 0.5),
        seconds=chance.uniform(40, 200),
        rehearsal=False,
        failed_tests=[] if passed else ["tests/test_hidden.py::test_edge"],
    )
    (attempt := trial_folder(run, task, arm, repeat) / "attempt-1").mkdir(parents=True)
    added = code(3000).replace("\n", "\n+")
    for name, text in {
        "../record.json": record.model_dump_json(),
        "transcript.jsonl": "\n".join(map(json.dumps, events())),
        "patch.diff": f"diff --git a/a.py b/a.py\n@@ -0,0 +1 @@\n+{added}\n",
        "prompt.md": code(1200),
        "oracle.txt": code(600 if passed else 3000),
        "public-tests.txt": code(100),
    }.items():
        (attempt / name).write_text(text, "utf-8")
    return Trial.model_validate(record.model_dump())


def store_run(run: Path, tasks: int) -> None:
    places = product((f"task-{n:04}" for n in range(tasks)), ARMS, range(1, REPEATS + 1))
    setup = Setup(
        armslength="0",
        agent="claude",
        agent_build="made-up data",
        agent_sha256=None,
        model="no model",
        sandbox="none",
        engine="no engine",
        architecture="none",
        images={},
        limits=Limits(),
        seed=0,
    )
    trials = [store_trial(run, *place) for place in places]
    results = Results(run=run.name, rehearsal=False, control=ARMS[0], setup=setup, trials=trials)
    (run / "results.json").write_text(results.model_dump_json())


def open_report(report: Path, chromium: str) -> Iterator[tuple[float, float]]:
    """Seconds until all of it is loaded and drawn, and then until its last cell is open."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for _ in range(OPENINGS):
            with browser.new_page() as page:
                started = time.monotonic()
                page.goto(report.as_uri())
                page.evaluate(
                    "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
                )
                opened = time.monotonic()
                page.locator("#grid button").last.dispatch_event("click")
                page.locator(".diff").first.wait_for()
                yield opened - started, time.monotonic() - opened


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100, help="each has 20 trials")
    tasks = parser.parse_args().tasks
    if not (chromium := shutil.which("chromium")):
        sys.exit("chromium is not on PATH. Install it, as with `apt-get install chromium`.")
    with tempfile.TemporaryDirectory() as folder:
        store_run(run := Path(folder, "results", "made-up"), tasks)
        stored = sum(path.stat().st_size for path in run.rglob("*") if path.is_file())
        started = time.monotonic()
        command = [sys.executable, "-m", "armslength", "report", str(run), "--json"]
        written = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        seconds = time.monotonic() - started
        pages, cells = zip(*open_report(Path(written["report"]), chromium), strict=True)
    print(f"{written['trials']:,} trials in {stored / 1e6:.0f} MB of files")
    print(f"written in {seconds:.1f} s: {written['bytes'] / 1e6:.1f} MB")
    print(f"{written['trials_shortened']:,} trials cut shorter to fit")
    for what, times in (("the page", pages), ("a trial", cells)):
        print(f"{what} opens in {statistics.median(times):.2f} s (slowest {max(times):.2f} s)")


if __name__ == "__main__":
    main()
