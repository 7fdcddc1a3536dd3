"""The manual's two pictures: the real report of simulated trials. No model or agent runs.

Usage: python tools/draw_pictures.py    (it needs chromium on PATH)
"""

import json
import random
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from armslength.report.html.page import write_page
from armslength.run.stored.reading import open_results
from playwright.sync_api import sync_playwright

DOCS = Path(__file__).parents[1] / "docs"
TASKS = 40
REPEATS = 3
LIFT = 0.25  # that the layer adds to each task's chance of a pass
COST_FACTOR = 1.25
SETUP = {
    "armslength": "0",
    "agent": "claude",
    "agent_build": "simulated agent",
    "agent_sha256": "0" * 64,
    "model": "no model",
    "sandbox": "docker",
    "engine": "no sandbox",
    "architecture": "x86_64",
    "images": {},
    "limits": {},
    "seed": 0,
}


class SimulatedRule(NamedTuple):
    """A rule, and the chances that it is kept without the layer and with it."""

    fields: dict[str, Any]
    native: float
    layer: float


RULES = {
    "types": SimulatedRule({"text": "Run mypy before you finish.", "ran": ["mypy"]}, 0.1, 0.9),
    "changelog": SimulatedRule(
        {"text": "Add a line to CHANGELOG.md.", "changed": ["CHANGELOG.md"]}, 0.03, 0.06
    ),
    "print": SimulatedRule({"text": "Never call print().", "never_added": r"print\("}, 0.99, 0.99),
}


def simulated_trials() -> list[dict[str, Any]]:
    chance = random.Random(0)
    trials = []
    for task in range(TASKS):
        ease, size = chance.betavariate(2, 2), chance.lognormvariate(0, 0.4)
        for arm in ("native", "layer"):
            has_layer = arm == "layer"
            for repeat in range(1, REPEATS + 1):
                work = size * chance.lognormvariate(0, 0.15) * (COST_FACTOR if has_layer else 1)
                passed = chance.random() < ease + LIFT * has_layer
                kept = {name: chance.random() < getattr(rule, arm) for name, rule in RULES.items()}
                trial: dict[str, Any] = {"task": f"task-{task:02}", "arm": arm, "repeat": repeat}
                trial["rules"] = kept
                trial |= {"status": "graded", "public_pass": True, "oracle_pass": passed}
                trial |= {"score": float(passed), "delivery": "delivered", "metering": "whole"}
                trials.append(trial | {"cost_usd": 0.15 * work, "seconds": 80 * size})
    return trials


def write_report(root: Path) -> Path:
    trials = simulated_trials()
    tasks = [trial["task"] for trial in trials]
    results = {
        "run": "of simulated trials",
        "rehearsal": False,
        "control": "native",
        "setup": SETUP,
        "weights": {},
        "arms": [{"arm": "native"}, {"arm": "layer"}],
        "layers": {
            "native": [],
            "layer": [
                {"kind": "instructions", "name": "CLAUDE.md", "state": "whole", "tokens": 900}
            ],
        },
        "rules_file": {"rule": [{"name": name, **rule.fields} for name, rule in RULES.items()]},
        "mined": dict.fromkeys(tasks, "0" * 40),
        "newer_layers": dict.fromkeys(tasks, []),
        "trials": trials,
    }
    file = root / "results.json"
    file.write_text(json.dumps({"format": 1, **results}))
    return write_page(open_results([file], root), root, root / "report.html").report


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 800})
        page.goto(write_report(Path(scratch)).as_uri())
        for name, last in (("verdict", ".columns"), ("report", ".plot")):
            box = page.locator(last).first.bounding_box()
            assert box
            height = box["y"] + box["height"] + 14
            clip: Any = {"x": 0, "y": 0, "width": 1000, "height": height}
            page.screenshot(path=DOCS / f"{name}.png", full_page=True, clip=clip)


if __name__ == "__main__":
    main()
