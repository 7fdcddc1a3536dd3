"""Reading a plugin as its users get it: from its own folder, or through a marketplace."""

import json
import os
import posixpath
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from armslength import trees
from armslength.agents.claude_plugins.components import HAS_NO_COMPONENT, components_of
from armslength.agents.claude_plugins.installation import as_json
from armslength.agents.claude_plugins.plugin import (
    MANIFEST,
    MARKETPLACE,
    NAME,
    NO_MARKETPLACE,
    Plugin,
    entries_of,
    marketplace_name,
    source_folder,
)
from armslength.agents.settings_files import Settings, read_settings, read_text, settings_at
from armslength.errors import InputError, first_few
from armslength.layers.parts import layer_files
from armslength.loading.secret_rule import without_secrets
from armslength.study.ignored import ignored_files
from armslength.study.rules_file import REPOSITORY_RULES_FILE
from armslength.trees import Entry, Tree

Warn = Callable[[str], None]
MOST_FOLDERS_UP = 4  # from a plugin to its marketplace
CLONE_IT = "Nothing is downloaded: clone the plugin, and name that folder."
LEFT_BY_TOOLS = (".venv", ".in_use", ".orphaned_at", REPOSITORY_RULES_FILE)


@dataclass(frozen=True)
class PluginSource:
    """A folder that holds plugins: a marketplace, or one plugin by itself."""

    files: Tree
    place: str  # for messages
    root: Path | None = None  # None if it is read from a commit

    @classmethod
    def read(cls, root: Path) -> "PluginSource":
        def is_wanted(path: str) -> bool:
            folder, name = posixpath.split(path)
            if name == "node_modules":  # they are installed anew, for the sandbox's machine
                return not (root / folder / "package.json").is_file()
            return name not in LEFT_BY_TOOLS

        return cls(trees.read_directory(root, is_wanted), str(root), root)

    @cached_property
    def listing(self) -> Settings:
        return _settings_or_refusal(self.files, MARKETPLACE, self.place)

    @property
    def name(self) -> str:
        return marketplace_name(self.listing)

    @cached_property
    def folders(self) -> dict[str, str]:
        """Of the listed plugins that it holds itself, by name."""
        folders = {}
        for name, entry in entries_of(self.listing).items():
            folder = source_folder(entry, self.listing)
            if folder == "." or (folder and trees.subtree(self.files, folder)):
                folders[name] = folder
        return folders

    def listed(self, name: str, warn: Warn, marketplace: str = "") -> Plugin:
        """`marketplace` is one that this source stands in for."""
        folder = self.folders[name]
        source = "./" if folder == "." else f"./{folder}"
        entry = {**entries_of(self.listing)[name], "source": source}
        return self.plugin(Plugin(name, marketplace or self.name, {}, entry), folder, warn)

    def plugin(self, named: Plugin, folder: str, warn: Warn) -> Plugin:
        """The named one with the files in this folder, less its evals and its secrets."""
        place = posixpath.normpath(f"{self.place}/{folder}")
        if not NAME.fullmatch(named.name):
            raise InputError(
                f"{place}: {named.name!r:.80} cannot be a plugin's name. In {MANIFEST}, give it a "
                "'name' of letters, digits and hyphens."
            )
        inside = "" if folder == "." else folder
        files = self._with_links_settled(inside, warn)
        _settings_or_refusal(files, MANIFEST, place)
        files = replace(named, files=files).files_without_evals
        if named.entry or named.marketplace != NO_MARKETPLACE:
            entry = named.entry or {"name": named.name, "source": f"./{named.name}"}
            files[MARKETPLACE] = as_json({"name": named.marketplace, "plugins": [entry]})
        else:
            files.pop(MARKETPLACE, None)
        ignored = ignored_files(self.root / inside, files) if self.root else ()
        files = without_secrets(files, ignored, warn, f"{place}/")
        plugin = Plugin.in_folder(named.name, trees.overlay(files))
        return replace(plugin, origin=self.root / inside if self.root else None)

    def _with_links_settled(self, folder: str, warn: Warn) -> dict[str, Entry]:
        """As claude installs it: a link to another part of the marketplace becomes a copy."""
        files = trees.files(trees.subtree(self.files, folder))
        for path, entry in list(files.items()):
            if entry.kind != "link" or trees.link_target(path, entry).split("/")[0] not in (
                "",
                "..",
            ):
                continue
            del files[path]
            target = trees.link_target(posixpath.join(folder, path), entry)
            if target in self.files and self.files[target].kind == "file":
                files[path] = self.files[target]
                continue
            copied = trees.subtree(self.files, target)
            files |= {
                f"{path}/{name}": each for name, each in copied.items() if each.kind == "file"
            }
            if not copied:
                warn(f"{self.place}/{posixpath.join(folder, path)} links outside, and is left out.")
        return files


