"""What in a layer will not work in a trial as it does for its author, by reading its files."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from armslength.agents.imports import find_imports, is_outside
from armslength.agents.loading import KEPT_BY_CLAUDE, NAME_IS_TAKEN
from armslength.layers.parts import (
    PLACES,
    Part,
    codex_metadata,
    read_definition,
    read_settings,
    read_text,
    section,
)
from armslength.trees import Tree

MAX_NAMED = 5
AGENT_FOLDERS = (".claude/", ".codex/", ".agents/")
# Those of the pinned builds. A test compares them with the builds' own requests.
BUILT_IN: Mapping[tuple[str, str], Sequence[str]] = {
    ("claude", "skill"): (
        "claude-api",
        "code-review",
        "dataviz",
        "fewer-permission-prompts",
        "init",
        "keybindings-help",
        "loop",
        "plugin-authoring",
        "run",
        "security-review",
        "simplify",
        "update-config",
        "workflow-authoring",
    ),
    ("claude", "subagent"): ("claude", "Explore", "general-purpose", "Plan", "statusline-setup"),
    ("codex", "skill"): ("imagegen", "openai-docs", "skill-creator", "skill-installer"),
    ("codex", "subagent"): ("default", "explorer", "worker"),
}
MODEL_FIELDS = ("model", "effort", "model_reasoning_effort", "service_tier")
MODEL_SETTINGS = ("effortLevel", "alwaysThinkingEnabled", "model_reasoning_effort", "service_tier")
MODEL_VARIABLE = re.compile(r"ANTHROPIC_\w+_MODEL|CLAUDE_CODE_(SUBAGENT_MODEL|EFFORT_LEVEL)")
MORE_THAN_THE_LAYER = "so the arms differ in more than their instructions"
TURNED_OFF = {
    r"\bWeb(Search|Fetch)\b": "the web tools, and trials are offline",
    r"\brun_in_background\b": "background tasks, which are off in trials",
}
# Where a path starts, if it leads out of the layer on the author's machine.
OUTSIDE_PATH = re.compile(
    r"(?<![\w./~-])(?:\$\{?(?:CLAUDE_PLUGIN_\w+|CODEX_HOME)\}?|"
    r"(?:~|\$\{?HOME\}?|\.\.|/Users|/home|/mnt/skills|\$\{CLAUDE_SKILL_DIR\})(?=\\?\"?/))"
    r"\\?\"?(?:/[\w.@+-]+)*"
)


def named(names: Sequence[str]) -> str:
    shown = ", ".join(names[:MAX_NAMED])
    return f"{shown} and {len(names) - MAX_NAMED} more" if names[MAX_NAMED:] else shown


@dataclass(frozen=True)
class Workspace:
    """The files that a trial starts with."""

    layer: Tree  # from `layer_files`
    fixture: Tree | None  # None while the tasks are not known

    def __contains__(self, path: object) -> bool:
        return path in self.layer or path in (self.fixture or {})

    def lacks(self, path: str) -> bool:
        """Whether it is known to have no such file or folder."""
        is_the_projects = not (is_outside(path) or path.startswith((*AGENT_FOLDERS, "$")))
        if path in self or (is_the_projects and self.fixture is None):
            return False
        files = chain(self.layer, self.fixture or {})
        return not any(other.startswith(f"{path}/") for other in files)


def find_limitations(parts: Sequence[Part], present: Workspace, agent: str) -> list[str]:
    """One sentence for each, with its remedy."""
    layer = present.layer
    found: list[str] = []
    for part in parts:
        if part.kind in ("skill", "subagent", "command"):
            found += _built_in_namesake(part, agent)
            found += _of_definition(part, layer, agent)
            found += _outside_files(part.name, posixpath.dirname(part.name), part.body, present)
            found += _tools_turned_off(part, agent)
        elif part.kind == "instructions" and part.name.endswith(".md"):
            found += _lost_imports(part, present, agent)
            found += _tools_turned_off(part, agent)
        elif part.name.endswith("/CLAUDE.md") and agent == "claude":  # of one folder
            found += _lost_imports(part, present, agent)
    for path in layer:
        if agent in PLACES and re.fullmatch(PLACES[agent]["settings"], path):
            found += _of_settings(path, read_settings(path, layer) or {}, present)
    return found


def _built_in_namesake(part: Part, agent: str) -> Iterator[str]:
    kind = "subagent" if part.kind == "subagent" else "skill"
    is_by_file_name = (agent, kind) == ("claude", "skill")
    name = part.labels[0] if is_by_file_name else part.labels[1]
    if name not in BUILT_IN.get((agent, kind), ()):
        return
    if is_by_file_name and name in KEPT_BY_CLAUDE:
        yield f"{part.name} will not load: {NAME_IS_TAKEN}"
        return
    effect = "is listed beside" if (agent, kind) == ("codex", "skill") else "replaces"
    yield (
        f"{part.name} {effect} {agent}'s built-in {kind} of the same name, {name}. An arm without "
        f"it still has the built-in one, and is no control with no such {kind}"
    )


def _of_definition(part: Part, layer: Tree, agent: str) -> Iterator[str]:
    document = read_definition(part.name, layer, agent)
    fields = document.fields
    if agent == "claude" or (agent, part.kind) == ("codex", "subagent"):
        for key in MODEL_FIELDS:
            if fields.get(key) and fields[key] != "inherit":
                yield (
                    f"{part.name} sets {key} to {fields[key]} for the requests that use it, "
                    f"{MORE_THAN_THE_LAYER}. Remove '{key}' to test its text alone"
                )
    if agent == "claude" and document.is_on("background"):
        yield f"{part.name} asks to run in the background, and in a trial it is waited for"
    if part.kind == "skill":
        if needs := fields.get("compatibility") or fields.get("dependencies"):
            yield (
                f"{part.name} says that it needs: {' '.join(str(needs).split()):.200}. Trials are "
                "offline, and have only what the image and --setup provide"
            )
        if servers := _absent_servers(part, fields, layer):
            yield (
                f"{part.name} needs the MCP server {named(servers)}, which the layer does not "
                "set up. Add it to the layer's settings"
            )


def _absent_servers(skill: Part, fields: Mapping[str, Any], layer: Tree) -> list[str]:
    wanted = re.findall(r"\bmcp__([\w-]+?)__", f"{fields.get('allowed-tools')} {skill.body}")
    tools = section(codex_metadata(skill.name, layer), "dependencies").get("tools")
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict) and tool.get("type") == "mcp":
            wanted.append(str(tool.get("value")))
    configured: set[str] = set()
    for path in layer:
        if path.endswith((".mcp.json", ".codex/config.toml")):
            settings = read_settings(path, layer) or {}
            configured.update(section(settings, "mcpServers"), section(settings, "mcp_servers"))
    return sorted(set(wanted) - configured)


def _tools_turned_off(part: Part, agent: str) -> Iterator[str]:
    text = part.body or part.text
    for pattern, feature in TURNED_OFF.items():
        if agent == "claude" and (word := re.search(pattern, text)):
            yield f"{part.name} mentions {word[0]}: that needs {feature}"


def _lost_imports(part: Part, present: Workspace, agent: str) -> Iterator[str]:
    if part.flaw:
        return
    for path in find_imports(part.name, read_text(present.layer[part.name]), present):
        is_file_name = path.endswith((".md", ".mdc", ".txt")) or is_outside(path)
        if agent == "codex" and (path in present or is_file_name):
            yield (
                f"{part.name} imports {path}, and codex follows no imports: the model gets that "
                "text only if it opens the file"
            )
        elif agent == "claude" and present.lacks(path) and is_outside(path):
            yield (
                f"{part.name} imports {path}, which is outside the project and is left out. "
                "Copy it into the project to test it"
            )
        elif agent == "claude" and present.lacks(path) and is_file_name:
            yield f"{part.name} imports {path}, which a trial does not have, so claude skips it"


def _outside_files(name: str, folder: str, text: str, present: Workspace) -> Iterator[str]:
    """`folder` is where the text's relative paths start."""
    absent = []
    for written in dict.fromkeys(OUTSIDE_PATH.findall(text)):
        written = re.sub(r'\\?"', "", written)
        if not written.endswith(".."):
            written = written.rstrip(".")
        path = re.sub(r"^(\$\{?HOME\}?|/home/agent)", "~", written)
        if path.startswith(("../", "${CLAUDE_SKILL_DIR}")):
            inner = path.removeprefix("${CLAUDE_SKILL_DIR}/")
            path = posixpath.normpath(posixpath.join(folder, inner))
        is_agents = re.search(r"CLAUDE_PLUGIN|CODEX_HOME|/\.(claude|codex|agents)/.+/.", written)
        is_file_name = re.search(r"\w\.[a-z]\w{0,4}$", written)
        if (is_agents or is_file_name) and present.lacks(path):
            absent.append(written)
    if absent:
        yield (
            f"{name} names {named(absent)}, which a trial does not have. Put what it needs in "
            "the layer, and name that by a relative path"
        )


def _of_settings(path: str, settings: Mapping[str, Any], present: Workspace) -> Iterator[str]:
    rules = section(settings, "permissions").get("ask")
    if rules and isinstance(rules, list):
        yield (
            f"{path} has 'ask' permissions: {named([str(rule) for rule in rules])}. Nobody can "
            "answer in a trial, so those calls are denied. Remove the rules that you would allow"
        )
    changed = {key: settings[key] for key in MODEL_SETTINGS if key in settings}
    for variable, value in section(settings, "env").items():
        if MODEL_VARIABLE.fullmatch(variable) or variable == "MAX_THINKING_TOKENS":
            changed[variable] = value
    for key, value in changed.items():
        yield f"{path} sets {key} to {value}, {MORE_THAN_THE_LAYER}"
    if model := settings.get("model"):
        yield f"{path} sets model to {model}, and --model overrides that in every trial"
    if settings.get("advisorModel"):
        yield f"{path} sets advisorModel, and claude has no advisor in a trial"
    commands = [settings.get(key) for key in ("hooks", "mcpServers", "mcp_servers")]
    yield from _outside_files(path, "", json.dumps(commands, default=str), present)
