"""Imported benchmarks against their own tools. Usage: check_benchmarks.py KIND SOURCE

harbor     gold scores 1 and doing nothing 0, here and in Harbor (`harbor` must be on PATH)
swebench   an agent that applies the gold patch passes and an idle one fails, and the official
           package grades each trial's log the same way
aec-bench  each gold answer scores 1, and each empty one 0
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from armslength.benchmarks.known_benchmarks import official_judge

Line = tuple[str, str, list[object], object]  # a task, a case, what each tool says, what is right
APPLY_GOLD = "[ ! -e gold.txt ] || git apply /agent/$(sha256sum | cut -c-64).patch"
GRADE = """\
import json, site, sys
site.addsitedir(sys.argv[1])
from swebench.harness.grading import get_eval_report
from swebench.harness.utils import make_test_spec
for name, row, log in json.load(sys.stdin):
    spec = make_test_spec(json.load(open(row)))
    prediction = {"instance_id": name, "model_patch": ""}
    print(json.dumps(get_eval_report(spec, prediction, log, True)[name]["resolved"]))
"""


def armslength(study: Path, *arguments: str) -> Any:
    command = [sys.executable, "-m", "armslength", *arguments, "--json", f"--study={study}"]
    output = subprocess.run(command, stdout=subprocess.PIPE).stdout
    if not output:
        sys.exit(2)
    return json.loads(output)


def validated(study: Path, *flags: str) -> Iterator[Line]:
    for task in armslength(study, "validate", *flags)["tasks"]:
        name = task["task"]
        cases = [("untouched", 0)]
        if (study / "oracles" / name / "solution").exists():
            cases.insert(0, ("solution", 1))
        for case, right in cases:
            yield name, case, [task["scores"].get(case, {}).get("score")], right


def harbor(study: Path, source: Path) -> Iterator[Line]:
    for task, case, scores, right in validated(study, "--sandbox=docker"):
        folder, jobs = source.joinpath(*task.split("--")), study / "harbor" / task / case
        agent = "oracle" if case == "solution" else "nop"
        command = ["harbor", "run", f"--path={folder}", f"--agent={agent}", f"--jobs-dir={jobs}"]
        subprocess.run(command, env={**os.environ, "HARBOR_TELEMETRY": "off"}, stdout=sys.stderr)
        [result] = (json.loads(path.read_bytes()) for path in jobs.glob("*/*/result.json"))
        reward = (result["verifier_result"] or {}).get("rewards", {}).get("reward")
        yield task, case, [*scores, reward], right


def swebench(study: Path) -> Iterator[Line]:
    agent = f'[agent]\nkind = "command"\ncommand = ["sh", "-c", "{APPLY_GOLD}"]\n'
    (study / "study.toml").write_text(f"repeats = 1\n{agent}")
    for folder in ("agent", "arms/gold/files"):
        (study / folder).mkdir(parents=True)
    (study / "arms/gold/files/gold.txt").write_text("Apply the patch.")
    for issue in study.glob("benchmarks/*/issue.md"):
        name = hashlib.sha256(issue.read_text("utf-8").encode()).hexdigest()
        patch = study / "oracles" / issue.parent.name / "solution/gold.patch"
        (study / f"agent/{name}.patch").write_bytes(patch.read_bytes())
    results = armslength(study, "run")
    trials = results["trials"]
    logs = [
        (
            t["task"],
            f"{study}/oracles/{t['task']}/official/instance.json",
            f"{study}/results/{results['run']}/trials/{t['task']}/{t['arm']}/1/attempt-1/oracle.txt",
        )
        for t in trials
    ]
    command = [sys.executable, "-ISc", GRADE, str(official_judge("swebench").install(print))]
    said = subprocess.check_output(command, input=json.dumps(logs), text=True).split()
    for trial, theirs in zip(trials, map(json.loads, said), strict=True):
        yield trial["task"], trial["arm"], [trial["oracle_pass"], theirs], trial["arm"] == "gold"


def main(kind: str, source: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        study = Path(name)
        armslength(study, "import", kind, source)
        if kind == "harbor":
            lines = list(harbor(study, Path(source)))
        elif kind == "swebench":
            lines = list(swebench(study))
        else:
            lines = list(validated(study))
    wrong = 0
    for task, case, said, right in lines:
        status = "ok   "
        if any(each != right for each in said):
            status = "WRONG"
            wrong += 1
        print(status, task, case, *said)
    print(f"{len(lines) - wrong} of {len(lines)} are right")
    sys.exit(bool(wrong) or not lines)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
