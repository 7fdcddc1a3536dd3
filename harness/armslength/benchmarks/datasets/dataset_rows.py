"""Reading a dataset's rows, from a file, from the hub or from a benchmark's package."""

import json
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from armslength.benchmarks.importer import BenchmarkSource
from armslength.benchmarks.official_judge import OfficialJudge
from armslength.benchmarks.swebench.swebench_pins import SWEBENCH
from armslength.errors import Abort, InputError
from armslength.sandbox.engine import Notify
from armslength.storage import scratch_directory
from armslength.study.data_files import read_text

DatasetRow = dict[str, Any]
HUB = replace(SWEBENCH, driver="datasets.hub_driver")  # whose environment has that library
LOAD_TIMEOUT_S = 3600


def load(judge: OfficialJudge, request: object, notify: Notify) -> list[DatasetRow]:
    """What a benchmark's own package says about its tasks."""
    judge.install(notify)
    with scratch_directory() as scratch:
        try:
            return list(judge.ask("load", request, scratch, threading.Event(), LOAD_TIMEOUT_S))
        except Abort as failure:
            raise InputError(f"The tasks could not be read. {failure}") from None


def read_rows(source: BenchmarkSource) -> list[DatasetRow]:
    path = Path(source.place)
    is_json = path.suffix.lower() in (".json", ".jsonl")
    if not path.exists() and (is_json or len(path.parts) != 2 or path.is_absolute()):
        raise InputError(f"{path} is missing. Name a file of rows, or a dataset as OWNER/NAME.")
    if not is_json:
        place = str(path.resolve()) if path.exists() else source.place
        return load(HUB, {"place": place, "split": source.split or "test"}, source.notify)
    rows = _parse_rows(path, read_text(path))
    if not rows or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{path} has no rows that are JSON objects. Name the benchmark's file.")
    return rows


def _parse_rows(path: Path, text: str) -> list[DatasetRow]:
    """A JSON list, or a JSON value on each line."""
    if text.lstrip().startswith("["):
        return list(_parse_json(path, text, first_line=1))
    rows = []
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            rows.append(_parse_json(path, line, first_line=number))
    return rows


def _parse_json(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: line {first_line + error.lineno - 1} is not valid JSON: {error.msg}. "
            "Give a list of rows, or one row on each line."
        ) from None


def require(rows: Sequence[DatasetRow], keys: Iterable[str], source: BenchmarkSource) -> None:
    """Each of the keys must be text in every row."""
    for key in keys:
        for number, row in enumerate(rows, start=1):
            if not isinstance(row.get(key), str):
                raise InputError(
                    f"{source.place}: row {number} has no '{key}' that is text. "
                    "Check that it is this benchmark's file."
                )
