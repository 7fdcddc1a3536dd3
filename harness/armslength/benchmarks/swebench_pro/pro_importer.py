"""SWE-bench Pro's rows, whose judge is a script in the benchmark's repository."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

from armslength.benchmarks.datasets import dataset_rows, repository_tasks
from armslength.benchmarks.datasets.dataset_rows import DatasetRow
from armslength.benchmarks.importer import (
    BenchmarkSource,
    FoundTasks,
    ImportedTask,
    Unsupported,
)
from armslength.benchmarks.official_judge import JudgeCheckout, OfficialJudge

JUDGE = OfficialJudge(
    name="swebench-pro",
    driver="swebench_pro.pro_driver",
    requirements=("pandas==2.3.3", "tqdm", "docker"),
    checkout=JudgeCheckout(
        variable="ARMSLENGTH_SWEBENCH_PRO",
        script="swe_bench_pro_eval.py",
        url="https://github.com/scaleapi/SWE-bench_Pro-os",
    ),
)
WORKDIR = "/app"
IMAGES = "jefzda/sweap-images"
TEXTS = ("instance_id", "repo", "base_commit", "before_repo_set_cmd", "dockerhub_tag")
LISTS = ("fail_to_pass", "pass_to_pass", "selected_test_files_to_run")
PARTS = {"requirements": "Requirements", "interface": "New interfaces introduced"}
LIMITS = {"test_timeout_s": 3600, "memory_mb": 30 << 10, **repository_tasks.ROOM_TO_BUILD}
CAVEAT = (
    "The SWE-bench Pro adapter has met the official script only on a made-up instance in a "
    "stand-in image, and never on the benchmark's own rows and images."
)


def is_pro(rows: Sequence[DatasetRow]) -> bool:
    return any("selected_test_files_to_run" in row for row in rows)


def read(rows: Sequence[DatasetRow], source: BenchmarkSource, prompt: str) -> FoundTasks:
    dataset_rows.require(rows, TEXTS, source)
    for row in rows:
        yield row["instance_id"], _task(row, prompt)


def _names(field: object) -> list[str] | None:
    """The dataset has lists as text, some in JSON and some in Python's notation."""
    for parse in (json.loads, ast.literal_eval):
        if isinstance(field, str):
            with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
                field = parse(field)
    if isinstance(field, list) and all(isinstance(name, str) for name in field):
        return field
    return None


def _task(row: DatasetRow, prompt: str) -> ImportedTask | Unsupported:
    lists = {key: _names(row.get(key)) for key in LISTS}
    for key, names in lists.items():
        if names is None:
            return Unsupported(f"a '{key}' that is no list of names")
    if not (lists["fail_to_pass"] or lists["pass_to_pass"]):
        return Unsupported("no test that has to pass")
    if not re.fullmatch(r"[\w.-]+", row["base_commit"]):
        return Unsupported("a 'base_commit' that is no commit")
    image = row.get("image") or f"{IMAGES}:{row['dockerhub_tag']}"
    settings = repository_tasks.in_repository(image, WORKDIR, row["base_commit"])
    settings |= {"judge": JUDGE.name, "limits": LIMITS}
    issue = row["problem_statement"]
    for key, title in PARTS.items():
        if row.get(key):
            issue += f"\n\n{title}:\n{row[key]}"
    oracle = repository_tasks.oracle_of({**row, **lists, "image": image}, row["patch"])
    return ImportedTask(prompt.format(WORKDIR, issue), settings, oracle, caveat=CAVEAT)
