"""Results documents made up for tests."""

import json
import random

from armslength.analysis.analyse import analysed
from armslength.metrics.robustness import neutral_robustness, robustness
from armslength.results.records import Evidence, Results
from armslength.study.config import Weights

SETUP = {
    "armslength": "0.1.0",
    "agent": "claude",
    "agent_build": "Claude Code 2.1.358",
    "agent_sha256": "0" * 64,
    "model": "made-up-model",
    "sandbox": "docker",
    "engine": "Docker 20.10",
    "architecture": "x86_64",
    "images": {},
    "limits": {},
    "seed": 0,
}


def trial(task, arm, passed, repeat=1, route=False, **fields):
    """`passed` is None for an outage."""
    made = {"task": task, "arm": arm, "repeat": repeat, "status": "error"}
    made |= {"public_pass": None, "oracle_pass": passed}
    if passed is not None:
        evidence = Evidence(
            oracle=passed, public=True, integrity=True, route=route, regression=False
        )
        made |= {
            "status": "graded",
            "public_pass": True,
            "score": float(passed),
            "evidence": evidence.model_dump(),
            "robustness": robustness(evidence, Weights()),
            "neutral_robustness": neutral_robustness(evidence, Weights()),
            "delivery": "delivered",
            "receipts": "valid" if route else "none_required",
        }
    return made | fields


def grid(repeats=1, **arms):
    """Each arm is a string with a character for each task: 1, 0, ? for an outage, - for none."""
    return [
        trial(f"task-{index:03}", arm, {"1": True, "0": False, "?": None}[mark], repeat)
        for arm, marks in arms.items()
        for index, mark in enumerate(marks)
        for repeat in range(1, repeats + 1)
        if mark != "-"
    ]


def simulated(tasks=30, repeats=3, seed=0, **lifts):
    """Each arm's chance of a pass is the task's, plus its lift. All but the first cost more."""
    chance, trials = random.Random(seed), []
    for task in range(tasks):
        ease, size = chance.betavariate(2, 2), chance.lognormvariate(0, 0.4)
        for index, (arm, lift) in enumerate(lifts.items()):
            for repeat in range(1, repeats + 1):
                work = size * (1 + index / 5) * chance.lognormvariate(0, 0.15)
                fields = {
                    "suite": "primary" if task % 3 else "holdout",
                    "cost_usd": round(0.2 * work, 6),
                    "retry_cost_usd": 0,
                    "seconds": round(80 * work, 3),
                    "tokens": {"input": round(90_000 * work), "output": round(3000 * work)},
                    "metering": "whole",
                }
                passed = chance.random() < ease + lift
                trials.append(trial(f"task-{task:03}", arm, passed, repeat, index > 0, **fields))
    return trials


def document(trials, **fields):
    """As stored. The first arm is the control."""
    arms = list(dict.fromkeys(each["arm"] for each in trials))
    return {
        "format": 1,
        "run": "r",
        "rehearsal": False,
        "control": arms[0] if arms else None,
        "setup": SETUP,
        "weights": {},
        "trials": trials,
        "arms": [{"arm": arm} for arm in arms],
        **fields,
    }


def answer(trials, **fields):
    return analysed(Results(**document(trials, **fields)))


def store(folder, trials, **fields):
    """In folder/results, as a run would."""
    made = document(trials, **fields)
    (run := folder / "results" / made["run"]).mkdir(parents=True)
    for path in (run / "results.json", run.with_name("latest.json")):
        path.write_text(json.dumps(made))
    return run
