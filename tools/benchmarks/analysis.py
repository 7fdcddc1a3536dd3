"""Times `summarize` and `analyze` on 100,000 made-up trials, whole process."""

import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import Any

from armslength.analysis.tallies import tallied
from armslength.metrics.robustness import neutral_robustness, robustness
from armslength.results.records import Results
from armslength.results.trial_records import Evidence, Trial
from armslength.results.usage import Tokens
from armslength.study.config import Analysis, Weights

ARMS = ["native", "routing", "protocol", "receipts"]
SHAPES = [(2500, 10), (25_000, 1)]


def made_up(task: int, arm: str, repeat: int, chance: random.Random) -> Trial:
    named: dict[str, Any] = {"task": f"task-{task}", "arm": arm, "repeat": repeat + 1}
    if chance.random() < 0.01:
        return Trial(**named, status="error", public_pass=None, oracle_pass=None)
    met = {part: chance.random() < 0.6 for part in Evidence.model_fields}
    evidence, work = Evidence(**met), chance.lognormvariate(0, 0.5)
    return Trial(
        **named,
        status="graded",
        public_pass=met["public"],
        oracle_pass=met["oracle"],
        score=float(met["oracle"]),
        evidence=evidence,
        robustness=robustness(evidence, Weights()),
        neutral_robustness=neutral_robustness(evidence, Weights()),
        cost_usd=work / 5,
        seconds=80 * work,
        tokens=Tokens(input=round(90_000 * work)),
    )


def write(path: str, tasks: int, repeats: int) -> None:
    chance = random.Random(0)
    trials = [made_up(*key, chance) for key in product(range(tasks), ARMS, range(repeats))]
    claim = Analysis(claim=ARMS[:3])
    results = Results(
        run="made-up", rehearsal=False, control=ARMS[0], analysis=claim, trials=trials
    )
    Path(path).write_text(tallied(results).model_dump_json(indent=2))
    rows = ((t.task, t.arm, t.repeat, t.oracle_pass, t.cost_usd, t.seconds) for t in trials)
    with Path(path).with_suffix(".csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("task", "arm", "repeat", "score", "cost_usd", "seconds"), *rows]
        )


def measure(*arguments: str) -> str:
    """The median and the slowest of five runs, and the most memory."""
    seconds, peak = [], 0
    for _ in range(5):
        started = time.monotonic()
        command = [sys.executable, "-m", "armslength", *arguments]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit(f"{arguments[0]} failed.")
        seconds.append(time.monotonic() - started)
        peak = max(peak, usage.ru_maxrss)
    return f"{sorted(seconds)[2]:.1f} ({max(seconds):.1f}) | {peak / 1024:.0f} MB"


if __name__ == "__main__" and sys.argv[1:]:
    write(*json.loads(sys.argv[1]))
elif __name__ == "__main__":
    print("| Command | Tasks x arms x repeats | Seconds: median (slowest) | Peak memory |")
    print("|---|---|---|---|")
    for tasks, repeats in SHAPES:
        with tempfile.TemporaryDirectory() as folder:
            # In another process, since a child starts with its parent's peak memory.
            shape = json.dumps([f"{folder}/run.json", tasks, repeats])
            subprocess.run([sys.executable, __file__, shape], check=True)
            for command in (
                ("summarize", f"{folder}/run.json"),
                ("analyze", f"{folder}/run.csv", "--control", ARMS[0]),
            ):
                print(f"| `{command[0]}` | {tasks:,} x 4 x {repeats} | {measure(*command)} |")
