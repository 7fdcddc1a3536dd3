"""Finding copies of plugins on this machine, and giving them to an arm. Nothing is downloaded."""

import json
import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.agents.claude_plugins.components import components_of
from armslength.agents.claude_plugins.installation import (
    SETTINGS,
    as_json,
    declared_marketplaces,
    enabled_in,
    users_own_folder,
)
from armslength.agents.claude_plugins.plugin import (
    MARKETPLACE,
    NAME,
    Plugin,
    as_list,
    entries_of,
    option_variable,
)
from armslength.agents.settings_files import Settings, read_settings, section, settings_at
from armslength.errors import InputError
from armslength.loading.plugin_folder import (
    PluginSource,
    Warn,
    own_name,
    source_around,
    with_links_followed,
)
from armslength.study.secret_settings import is_secret
from armslength.trees import Entry, Tree


@dataclass(frozen=True)
class PluginFlags:
    """What the user says of plugins on the command line."""

    copies: Sequence[Path] = ()  # folders of plugins or of marketplaces
    options: Sequence[str] = ()  # each KEY=VALUE
    secrets: Sequence[str] = ()  # the variables that are passed to the agent


@dataclass
class PluginCopies:
    """Looks in the folders that the user names, in the repository, and among those installed."""

    flags: PluginFlags
    warn: Warn
    notify: Callable[[str], None]
    repository: Path | None = None
    _on_this_machine: dict[str, Plugin | None] = field(default_factory=dict)

    def enabled_by(self, layer: Tree, repository: Tree) -> list[Plugin]:
        """Those that a repository's settings enable. `repository` has all of its files."""
        settings = settings_at(layer, SETTINGS)
        own = list(self._marketplaces_in(repository, settings))
        declared = declared_marketplaces([settings])
        return self.with_dependencies(enabled_in(settings), own, declared)

    def with_dependencies(
        self,
        wanted: Iterable[str],
        near: Sequence[PluginSource],
        declared: Mapping[str, Settings],
    ) -> list[Plugin]:
        """`wanted` are ids. One that has no copy gets a warning, and its delivery then fails."""
        found: dict[str, Plugin] = {}
        pending = list(dict.fromkeys(wanted))
        for full_name in pending:
            is_first_search = full_name not in self._on_this_machine
            plugin = self.find(full_name, near)
            if plugin:
                found.setdefault(plugin.name, plugin)
                pending += [needed for needed in plugin.dependencies if needed not in pending]
            elif is_first_search:
                self.warn(_how_to_get(full_name, declared))
        return list(found.values())

    def find(self, full_name: str, near: Sequence[PluginSource] = ()) -> Plugin | None:
        name, _, marketplace = full_name.rpartition("@")
        if not (NAME.fullmatch(name) and NAME.fullmatch(marketplace)):
            return None
        if not self._named_copy(name):
            for source in near:
                if source.name == marketplace and name in source.folders:
                    return source.listed(name, self.warn)
        if full_name not in self._on_this_machine:
            plugin = self._from_named(name, marketplace) or self._installed(name, marketplace)
            self._on_this_machine[full_name] = plugin
            if plugin:
                self.notify(f"The plugin {full_name} is copied from {plugin.origin}")
        return self._on_this_machine[full_name]

    def _marketplaces_in(self, repository: Tree, settings: Settings) -> Iterator[PluginSource]:
        folders = ["."]
        for source in declared_marketplaces([settings]).values():
            path = str(source.get("path", ".")).removesuffix(MARKETPLACE)
            folders.append(posixpath.normpath(path))
        for folder in dict.fromkeys(folders):
            files = repository if folder == "." else trees.subtree(repository, folder)
            if MARKETPLACE in files and enabled_in(settings):
                yield PluginSource(files, folder)

    @cached_property
    def _named(self) -> list[tuple[PluginSource, str]]:
        for folder in self.flags.copies:
            if not folder.is_dir():
                raise InputError(f"--plugin-copy {folder} is not a folder. Name a plugin's own.")
        return [source_around(folder) for folder in self.flags.copies]

    def _named_copy(self, name: str) -> PluginSource | None:
        for source, inner in self._named:
            if name in source.folders and inner in (".", source.folders[name]):
                return source
            if not source.folders and own_name(source) == name:
                return source
        return None

    def _from_named(self, name: str, marketplace: str) -> Plugin | None:
        """It stands in for the marketplace's own, wherever it is from."""
        source = self._named_copy(name)
        if not source:
            return None
        if name in source.folders:
            return source.listed(name, self.warn, marketplace)
        return source.plugin(Plugin(name, marketplace, {}), ".", self.warn)

    def _installed(self, name: str, marketplace: str) -> Plugin | None:
        """The version that the user has, or else the one in their copy of its marketplace."""
        folder = users_own_folder()
        known = section(_read(folder / "known_marketplaces.json"), marketplace)
        root = Path(str(known.get("installLocation") or folder / "marketplaces" / marketplace))
        entry = entries_of(_read(root / MARKETPLACE)).get(name, {})
        installed = section(_read(folder / "installed_plugins.json"), "plugins")
        records = [
            r for r in as_list(installed.get(f"{name}@{marketplace}")) if isinstance(r, dict)
        ]
        records.sort(key=lambda record: record.get("projectPath") != str(self.repository))
        for record in records:
            copy = Path(str(record.get("installPath")))
            if copy.is_absolute() and copy.is_dir():
                named = Plugin(name, marketplace, {}, entry)
                return PluginSource.read(copy).plugin(named, ".", self.warn)
        source = PluginSource.read(root) if entry else None
        if source and name in source.folders:
            return source.listed(name, self.warn, marketplace)
        return None

    def arm_folders(self, plugins: Sequence[Plugin]) -> Tree:
        """An arm's plugins/, and its home/ with their options."""
        folders: dict[str, Entry] = {}
        configs = {}
        for plugin in plugins:
            folders |= trees.under(f"plugins/{plugin.name}", plugin.files)
            options = self._options_for(plugin)
            if options:
                configs[plugin.id] = {"options": options}
        if configs:
            folders[f"home/{SETTINGS}"] = as_json({"pluginConfigs": configs})
        return trees.overlay(folders)

    def refuse_unknown_options(self, plugins: Sequence[Plugin]) -> None:
        known = sorted({key for plugin in plugins for key in plugin.options})
        for given in self.flags.options:
            key, equals, _ = given.partition("=")
            if not equals or key not in known:
                raise InputError(
                    "--plugin-option takes KEY=VALUE, for an option in a plugin's 'userConfig'. "
                    f"The options are: {', '.join(known) or 'none'}."
                )

    def _options_for(self, plugin: Plugin) -> dict[str, Any]:
        options = {}
        for given in self.flags.options:
            key, _, value = given.partition("=")
            if key in plugin.options:
                options[key] = _value_of(key, value, plugin.options[key])
        for key in plugin.options:
            # A server's settings expand the variable. A hook inherits it.
            variable = option_variable(key)
            if variable in self.flags.secrets and _is_for_a_server(key, plugin):
                options[key] = f"${{{variable}}}"
        return options


