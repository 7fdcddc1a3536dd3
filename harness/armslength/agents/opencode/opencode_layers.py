"""Where the pinned OpenCode looks for a layer, and how it loads it."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from armslength import trees
from armslength.agents.front_matter import Document, quoted
from armslength.agents.layer_reader import (
    MORE_THAN_THE_LAYER,
    LayerReader,
    NamedDefinition,
    NamedInstructions,
    built_in_clash,
    model_limitations,
)
from armslength.agents.opencode.first_start import SETTINGS_NAMES
from armslength.agents.opencode.opencode_build import LIBRARIES, LISTED_PROVIDERS
from armslength.agents.places import Places
from armslength.agents.settings_files import Settings, read_text, section, settings_at
from armslength.gateway.conversation import Action
from armslength.gateway.untrusted_json import strings
from armslength.path_patterns import path_matcher
from armslength.trees import Tree

OWN = r"(\.opencode|~/\.opencode|~/\.config/opencode)"
PLACES = Places(
    instructions=(r"(~/\.config/opencode/)?AGENTS\.md", r"(~/\.claude/)?CLAUDE\.md"),
    skills=(rf"{OWN}/skills?/.+/SKILL\.md", r"(~/)?\.(agents|claude)/skills/.+/SKILL\.md"),
    subagents=(rf"{OWN}/agents?/.+\.md",),
    commands=(rf"{OWN}/commands?/.+\.md",),
    settings=(rf"({OWN}/)?opencode\.jsonc?", rf"{OWN}/package\.json"),
    main_instructions=("AGENTS.md",),
    own_folders=(".opencode",),
    skill_folders=(".opencode/skills", ".agents/skills", ".claude/skills", ".opencode/skill"),
    root_files=("opencode.json", "opencode.jsonc"),
    home_files=tuple(
        f"{folder}/opencode" for folder in (".config", ".cache", ".local/share", ".local/state")
    ),
    server_files=("opencode.json", "opencode.jsonc"),
    login_files=("opencode/auth.json", "opencode/mcp-auth.json"),
    installed_paths=tuple(
        f".opencode/{name}"
        for name in ("node_modules", "package-lock.json", "bun.lock", ".gitignore")
    ),
    system_paths=("/etc/opencode",),
    above_the_project=("/AGENTS.md", "/CLAUDE.md", "/.opencode", "/opencode.json"),
    server_keys=("mcp",),
    before_loaded_path=("Instructions from: ", "<location>"),
)
# It reads the second of each pair only where the first is absent.
FALLBACKS = {"CLAUDE.md": "AGENTS.md", "~/.claude/CLAUDE.md": "~/.config/opencode/AGENTS.md"}
BUILT_IN = {"skill": ("customize-opencode",), "subagent": ("explore", "general")}
MAIN_AGENTS = ("build", "plan", "title", "summary", "compaction")
MODEL_SETTINGS = ("variant", "temperature", "top_p", "reasoningEffort", "thinking", "steps")
FILE_REFERENCE = re.compile(r"\{file:([^}]+)\}")
IS_LOCAL = ("./", "../", "/", "file:")


def _quote_colons(lines: list[str]) -> list[str]:
    """It takes a top-level value that has a colon for plain text."""
    repaired = []
    for line in lines:
        entry = re.fullmatch(r"(\w+)\s*:\s*([^\s\"'].*?)\s*", line)
        has_colon = entry and ":" in entry[2]
        repaired.append(f"{entry[1]}: {quoted(entry[2])}" if entry and has_colon else line)
    return repaired


class OpenCodeLayerReader(LayerReader):
    """Where OpenCode differs from the open standards."""

    repairs = (_quote_colons,)
    built_in = BUILT_IN
    allows_comments = True

    def instruction_text(self, written: str) -> str:
        return written

    def passes_over(self, path: str, layer: Tree) -> bool:
        return FALLBACKS.get(path) in layer

    def instructions_in(
        self, path: str, settings: Settings, layer: Tree
    ) -> list[NamedInstructions]:
        """The files that the settings list, and the prompt that they give the main agent."""
        found = []
        for file in _listed_instructions(settings, layer):
            if PLACES.kind_of(file) != "instructions" or self.passes_over(file, layer):
                found.append(NamedInstructions(file, read_text(layer[file])))
        main = section(section(settings, "agent"), str(settings.get("default_agent") or "build"))
        prompt = _with_files(main.get("prompt"), path, layer)
        if prompt:
            found.append(NamedInstructions(f"{path}: prompt", prompt))
        return found

    def definitions_in(self, path: str, settings: Settings, layer: Tree) -> list[NamedDefinition]:
        found = []
        for name, fields in section(settings, "agent").items():
            is_new = name not in (*MAIN_AGENTS, *BUILT_IN["subagent"])
            if is_new and isinstance(fields, dict) and not _has_own_file(name, layer):
                body = _with_files(fields.get("prompt"), path, layer)
                fields = fields | {
                    "description": _with_files(fields.get("description"), path, layer)
                }
                found.append(NamedDefinition("subagent", name, Document(body, fields=fields)))
        for name, fields in section(settings, "command").items():
            if isinstance(fields, dict):
                body = _with_files(fields.get("template"), path, layer)
                found.append(NamedDefinition("command", name, Document(body, fields=fields)))
        return found

    def files_named(self, path: str, settings: Settings, project: Tree) -> list[str]:
        named = _listed_instructions(settings, project)
        for text in strings(dict(settings)):
            named += [_beside(path, file) for file in FILE_REFERENCE.findall(text)]
        named += [_beside(path, each) for each in _plugins(settings) if each.startswith(IS_LOCAL)]
        if _own_packages(settings):
            packages = _beside(path, "node_modules")
            named += [file for file in trees.files(project) if file.startswith(f"{packages}/")]
        return named

    def downloads(self, path: str, settings: Settings, layer: Tree) -> list[str]:
        wanted = [name for name in _plugins(settings) if not name.startswith(IS_LOCAL)]
        for entry in strings([settings.get("instructions"), settings.get("skills")]):
            if entry.startswith(("http://", "https://")):
                wanted.append(entry)
        folder = posixpath.dirname(path)
        for name in _own_packages(settings):
            if f"{folder}/node_modules/{name}/package.json" not in layer:
                wanted.append(name)
        return wanted

    def holds_back(self, kind: str, path: str, document: Document, layer: Tree) -> bool:
        """A primary agent is one that the user may choose in place of the usual one."""
        if kind != "subagent":
            return False
        name = _agent_name(path)
        fields: dict[str, Any] = {}
        for file in layer:  # settings and a file may each give some of its fields
            if posixpath.basename(file) in SETTINGS_NAMES and PLACES.kind_of(file):
                fields |= section(section(settings_at(layer, file), "agent"), name)
        fields |= document.fields
        return name in MAIN_AGENTS or fields.get("mode") == "primary" or bool(fields.get("disable"))

    def pass_variables(self, settings: dict[str, Any], references: Mapping[str, str]) -> None:
        """It expands {env:NAME}."""
        for key in ("mcp", "provider"):
            for name, table in section(settings, key).items():
                settings[key][name] = _with_variables(table, references)

    def flaw(self, kind: str, document: Document, content: bytes) -> str:
        common = super().flaw(kind, document, content)
        if not common and kind == "skill" and not document.text("name"):
            return "it has no 'name'. Add one to its front matter"
        return common

    def needs_description(self, kind: str) -> bool:
        return kind == "skill"

    def name_clash(self, kind: str, file_name: str, name: str) -> str:
        if name in self.built_in.get(kind, ()):
            return built_in_clash("replaces", "opencode", kind, name)
        return ""

    def definition_limitations(self, kind: str, document: Document) -> Iterator[str]:
        if kind == "skill":
            return
        model = document.text("model")
        if model and model.partition("/")[0] not in LISTED_PROVIDERS:
            yield f"sets model to {model}, which a trial cannot reach. It gets the run's model"
        else:
            yield from model_limitations(document)

    def settings_limitations(self, settings: Settings) -> Iterator[str]:
        yield from super().settings_limitations(settings)
        main = section(section(settings, "agent"), "build")
        for key in MODEL_SETTINGS:
            if key in main:
                yield f"sets {key} to {main[key]}, {MORE_THAN_THE_LAYER}"
        if section(settings, "provider"):
            yield "sets up providers. A trial uses none of their addresses or keys"

    def entry_start(self, names: str) -> str:
        """It lists a skill in XML, and a subagent by its path among the others."""
        skill = rf"<name>(?:{names})</name>\n *<description>"
        return rf"{skill}|^- (?:[\w.-]+/)*(?:{names}): "

    def shown_description(self, entry: str) -> str:
        if "<description>" not in entry:
            return super().shown_description(entry)
        return entry.partition("<description>")[2].removesuffix("</description>")

    def skill_called(self, action: Action) -> str | None:
        return str(action.arguments.get("name")) if action.tool == "skill" else None

    def server_tool(self, server: str) -> str:
        """Such a name is an ordinary word, so it counts only as the whole of a text."""
        return rf"\A{server}_[\w-]+\Z"

    def server_instructions(self, server: str, text: str) -> list[str]:
        return re.findall(rf'(?s)<server name="{re.escape(server)}">.*?</server>', text)

    def remedy(self, kind: str, path: str, is_cut: bool) -> str:
        if kind == "instructions" and path in FALLBACKS and not is_cut:
            return f"opencode reads {FALLBACKS[path]} in its place. Merge them"
        return super().remedy(kind, path, is_cut)


def _agent_name(path: str) -> str:
    return re.sub(rf"^{OWN}/agents?/|\.md$", "", path)


def _has_own_file(name: str, layer: Tree) -> bool:
    return any(PLACES.kind_of(path) == "subagent" and _agent_name(path) == name for path in layer)


def _listed_instructions(settings: Settings, tree: Tree) -> list[str]:
    """The tree's files that match the paths and wildcards under `instructions`."""
    patterns = []
    for entry in strings(settings.get("instructions")):
        pattern = posixpath.normpath(entry)
        if not pattern.endswith("\\"):  # the matcher refuses it
            patterns.append(f"/{pattern}")
    is_listed = path_matcher(patterns)
    return [path for path, entry in tree.items() if entry.kind == "file" and is_listed(path)]


