"""Files into models and back. A fault gets one message with the file, the key and the remedy."""

import difflib
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, from_json

from armslength.errors import InputError
from armslength.storage import write_atomically

Model = TypeVar("Model", bound=BaseModel)
UNQUOTED_TYPES = ("int_type", "float_type", "bool_type")
TOML_TYPES = {"model_type": "a table", "dict_type": "a table", "list_type": "a list, in [brackets]"}
MOST_CHOICES = 20
MAX_TEXT_MB = 64
MAX_DOCUMENT_MB = 1024  # well above the results of the largest run


def choices(wrong: str, known: Iterable[str], lead: str = "Choose from") -> str:
    names = list(known)
    shown = ", ".join(names[:MOST_CHOICES])
    if len(names) > MOST_CHOICES:
        shown += ", ..."
    close = difflib.get_close_matches(wrong, names, n=1)
    if close:
        return f"Did you mean '{close[0]}'? {lead}: {shown}."
    return f"{lead}: {shown}."


def _too_large(path: Path, megabytes: int, remedy: str) -> InputError:
    return InputError(f"{path}: over {megabytes:,} MB, which is the limit. {remedy}")


def read_limited(path: Path, remedy: str = "Shorten it, or name another file.") -> bytes:
    """A file of the user's. It may be a pipe, which has no size to ask for."""
    with path.open("rb") as file:
        content = file.read((MAX_TEXT_MB << 20) + 1)
    if len(content) > MAX_TEXT_MB << 20:
        raise _too_large(path, MAX_TEXT_MB, remedy)
    return content


def read_user_text(path: Path) -> str:
    return decode(str(path), read_limited(path))


def decode(name: str, content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{name}: line {line} is not UTF-8. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{name}: it has NUL bytes, as UTF-16 does. Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def parse_toml(name: str, content: bytes, model: type[Model]) -> Model:
    return validated(name, toml_table(name, content), model)


def toml_table(name: str, content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(decode(name, content))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{name}: not valid TOML: {error}. Check the quotes and brackets there. Text with "
            "backslashes goes in 'single quotes'. If it was pasted, type it again: curly quotes "
            "and no-break spaces are not valid."
        ) from None


def parse_json(name: str, content: bytes, model: type[Model]) -> Model:
    """A document that armslength wrote."""
    try:
        text = decode(name, content)
        del content  # a results document can be large
        data = from_json(text)
        del text
    except ValueError as error:
        raise InputError(
            f"{name}: not valid JSON: {error}. Restore it, or name another file."
        ) from None
    if not isinstance(data, dict) or "format" not in data:
        raise InputError(
            f"{name}: it has no 'format' key, so armslength did not write it. "
            "Move it away, or name another file."
        )
    return validated(name, data, model)


def read_document(path: Path, model: type[Model]) -> Model:
    if path.stat().st_size > MAX_DOCUMENT_MB << 20:
        raise _too_large(path, MAX_DOCUMENT_MB, "Name a file that armslength wrote.")
    return parse_json(str(path), path.read_bytes(), model)


def read_if_whole(path: Path, model: type[Model]) -> Model | None:
    """None if the document is missing or damaged."""
    try:
        return read_document(path, model)
    except (InputError, OSError):
        return None


def write_document(path: Path, document: BaseModel) -> None:
    write_atomically(path, document.model_dump_json(indent=2) + "\n")


def validated(name: str, data: dict[str, object], model: type[Model]) -> Model:
    format_field = model.model_fields.get("format")
    found = data.get("format")
    if format_field and isinstance(found, int) and found > max(get_args(format_field.annotation)):
        raise InputError(f"{name}: format {found} is from a later release. Upgrade armslength.")
    try:
        return model.model_validate(data)
    except ValidationError as errors:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
    raise InputError(f"{name}: {_explain(error, model)}")


def _explain(error: ErrorDetails, model: type[BaseModel]) -> str:
    location = [part for part in error["loc"] if part != "[key]"]
    key = _dotted_key(location)
    kind = error["type"]
    if kind == "extra_forbidden" and key in ("model", "agent.model"):
        return f"unknown key '{key}'. Name the model with --model, since that spends money."
    if kind == "extra_forbidden":
        return f"unknown key '{key}'. {choices(str(location[-1]), _keys(model, location[:-1]))}"
    if kind == "missing":
        return f"'{key}' is missing. Add it."
    if kind == "value_error":
        problem = f"{error['ctx']['error']}."
        return f"'{key}': {problem}" if key else problem

    if kind in TOML_TYPES:
        remedy = f"It should be {TOML_TYPES[kind]}"
    else:
        remedy = error["msg"].replace("Input", "It", 1)
    if kind in UNQUOTED_TYPES and isinstance(error["input"], str):
        remedy += ", without quotes"
    return f"'{key}' is {error['input']!r:.80}. {remedy}."


def _dotted_key(location: list[str | int]) -> str:
    """Such as receipts[0].path."""
    key = ""
    for part in location:
        key += f"[{part}]" if isinstance(part, int) else f".{part}"
    return key[1:]


def _keys(model: type[BaseModel], location: list[str | int]) -> list[str]:
    """The keys that the table at this location may have."""
    fields = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    tables: list[str | int] = [part for part in location if isinstance(part, str)]
    if not tables:
        return list(fields)
    annotation: Any = fields[str(tables.pop(0))]
    if get_origin(annotation) is dict:
        tables = tables[1:]  # the next name is one that the user chose
    inner_model = (annotation, *get_args(annotation))[-1]
    return _keys(inner_model, tables)
