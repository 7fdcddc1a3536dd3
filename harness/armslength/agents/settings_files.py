"""Reading a layer's text and settings. Users write them, so they may have any shape."""

import json
import tomllib
from collections.abc import Mapping
from typing import Any

from armslength.study.json_comments import without_json_comments
from armslength.trees import Entry, Tree

Settings = Mapping[str, Any]


def read_text(entry: Entry) -> str:
    return entry.read().decode("utf-8-sig", "replace").replace("\r\n", "\n")


def read_settings(path: str, entry: Entry, allows_comments: bool = True) -> Settings | None:
    """A file of JSON or TOML. None if it cannot be parsed."""
    text = read_text(entry)
    if allows_comments and not path.endswith(".toml"):
        text = without_json_comments(text)
    try:
        table = tomllib.loads(text) if path.endswith(".toml") else json.loads(text or "{}")
    except (ValueError, RecursionError):
        return None
    return table if isinstance(table, dict) else None


def settings_at(tree: Tree, path: str) -> Settings:
    """Empty if there is no such file, or it cannot be parsed."""
    entry = tree.get(path)
    if not entry or entry.kind != "file":
        return {}
    return read_settings(path, entry) or {}


def section(settings: Settings, key: str) -> dict[str, Any]:
    """Empty if the settings have something other than a table there."""
    table = settings.get(key)
    return table if isinstance(table, dict) else {}


def take_references(table: object, references: Mapping[str, str]) -> dict[str, str]:
    """Removes the entries whose value is one of these, and gives each one's variable by its key."""
    taken = {}
    if isinstance(table, dict):
        for key, value in list(table.items()):
            if isinstance(value, str) and value in references:
                taken[key] = references[table.pop(key)]
    return taken
