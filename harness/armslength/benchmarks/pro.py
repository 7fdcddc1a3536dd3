"""SWE-bench Pro's rows, whose judge is a script in the benchmark's repository."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress

from armslength.benchmarks import datasets
from armslength.benchmarks.benchmark import Found, Imported, Source, Unsupported
from armslength.benchmarks.datasets import Row

WORKDIR = "/app"
IMAGES = "jefzda/sweap-images"
TEXTS = ("instance_id", "repo", "base_commit", "before_repo_set_cmd", "dockerhub_tag")
LISTS = ("fail_to_pass", "pass_to_pass", "selected_test_files_to_run")
PARTS = {"requirements": "Requirements", "interface": "New interfaces introduced"}
LIMITS = {"test_timeout_s": 3600, "memory_mb": 30 << 10, **datasets.ROOM_TO_BUILD}
CAVEAT = (
    "The SWE-bench Pro adapter has met the official script only on a made-up instance in a "
    "stand-in image, and never on the benchmark's own rows and images."
)


def is_pro(rows: Sequence[Row]) -> bool:
    return any("selected_test_files_to_run" in row for row in rows)


def read(rows: Sequence[Row], source: Source, prompt: str) -> Found:
    datasets.require(rows, TEXTS, source)
    for row in rows:
        yield row["instance_id"], _task(row, prompt)


def _names(field: object) -> list[str] | None:
    """The dataset has lists as text, some in JSON and some in Python's notation."""
    for parse in (json.loads, ast.literal_eval):
        if isinstance(field, str):
            with suppress(ValueError, SyntaxError), warnings.catch_warnings(action="ignore"):
                field = parse(field)
    return field if isinstance(field, list) and all(isinstance(n, str) for n in field) else None


def _task(row: Row, prompt: str) -> Imported | Unsupported:
    lists = {key: _names(row.get(key)) for key in LISTS}
    if wrong := [key for key, names in lists.items() if names is None]:
        return Unsupported(f"a '{wrong[0]}' that is no list of names")
    if not (lists["fail_to_pass"] or lists["pass_to_pass"]):
        return Unsupported("no test that has to pass")
    if not re.fullmatch(r"[\w.-]+", row["base_commit"]):
        return Unsupported("a 'base_commit' that is no commit")
    image = row.get("image") or f"{IMAGES}:{row['dockerhub_tag']}"
    settings = datasets.in_repository(image, WORKDIR, row["base_commit"])
    settings |= {"judge": "swebench-pro", "limits": LIMITS}
    parts = (f"\n\n{title}:\n{row[key]}" for key, title in PARTS.items() if row.get(key))
    issue = row["problem_statement"] + "".join(parts)
    oracle = datasets.oracle_of({**row, **lists, "image": image}, row["patch"])
    return Imported(prompt.format(WORKDIR, issue), settings, oracle, caveat=CAVEAT)
