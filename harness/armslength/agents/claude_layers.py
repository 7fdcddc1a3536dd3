"""How the pinned Claude Code loads a layer."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from armslength.agents.at_imports import is_outside, without_comments
from armslength.agents.front_matter import Document, body_of, is_valid_yaml, quoted, read_document
from armslength.agents.layer_reader import (
    MORE_THAN_THE_LAYER,
    LayerReader,
    NamedInstructions,
    built_in_clash,
    model_limitations,
)
from armslength.agents.settings_files import Settings, read_text, section, take_references
from armslength.errors import first_few
from armslength.gateway.conversation import Action
from armslength.trees import Tree

MAX_IMPORT_HOPS = 4
SHADOWED_BY = {"AGENTS.md": ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")}
NAME_IS_TAKEN = "claude keeps its built-in skill of that name in place of this one. Rename it"
OUTPUT_STYLE = re.compile(r"(?:~/)?\.claude/output-styles/([^/]+)\.md")
MODEL_SETTINGS = ("effortLevel", "alwaysThinkingEnabled")
MODEL_VARIABLE = re.compile(
    r"ANTHROPIC_\w+_MODEL|CLAUDE_CODE_(SUBAGENT_MODEL|EFFORT_LEVEL)|MAX_THINKING_TOKENS"
)
TURNED_OFF = {
    r"\bWeb(Search|Fetch)\b": "the web tools, and trials are offline",
    r"\brun_in_background\b": "background tasks, which are off in trials",
}
BUILT_IN = {
    "skill": (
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
    "subagent": ("claude", "Explore", "general-purpose", "Plan", "statusline-setup"),
}


def _quote_punctuation(lines: list[str]) -> list[str]:
    """It quotes each top-level value that has punctuation, even the `>` of a folded text."""
    repaired = []
    for line in lines:
        entry = re.fullmatch(r"([A-Za-z_-]+):\s+(\S.*?)\s*", line)
        if not entry:
            repaired.append(line.expandtabs(2))
            continue
        key, value = entry.groups()
        is_quoted = value[0] in "\"'" and value[-1] == value[0]
        is_list = value[0] == "[" and is_valid_yaml(line)
        has_punctuation = re.search(r"[{}\[\]*&#!|>%@`\t]|: ", value)
        if has_punctuation and not (is_quoted or is_list):
            value = quoted(value)
        repaired.append(f"{key}: {value}")
    return repaired


class ClaudeLayerReader(LayerReader):
    """Where Claude Code differs from the open standards."""

    repairs = (_quote_punctuation,)
    follows_imports = True
    shadowed_by = SHADOWED_BY
    reads_a_linked_file_once = True
    loads_plugins = True
    max_description = 1536
    effect_of_flaw = "misread"
    advice_to_authors = (
        "Instructions go in files/AGENTS.md; claude reads that only if there is no CLAUDE.md."
    )
    built_in = BUILT_IN
    kept_built_in = ("claude-api", "workflow-authoring")

    def instruction_text(self, written: str) -> str:
        return without_comments(body_of(written))

    def instructions_in(
        self, path: str, settings: Settings, layer: Tree
    ) -> list[NamedInstructions]:
        """The output style that the settings choose."""
        if not settings.get("outputStyle"):
            return []
        chosen = str(settings["outputStyle"])
        found = []
        for file, entry in layer.items():
            style = OUTPUT_STYLE.fullmatch(file)
            if not style:
                continue
            document = read_document(read_text(entry), self.repairs)
            if chosen == (document.text("name") or style[1]):
                found.append(NamedInstructions(file, document.body, labels=(chosen,)))
        return found

    def description(self, kind: str, document: Document) -> str:
        description = super().description(kind, document)
        occasion = document.text("when_to_use")
        if description and occasion and kind != "subagent":
            return f"{description} - {occasion}"
        return description

    def holds_back(self, kind: str, path: str, document: Document, layer: Tree) -> bool:
        if kind == "instructions":
            return "/rules/" in path and _is_for_some_paths(document)
        if kind == "skill":
            return _is_for_some_paths(document) or document.is_on("disable-model-invocation")
        return False

    def pass_variables(self, settings: dict[str, Any], references: Mapping[str, str]) -> None:
        """Only .mcp.json expands ${NAME}. Elsewhere it inherits the variable."""
        take_references(settings.get("env"), references)

    def flaw(self, kind: str, document: Document, content: bytes) -> str:
        common = super().flaw(kind, document, content)
        if common:
            return common
        if kind == "subagent" and not document.text("name"):
            return "it has no 'name'. Add one to its front matter"
        if "---" in document.text("description"):
            return "claude ends the front matter at the --- in its description. Take that out"
        return ""

    def needs_description(self, kind: str) -> bool:
        return kind != "skill"  # it lists a skill by its first line

    def folder_flaw(self, name: str) -> str:
        if name in self.kept_built_in:
            return NAME_IS_TAKEN
        if name == "synced" or re.search("[<>]", name):
            return "claude skips a folder of that name. Rename it"
        return ""

    def import_flaw(self, path: str, origin: str, hops: int) -> str:
        if hops > MAX_IMPORT_HOPS:
            return (
                f"claude follows {MAX_IMPORT_HOPS} imports in a row, and no more. Import it earlier"
            )
        if path.lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")):
            return "claude imports only text. Name it without the @"
        if is_outside(path) and not is_outside(origin):
            return (
                "a project's instructions cannot import from outside it. Move it into the project"
            )
        return ""

    def name_clash(self, kind: str, file_name: str, name: str) -> str:
        if kind != "subagent":
            kind = "skill"  # it treats a command as a skill, and knows both by their file's name
            name = file_name
        if name not in self.built_in[kind]:
            return ""
        if name in self.kept_built_in:
            return f"will not load: {NAME_IS_TAKEN}"
        return built_in_clash("replaces", "claude", kind, name)

    def definition_limitations(self, kind: str, document: Document) -> Iterator[str]:
        yield from model_limitations(document)
        if document.is_on("background"):
            yield "asks to run in the background, and in a trial the agent waits for it"

    def text_limitations(self, text: str) -> Iterator[str]:
        for pattern, feature in TURNED_OFF.items():
            word = re.search(pattern, text)
            if word:
                yield f"mentions {word[0]}: that needs {feature}"

    def settings_limitations(self, settings: Settings) -> Iterator[str]:
        rules = section(settings, "permissions").get("ask")
        if rules and isinstance(rules, list):
            yield (
                f"has 'ask' permissions: {first_few([str(rule) for rule in rules])}. Nobody can "
                "answer in a trial, so those calls are denied. Remove the rules that you would "
                "allow"
            )
        for key in MODEL_SETTINGS:
            if key in settings:
                yield f"sets {key} to {settings[key]}, {MORE_THAN_THE_LAYER}"
        for variable, value in section(settings, "env").items():
            if MODEL_VARIABLE.fullmatch(variable):
                yield f"sets {variable} to {value}, {MORE_THAN_THE_LAYER}"
        yield from super().settings_limitations(settings)
        if settings.get("advisorModel"):
            yield "sets advisorModel, and claude has no advisor in a trial"

    def skill_warnings(self, document: Document) -> Iterator[str]:
        if not document.text("description"):
            yield "has no description, so claude lists it by its first line"
        if document.is_on("disable-model-invocation"):
            yield "sets disable-model-invocation, so claude uses it only if told. Add --forced"
        if _is_for_some_paths(document):
            yield "sets paths, so claude lists it only once it works on a file that matches"

    def has_opened_skill(self, folder: str, text: str) -> bool:
        marker = rf"(?m)^Base directory for this skill: \S*/{re.escape(folder)}$"
        return bool(re.search(marker, text))

    def skill_called(self, action: Action) -> str | None:
        if action.tool != "Skill":
            return None
        return str(action.arguments.get("skill")).removeprefix("/")

    def lacked_language_server(self, action: Action, suffixes: tuple[str, ...]) -> bool:
        if action.tool != "LSP" or not str(action.arguments.get("filePath")).endswith(suffixes):
            return False
        return bool(re.match(r"Error performing \w+: Executable not found", action.output or ""))

    def server_instructions(self, server: str, text: str) -> list[str]:
        pattern = (
            rf"^# MCP Server Instructions$.*?^(## {re.escape(server)}\n.*?)"
            r"(?=^## |^The following skills|^Today's date|</system-reminder>|\Z)"
        )
        return re.findall(pattern, text, re.MULTILINE | re.DOTALL)

    def remedy(self, kind: str, path: str, is_cut: bool) -> str:
        if path == "AGENTS.md":
            return "a CLAUDE.md shadows it. Give the arm a CLAUDE.md with the line @AGENTS.md"
        common = super().remedy(kind, path, is_cut)
        if kind in ("skill", "command") and is_cut:
            return f"{common}, or raise SLASH_COMMAND_TOOL_CHAR_BUDGET in agent.env"
        return common


def _is_for_some_paths(document: Document) -> bool:
    """Such a file is held back until the agent works on a path that matches."""
    paths = document.fields.get("paths") or []
    patterns = paths if isinstance(paths, list) else str(paths).split(",")
    return any(str(pattern).strip() != "**" for pattern in patterns)
