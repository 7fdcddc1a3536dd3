"""What in a layer will not work in a trial as it does for its author, by reading its files."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from armslength.agents import AGENTS, all_places
from armslength.agents.agent import Agent
from armslength.agents.at_imports import find_imports, is_outside
from armslength.agents.places import any_pattern, any_text
from armslength.agents.settings_files import read_settings, read_text, section
from armslength.errors import first_few
from armslength.layers.part import DEFINITIONS, Part
from armslength.layers.plugin_parts import plugin_limitations
from armslength.sandbox.layout import HOME
from armslength.trees import Tree

HOME_VARIABLE = r"\$\{?HOME\}?"
FILE_NAME = re.compile(r"\w\.[a-z]\w{0,4}$")
PLUGIN_DATA = re.compile(r"\$\{?CLAUDE_PLUGIN_(?!ROOT)\S*")
SERVER_OF_TOOL = re.compile(r"\bmcp__([\w-]+?)__")


@dataclass(frozen=True)
class Workspace:
    """The files that a trial starts with."""

    layer: Tree  # from `layer_files`
    fixture: Tree | None  # None while the tasks are not known

    def __contains__(self, path: object) -> bool:
        return path in self.layer or path in (self.fixture or {})

    def lacks(self, path: str) -> bool:
        """Whether it is known to have no such file or folder."""
        if path in self:
            return False
        is_elsewhere = is_outside(path) or path.startswith("$")
        is_the_projects = not (is_elsewhere or all_places().is_in_folder(path))
        if is_the_projects and self.fixture is None:
            return False
        files = chain(self.layer, self.fixture or {})
        return not any(other.startswith(f"{path}/") for other in files)


def find_limitations(parts: Sequence[Part], present: Workspace, agent: str) -> list[str]:
    """One sentence for each, with its remedy."""
    found = []
    servers = _servers_set_up(parts, present.layer)
    for part in parts:
        for limitation in _of_part(part, present, servers, AGENTS[agent]):
            found.append(f"{part.name} {limitation}")
    for path in present.layer:
        if AGENTS[agent].places.kind_of(path) == "settings":
            for limitation in _of_settings(path, present, AGENTS[agent]):
                found.append(f"{path} {limitation}")
    return found


def _of_part(part: Part, present: Workspace, servers: set[str], agent: Agent) -> Iterator[str]:
    reader = agent.reader
    if part.kind in DEFINITIONS:
        clash = reader.name_clash(part.kind, file_name=part.labels[0], name=part.labels[1])
        if clash:
            yield clash
        yield from reader.definition_limitations(part.kind, part.document)
        if part.kind == "skill":
            yield from _unmet_needs(part, present.layer, servers)
        yield from _files_named_by(part, part.body, present)
        yield from reader.text_limitations(part.body or part.text)
    elif part.plugin and part.kind == "plugin":
        yield from plugin_limitations(part.plugin, present.layer)
    elif part.plugin:
        yield from _files_named_by(part, json.dumps(part.setting), present)
    elif part.kind == "instructions" and part.name.endswith(".md"):
        yield from _lost_imports(part, present, agent)
        yield from reader.text_limitations(part.text)
    elif reader.follows_imports and posixpath.basename(part.name) in agent.places.main_instructions:
        yield from _lost_imports(part, present, agent)  # the instructions of one folder


def _files_named_by(part: Part, text: str, present: Workspace) -> Iterator[str]:
    folder = posixpath.dirname(part.path)
    if not part.plugin:
        yield from _outside_files(text, folder, present)
        return
    # It has a folder for its data, which it fills by itself.
    text = part.plugin.with_its_folder(PLUGIN_DATA.sub("", text))
    for limitation in _outside_files(text, folder, present):
        yield limitation.replace(f"{part.plugin.folder}/", part.plugin.name_of(""))


def _of_settings(path: str, present: Workspace, agent: Agent) -> Iterator[str]:
    settings = read_settings(path, present.layer[path]) or {}
    yield from agent.reader.settings_limitations(settings)
    commands = [settings.get(key) for key in ("hooks", *all_places().server_keys)]
    yield from _outside_files(json.dumps(commands, default=str), "", present)


def _unmet_needs(skill: Part, layer: Tree, set_up: set[str]) -> Iterator[str]:
    fields = skill.document.fields
    needs = fields.get("compatibility") or fields.get("dependencies")
    if needs:
        yield (
            f"says that it needs: {' '.join(str(needs).split()):.200}. Trials are offline, and "
            "have only what the image and --setup provide"
        )
    servers = _servers_needed(skill, layer) - set_up
    if servers:
        yield (
            f"needs the MCP server {first_few(sorted(servers))}, which the layer does not set up. "
            "Add it to the layer's settings"
        )


def _servers_needed(skill: Part, layer: Tree) -> set[str]:
    allowed_tools = skill.document.fields.get("allowed-tools")
    servers = set(SERVER_OF_TOOL.findall(f"{allowed_tools} {skill.body}"))
    for agent in AGENTS.values():
        servers.update(agent.reader.servers_needed(skill.path, layer))
    return servers


def _servers_set_up(parts: Sequence[Part], layer: Tree) -> set[str]:
    places = all_places()
    servers = {re.sub(r"[^\w-]", "_", part.labels[0]) for part in parts if part.kind == "mcp"}
    for path, entry in layer.items():
        if path.endswith(places.server_files):
            settings = read_settings(path, entry) or {}
            for key in places.server_keys:
                servers.update(section(settings, key))
    return servers


def _lost_imports(part: Part, present: Workspace, agent: Agent) -> Iterator[str]:
    if part.flaw or not agent.is_known:
        return
    for path in find_imports(part.name, read_text(present.layer[part.name]), present):
        is_file_name = path.endswith((".md", ".mdc", ".txt")) or is_outside(path)
        if not agent.reader.follows_imports:
            if is_file_name or path in present:
                yield (
                    f"imports {path}, and {agent.kind} follows no imports: the model gets that "
                    "text only if it opens the file"
                )
        elif is_outside(path) and present.lacks(path):
            yield (
                f"imports {path}, which is outside the project and is left out. "
                "Copy it into the project to test it"
            )
        elif is_file_name and present.lacks(path):
            yield f"imports {path}, which a trial does not have, so {agent.kind} skips it"


def _outside_files(text: str, folder: str, present: Workspace) -> Iterator[str]:
    """`folder` is where the text's relative paths start."""
    places = all_places()
    of_an_agent = any_pattern([*places.folder_variables, f"/{any_text(places.folders)}/.+/."])
    absent = []
    for written in _outside_paths(text):
        is_needed = re.search(of_an_agent, written) or FILE_NAME.search(written)
        if is_needed and present.lacks(_path_in_trial(written, folder)):
            absent.append(written)
    if absent:
        yield (
            f"names {first_few(absent)}, which a trial does not have. Put what it needs in the "
            "layer, and name that by a relative path"
        )


def _outside_paths(text: str) -> Iterator[str]:
    """The paths in the text that may lead out of the layer on its author's machine."""
    places = all_places()
    variable = rf"\$\{{?{any_pattern(places.folder_variables)}\}}?"
    folders = any_text(["~", "..", "/Users", "/home", "/mnt/skills", *places.skill_variables])
    start = rf"{variable}|(?:{HOME_VARIABLE}|{folders})(?=\\?\"?/)"
    paths = re.findall(rf"(?<![\w./~-])(?:{start})\\?\"?(?:/[\w.@+-]+)*", text)
    for path in dict.fromkeys(paths):
        unquoted = re.sub(r'\\?"', "", path)
        yield unquoted if unquoted.endswith("..") else unquoted.rstrip(".")


def _path_in_trial(written: str, folder: str) -> str:
    path = re.sub(rf"^({HOME_VARIABLE}|{HOME})", "~", written)
    for variable in all_places().skill_variables:
        if path.startswith(variable):
            return posixpath.normpath(posixpath.join(folder, path.removeprefix(f"{variable}/")))
    if path.startswith("../"):
        return posixpath.normpath(posixpath.join(folder, path))
    return path
