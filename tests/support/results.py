"""Results documents made up for tests."""

import json
import random

from armslength.analysis.analyse import analysed
from armslength.metrics.robustness import neutral_robustness, robustness
from armslength.results.records import Results
from armslength.results.trial_records import Evidence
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


RULES = {
    "types": {"text": "Run mypy before you finish.", "when_changed": ["*.py"], "ran": ["mypy"]},
    "changelog": {"text": "Add a changelog entry.", "changed": ["CHANGELOG.md"]},
    "imports": {"text": "Imports go at the top.", "never_added": "^ +import "},
    "schema": {
        "text": "Regenerate after a schema change.",
        "when_changed": ["schema/*"],
        "ran": ["make schema"],
    },
    "push": {"text": "Never push.", "never_ran": ["git push"]},
    "comments": {"text": "Comments give reasons.", "ask": "Does each new comment give a reason?"},
}


def with_rules(trials, name, **arms):
    """Each arm is a string with a character for each task: 1 for kept, 0 for broken, - where the
    rule did not come up, ? for unknown. Changes the graded trials, and returns all of them."""
    tasks = sorted({each["task"] for each in trials})
    for each in trials:
        if each["status"] != "graded" or each["arm"] not in arms:
            continue
        mark = arms[each["arm"]][tasks.index(each["task"])]
        each.setdefault("rules", {})[name] = {"1": True, "0": False}.get(mark)
        if mark == "?":
            each.setdefault("unknown_rules", []).append(name)
    return trials


def ruled_trials():
    """Thirty tasks. In the order of RULES, the verdicts are works, ignored, kept_anyway,
    did_not_come_up, backfires and unclear. The layer also runs mypy, in six more turns."""
    trials = simulated(30, repeats=1, native=0, layer=0)
    with_rules(trials, "types", native="11" + "0" * 27 + "-", layer="1" * 27 + "0--")
    with_rules(trials, "changelog", native="1" + "0" * 29, layer="0111" + "0" * 26)
    with_rules(trials, "imports", native="0" + "1" * 19 + "-" * 10, layer="1" * 21 + "-" * 9)
    with_rules(trials, "schema", native="-" * 30, layer="-" * 30)
    with_rules(trials, "push", native="1" * 30, layer="10" * 15)
    with_rules(trials, "comments", native="1101?0" * 5, layer="10111?" * 5)
    chance = random.Random(0)
    for each in trials:
        mypy = ["mypy"] if each["rules"]["types"] else []
        others = [name for name in ("git", "grep", "ls", "pytest") if chance.random() < 0.7]
        changed = ["CHANGELOG.md"] if each["rules"]["changelog"] else []
        each["habits"] = {"ran": mypy + others, "succeeded": mypy, "read": [], "changed": changed}
        each["metrics"] = {
            "turns": chance.randint(8, 12) + 6 * (each["arm"] == "layer"),
            "files_read": chance.randint(2, 9),
            "lines_changed": chance.randint(3, 60),
            "tests_added": chance.randint(0, 2),
            "tested_after_edit": float(chance.random() < 0.8),
        }
    return trials


RULED_FIELDS = {
    "rules_file": {"rule": [{"name": name, **rule} for name, rule in RULES.items()]},
    "named": {"commands": ["make schema", "mypy"], "paths": ["CHANGELOG.md"]},
}


def ruled_answer(**fields):
    """Analysed results with rules and habits. To store them: `store(folder, ruled_trials(),
    **RULED_FIELDS)`."""
    return answer(ruled_trials(), **(RULED_FIELDS | fields))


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
