"""The files that OpenCode would write or download when it first starts.

With them in place it neither waits for npm nor changes the project.
"""

import json
import posixpath
import re
from importlib.resources import files

from armslength import trees
from armslength.agents.opencode.opencode_build import LIBRARIES, PLUGIN_LIBRARY, RIPGREP
from armslength.agents.settings_files import Settings, section, settings_at
from armslength.sandbox.layout import AGENT_BUILD
from armslength.trees import Entry, Tree

FOLDER = ".opencode"
USER_FOLDER = ".config/opencode"
CACHE = ".cache/opencode"
SETTINGS_NAMES = ("opencode.json", "opencode.jsonc")
SCHEMA = b'{\n  "$schema": "https://opencode.ai/config.json",'
IGNORED = b"node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore"
DEPENDENCY_KEYS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


def project_files(project: Tree) -> Tree:
    folder = _followed(project, FOLDER)
    added = _installed(project, folder) if folder in project else {}
    for name in SETTINGS_NAMES:
        for path in (name, posixpath.join(folder, name)):
            added |= _with_schema(project, _followed(project, path))
    return added


def home_files(home: Tree) -> Tree:
    folder = _followed(home, USER_FOLDER)
    reporter = files("armslength.agents.opencode") / "reporter.js"
    added = _installed(home, folder)
    if FOLDER in home:
        added |= _installed(home, _followed(home, FOLDER))
    return added | {
        f"{folder}/plugins/reporter.js": Entry.of(reporter.read_bytes()),
        f"{CACHE}/bin/rg": Entry.link(f"{AGENT_BUILD}/{RIPGREP}"),
        # It installs other plugins below here. With no network, that is to fail at once.
        f"{CACHE}/package.json": Entry.of(b"{}"),
        f"{CACHE}/.npmrc": Entry.of(b"fetch-retries=0\n"),
    }


def _dependencies(manifest: Settings) -> list[str]:
    names: list[str] = []
    for key in DEPENDENCY_KEYS:
        names += section(manifest, key)
    return names


def _installed(tree: Tree, folder: str) -> dict[str, Entry]:
    """It runs npm in a folder of settings, unless that has packages and a lock that names them."""
    manifest = settings_at(tree, f"{folder}/package.json")
    wanted = dict.fromkeys([PLUGIN_LIBRARY, *_dependencies(manifest)], "*")
    lock = json.dumps({"packages": {"": {"dependencies": wanted}}})
    added = {f"{folder}/package-lock.json": Entry.of(lock.encode())}
    if f"{folder}/.gitignore" not in tree:
        added[f"{folder}/.gitignore"] = Entry.of(IGNORED)
    for package in LIBRARIES:
        path = f"{folder}/node_modules/{package}"
        if path not in tree:
            added[path] = Entry.link(f"{AGENT_BUILD}/node_modules/{package}")
    return added


def _with_schema(tree: Tree, path: str) -> dict[str, Entry]:
    """It adds this line to any file of settings that lacks it."""
    entry = tree.get(path)
    if not entry or entry.kind != "file" or settings_at(tree, path).get("$schema"):
        return {}
    return {path: Entry.of(re.sub(rb"\A\s*\{", SCHEMA, entry.read()), entry.mode)}


def _followed(tree: Tree, path: str) -> str:
    """Where it leads, if it is a link to something in the tree."""
    entry = tree.get(path)
    if entry and entry.kind == "link" and trees.link_target(path, entry) in tree:
        return trees.link_target(path, entry)
    return path