def _is_for_a_server(key: str, plugin: Plugin) -> bool:
    parts = components_of(with_links_followed(plugin))
    settings = [part.setting for part in parts if part.kind != "hook"]
    return f"${{user_config.{key}}}" in str(settings)


def _value_of(key: str, text: str, option: Settings) -> object:
    if option.get("sensitive") or is_secret(key, text):
        variable = option_variable(key)
        raise InputError(
            f"The option {key} is a secret, and would be stored with the run. Export it as "
            f"{variable}, and give --secret {variable}."
        )
    kind = option.get("type")
    if kind not in ("number", "boolean"):
        return text.split(",") if option.get("multiple") else text
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, int | float) or isinstance(value, bool) != (kind == "boolean"):
        wanted = "true or false" if kind == "boolean" else "a number"
        raise InputError(f"--plugin-option {key} is '{text}'. Give it {wanted}.")
    return value


def _read(file: Path) -> Settings:
    if not file.is_file():
        return {}
    return read_settings(file.name, Entry.of(file.read_bytes())) or {}


def _how_to_get(full_name: str, declared: Mapping[str, Settings]) -> str:
    source = declared.get(full_name.rpartition("@")[2], {})
    steps = f"`claude plugin install {full_name}`"
    if source.get("repo"):
        steps = f"`claude plugin marketplace add {source['repo']}` and {steps}"
    return (
        f"there is no copy of the plugin {full_name} on this machine, and none is downloaded. "
        f"Install it with {steps}, or clone it and give --plugin-copy DIR."
    )


def without_plugin(layer: Tree, name: str) -> Tree:
    """With settings that no longer enable the plugin of this name or id."""
    settings = settings_at(layer, SETTINGS)
    enabled = section(settings, "enabledPlugins")
    others = {key: on for key, on in enabled.items() if name not in (key, key.rpartition("@")[0])}
    if others == enabled:
        return layer
    return {**layer, SETTINGS: as_json({**settings, "enabledPlugins": others})}
