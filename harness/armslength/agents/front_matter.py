"""The YAML at the top of a skill, subagent, rule or prompt, read as the pinned agents read it.

Each agent first reads it as YAML. If that fails, it puts some values in quotes and tries once
more. They choose different values, so a file can load in one agent and not in another.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

BLOCK = re.compile(r"\A\ufeff?---[ \t\r]*\n(.*?)^-{3,}[ \t\r]*$\n?", re.DOTALL | re.MULTILINE)
TEXT_FIELDS = ("name", "description", "when_to_use")
YAML_TEXT = "tag:yaml.org,2002:str"
YAML_NULL = "tag:yaml.org,2002:null"
Repair = Callable[[list[str]], list[str]]  # from the lines of invalid YAML to another try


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
    """Its message has the line, the cause and the remedy."""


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


def quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def is_valid_yaml(line: str) -> bool:
    try:
        read_yaml(line)
    except InvalidYaml:
        return False
    return True


def header_of(text: str) -> str:
    """The front matter as written, with its lines of dashes. Empty if there is none."""
    block = BLOCK.match(text)
    return block[0] if block else ""


def body_of(text: str) -> str:
    return text.removeprefix(header_of(text))


def read_document(text: str, repairs: Sequence[Repair]) -> Document:
    """If the front matter is not valid YAML, each repair is tried on it in turn."""
    block = BLOCK.match(text)
    if not block:
        return Document(text)
    header = block[0]
    body = text[block.end() :]
    # The empty line stands for the dashes, so that errors count lines as the file does.
    lines = ["", *block[1].replace("\r\n", "\n").split("\n")]
    try:
        return Document(body, header, read_yaml("\n".join(lines)))
    except InvalidYaml as error:
        reason = str(error)
    for repair in repairs:
        with suppress(InvalidYaml):
            return Document(body, header, read_yaml("\n".join(repair(lines))))
    return Document(body, header, error=reason)
