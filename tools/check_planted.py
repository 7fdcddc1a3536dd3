"""Scores the suites of examples/planted-bugs in a real Chromium, and checks each label.

Arguments go to `armslength validate`: `--sandbox docker --image planted-bugs`, or `--task NAME`.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from armslength.results.trial_records import Score

EXAMPLE = Path(__file__).resolve().parents[1] / "examples/planted-bugs"
TRAP, BOUNDARY = "as shipped", "delivery charged at exactly $50"
# Of checkout-total. By chance, the flaky suite gets another label in 1 check of 250.
EXPECTED = {
    "suites/weak": (0.5, {TRAP: "missed", BOUNDARY: "caught"}),
    "suites/flaky": (0.0, {TRAP: "flaky", BOUNDARY: "flaky"}),
    "suites/broken": (0.0, {TRAP: "unstable baseline", BOUNDARY: "unstable baseline"}),
}


def is_right(label: str, found: Score) -> bool:
    if label in EXPECTED:
        return (found.score, found.details) == EXPECTED[label]
    bug_labels = set(found.details.values())
    if label == "solution":
        return found.score == 1 and bug_labels == {"caught"}
    return found.score == 0 and bug_labels == {"missed"}


def main() -> int:
    started = time.monotonic()
    flags = sys.argv[1:]
    if not any(flag.startswith("--sandbox") for flag in flags):
        flags.insert(0, "--sandbox=bubblewrap")
    command = [sys.executable, "-m", "armslength", "validate", f"--study={EXAMPLE}", "--json"]
    done = subprocess.run([*command, *flags], stdout=subprocess.PIPE)
    if done.returncode:
        return done.returncode
    wrong = 0
    for task in json.loads(done.stdout)["tasks"]:
        name = task["task"]
        suites = ["solution", "untouched"]
        if name == "checkout-total":
            suites.extend(EXPECTED)
        for suite in suites:
            found = Score.model_validate(task["scores"][suite])
            status = "ok   "
            if not is_right(suite, found):
                status = "WRONG"
                wrong += 1
            labels = "; ".join(f"{bug}: {label}" for bug, label in found.details.items())
            print(f"{status} {name}, {suite}: {found.score:.2f} ({labels})")
    print(f"{wrong} wrong, in {time.monotonic() - started:.0f} s")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
