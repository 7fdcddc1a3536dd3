"""How the pinned Codex loads a layer."""

import posixpath
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from armslength.agents.front_matter import Document, Repair, is_valid_yaml, quoted, read_document
from armslength.agents.layer_reader import (
    MORE_THAN_THE_LAYER,
    LayerReader,
    NamedInstructions,
    built_in_clash,
    model_limitations,
)
from armslength.agents.settings_files import (
    Settings,
    read_settings,
    read_text,
    section,
    take_references,
)
from armslength.gateway.untrusted_json import objects
from armslength.text_search import Haystack
from armslength.trees import Entry, Tree

MAX_NAME = 64
MODEL_SETTINGS = ("model_reasoning_effort", "service_tier")
FILE_OF_ENTRY = re.compile(r"\(file: (\S.*/SKILL\.md)\)$")
BUILT_IN_ROOT = re.compile(r"`(r\d+)` = `[^`]*/\.system`")  # each folder gets a short name
BUILT_IN = {
    "skill": ("imagegen", "openai-docs", "skill-creator", "skill-installer"),
    "subagent": ("default", "explorer", "worker"),
}
SHADOWED_BY = {"AGENTS.md": ("AGENTS.override.md",)}


def _quote_colons(lines: list[str]) -> list[str]:
    """It quotes values that have a colon or start like a list, and leaves block texts alone."""
    repaired = []
    block_indent = None
    for line in lines:
        indent = len(line) - len(line.lstrip(" "))
        if block_indent is not None and (indent > block_indent or not line.strip()):
            repaired.append(line)
            continue
        block_indent = None
        entry = re.fullmatch(r"([^:]+):\s+([^\s\"'#].*?)(?:\s+#.*|\s*)", line)
        if entry:
            key, value = entry.groups()
            if value[0] in "|>":
                block_indent = indent
            elif ": " in value or (value[0] in "[{@`" and not is_valid_yaml(line)):
                line = f"{key}: {quoted(value)}"
        repaired.append(line)
    return repaired


class CodexLayerReader(LayerReader):
    """Where Codex differs from the open standards."""

    shadowed_by = SHADOWED_BY
    repairs = (_quote_colons,)
    max_description = 1024
    built_in = BUILT_IN

    def instruction_text(self, written: str) -> str:
        return written

    def instructions_in(
        self, path: str, settings: Settings, layer: Tree
    ) -> list[NamedInstructions]:
        text = settings.get("developer_instructions")
        return [NamedInstructions(path, str(text))] if text else []

    def read_definition(self, path: str, entry: Entry, repairs: Sequence[Repair]) -> Document:
        """Its subagents are TOML."""
        if not path.endswith(".toml"):
            return super().read_definition(path, entry, repairs)
        fields = read_settings(path, entry)
        if fields is None:
            return Document("", error="it is not valid TOML. Correct its syntax")
        return Document(str(fields.get("developer_instructions", "")), fields=fields)

    def holds_back(self, kind: str, path: str, document: Document, layer: Tree) -> bool:
        if kind != "skill":
            return False
        policy = section(self._metadata(path, layer), "policy")
        return policy.get("allow_implicit_invocation") is False

    def servers_needed(self, skill: str, layer: Tree) -> list[str]:
        dependencies = section(self._metadata(skill, layer), "dependencies")
        tools = objects(dependencies.get("tools"))
        return [str(tool.get("value")) for tool in tools if tool.get("type") == "mcp"]

    def _metadata(self, skill: str, layer: Tree) -> Settings:
        """The fields of the skill's agents/openai.yaml, if it has one."""
        path = posixpath.join(posixpath.dirname(skill), "agents/openai.yaml")
        if path not in layer:
            return {}
        text = read_text(layer[path]).removeprefix("---\n")
        return read_document(f"---\n{text}\n---\n", self.repairs).fields

    def pass_variables(self, settings: dict[str, Any], references: Mapping[str, str]) -> None:
        """Its shell inherits variables, and a server has keys that name them."""
        take_references(section(settings, "shell_environment_policy").get("set"), references)
        for server in section(settings, "mcp_servers").values():
            if isinstance(server, dict):
                _pass_to_server(server, references)

    def flaw(self, kind: str, document: Document, content: bytes) -> str:
        if content.startswith(BOM_UTF8) and not document.error:
            return "it starts with a BOM. Save it as UTF-8 without one"
        common = super().flaw(kind, document, content)
        if not common and len(document.text("name")) > MAX_NAME:
            return f"its name has over {MAX_NAME} characters. Shorten it"
        return common

    def name_clash(self, kind: str, file_name: str, name: str) -> str:
        if kind == "subagent" and name in self.built_in["subagent"]:
            return built_in_clash("replaces", "codex", "subagent", name)
        if kind != "subagent" and name in self.built_in["skill"]:
            return built_in_clash("is listed beside", "codex", "skill", name)
        return ""

    def definition_limitations(self, kind: str, document: Document) -> Iterator[str]:
        if kind == "subagent":
            yield from model_limitations(document)

    def settings_limitations(self, settings: Settings) -> Iterator[str]:
        for key in MODEL_SETTINGS:
            if key in settings:
                yield f"sets {key} to {settings[key]}, {MORE_THAN_THE_LAYER}"
        yield from super().settings_limitations(settings)

    def entry_start(self, names: str) -> str:
        """It lists a subagent as `name: {`."""
        return rf"{super().entry_start(names)}|^(?:{names}): \{{\n"

    def is_entry_for(self, folder: str, entry: str, matches: bool, given: Haystack) -> bool | None:
        """A skill's entry ends with its file."""
        found = FILE_OF_ENTRY.search(entry)
        if not found:
            return None
        file = found[1]
        built_in_roots = tuple(f"{root}/" for root in BUILT_IN_ROOT.findall(given.joined))
        if "/.system/" in file or file.startswith(built_in_roots):
            return False
        return matches or file.endswith(f"/{folder}/SKILL.md")

    def shown_description(self, entry: str) -> str:
        shown = super().shown_description(entry)
        return "" if shown.startswith("(file: ") else shown

    def has_opened_skill(self, folder: str, text: str) -> bool:
        """Only if the prompt told it to use the skill. Otherwise the model reads the file."""
        return bool(re.search(rf"<path>\S*/{re.escape(folder)}/SKILL\.md</path>", text))

    def remedy(self, kind: str, path: str, is_cut: bool) -> str:
        if kind == "instructions" and path.endswith("AGENTS.md") and not is_cut:
            return "an AGENTS.override.md replaces it, or earlier files fill 32 KiB. Merge them"
        if kind == "instructions":
            return (
                "codex reads 32 KiB of instructions. Shorten them, or add "
                '"--config=project_doc_max_bytes=N" to agent.args'
            )
        if kind == "skill" and not is_cut:
            return "codex failed to load it. Check that its front matter is plain YAML"
        return super().remedy(kind, path, is_cut)


def _pass_to_server(server: dict[str, Any], references: Mapping[str, str]) -> None:
    variables = take_references(server.get("env"), references)
    if variables:
        server["env_vars"] = [*server.get("env_vars", ()), *variables]
    headers = server.get("http_headers")
    bearers = {f"Bearer {reference}": name for reference, name in references.items()}
    for name in take_references(headers, bearers).values():
        server["bearer_token_env_var"] = name
    other_headers = take_references(headers, references)
    if other_headers:
        server["env_http_headers"] = {**server.get("env_http_headers", {}), **other_headers}