def _settings_or_refusal(files: Tree, path: str, place: str) -> Settings:
    is_there = path in files and files[path].kind == "file"
    if is_there and read_settings(path, files[path], allows_comments=False) is None:
        cause = _json_fault(read_text(files[path]))
        raise InputError(f"{place}/{path} is not a JSON object{cause}. Correct its syntax.")
    return settings_at(files, path)


def _json_fault(text: str) -> str:
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        return f": {error}. JSON allows no comment, and no comma after the last item"
    return ""


def with_links_followed(plugin: Plugin) -> Plugin:
    return replace(plugin, files=layer_files(plugin.files, {}))


def source_around(folder: Path) -> tuple[PluginSource, str]:
    """The nearest marketplace that lists this folder, or else the folder alone; and its path."""
    folder = folder.resolve()
    for root in (folder, *folder.parents[:MOST_FOLDERS_UP]):
        if not (root / MARKETPLACE).is_file():
            continue
        listing = read_settings(MARKETPLACE, Entry.of((root / MARKETPLACE).read_bytes())) or {}
        inner = Path(os.path.relpath(folder, root)).as_posix()
        if any(source_folder(entry, listing) == inner for entry in entries_of(listing).values()):
            return PluginSource.read(root), inner
    return PluginSource.read(folder), "."


def plugins_at(source: PluginSource, inner: str) -> list[str]:
    """The names of the listed plugins that this folder is, or else of those that it holds."""
    declared = settings_at(source.files, posixpath.normpath(f"{inner}/{MANIFEST}")).get("name")
    here = [name for name, folder in source.folders.items() if folder == inner]
    if declared in here:
        return [str(declared)]
    return here if declared or inner != "." else list(source.folders)


def own_name(source: PluginSource) -> str:
    """Of a plugin that no marketplace lists."""
    name = settings_at(source.files, MANIFEST).get("name")
    return str(name or posixpath.basename(source.place))


def read_plugin(folder: Path, name: str, warn: Warn) -> tuple[Plugin, PluginSource]:
    """`name` chooses among a marketplace's plugins, and may be empty."""
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. Name the plugin's own, which usually has {MANIFEST}."
        )
    source, inner = source_around(folder)
    names = list(source.folders) if name else plugins_at(source, inner)
    if name and name in names:
        plugin = source.listed(name, warn)
    elif name or len(names) > 1:
        raise InputError(_choose_one(folder, name, names, entries_of(source.listing)))
    elif names:
        plugin = source.listed(names[0], warn)
    elif entries_of(source.listing) and MANIFEST not in source.files:
        raise InputError(f"{folder} lists plugins, and holds none of their files. {CLONE_IT}")
    else:
        plugin = source.plugin(Plugin(own_name(source), NO_MARKETPLACE, {}), ".", warn)
    if not (components_of(with_links_followed(plugin)) or plugin.dependencies):
        raise InputError(_is_no_plugin(folder, plugin.files))
    return plugin, source


def _choose_one(folder: Path, name: str, held: list[str], listed: Collection[str]) -> str:
    if name in listed:
        return f"{folder} lists {name}, and does not hold its files. {CLONE_IT}"
    if not held:
        return f"{folder} has no {MARKETPLACE} that holds {name}. Name the folder alone."
    problem = f"has no plugin {name}" if name else f"is a marketplace of {len(held)} plugins"
    return f"{folder} {problem}. Choose one as NAME@{folder}, from: {first_few(held, 12)}"


def _is_no_plugin(folder: Path, files: Iterable[str]) -> str:
    inside = [path.removesuffix(f"/{MANIFEST}") for path in files if path.endswith(f"/{MANIFEST}")]
    if inside:
        found = first_few([str(folder / path) for path in inside])
        return f"{folder} is no plugin, but holds {len(inside)}. Name one of: {found}"
    return f"{folder} {HAS_NO_COMPONENT}"
