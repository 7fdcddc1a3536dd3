"""A plugin's files, its manifest, and its entry in a marketplace."""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from armslength.agents.places import SKILL_FILE
from armslength.agents.settings_files import Settings, section, settings_at
from armslength.trees import Entry, Tree

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"
NO_MARKETPLACE = "local"  # the one that stands in, for a plugin that is in none
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")
ROOT_VARIABLE = re.compile(r"\$\{CLAUDE_PLUGIN_ROOT(:?-[^}]*)?\}|\$CLAUDE_PLUGIN_ROOT\b")
OPTION_VARIABLE = "CLAUDE_PLUGIN_OPTION_{}"


@dataclass(frozen=True)
class Plugin:
    """One plugin. Its manifest is optional, and its entry may declare parts too."""

    name: str  # in its marketplace
    marketplace: str
    files: Tree = field(repr=False)
    entry: Settings = field(default_factory=dict)
    folder: str = ""  # where a layer has it, once it is installed
    origin: Path | None = None  # the user's folder that it was read from

    @classmethod
    def in_folder(cls, name: str, files: Tree) -> "Plugin":
        """Its own marketplace.json, if that lists it, gives its marketplace and its entry."""
        listing = settings_at(files, MARKETPLACE)
        entry = entries_of(listing).get(name)
        if entry is None:
            return cls(name, NO_MARKETPLACE, files)
        return cls(name, marketplace_name(listing), files, entry)

    @property
    def id(self) -> str:
        """As settings name it."""
        return f"{self.name}@{self.marketplace}"

    @cached_property
    def manifest(self) -> Settings:
        return settings_at(self.files, MANIFEST)

    @property
    def prefix(self) -> str:
        """What the model sees before the name of each of its parts."""
        return str(self.manifest.get("name") or self.name)

    @property
    def version(self) -> str:
        given = self.manifest.get("version") or self.entry.get("version") or "unknown"
        return re.sub(r"[^A-Za-z0-9._-]|^\.", "-", str(given))[:60]

    @property
    def options(self) -> dict[str, Settings]:
        """The values that it asks its user for."""
        declared = section(self.manifest or self.entry, "userConfig")
        return {key: section(declared, key) for key in declared}

    @property
    def dependencies(self) -> list[str]:
        """The ids of the plugins that it needs."""
        ids = []
        for source in (self.manifest, self.entry):
            for needed in as_list(source.get("dependencies")):
                if isinstance(needed, dict):
                    needed = f"{needed.get('name')}@{needed.get('marketplace') or self.marketplace}"
                ids.append(needed if "@" in str(needed) else f"{needed}@{self.marketplace}")
        return list(dict.fromkeys(map(str, ids)))

    @property
    def eval_folders(self) -> list[str]:
        return paths_in(section(self.manifest, "experimental").get("evals")) or ["evals"]

    @property
    def files_without_evals(self) -> dict[str, Entry]:
        """Its own and its skills' would tell the agent how it is graded."""
        folders = ["evals", *self.eval_folders]
        for path in self.files:
            if posixpath.basename(path) == SKILL_FILE:
                folders.append(posixpath.join(posixpath.dirname(path), "evals"))
        left_out = tuple(f"{folder}/" for folder in folders)
        kept = {}
        for path, entry in self.files.items():
            is_eval = f"{path}/".startswith(left_out) or path.lower().endswith("/evals.json")
            if not is_eval and path.lower() != "evals.json":
                kept[path] = entry
        return kept

    @property
    def is_a_marketplace(self) -> bool:
        """Whether its files are really those of a marketplace, with its plugins further down."""
        listing = settings_at(self.files, MARKETPLACE)
        folders = [source_folder(entry, listing) for entry in entries_of(listing).values()]
        if self.manifest or "." in folders:
            return False
        return any(f"{folder}/{MANIFEST}" in self.files for folder in folders)

    def with_its_folder(self, text: str) -> str:
        """In place of the variable that stands for it."""
        return ROOT_VARIABLE.sub(lambda _: self.folder, text)

    def name_of(self, path: str) -> str:
        """What reports call one of its files."""
        return f"{self.prefix}:{path}"


def marketplace_name(listing: Settings) -> str:
    name = str(listing.get("name", ""))
    return name if NAME.fullmatch(name) else NO_MARKETPLACE


def entries_of(listing: Settings) -> dict[str, Settings]:
    """The plugins in a marketplace.json, by name."""
    entries: dict[str, Settings] = {}
    for entry in as_list(listing.get("plugins")):
        if isinstance(entry, dict) and isinstance(entry.get("name"), str):
            entries.setdefault(entry["name"], entry)
    return entries


def source_folder(entry: Settings, listing: Settings) -> str | None:
    """From the marketplace's root, which is ".". None for a plugin that is kept elsewhere."""
    source = entry.get("source")
    if not isinstance(source, str):
        return None
    if not source.startswith("."):
        source = posixpath.join(str(section(listing, "metadata").get("pluginRoot", "")), source)
    folder = posixpath.normpath(source)
    return None if folder.split("/")[0] in ("", "..") else folder


def option_variable(key: str) -> str:
    return OPTION_VARIABLE.format(key.upper())


def as_list(value: object) -> list[Any]:
    """Most fields take one value or several."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def paths_in(value: object) -> list[str]:
    return [posixpath.normpath(each) for each in as_list(value) if isinstance(each, str)]
