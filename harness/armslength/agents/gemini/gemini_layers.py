"""How the pinned Gemini CLI loads a layer."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from armslength.agents.at_imports import is_outside
from armslength.agents.front_matter import Document, Repair, quoted
from armslength.agents.layer_reader import (
    MORE_THAN_THE_LAYER,
    LayerReader,
    NamedInstructions,
    built_in_clash,
    model_limitations,
)
from armslength.agents.places import SHARED_INSTRUCTIONS, Places
from armslength.agents.settings_files import Settings, read_settings, read_text, section
from armslength.errors import first_few
from armslength.gateway.conversation import Action
from armslength.trees import Entry, Tree

OWN_OR_EXTENSION = r"(\.gemini|~/\.gemini(/extensions/[^/]+)?)"
PLACES = Places(
    instructions=(r"(~/\.gemini/(extensions/[^/]+/)?)?GEMINI\.md",),
    skills=(rf"({OWN_OR_EXTENSION}|(~/)?\.agents)/skills/([^/]+/)?SKILL\.md",),
    subagents=(rf"{OWN_OR_EXTENSION}/agents/[^/_][^/]*\.md",),
    commands=(rf"{OWN_OR_EXTENSION}/commands/.+\.toml",),
    settings=(r"(~/)?\.gemini/settings\.json",),
    other_settings=(r"gemini-extension\.json", r"\.gemini/policies/.+\.toml"),
    main_instructions=("GEMINI.md",),
    own_folders=(".gemini",),
    skill_folders=(".gemini/skills", ".agents/skills"),
    root_files=(".geminiignore",),
    server_files=(".gemini/settings.json",),
    login_files=(
        ".gemini/oauth_creds.json",
        ".gemini/google_accounts.json",
        ".gemini/gemini-credentials.json",
        ".gemini/mcp-oauth-tokens.json",
    ),
    checkout_folders=(".gemini/worktrees",),
    written_in_home=(".gemini/tmp/",),
    system_paths=("/etc/gemini-cli",),
    server_keys=("mcpServers",),
    before_loaded_path=("--- Context from: ", "<location>"),
)
INSTRUCTIONS = "GEMINI.md"
PROJECT_SETTINGS = ".gemini/settings.json"
MAX_IMPORT_HOPS = 5
CODE_OR_IMPORT = re.compile(
    r"(`+).*?\1|(?<![^ \t\r\n])(?P<import>@[./A-Za-z][^ \t\r\n]*)", re.DOTALL
)
SUBAGENT_NAME = re.compile(r"[a-z0-9_-]+")
SUBAGENT_KEYS = (
    *("kind", "name", "description", "display_name", "tools", "mcp_servers", "model"),
    *("temperature", "max_turns", "timeout_mins"),
)
HOOK_EVENTS = (
    *("SessionStart", "SessionEnd", "BeforeAgent", "AfterAgent", "BeforeModel", "AfterModel"),
    *("BeforeToolSelection", "BeforeTool", "AfterTool", "PreCompress", "Notification"),
)
WEB_TOOL = re.compile(r"\b(google_web_search|web_fetch)\b")
BUILT_IN = {
    "skill": ("antigravity-support", "skill-creator"),
    "subagent": ("cli_help", "codebase_investigator", "generalist"),
}


def _name_and_description(lines: list[str]) -> list[str]:
    """It takes these two from a skill as plain text, and drops the rest."""
    fields: dict[str, list[str]] = {}
    in_description = False
    for line in lines:
        field = re.fullmatch(r"\s*(name|description)\s*:(.*)", line, re.IGNORECASE)
        if field:
            in_description = field[1].lower() == "description"
            fields[field[1].lower()] = [re.sub(r"^[>|][-+]?$", "", field[2].strip())]
        elif re.match(r"\s*(#|$)|[\w-]+\s*:", line):
            in_description = False
        elif in_description:
            fields["description"].append(line.strip())
    if len(fields) < 2:
        return lines
    texts = {key: " ".join(pieces).strip() for key, pieces in fields.items()}
    return [f"{key}: {quoted(_unquoted(text))}" for key, text in texts.items()]


class GeminiLayerReader(LayerReader):
    """Where Gemini CLI differs from the open standards."""

    repairs = (_name_and_description,)
    follows_imports = True
    allows_comments = True
    advice_to_authors = "Instructions go in files/GEMINI.md; gemini does not read AGENTS.md."
    built_in = BUILT_IN

    def instruction_text(self, written: str) -> str:
        """Each import gives way to its file, or to an error."""
        return CODE_OR_IMPORT.sub(lambda found: "\n" if found["import"] else found[0], written)

    def instructions_in(
        self, path: str, settings: Settings, layer: Tree
    ) -> list[NamedInstructions]:
        """The files that `context.fileName` adds to GEMINI.md, in the project and in HOME."""
        if path != PROJECT_SETTINGS and PROJECT_SETTINGS in layer:
            if _context_names(read_settings(PROJECT_SETTINGS, layer[PROJECT_SETTINGS]) or {}):
                return []  # the project's list replaces the user's
        found = []
        for name in _context_names(settings):
            for file in (name, f"~/.gemini/{name}"):
                if file in layer and name != INSTRUCTIONS:
                    text = self.instruction_text(read_text(layer[file]))
                    found.append(NamedInstructions(file, text))
        return found

    def files_named(self, path: str, settings: Settings, project: Tree) -> list[str]:
        return _context_names(settings)

    def read_definition(self, path: str, entry: Entry, repairs: Sequence[Repair]) -> Document:
        """Its commands are TOML, and it repairs only skills."""
        if path.endswith(".toml"):
            fields = read_settings(path, entry) or {}
            return Document(str(fields.get("prompt", "")), fields=fields)
        return super().read_definition(path, entry, repairs if "/skills/" in path else ())

    def flaw(self, kind: str, document: Document, content: bytes) -> str:
        is_read_as_text = kind == "skill" and document.fields.get("description")
        common = "" if is_read_as_text else super().flaw(kind, document, content)
        if common:
            return common
        if not document.text("name"):
            return "it has no 'name'. Add one to its front matter"
        return _subagent_flaw(document) if kind == "subagent" else ""

    def move_remedy(self, kind: str, path: str) -> str:
        if kind != "instructions" or "/" in path or path.upper() == INSTRUCTIONS.upper():
            return super().move_remedy(kind, path)
        remedy = f"Give the layer a {INSTRUCTIONS} with the line @{path}"
        if path == SHARED_INSTRUCTIONS:
            return f'{remedy}, or set {{"context": {{"fileName": "{path}"}}}} in {PROJECT_SETTINGS}'
        return remedy

    def import_flaw(self, path: str, origin: str, hops: int) -> str:
        if hops > MAX_IMPORT_HOPS:
            return (
                f"gemini follows {MAX_IMPORT_HOPS} imports in a row, and no more. Import it earlier"
            )
        if not is_outside(origin) and is_outside(path):
            return (
                "a project's instructions cannot import from outside it. Move it into the project"
            )
        if is_outside(origin) and not path.startswith("~/.gemini/"):
            return "instructions in ~/.gemini cannot import from outside it. Move it there"
        return ""

    def name_clash(self, kind: str, file_name: str, name: str) -> str:
        if name not in self.built_in.get(kind, ()):
            return ""
        if kind == "subagent":
            return "will not load: gemini keeps its built-in subagent of that name. Rename it"
        return built_in_clash("replaces", "gemini", kind, name)

    def definition_limitations(self, kind: str, document: Document) -> Iterator[str]:
        if kind == "subagent":
            yield from model_limitations(document)

    def text_limitations(self, text: str) -> Iterator[str]:
        tool = WEB_TOOL.search(text)
        if tool:
            yield f"mentions {tool[0]}: that needs the web, and trials are offline"

    def settings_limitations(self, settings: Settings) -> Iterator[str]:
        model = section(settings, "model").get("name")
        if model:
            yield f"sets model.name to {model}, and --model overrides that in every trial"
        if settings.get("modelConfigs") or section(settings, "agents").get("overrides"):
            yield f"changes how models or subagents are run, {MORE_THAN_THE_LAYER}"
        hooks = section(settings, "hooks")
        unknown = [event for event in hooks if event not in HOOK_EVENTS and event[:1].isupper()]
        if unknown:
            yield (
                f"has hooks for {first_few(unknown)}, which gemini never runs. "
                f"Its events are {', '.join(HOOK_EVENTS)}"
            )
        if "contextFileName" in settings:
            yield "sets contextFileName, which gemini no longer reads. Use context.fileName"

    def entry_start(self, names: str) -> str:
        return rf"<name>(?:{names})</name>\n *<description>"

    def shown_description(self, entry: str) -> str:
        return entry.partition("<description>")[2].removesuffix("</description>")

    def skill_called(self, action: Action) -> str | None:
        return str(action.arguments.get("name")) if action.tool == "activate_skill" else None

    def server_tool(self, server: str) -> str:
        return rf"\b(?:mcp_|(?=mcp_)){server}_[\w.:-]+"

    def server_instructions(self, server: str, text: str) -> list[str]:
        pattern = (
            rf"^The following are instructions provided by the tool server '{re.escape(server)}':"
            r".*?^---\[end of server instructions\]---"
        )
        return re.findall(pattern, text, re.MULTILINE | re.DOTALL)

    def remedy(self, kind: str, path: str, is_cut: bool) -> str:
        if kind == "instructions" and not is_cut:
            return (
                "gemini takes all up to the next space for an import's path, and imports only "
                "from the project or from ~/.gemini. Write it as @./PATH, on a line of its own"
            )
        if kind == "subagent":
            return (
                "gemini skips one that is a link, has a built-in one's name, or lists a tool "
                "that it lacks. Check those, and that no setting turns it off"
            )
        return super().remedy(kind, path, is_cut)


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
    return text[1:-1] if is_quoted else text


def _context_names(settings: Settings) -> list[str]:
    names = section(settings, "context").get("fileName")
    listed = names if isinstance(names, list) else [names]
    return [posixpath.normpath(name.strip()) for name in listed if isinstance(name, str)]


def _subagent_flaw(document: Document) -> str:
    if document.text("kind") == "remote" or "agent_card_url" in document.fields:
        return "it is a remote agent, and trials are offline"
    if not SUBAGENT_NAME.fullmatch(document.text("name")):
        return "its name may have only small letters, digits, - and _. Rename it"
    unknown = [str(key) for key in document.fields if key not in SUBAGENT_KEYS]
    if unknown:
        return f"gemini does not know {first_few(unknown)} in its front matter. Take that out"
    if not isinstance(document.fields.get("tools", []), list):
        return "its 'tools' is not a list. Write it as [read_file, grep_search]"
    return ""
