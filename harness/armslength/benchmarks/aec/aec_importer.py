"""aec-bench's task folders. Each is answered in output.md, and its verifier needs only Python."""

import posixpath
import re
from pathlib import Path

from armslength import trees
from armslength.benchmarks.harbor.harbor_config import HarborTask
from armslength.benchmarks.harbor.harbor_importer import instruction, task_folders
from armslength.benchmarks.importer import (
    BenchmarkSource,
    FoundTasks,
    ImportedTask,
    Importer,
    Unsupported,
    read_folder,
)
from armslength.sandbox.layout import WORKSPACE
from armslength.study.task_files import VERIFIER_SCRIPT
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

ANSWER = "output.md"
TRUTH = "ground_truth.json"
GOLD = {"solution": "fixtures/golden_pass.md", "wrong/golden-fail": "fixtures/golden_fail.md"}
# Isolated, so that no module in the agent's folder stands in for one of Python's.
VERIFY = f"""\
#!/bin/sh
cd "$TESTS_DIR"
python3 -I verify.py --input {WORKSPACE}/{ANSWER} --output "$REWARD_DIR/reward.json"{{}}
"""


def read(source: BenchmarkSource) -> FoundTasks:
    root = Path(source.place)
    if (root / "tasks").is_dir():
        source = BenchmarkSource(str(root / "tasks"), None, source.notify)
    for folder, task in task_folders(source).items():
        parts = _path_in_tasks(folder)
        name = "--".join(parts[1:] or parts)
        if isinstance(task, Unsupported):
            yield name, task
        else:
            problem = parts[1] if len(parts) > 2 else None
            yield name, _task(folder, task, unit=problem)


def _path_in_tasks(folder: Path) -> tuple[str, ...]:
    """DISCIPLINE/PROBLEM, and below that its variants."""
    folder = folder.resolve()
    for parent in folder.parents:
        if parent.name == "tasks":
            return folder.relative_to(parent).parts
    return folder.relative_to(folder.parent).parts


def _task(folder: Path, task: HarborTask, unit: str | None) -> ImportedTask | Unsupported:
    tests = read_folder(folder / "tests")
    prompt = instruction(folder) if "verify.py" in tests else ""
    if not prompt.strip():
        return Unsupported("no tests/verify.py, or no instruction.md")
    script = VERIFY.format(f" --ground-truth {TRUTH}" if TRUTH in tests else "")
    verifier = {path: entry for path, entry in tests.items() if path.split("/")[0] != "fixtures"}
    verifier[VERIFIER_SCRIPT] = Entry.of(script.encode())
    oracle = trees.under("verifier", verifier)
    for place, path in GOLD.items():
        if path in tests:
            oracle[f"{place}/{ANSWER}"] = tests[path]
    mode, _ = task.network(task.agent)
    settings = {
        "unit": unit,
        "timeout_s": task.agent.timeout_sec,
        "network": "public" if mode == "public" else "listed",
        "limits": {
            "test_timeout_s": task.verifier.timeout_sec,
            "memory_mb": task.environment.memory_mb,
        },
    }
    base = _workspace(read_folder(folder / "environment"))
    return ImportedTask(prompt, settings, oracle, files=trees.under("base", base))


def _workspace(context: Tree) -> Tree:
    """What its Dockerfile copies there, and nothing else that lies beside that."""
    dockerfile = text_of(context["Dockerfile"]) if "Dockerfile" in context else ""
    copied: dict[str, Entry] = {}
    for origin, target in re.findall(rf"(?m)^COPY +(\S+) +{WORKSPACE}/(\S*)\s*$", dockerfile):
        origin = posixpath.normpath(origin)
        if origin in trees.files(context):
            if posixpath.basename(target):
                copied[target] = context[origin]
            else:  # into a folder
                copied[target + posixpath.basename(origin)] = context[origin]
        for path, entry in trees.subtree(context, origin).items():
            copied[posixpath.join(target, path)] = entry
    inside = {path: entry for path, entry in copied.items() if ".." not in path.split("/")}
    return trees.overlay(inside)


IMPORTER = Importer(read, needs_docker=False)
