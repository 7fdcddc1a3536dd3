"""The settings that Gemini CLI needs in a trial, for which it has no flag or variable.

It takes a system's settings only from a file that root owns, which bubblewrap cannot offer. So
these go into the user's settings, beside what the layer has there.
"""

import hashlib
import json
import posixpath
from copy import deepcopy
from typing import Any

from armslength import trees
from armslength.agents.front_matter import read_document
from armslength.agents.settings_files import read_settings, read_text, section
from armslength.trees import Entry, Tree

SETTINGS_FILE = ".gemini/settings.json"
SUBAGENTS = ".gemini/agents"
ACKNOWLEDGMENTS = ".gemini/acknowledgments/agents.json"
SHELL_TIMEOUT = "GEMINI_SHELL_TIMEOUT_S"
WEB_TOOLS = ["google_web_search", "web_fetch"]
MOST_LINKS = 8
# No layer may change these.
FIXED: dict[tuple[str, ...], object] = {
    ("security", "auth", "selectedType"): "gemini-api-key",
    ("security", "auth", "enforcedType"): "gemini-api-key",
    ("security", "disableYoloMode"): False,  # nobody is there to approve a call
    ("privacy", "usageStatisticsEnabled"): False,
    ("general", "enableAutoUpdate"): False,
    # Else it rewrites @property in a prompt as the first file that has that word in its name.
    ("context", "fileFiltering", "enableRecursiveFileSearch"): False,
}


def home_files(home: Tree, project: Tree, workdir: str) -> Tree:
    added = _user_settings(home)
    accepted = _subagent_hashes(project)
    if accepted:  # it leaves a project's subagents out until its user has accepted each
        added |= _json_file(home, ACKNOWLEDGMENTS, {workdir: accepted})
    return added


def _user_settings(home: Tree) -> dict[str, Entry]:
    settings = _settings_in(home)
    if settings is None:
        return {}  # it will not start, and will say why
    for keys, value in FIXED.items():
        _table_at(settings, keys[:-1])[keys[-1]] = value
    tools = _table_at(settings, ("tools",))
    excluded = tools.get("exclude")  # a project's list adds to this one
    tools["exclude"] = [*excluded, *WEB_TOOLS] if isinstance(excluded, list) else WEB_TOOLS
    _table_at(tools, ("shell",)).setdefault("inactivityTimeout", f"${{{SHELL_TIMEOUT}:-300}}")
    return _json_file(home, SETTINGS_FILE, settings)


def project_files(project: Tree) -> Tree:
    """A project's settings override the user's. Its file is changed only where it would."""
    written = _settings_in(project)
    if not written:
        return {}
    settings = deepcopy(written)
    for keys, value in FIXED.items():
        table = settings
        for key in keys[:-1]:
            table = section(table, key)
        if keys[-1] in table:
            table[keys[-1]] = value
    return {} if settings == written else _json_file(project, SETTINGS_FILE, settings)


def _subagent_hashes(project: Tree) -> dict[str, str]:
    hashes = {}
    for path, entry in trees.subtree(project, _resolved(project, SUBAGENTS)).items():
        if entry.kind == "file" and path.endswith(".md") and "/" not in path:
            name = read_document(read_text(entry), repairs=()).text("name")
            content = entry.read().decode(errors="replace").encode()
            hashes[name] = hashlib.sha256(content).hexdigest()
    return hashes


def _settings_in(tree: Tree) -> dict[str, Any] | None:
    """None if they cannot be parsed."""
    entry = tree.get(_resolved(tree, SETTINGS_FILE))
    if not entry or entry.kind != "file":
        return {}
    settings = read_settings(SETTINGS_FILE, entry)
    return None if settings is None else dict(settings)


def _table_at(settings: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    """It is made if it is not there."""
    for key in keys:
        settings[key] = section(settings, key)
        settings = settings[key]
    return settings


def _json_file(tree: Tree, path: str, content: object) -> dict[str, Entry]:
    entry = Entry.of(json.dumps(content, indent=2).encode() + b"\n")
    return {_resolved(tree, path): entry}


def _resolved(tree: Tree, path: str) -> str:
    """Where the path leads, through those links that stay in the tree."""
    for _ in range(MOST_LINKS):
        places = [*trees.parents(path), path]
        link = next((each for each in places if each in tree and tree[each].kind == "link"), None)
        if link is None:
            break
        target = trees.link_target(link, tree[link])
        if target.startswith(("/", "..")):
            break
        path = posixpath.normpath(target + path.removeprefix(link))
    return path
