"""The YAML at the top of a skill, subagent, rule or prompt, read as the pinned agents read it.

Each agent first reads it as YAML. If that fails, it puts some values in quotes and tries once
more. They choose different values, so a file can load in one agent and not in the other.
"""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

BLOCK = re.compile(r"\A\ufeff?---[ \t\r]*\n(.*?)^-{3,}[ \t\r]*$\n?", re.DOTALL | re.MULTILINE)
TEXT_FIELDS = ("name", "description", "when_to_use")
YAML_TEXT = "tag:yaml.org,2002:str"
YAML_NULL = "tag:yaml.org,2002:null"


@dataclass(frozen=True)
class Document:
    """A Markdown file, split into its front matter and the rest."""

    body: str
    header: str = ""  # the front matter as written, with its lines of dashes
    fields: Mapping[str, Any] = field(default_factory=dict)
    error: str = ""  # why the front matter cannot be read; it then has no fields

    def text(self, key: str) -> str:
        """Empty if the field is absent, a list or a table."""
        value = self.fields.get(key)
        return value.strip() if isinstance(value, str) else ""

    def is_on(self, key: str) -> bool:
        return str(self.fields.get(key)).lower() in ("true", "yes", "on", "1")


class InvalidYaml(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """As tolerant as the agents are of control characters, dates and tags."""

    def check_printable(self, data: str) -> None:
        pass


def _as_text(loader: _Loader, node: yaml.Node) -> str:
    return str(node.value)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", _as_text)
_Loader.add_constructor("tag:yaml.org,2002:value", _as_text)
_Loader.add_multi_constructor("!", lambda loader, tag, node: None)


def read_yaml(text: str) -> dict[str, Any]:
    """A table of fields. Raises InvalidYaml with the line and the cause."""
    try:
        loader = _Loader(text)
        root = loader.get_single_node()
        if root is None:
            return {}
        if not isinstance(root, yaml.MappingNode):
            raise InvalidYaml("its YAML has no fields. Write each as 'key: value'")
        for key, value in root.value:
            is_scalar = isinstance(value, yaml.ScalarNode) and value.tag != YAML_NULL
            if is_scalar and key.value in TEXT_FIELDS:
                value.tag = YAML_TEXT  # so that a skill can be called 404 or no
        return dict(loader.construct_document(root))
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InvalidYaml(_explain(error)) from None


def _explain(error: Exception) -> str:
    cause = getattr(error, "problem", error)
    mark = getattr(error, "problem_mark", None)
    if getattr(error, "context", None) == "while scanning a quoted scalar":
        mark = getattr(error, "context_mark", None)  # where the quote opens
    place = f"line {mark.line + 1}: " if mark else ""
    return (
        f"{place}not valid YAML: {cause}. "
        "Indent with spaces, and put a value that has punctuation in quotes"
    )


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _is_valid(line: str) -> bool:
    try:
        read_yaml(line)
    except InvalidYaml:
        return False
    return True


def _repair_as_claude(lines: list[str]) -> list[str]:
    """It quotes each top-level value that has punctuation, even the `>` of a folded text."""
    repaired = []
    for line in lines:
        entry = re.fullmatch(r"([A-Za-z_-]+):\s+(\S.*?)\s*", line)
        if not entry:
            repaired.append(line.expandtabs(2))
            continue
        key, value = entry.groups()
        is_quoted = value[0] in "\"'" and value[-1] == value[0]
        is_list = value[0] == "[" and _is_valid(line)
        if re.search(r"[{}\[\]*&#!|>%@`\t]|: ", value) and not (is_quoted or is_list):
            value = _quoted(value)
        repaired.append(f"{key}: {value}")
    return repaired


def _repair_as_codex(lines: list[str]) -> list[str]:
    """It quotes values that have a colon or start like a list, and leaves block texts alone."""
    repaired = []
    block_indent = None
    for line in lines:
        indent = len(line) - len(line.lstrip(" "))
        if block_indent is not None and (indent > block_indent or not line.strip()):
            repaired.append(line)
            continue
        block_indent = None
        if entry := re.fullmatch(r"([^:]+):\s+([^\s\"'#].*?)(\s+#.*|\s*)", line):
            key, value = entry[1], entry[2]
            if value[0] in "|>":
                block_indent = indent
            elif ": " in value or (value[0] in "[{@`" and not _is_valid(line)):
                line = f"{key}: {_quoted(value)}"
        repaired.append(line)
    return repaired


REPAIRS: Mapping[str, Callable[[list[str]], list[str]]] = {
    "claude": _repair_as_claude,
    "codex": _repair_as_codex,
}


def read_document(text: str, agent: str | None = None) -> Document:
    """As this agent reads it. For any other agent, or none, as either of the two can."""
    block = BLOCK.match(text)
    if not block:
        return Document(text)
    header, body = block[0], text[block.end() :]
    # The empty line stands for the dashes, so that errors count lines as the file does.
    lines = ["", *block[1].replace("\r\n", "\n").split("\n")]
    repairs = [REPAIRS[agent]] if agent and agent in REPAIRS else list(REPAIRS.values())
    errors = []
    for attempt in [lines, *(repair(lines) for repair in repairs)]:
        try:
            return Document(body, header, read_yaml("\n".join(attempt)))
        except InvalidYaml as error:
            errors.append(str(error))
    return Document(body, header, error=errors[0])
