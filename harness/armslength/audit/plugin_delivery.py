"""What the agent's events show of a plugin, and of those parts that only a plugin has."""

import re
from collections.abc import Sequence
from dataclasses import replace

from armslength.agents.agent import Events
from armslength.agents.layer_reader import LayerReader
from armslength.agents.settings_files import section
from armslength.gateway.conversation import Conversation
from armslength.layers.part import Part
from armslength.shell.arguments import program_name
from armslength.shell.script_parser import commands_in

SUFFIX = re.compile(r"\.[\w.+-]+")


def is_in_absent_plugin(part: Part, events: Events) -> bool:
    """The plugin is then reported once, in place of all that it holds."""
    if not part.plugin or part.kind == "plugin":
        return False
    return part.plugin.id not in events.plugins


def with_shared_hooks_joined(parts: Sequence[Part], events: Events) -> list[Part]:
    """Events do not say whose hook ran. So a plugin's is one part with the others of its event."""
    by_event: dict[str, list[Part]] = {}
    for part in parts:
        if part.kind == "hook" and not (part.flaw or is_in_absent_plugin(part, events)):
            by_event.setdefault(part.labels[0], []).append(part)
    joined = list(parts)
    for hooks in by_event.values():
        if len(hooks) == 1 or not any(hook.plugin for hook in hooks):
            continue
        name = " and ".join(hook.name for hook in hooks)
        on_demand = all(hook.on_demand for hook in hooks)
        joined = [part for part in joined if part not in hooks]
        joined.append(replace(hooks[0], name=name, on_demand=on_demand))
    return joined


def served_suffixes(server: Part) -> list[str]:
    """Those of the files that a language server is for."""
    settings = server.setting if isinstance(server.setting, dict) else {}
    return [key for key in section(settings, "extensionToLanguage") if SUFFIX.fullmatch(key)]


def language_server_failure(server: Part, conversation: Conversation, reader: LayerReader) -> str:
    """It starts only when it is asked. Empty unless it was, and could not."""
    suffixes = tuple(served_suffixes(server))
    for action in conversation.actions:
        if reader.lacked_language_server(action, suffixes):
            return action.output or ""
    return ""


def ran_program(name: str, conversation: Conversation, shells: Sequence[str]) -> bool:
    for action in conversation.actions:
        if action.tool not in shells or action.failed is not False or name not in action.text:
            continue
        for command in commands_in(action.text):
            if any(program_name(words[0]) == name for words in command.forms):
                return True
    return False
