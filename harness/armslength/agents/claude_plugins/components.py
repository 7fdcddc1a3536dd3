"""What the pinned Claude Code loads from a plugin, by its manifest and by where its files are."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from armslength import trees
from armslength.agents.claude_layers import ClaudeLayerReader
from armslength.agents.claude_plugins.plugin import MANIFEST, MARKETPLACE, Plugin, as_list, paths_in
from armslength.agents.front_matter import Document, read_document
from armslength.agents.places import SKILL_FILE
from armslength.agents.settings_files import Settings, read_settings, read_text, section

ComponentKind = Literal[
    "skill", "command", "subagent", "instructions", "hook", "mcp", "lsp", "program", "settings"
]
READER = ClaudeLayerReader()
HOOKS_FILE = "hooks/hooks.json"
NOT_THERE = "the plugin declares it, and has no such file or folder. Correct the path, or add it"
HAS_NO_COMPONENT = (
    "has nothing that claude loads from a plugin: no skills/, commands/, agents/, "
    "hooks/hooks.json or .mcp.json. These go beside .claude-plugin/, and not inside it."
)
UNREADABLE = "it cannot be parsed. Correct its syntax"
NO_DESCRIPTION = (
    "it has no 'description', without which claude does not list a plugin's skill. Add one to its "
    "front matter"
)


@dataclass(frozen=True)
class Component:
    """One thing that a plugin brings."""

    kind: ComponentKind
    path: str  # of the file that defines it, in the plugin
    key: str = ""  # which one it is, in a file that defines several
    labels: tuple[str, ...] = ()  # what the agent calls it
    document: Document = field(default=Document(""))
    setting: object = None  # of a hook or a server
    on_demand: bool = False
    flaw: str = ""


def components_of(plugin: Plugin) -> list[Component]:
    """The plugin's links must have been followed."""
    reader = _ComponentReader(plugin)
    found = [
        *reader.skills(),
        *reader.commands(),
        *reader.subagents(),
        *reader.output_styles(),
        *reader.hooks(),
        *reader.servers("mcp", "mcpServers", ".mcp.json"),
        *reader.servers("lsp", "lspServers", ".lsp.json"),
        *reader.programs(),
        *reader.faults,
    ]
    return list({(each.kind, each.path, each.key): each for each in found}.values())


