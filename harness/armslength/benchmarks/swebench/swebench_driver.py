"""One patch through `swebench.harness.run_evaluation`."""

import json
import runpy
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker.errors import NotFound
from swebench.harness.constants import END_TEST_OUTPUT, START_TEST_OUTPUT
from swebench.harness.infra_failure import TIER_ENVIRONMENT, classify_text

from ..driver_support import RUN, TIMED_OUT, Json, judge

# The harness skips an empty patch, and validation has to see the tests fail.
NO_CHANGE = "diff --git a/.no-change b/.no-change\nnew file mode 100644\n"


def evaluate(name: str, timeout_s: float) -> None:
    patch = Path("submission.patch").read_bytes().decode(errors="replace") or NO_CHANGE
    prediction = {"instance_id": name, "model_name_or_path": "trial", "model_patch": patch}
    Path("predictions.jsonl").write_text(json.dumps(prediction))
    sys.argv[1:] = ["--dataset_name=rows.json", "--predictions_path=predictions.jsonl"]
    sys.argv += [f"--run_id={RUN}", "--max_workers=1", f"--timeout={timeout_s:.0f}"]
    # For its summary it inspects every container, and those of other trials come and go.
    with suppress(NotFound):
        runpy.run_module("swebench.harness.run_evaluation", run_name="__main__")


def verdict(name: str) -> dict[str, Any]:
    logs = Path("logs/run_evaluation", RUN, "trial", name)
    if not (logs / "test_output.txt").exists():
        log = (logs / "run_instance.log").read_text(errors="replace")
        print(log)
        sys.exit("the patch did not apply" if "Patch Apply Failed" in log else "no test was run")
    output = Path(shutil.copy(logs / "test_output.txt", "oracle.txt")).read_text(errors="replace")
    if not (logs / "report.json").exists():
        if "Timeout error: " not in output[-200:]:
            sys.exit("it wrote no report")
        return TIMED_OUT
    report = json.loads((logs / "report.json").read_text())[name]
    counts = {}
    failed = []
    for group, tests in report.get("tests_status", {}).items():
        if group.endswith("_TO_PASS"):
            total = len(tests["success"]) + len(tests["failure"])
            counts[group] = f"{len(tests['success'])} of {total}"
            failed += tests["failure"]
    # Its own guess reads the whole log, where an install that was offline looks like the cause.
    tested = output.partition(START_TEST_OUTPUT)[2].partition(END_TEST_OUTPUT)[0]
    cause = classify_text(tested) if tested else ("the tests did not start", TIER_ENVIRONMENT)
    if not counts and cause and cause[1] == TIER_ENVIRONMENT:
        sys.exit(cause[0].replace("_", " "))
    return {
        "passed": report["resolved"],
        "score": int(report["resolved"]),
        "details": counts,
        "failed_tests": failed,
    }


def main(row: Json, request: Json) -> Json:
    Path("rows.json").write_text(json.dumps([{"version": "", **row}]))
    evaluate(row["instance_id"], request["timeout_s"])
    return verdict(row["instance_id"])


if __name__ == "__main__":
    judge(main)
