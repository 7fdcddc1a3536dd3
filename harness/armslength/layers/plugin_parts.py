"""The parts that a layer's installed plugins bring."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from armslength.agents import known_agents
from armslength.agents.agent import Agent
from armslength.agents.claude_plugins.components import READER, Component, components_of
from armslength.agents.claude_plugins.installation import SETTINGS_IN_A_LAYER, chosen_options
from armslength.agents.claude_plugins.plugin import Plugin, option_variable
from armslength.agents.settings_files import read_text, section, settings_at
from armslength.layers.part import DEFINITIONS, MAX_FILE_BYTES, Part, is_sure_to_fire
from armslength.trees import Tree

OPTION = re.compile(r"\$\{user_config\.(\w+)\}")


def plugin_loaders() -> list[str]:
    """The kinds of agent that load plugins."""
    return [agent.kind for agent in known_agents() if agent.reader.loads_plugins]


def why_no_plugins(agent: Agent) -> str:
    """With the remedy. Empty if it loads them, or may: a command can wrap any agent."""
    if agent.reader.loads_plugins or not agent.is_known:
        return ""
    return (
        f"{agent.kind} cannot load a Claude Code plugin. Use --agent {plugin_loaders()[0]}, or "
        "test one of the plugin's skills with --skill"
    )


def parts_of_plugin(plugin: Plugin, layer: Tree, agent: Agent) -> list[Part]:
    """The plugin itself, and then what it holds."""
    whole = Part(
        "plugin",
        plugin.id,
        labels=(plugin.id,),
        readers=frozenset(plugin_loaders()),
        flaw=why_no_plugins(agent),
        plugin=plugin,
    )
    if whole.flaw:
        return [whole]
    parts = []
    for component in components_of(plugin):
        parts.append(_part(component, plugin, layer))
        if component.kind == "skill":
            parts += _pages_of_skill(component, plugin)
    once = {part.name: part for part in reversed(parts)}  # a page may be a command too
    return [whole, *(replace(part, readers=whole.readers) for part in reversed(once.values()))]


def _part(component: Component, plugin: Plugin, layer: Tree) -> Part:
    document = component.document
    part = Part(
        kind=component.kind,
        name=": ".join(filter(None, [plugin.name_of(component.path), component.key])),
        labels=component.labels,
        on_demand=component.on_demand,
        flaw=component.flaw,
        document=document,
        setting=component.setting,
        plugin=plugin,
        file=f"{plugin.folder}/{component.path}",
    )
    if part.kind in DEFINITIONS:
        return replace(part, text=READER.description(part.kind, document), body=document.body)
    if part.kind == "instructions":
        styles = [settings_at(layer, path).get("outputStyle") for path in SETTINGS_IN_A_LAYER]
        is_chosen = part.labels[0] in styles
        return replace(part, text=document.body, on_demand=part.on_demand and not is_chosen)
    if part.kind == "hook":
        return replace(part, on_demand=not is_sure_to_fire(component.key, component.setting))
    if part.kind == "mcp":
        return replace(part, flaw=_lacking_option(part, plugin, layer))
    return part


def _pages_of_skill(skill: Component, plugin: Plugin) -> Iterator[Part]:
    folder = posixpath.dirname(skill.path)
    for path, entry in plugin.files.items():
        is_page = path.endswith((".md", ".txt")) and entry.size < MAX_FILE_BYTES
        if is_page and path.startswith(f"{folder}/") and path != skill.path:
            name = plugin.name_of(path)
            file = f"{plugin.folder}/{path}"
            yield Part("file", name, read_text(entry), on_demand=True, plugin=plugin, file=file)


def plugin_limitations(plugin: Plugin, layer: Tree) -> Iterator[str]:
    """What will not work in a trial, beside what its parts show. Each follows its name."""
    for key in _unset_options(plugin, layer):
        if not plugin.options[key].get("sensitive"):
            yield f"requires the option {key}, which has no value. {_how_to_set(plugin, key)}"
    experimental = section(plugin.manifest, "experimental")
    if "monitors/monitors.json" in plugin.files or "monitors" in {
        **plugin.manifest,
        **experimental,
    }:
        yield "has monitors, which claude runs only when a person is at the terminal"


def _unset_options(plugin: Plugin, layer: Tree) -> list[str]:
    """Those that it requires, and that have no value."""
    chosen = chosen_options(plugin, layer)
    unset = []
    for key, option in plugin.options.items():
        if option.get("required") and "default" not in option and key not in chosen:
            unset.append(key)
    return unset


def _how_to_set(plugin: Plugin, key: str) -> str:
    if plugin.options[key].get("sensitive"):
        variable = option_variable(key)
        return f"Export {variable}, and give --secret {variable}"
    return f"Give --plugin-option {key}=VALUE"


def _lacking_option(server: Part, plugin: Plugin, layer: Tree) -> str:
    for key in OPTION.findall(str(server.setting)):
        if key in _unset_options(plugin, layer):
            return f"it needs the plugin's option {key}. {_how_to_set(plugin, key)}"
    return ""