class _ComponentReader:
    """Finds each kind. A test compares what it finds with the build's own requests."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        self._files = trees.files(plugin.files)
        self._manifest = plugin.manifest
        self._entry = plugin.entry
        self.faults: list[Component] = []

    def _fault(self, path: str, flaw: str) -> None:
        self.faults.append(Component("settings", path, flaw=flaw))

    def _label(self, *names: str) -> str:
        return ":".join([self._plugin.prefix, *names])

    def _document(self, path: str) -> Document:
        return read_document(read_text(self._files[path]), READER.repairs)

    def _inside(self, folder: str) -> list[str]:
        return sorted(self._files if folder == "." else trees.subtree(self._files, folder))

    def _declared(self, source: Settings, key: str) -> list[str]:
        """Those that exist."""
        paths = []
        for path in paths_in(source.get(key)):
            if path in self._files or self._inside(path):
                paths.append(path)
            else:
                self._fault(path, NOT_THERE)
        return paths

    def skills(self) -> Iterator[Component]:
        chosen = self._declared(self._entry, "skills")
        folders = [*self._declared(self._manifest, "skills"), *chosen]
        # Plugins that share a marketplace's root each name their own skills in it.
        if not (chosen and paths_in(self._entry.get("source")) == ["."]):
            folders.insert(0, "skills")
        if folders == ["skills"] and not self._inside("skills"):
            folders = ["."] if SKILL_FILE in self._files else []
        for folder in folders:
            inside = self._inside(folder)
            if SKILL_FILE in inside and folder != "skills":
                inside = [SKILL_FILE]
            else:
                inside = [path for path in inside if path.partition("/")[2] == SKILL_FILE]
            for path in inside:
                yield self._skill(posixpath.normpath(f"{folder}/{path}"))

    def _skill(self, path: str) -> Component:
        document = self._document(path)
        written = document.text("name").removeprefix(self._label(""))
        name = posixpath.basename(posixpath.dirname(path)) or written or self._plugin.version
        flaw = READER.flaw("skill", document, b"")
        if not (flaw or READER.description("skill", document) or document.text("when_to_use")):
            flaw = NO_DESCRIPTION
        return Component(
            "skill",
            path,
            labels=(self._label(name), self._label(written or name)),
            document=document,
            on_demand=READER.holds_back("skill", path, document, self._files),
            flaw=flaw,
        )

    def _pages(self, key: str, usual_folder: str) -> Iterator[tuple[str, list[str]]]:
        """Markdown files, each with its folders and its name from where it was looked for."""
        places = self._declared(self._manifest, key) if key in self._manifest else [usual_folder]
        for place in (*places, *self._declared(self._entry, key)):
            if place in self._files:
                yield place, [posixpath.basename(place).removesuffix(".md")]
                continue
            for path in self._inside(place):
                if path.endswith(".md"):
                    yield posixpath.normpath(f"{place}/{path}"), path.removesuffix(".md").split("/")

    def commands(self) -> Iterator[Component]:
        for path, names in self._pages("commands", "commands"):
            if names[-1] == "SKILL":
                names.pop()
            yield self._command(Component("command", path, document=self._document(path)), names)
        for file, source in ((MANIFEST, self._manifest), (MARKETPLACE, self._entry)):
            table = section(source, "commands")
            for name in table:
                yield self._command(self._from_table(file, name, section(table, name)), [name])

    def _from_table(self, file: str, name: str, given: Settings) -> Component:
        command = Component("command", file, name)
        document = read_document(str(given.get("content", "")), READER.repairs)
        for path in self._declared(given, "source"):
            if path in self._files:
                command = Component("command", path)
                document = self._document(path)
        overriding = {key: given[key] for key in ("description", "model") if key in given}
        return replace(
            command, document=replace(document, fields={**document.fields, **overriding})
        )

    def _command(self, command: Component, names: list[str]) -> Component:
        """Unless it has a description, the model is not told of it: it is the user's to call."""
        document = command.document
        is_listed = document.text("description") and not document.is_on("disable-model-invocation")
        return replace(command, labels=(self._label(*names),) * 2, on_demand=not is_listed)

    def subagents(self) -> Iterator[Component]:
        for path, (*folders, file_name) in self._pages("agents", "agents"):
            document = self._document(path)
            label = self._label(*folders, document.text("name") or file_name)
            yield Component(
                "subagent", path, labels=(label, label), document=document, flaw=document.error
            )

    def output_styles(self) -> Iterator[Component]:
        """One that is not forced waits for its user to choose it."""
        is_taken = False
        for path, names in self._pages("outputStyles", "output-styles"):
            document = self._document(path)
            is_used = document.is_on("force-for-plugin") and not is_taken
            is_taken = is_taken or is_used
            label = self._label(document.text("name") or names[-1])
            yield Component(
                "instructions", path, labels=(label,), document=document, on_demand=not is_used
            )

    def _tables(
        self, key: str, usual_file: str, source: Settings
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """What is under this key in the usual file, and then where the source declares more."""
        files = [usual_file] if usual_file in self._files else []
        for path in dict.fromkeys([*files, *paths_in(source.get(key))]):
            if path.endswith((".mcpb", ".dxt")):
                continue  # a bundle, whose server is not known until it is unpacked
            if path not in self._files:
                self._fault(path, NOT_THERE)
                continue
            settings = read_settings(path, self._files[path], allows_comments=False)
            if settings is None:
                self._fault(path, UNREADABLE)
            else:
                yield path, section(settings, key) if key in settings else dict(settings)
        for inline in as_list(source.get(key)):
            if isinstance(inline, dict):
                yield (MANIFEST if source is self._manifest else MARKETPLACE), inline

    def hooks(self) -> Iterator[Component]:
        """One for each event. An entry's hooks replace the plugin's own."""
        by_event: dict[str, Component] = {}
        if self._manifest or not self._entry.get("hooks"):
            for path, table in self._tables("hooks", HOOKS_FILE, self._manifest):
                for event, groups in _events(table):
                    earlier = by_event.get(event) or Component("hook", path, event, (event,))
                    by_event[event] = replace(earlier, setting=[*as_list(earlier.setting), *groups])
        for path, table in self._tables("hooks", "", self._entry):
            for event, groups in _events(table):
                by_event[event] = Component("hook", path, event, (event,), setting=groups)
        yield from by_event.values()

    def servers(self, kind: ComponentKind, key: str, usual_file: str) -> Iterator[Component]:
        by_name = {}
        for path, table in self._tables(key, usual_file, self._manifest or self._entry):
            for name, setting in table.items():
                if isinstance(setting, dict):
                    label = f"plugin:{self._label(name)}"
                    by_name[name] = Component(kind, path, name, (label,), setting=setting)
        yield from by_name.values()

    def programs(self) -> Iterator[Component]:
        """These are on the PATH of the agent's shell."""
        for name in self._inside("bin"):
            if "/" not in name and self._files[f"bin/{name}"].executable:
                yield Component("program", f"bin/{name}", labels=(name,), on_demand=True)


def _events(table: Settings) -> Iterator[tuple[str, list[Any]]]:
    for event, groups in table.items():
        if groups and isinstance(groups, list):
            yield event, groups
