"""aec-bench: engineering calculations, answered in output.md. Its verifiers need only Python."""

import posixpath
import re
from pathlib import Path

from armslength import trees
from armslength.benchmarks.benchmark import Found, Imported, Source, Unsupported
from armslength.benchmarks.harbor import instruction, read_folder, task_folders
from armslength.sandbox.layout import WORKSPACE
from armslength.study.load_task import VERIFIER_START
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


def read(source: Source) -> Found:
    root = Path(source.place)
    if (root / "tasks").is_dir():
        source = Source(str(root / "tasks"), None, source.notify)
    for folder, task in task_folders(source).items():
        # tasks/DISCIPLINE/PROBLEM, and below that its variants
        whole = folder.resolve()
        top = next((p for p in whole.parents if p.name == "tasks"), whole.parent)
        parts = whole.relative_to(top).parts
        name = "--".join(parts[1:] or parts)
        tests = read_folder(folder / "tests")
        if isinstance(task, Unsupported):
            yield name, task
            continue
        if "verify.py" not in tests or not (prompt := instruction(folder)).strip():
            yield name, Unsupported("no tests/verify.py, or no instruction.md")
            continue
        start = VERIFY.format(f" --ground-truth {TRUTH}" if TRUTH in tests else "")
        verifier = {p: e for p, e in tests.items() if p.split("/")[0] != "fixtures"}
        oracle = trees.under("verifier", {**verifier, VERIFIER_START: Entry.of(start.encode())})
        oracle |= {
            f"{place}/{ANSWER}": tests[path] for place, path in GOLD.items() if path in tests
        }
        settings = {
            "unit": parts[1] if len(parts) > 2 else None,
            "timeout_s": task.agent.timeout_sec,
            "network": "public" if task.network(task.agent)[0] == "public" else "listed",
            "limits": {
                "test_timeout_s": task.verifier.timeout_sec,
                "memory_mb": task.environment.memory_mb,
            },
        }
        given = _workspace(read_folder(folder / "environment"))
        yield name, Imported(prompt, settings, oracle, trees.under("base", given))


def _workspace(context: Tree) -> Tree:
    """What its Dockerfile copies there, and nothing else that lies beside that."""
    dockerfile = text_of(context["Dockerfile"]) if "Dockerfile" in context else ""
    copied: dict[str, Entry] = {}
    for origin, target in re.findall(rf"(?m)^COPY +(\S+) +{WORKSPACE}/(\S*)\s*$", dockerfile):
        origin = posixpath.normpath(origin)
        if origin in trees.files(context):
            is_into = not posixpath.basename(target)
            copied[target + posixpath.basename(origin) * is_into] = context[origin]
        for path, entry in trees.subtree(context, origin).items():
            copied[posixpath.join(target, path)] = entry
    return trees.overlay({p: e for p, e in copied.items() if ".." not in p.split("/")})
