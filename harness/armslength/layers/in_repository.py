"""The layer that a repository holds: the files for agents, and what those import or run."""

import posixpath
import re

from armslength import trees
from armslength.agents import all_places, known_agents
from armslength.agents.at_imports import find_imports, is_outside
from armslength.agents.places import any_text
from armslength.agents.settings_files import read_settings
from armslength.languages.common_files import CHANGELOG
from armslength.trees import Entry, Tree, link_target

COMMAND_SETTING = re.compile(r"(?s)(?:command|args)\b.{,300}?(?:\]|\"\s*[,}\n])")
SCRIPT = re.compile(r"[\w./-]+\.(?:sh|py|[cm]?js|ts|rb)\b")


def entries_at(tree: Tree, path: str) -> dict[str, Entry]:
    """The file at this path, or the folder with all that is in it."""
    inside = f"{path}/"
    return {name: entry for name, entry in tree.items() if name == path or name.startswith(inside)}


def skill_name(path: str) -> str | None:
    """The name of the skill that this path is in, or is. None outside the folders of skills."""
    found = re.fullmatch(rf"{any_text(all_places().skill_folders)}/([^/]+)(?:/.*)?", path)
    return found[1] if found else None


def own_files(tree: Tree) -> dict[str, Entry]:
    """What is there for agents alone, with what it links to. A README stays the project's."""
    places = all_places()
    found = {path: entry for path, entry in trees.files(tree).items() if places.is_for_agents(path)}
    for path, entry in list(found.items()):
        if entry.kind != "link":
            continue
        target = link_target(path, entry)
        if not re.search("README|CONTRIBUTING", target):
            found |= entries_at(tree, target)
    return found


def find_layer(tree: Tree) -> tuple[Tree, list[str]]:
    """Its own files and those that they import or run; and notes on what is left out."""
    places = all_places()
    checkouts = tuple(f"{folder}/" for folder in places.checkout_folders)
    layer = {}
    notes = []
    installed = tuple(f"{path}/" for path in places.installed_paths)
    pending = [path for path in own_files(tree) if not f"{path}/".startswith(installed)]
    while pending:
        path = pending.pop()
        entry = tree[path]
        if path in layer or entry.kind == "directory" or path.startswith(checkouts):
            continue
        if path in places.personal_settings or path in places.login_files:
            notes.append(f"{path} is personal, and is left out")
            continue
        if entry.kind == "link" and not entries_at(tree, link_target(path, entry)):
            notes.append(f"{path} links to nothing in the repository, and is left out")
            continue
        layer[path] = entry
        for lost in _lost_imports(path, entry, tree):
            notes.append(f"{path} imports {lost}, which the repository does not have")
        for other in _referred_to(path, entry, tree):
            if entry.kind != "link" and _is_the_projects(other, path, tree):
                notes.append(
                    f"{other} is the project's, and is left out: each task has its own copy"
                )
            else:
                pending.append(other)
    return dict(sorted(layer.items())), list(dict.fromkeys(notes))


def _lost_imports(path: str, entry: Entry, tree: Tree) -> list[str]:
    """Those from outside the repository are named later, with all else that a trial lacks."""
    if entry.kind != "file" or not all_places().is_instruction_file(path):
        return []
    absent = [name for name in find_imports(path, _text(entry), tree) if name not in tree]
    return [name for name in absent if name.endswith(".md") and not is_outside(name)]


def _is_the_projects(path: str, referrer: str, tree: Tree) -> bool:
    """Today's copy of it could break an older fixture, or hold the answer to its task."""
    if all_places().is_for_agents(path):
        return False
    if path.endswith((".md", ".mdc")) and ("README" in path or CHANGELOG.search(path)):
        return True
    if all_places().kind_of(referrer) == "settings":
        is_in_package = f"{posixpath.dirname(path)}/__init__.py" in tree
        return is_in_package or path.startswith(("src/", "lib/"))
    return not path.endswith((".md", ".mdc"))


def _referred_to(path: str, entry: Entry, tree: Tree) -> list[str]:
    if entry.kind == "link":
        return list(entries_at(tree, link_target(path, entry)))
    named = []
    if all_places().kind_of(path) == "settings":
        named = _scripts_in(_text(entry))
        settings = read_settings(path, entry) or {}
        for agent in known_agents():
            if agent.places.kind_of(path):
                named += agent.reader.files_named(path, settings, tree)
    elif path.endswith(".md") and not skill_name(path):
        named = find_imports(path, _text(entry), tree)
    return [name for name in named if name in tree]


def _scripts_in(settings: str) -> list[str]:
    """Those that hooks and servers run, as paths in the project."""
    scripts = []
    for command in COMMAND_SETTING.findall(settings):
        for word in SCRIPT.findall(command):
            # It may follow a variable for the project's folder, in quotes or not.
            start = r"^\w*/" if "_DIR" in word else "^/"
            scripts.append(posixpath.normpath(re.sub(start, "", word)))
    return scripts


def _text(entry: Entry) -> str:
    return entry.read().decode("utf-8-sig", "replace")
