"""Lists of evals, under the names that different tools give to the same few things."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import AliasChoices, BaseModel, Field, ValidationError, field_validator

from armslength.errors import InputError
from armslength.study.parsing import read_user_text

SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", ".csv")
LIST_KEYS = ("evals", "cases", "test_cases", "tests", "scenarios", "tasks")
PROMPT_KEYS = ("prompt", "query", "question", "instruction", "input", "task")
EXPECTED_KEYS = ("expected_output", "ground_truth", "expected_outcome", "expected_answer")
# They change nothing that an agent or a judge gets.
UNUSED_KEYS = {"id", "eval_id", "expected_skill", "expected_script", "skills", "tags", "timeout"}


class EvalCheck(BaseModel):
    """An assertion or a grader. A judge can use it only if it is put in words."""

    type: str = "unnamed"
    text: str = Field(
        "", validation_alias=AliasChoices("text", "description", "check", "rubric", "criteria")
    )


class InputFile(BaseModel):
    """With its content, or copied from `source`, or else from `path` itself."""

    path: str = Field(validation_alias=AliasChoices("path", "dest"))
    source: str | None = Field(None, validation_alias=AliasChoices("source", "src"))
    content: str | None = None


class Eval(BaseModel, extra="allow", str_strip_whitespace=True, coerce_numbers_to_str=True):
    """One entry of a list of evals."""

    name: str = Field("", validation_alias=AliasChoices("name", "eval_name"))
    prompt: str = Field(min_length=1, validation_alias=AliasChoices(*PROMPT_KEYS))
    expected_output: str = Field("", validation_alias=AliasChoices(*EXPECTED_KEYS))
    files: list[InputFile | str] = Field([], validation_alias=AliasChoices("files", "workspace"))
    expectations: list[EvalCheck | str] = []
    assertions: list[EvalCheck | str] = []
    expected_behavior: list[EvalCheck | str] = []
    rubric: list[EvalCheck | str] = []
    criteria: list[EvalCheck | str] = []
    graders: list[EvalCheck | str] = []
    must_not: list[str] = []
    should_trigger: bool | None = None

    @field_validator("expected_behavior", "rubric", "criteria", "must_not", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @property
    def _checks(self) -> list[EvalCheck | str]:
        in_words = [*self.expectations, *self.expected_behavior, *self.rubric, *self.criteria]
        return [*in_words, *self.assertions, *self.graders]

    @property
    def checks_in_words(self) -> list[str]:
        texts = []
        for check in self._checks:
            text = check if isinstance(check, str) else check.text
            if text:
                texts.append(text)
        for forbidden in self.must_not:
            texts.append(f"It must not: {forbidden}")
        return list(dict.fromkeys(texts))

    @property
    def other_checks(self) -> list[str]:
        """The types of the checks that are not in words."""
        types = set()
        for check in self._checks:
            if isinstance(check, EvalCheck) and not check.text:
                types.add(check.type)
        return sorted(types)

    @property
    def unread_keys(self) -> list[str]:
        return sorted((self.model_extra or {}).keys() - UNUSED_KEYS)


def has_prompt(entry: dict[str, Any]) -> bool:
    return not entry.keys().isdisjoint(PROMPT_KEYS)


def parse_eval(where: str, entry: dict[str, Any]) -> Eval:
    if "query" in entry and entry.get("should_trigger", False) is None:
        raise InputError(f"{where}: 'should_trigger' is null. Write true or false.")
    given = {str(key): value for key, value in entry.items() if value is not None}
    if not has_prompt(given):
        raise InputError(
            f"{where}: 'prompt' is missing. It has {_keys(given)}. Put the request under 'prompt'."
        )
    try:
        case = Eval.model_validate(given)
    except ValidationError as errors:
        error = errors.errors()[0]
        raise InputError(f"{where}: '{error['loc'][0]}': {error['msg']}. Correct it.") from None
    if "\0" in case.prompt:
        raise InputError(f"{where}: the prompt has a NUL character (\\u0000). Take it out.")
    return case


def read_entries(path: Path, text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with its place, for messages."""
    entries = _list_in(path, _parse(path, text))
    names_skills = any(isinstance(e, dict) and e.get("expected_skill") for e in entries)
    for number, entry in enumerate(entries, start=1):
        where = f"{path}: entry {number}"
        if isinstance(entry, str) and entry.endswith((".yaml", ".yml")) and " " not in entry:
            yield from _included(where, path.parent, entry)
        elif not isinstance(entry, dict):
            yield where, {"prompt": entry}
        elif names_skills and entry.get("expected_skill", "not given") is None:
            yield where, {"should_trigger": False, **_flattened(entry)}  # it expects no skill
        else:
            yield where, _flattened(entry)


def _included(where: str, folder: Path, pattern: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """A list may name files, each of which holds one eval."""
    files = []
    if not pattern.startswith("/") and ".." not in pattern:
        files = sorted(folder.glob(pattern))
    if not files:
        raise InputError(f"{where}: no file in {folder} matches {pattern}. Fix the path.")
    for file in files:
        entry = _parse(file, read_user_text(file))
        if not isinstance(entry, dict):
            raise InputError(f"{file}: it has no fields. Write each as 'key: value'.")
        yield str(file), _flattened(entry)


def _flattened(entry: dict[str, Any]) -> dict[str, Any]:
    """Some tools keep the prompt or the files one level down."""
    flat = dict(entry)
    for key in ("inputs", "setup", "vars"):
        if isinstance(flat.get(key), dict):
            flat = {**flat.pop(key), **flat}
    return flat


def _parse(path: Path, text: str) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        return _rows(path, text)
    if suffix == ".jsonl":
        lines = enumerate(text.split("\n"))
        return [_json(path, line, before) for before, line in lines if line.strip()]
    if suffix == ".json":
        return _json(path, text, 0)
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: not valid YAML: {cause}. Check the indents there.") from None


def _json(path: Path, text: str, lines_before: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}: line {lines_before + error.lineno}: not JSON: {error.msg}. "
            "Check the quotes and commas there."
        ) from None


def _rows(path: Path, text: str) -> list[dict[str, str]]:
    rows = []
    header = text.partition("\n")[0]
    delimiter = max(",;\t", key=header.count)
    reader = csv.DictReader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if None in row:
                raise csv.Error("it has more cells than the header")
            cells = {_as_key(column): cell for column, cell in row.items() if cell}
            if cells:
                rows.append(cells)
    except csv.Error as error:
        raise InputError(
            f"{path}: line {reader.line_num}: {error}. Put a cell that has commas in quotes."
        ) from None
    return rows


def _as_key(column: str) -> str:
    return "_".join(column.lower().split())


def _list_in(path: Path, data: Any) -> list[Any]:
    if isinstance(data, list):
        return data
    table = data if isinstance(data, dict) else {}
    for key in LIST_KEYS:
        entries = table.get(key)
        if isinstance(entries, list) and (entries or key == "evals"):
            return entries
    if has_prompt(_flattened(table)):
        return [table]
    raise InputError(
        f"{path} has no list of evals. It has {_keys(table)}. "
        'Write {"evals": [{"prompt": "..."}]}.'
    )


def _keys(table: dict[str, Any]) -> str:
    if not table:
        return "no keys"
    return "the keys " + ", ".join(f"'{key}'" for key in list(table)[:12])
