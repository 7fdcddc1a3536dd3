"""Scores the suites of examples/planted-bugs in a real Chromium, and checks each label.

Arguments go to `armslength validate`: `--sandbox docker --image planted-bugs`, or `--task NAME`.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from armslength.results.records import Score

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
    wanted = (1, {"caught"}) if label == "solution" else (0, {"missed"})
    return (found.score, set(found.details.values())) == wanted


def main() -> int:
    started, flags = time.monotonic(), sys.argv[1:]
    sandbox = [] if any(f.startswith("--sandbox") for f in flags) else ["--sandbox=bubblewrap"]
    command = [sys.executable, "-m", "armslength", "validate", f"--study={EXAMPLE}", "--json"]
    done = subprocess.run([*command, *sandbox, *flags], stdout=subprocess.PIPE)
    if done.returncode:
        return done.returncode
    wrong = 0
    for task in json.loads(done.stdout)["tasks"]:
        name = task["task"]
        for label in ("solution", "untouched", *(EXPECTED if name == "checkout-total" else ())):
            found = Score.model_validate(task["scores"][label])
            wrong += not (right := is_right(label, found))
            labels = "; ".join(f"{bug}: {said}" for bug, said in found.details.items())
            print(f"{'ok   ' if right else 'WRONG'} {name}, {label}: {found.score:.2f} ({labels})")
    print(f"{wrong} wrong, in {time.monotonic() - started:.0f} s")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