def _own_packages(manifest: Settings) -> list[str]:
    """Those of a package.json that its code may import, and that the build does not bring."""
    names = section(manifest, "dependencies")
    return [name for name in names if not name.startswith("@types/") and name not in LIBRARIES]


def _plugins(settings: Settings) -> list[str]:
    """Each is a package or a path, alone or with its options."""
    listed = settings.get("plugin")
    names = []
    for entry in listed if isinstance(listed, list) else ():
        names += list(strings(entry))[:1]
    return names


def _beside(settings_path: str, written: str) -> str:
    if written.startswith("~/"):
        return written
    return posixpath.normpath(posixpath.join(posixpath.dirname(settings_path), written))


def _with_files(setting: object, path: str, layer: Tree) -> str:
    """A setting's text, with that of each {file:PATH} that the layer has."""

    def text_of(reference: re.Match[str]) -> str:
        entry = layer.get(_beside(path, reference[1]))
        return read_text(entry).strip() if entry else "\n"

    return FILE_REFERENCE.sub(text_of, setting) if isinstance(setting, str) else ""


def _with_variables(value: Any, references: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_variables(inner, references) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_variables(inner, references) for inner in value]
    if isinstance(value, str):
        for reference, name in references.items():
            value = value.replace(reference, f"{{env:{name}}}")
    return value
