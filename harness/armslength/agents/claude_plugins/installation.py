"""Plugins as `claude plugin install` lays them out in a HOME, and the same read back."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from armslength import trees
from armslength.agents.claude_plugins.plugin import MARKETPLACE, Plugin, as_list, entries_of
from armslength.agents.settings_files import Settings, section, settings_at
from armslength.sandbox.layout import HOME
from armslength.trees import Entry, Tree

PLUGINS = ".claude/plugins"
INSTALLED = f"{PLUGINS}/installed_plugins.json"
KNOWN_MARKETPLACES = f"{PLUGINS}/known_marketplaces.json"
SETTINGS = ".claude/settings.json"  # in HOME, and in a project
SETTINGS_IN_A_LAYER = (f"~/{SETTINGS}", SETTINGS, ".claude/settings.local.json")  # the last wins
NEVER_UPDATED = "2020-01-01T00:00:00Z"
# claude loads a marketplace of such a name only if it is said to come from its own makers.
RESERVED = re.compile(
    r"(claude|anthropic)-.*|agent-skills|life-sciences|healthcare"
    r"|(knowledge-work|financial-services|first-party)-plugins"
)


def users_own_folder() -> Path:
    """Where claude keeps the plugins that are installed on this machine."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "plugins"


def install(plugins: Sequence[Plugin], files: Tree, home: Tree) -> Tree:
    """A layer's HOME with these installed and enabled. `files` are the layer's others.

    If a trial's HOME is elsewhere, claude finds the recorded paths there by itself.
    """
    if not plugins:
        return home
    settings = dict(settings_at(home, SETTINGS))
    enabled = dict(section(settings, "enabledPlugins"))
    records = section(settings_at(home, INSTALLED), "plugins")
    known = dict(settings_at(home, KNOWN_MARKETPLACES))
    declared = declared_marketplaces([settings, settings_at(files, SETTINGS)])
    for plugin in plugins:
        for other in [key for key in records if key.startswith(f"{plugin.name}@")]:
            del records[other]  # it replaces one of its name from any marketplace
            enabled.pop(other, None)
        versions = f"{PLUGINS}/cache/{plugin.marketplace}/{plugin.name}"
        folder = f"{versions}/{plugin.version}"
        marketplace = f"{PLUGINS}/marketplaces/{plugin.marketplace}"
        listing = _listing_with(plugin, settings_at(home, f"{marketplace}/{MARKETPLACE}"))
        home = trees.overlay(
            {path: entry for path, entry in home.items() if not path.startswith(f"{versions}/")},
            trees.under(folder, plugin.files),
            {f"{marketplace}/{MARKETPLACE}": as_json(listing)},
        )
        enabled[plugin.id] = True
        records[plugin.id] = [
            {"scope": "user", "installPath": f"{HOME}/{folder}", "version": plugin.version}
        ]
        known[plugin.marketplace] = {
            "source": _source(plugin.marketplace, declared.get(plugin.marketplace, {})),
            "installLocation": f"{HOME}/{marketplace}",
            "lastUpdated": NEVER_UPDATED,
        }
    own = {
        SETTINGS: as_json({**settings, "enabledPlugins": enabled}),
        INSTALLED: as_json({"version": 2, "plugins": records}),
        KNOWN_MARKETPLACES: as_json(known),
    }
    return trees.overlay(home, own)


def _listing_with(plugin: Plugin, listing: Settings) -> Settings:
    entry = plugin.entry or {"name": plugin.name, "source": f"./{plugin.name}"}
    entries = {**entries_of(listing), plugin.name: entry}
    owner = {"name": plugin.marketplace}
    return {"name": plugin.marketplace, "owner": owner, "plugins": list(entries.values())}


def _source(marketplace: str, declared: Settings) -> Settings:
    """Nothing is fetched from it. But if settings declare another, claude drops its plugins."""
    if declared and declared.get("source") not in ("directory", "file"):
        return declared
    owner = "anthropics" if RESERVED.fullmatch(marketplace) else "local"
    return {"source": "github", "repo": f"{owner}/{marketplace}"}


def as_json(table: Settings) -> Entry:
    return Entry.of(f"{json.dumps(table, indent=2, ensure_ascii=False)}\n".encode(errors="replace"))


def declared_marketplaces(all_settings: Iterable[Settings]) -> dict[str, Settings]:
    """Each one's source, by its name."""
    sources: dict[str, Settings] = {}
    for settings in all_settings:
        declared = section(settings, "extraKnownMarketplaces")
        for name in declared:
            sources[name] = section(section(declared, name), "source")
    return sources


def enabled_in(settings: Settings) -> list[str]:
    return [name for name, is_on in section(settings, "enabledPlugins").items() if is_on]


def installed_plugins(layer: Tree) -> list[Plugin]:
    """Those that a layer has and enables. The paths in its HOME start with ~/."""
    enabled: dict[str, Any] = {}
    for path in SETTINGS_IN_A_LAYER:
        enabled |= section(settings_at(layer, path), "enabledPlugins")
    plugins = []
    for full_name, records in section(settings_at(layer, f"~/{INSTALLED}"), "plugins").items():
        name, _, marketplace = full_name.rpartition("@")
        listing = settings_at(layer, f"~/{PLUGINS}/marketplaces/{marketplace}/{MARKETPLACE}")
        entry = entries_of(listing).get(name, {})
        for record in as_list(records)[:1]:
            recorded = record.get("installPath") if isinstance(record, dict) else ""
            folder = f"~/{PLUGINS}/{str(recorded).partition(f'/{PLUGINS}/')[2]}"
            files = trees.subtree(layer, folder)
            if files and enabled.get(full_name):
                plugins.append(Plugin(name, marketplace, files, entry, folder))
    return plugins


def chosen_options(plugin: Plugin, layer: Tree) -> Settings:
    """The values that a layer gives to this plugin's options."""
    saved = section(settings_at(layer, f"~/{SETTINGS}"), "pluginConfigs")
    return section(section(saved, plugin.id), "options")
