"""What a project's Cargo.toml, Cargo.lock and rust-toolchain.toml say."""

import hashlib
import json
import posixpath
import re
import tomllib
from collections.abc import Sequence
from typing import Any

from armslength import trees
from armslength.text_search import text_of
from armslength.trees import Entry, Tree

MANIFEST = "Cargo.toml"
LOCK_FILE = "Cargo.lock"
TOOLCHAIN_FILES = ("rust-toolchain", "rust-toolchain.toml")  # rustup prefers the first
BUILD_TABLES = ("features", "profile", "patch", "replace", "target")
BUILD_KEYS = ("name", "edition", "resolver", "rust-version", "members", "exclude")
FIRST_VERSION_OF_EDITION = {"2021": (1, 56), "2024": (1, 85)}

Version = tuple[int, ...]


def read_toml(entry: Entry | None) -> dict[str, Any]:
    """Empty if it is broken, which cargo itself then reports."""
    try:
        return tomllib.loads(text_of(entry)) if entry else {}
    except tomllib.TOMLDecodeError:
        return {}


def table(settings: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def version_in(text: str) -> Version:
    found = re.search(r"\d+\.\d+(\.\d+)?", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def package_folder(path: str, tree: Tree) -> str | None:
    """Of the package that a file is in. It is empty for the root."""
    for folder in [*reversed(trees.parents(path)), ""]:
        if posixpath.join(folder, MANIFEST) in tree:
            return folder
    return None


def workspace_folder(tree: Tree, folders: Sequence[str]) -> str | None:
    """The innermost of these that cargo takes for a workspace's root."""
    projects = [folder for folder in folders if posixpath.join(folder, MANIFEST) in tree]
    for folder in projects:
        manifest = read_toml(tree[posixpath.join(folder, MANIFEST)])
        if "workspace" in manifest:
            return folder
    return projects[0] if projects else None


def pinned_channel(tree: Tree, folder: str) -> str:
    """Such as "1.85.0" or "nightly". Empty if the project pins none."""
    for above in [folder, *reversed(trees.parents(folder)), ""]:
        for name in TOOLCHAIN_FILES:
            entry = tree.get(posixpath.join(above, name))
            if entry:
                channel = str(table(read_toml(entry), "toolchain").get("channel", text_of(entry)))
                return channel.strip() if re.fullmatch(r"\w[\w.-]*", channel.strip()) else ""
    return ""


def least_version(files: Tree, members: Sequence[str]) -> Version:
    """Of Rust, below which cargo refuses these packages."""
    versions: list[Version] = [()]
    for folder in {"", *members}:
        manifest = read_toml(files.get(posixpath.normpath(posixpath.join(folder, MANIFEST))))
        for package in (table(manifest, "package"), table(manifest, "workspace", "package")):
            versions.append(version_in(str(package.get("rust-version"))))
            versions.append(FIRST_VERSION_OF_EDITION.get(str(package.get("edition")), ()))
    return max(versions)


def package_names(tree: Tree) -> set[str]:
    manifests = [entry for path, entry in tree.items() if posixpath.basename(path) == MANIFEST]
    return {str(table(read_toml(entry), "package").get("name")) for entry in manifests}


def dependency_key(files: Tree) -> str:
    """It stays the same when the project is released, or changes its lints or its description."""
    facts: dict[str, Any] = {}
    for path, entry in files.items():
        name = posixpath.basename(path)
        if name == LOCK_FILE:
            locked = read_toml(entry).get("package", ())
            facts[path] = [
                (each.get("name"), each.get("version")) for each in locked if "source" in each
            ]
        elif name == MANIFEST:
            facts[path] = _build_settings(read_toml(entry))
        else:
            facts[path] = entry.sha256
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


def _build_settings(manifest: dict[str, Any]) -> dict[str, Any]:
    settings = {}
    for key, value in manifest.items():
        if key in ("package", "workspace"):
            settings[key] = _build_settings(table(manifest, key))
        elif key in (*BUILD_TABLES, *BUILD_KEYS) or key.endswith("dependencies"):
            settings[key] = _without_own_versions(value)
    return settings


def _without_own_versions(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    kept = {key: _without_own_versions(inner) for key, inner in value.items()}
    if "path" in kept:
        kept.pop("version", None)
    return kept
