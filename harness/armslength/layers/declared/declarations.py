"""Finding the packages that a layer declares."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement

from armslength import trees
from armslength.agents.settings_files import read_text, section, settings_at
from armslength.languages.python.python_project import read_toml, strings, table
from armslength.layers.declared.in_sandbox.launch import NPX_VALUES, UV_VALUES, split_options
from armslength.layers.part import MAX_FILE_BYTES, Part
from armslength.layers.requirements import NOT_RUN, commands_of_setting, scripts_named
from armslength.shell.script_parser import commands_in
from armslength.trees import Tree

INLINE_METADATA = re.compile(r"(?m)^# /// script\n((?:#(?: .*)?\n)+?)# ///$")
NPM_NAME = r"(?:@[a-z0-9][\w.-]*/)?[a-z0-9][\w.-]*"
NPM_PACKAGE = re.compile(rf"({NPM_NAME})(?:@(.+))?", re.ASCII)
NPM_RANGE = re.compile(r"(npm:@?[\w./-]+@)?(?!\.)[\w.*^~<>=|+ -]*(?<!\.tgz)", re.ASCII)
MANIFESTS = ("requirements.txt", "pyproject.toml", "package.json")


@dataclass(frozen=True)
class Declaration:
    """Packages that go together: the libraries in one file, or the tool that one command starts."""

    language: Literal["Python", "Node"]
    wanted: tuple[str, ...]  # requirements, or NAME@RANGE
    where: str = field(compare=False)  # the file or the part, for messages
    starts_with: tuple[str, ...] = ()  # for a tool: its command's words, up to its own arguments
    program: str = ""  # the tool's, if it is not known from its package
    uv_key: str = ""  # by which `uv run` knows it: a script's or a project's hash, or --with
    entry_points: tuple[tuple[str, str], ...] = ()  # a project's programs
    locked: str = field(default="", repr=False)  # constraints, or a package-lock.json
    refused: tuple[str, ...] = ()  # those that are in no registry


def find_declarations(parts: Sequence[Part], layer: Tree) -> list[Declaration]:
    found: list[Declaration] = []
    for part in parts:
        if part.kind in ("hook", "mcp", "lsp") and not part.flaw:
            for command in commands_of_setting(part):
                found += _in_command(command, part)
        for path in _declaring_files(part, layer):
            where = path
            if part.plugin:
                where = part.plugin.name_of(path.removeprefix(f"{part.plugin.folder}/"))
            found += _in_file(path, where, layer)
    return list(dict.fromkeys(found))


def _declaring_files(part: Part, layer: Tree) -> list[str]:
    """The part's own scripts and manifests. In a plugin, also the manifests above those."""
    own = []
    if part.kind == "skill":
        folder = posixpath.dirname(part.path)
        inside = [path for path in trees.subtree(layer, folder) if not NOT_RUN.search(f"/{path}")]
        own = [posixpath.join(folder, path) for path in inside]
    elif part.kind == "program":
        own = [part.path]
    texts = [part.body] if part.plugin else []
    if part.kind in ("hook", "mcp", "lsp"):
        texts = list(commands_of_setting(part))
        own = [script for command in texts for script in scripts_named(command, layer)]
    if not part.plugin:
        return own
    root = part.plugin.folder
    named = re.compile(rf"{re.escape(root)}\"?((?:/[\w.@+-]+)+)")
    for text in texts:
        own += [root + path for path in named.findall(part.plugin.with_its_folder(text))]
    folders = [root, *(above for path in own for above in trees.parents(f"{path}/"))]
    for folder in dict.fromkeys(folders):
        if f"{folder}/".startswith(f"{root}/"):
            own += [f"{folder}/{name}" for name in MANIFESTS]
    return [path for path in dict.fromkeys(own) if path in layer]


def _in_file(path: str, where: str, layer: Tree) -> Iterator[Declaration]:
    folder, name = posixpath.split(path)
    entry = layer[path]
    if entry.size > MAX_FILE_BYTES:
        return
    if name == "requirements.txt":
        wanted, refused = _python_requirements(read_text(entry).replace("\\\n", " ").splitlines())
        if wanted or refused:
            yield Declaration("Python", wanted, where, refused=refused)
    elif name == "pyproject.toml":
        project = table(read_toml(read_text(entry)), "project")
        wanted, refused = _python_requirements(strings(project.get("dependencies")))
        if project:
            yield Declaration(
                "Python",
                wanted,
                where,
                uv_key=entry.sha256,
                entry_points=tuple((k, str(v)) for k, v in table(project, "scripts").items()),
                locked=_versions_in_lock(layer, f"{folder}/uv.lock"),
                refused=refused,
            )
    elif name == "package.json":
        yield from _node_libraries(folder, where, layer)
    elif name.endswith(".py") or "." not in name:
        block = INLINE_METADATA.search(read_text(entry))
        if block:
            metadata = read_toml(re.sub(r"(?m)^# ?", "", block[1]))
            wanted, refused = _python_requirements(strings(metadata.get("dependencies")))
            yield Declaration("Python", wanted, where, uv_key=entry.sha256, refused=refused)


def _python_requirements(lines: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Those that name a release, and the others. A layer cannot choose the index or a path."""
    wanted = []
    refused = []
    for line in lines:
        text = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", line).strip()
        if not text:
            continue
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            refused.append(text)
            continue
        if requirement.url or requirement.name.endswith((".whl", ".zip", ".gz")):
            refused.append(text)
        else:
            wanted.append(str(requirement))
    return tuple(wanted), tuple(refused)


def _versions_in_lock(layer: Tree, path: str) -> str:
    packages = read_toml(read_text(layer[path])).get("package") if path in layer else None
    pins = {}
    counts: Counter[str] = Counter()
    for package in packages if isinstance(packages, list) else ():
        if isinstance(package, dict) and table(package, "source").get("registry"):
            name = str(package.get("name"))
            pins[name] = f"{name}=={package.get('version')}"
            counts[name] += 1
    single = [pin for name, pin in pins.items() if counts[name] == 1]
    return "\n".join(_python_requirements(single)[0])


def _node_libraries(folder: str, where: str, layer: Tree) -> Iterator[Declaration]:
    if trees.subtree(layer, f"{folder}/node_modules"):
        return
    ranges = section(settings_at(layer, f"{folder}/package.json"), "dependencies")
    wanted, refused = _node_packages(f"{name}@{each or '*'}" for name, each in ranges.items())
    locks = [f"{folder}/{name}" for name in ("npm-shrinkwrap.json", "package-lock.json")]
    lock = settings_at(layer, locks[0]) or settings_at(layer, locks[1])
    if wanted or refused:
        locked = json.dumps(section(lock, "packages"))
        yield Declaration("Node", wanted, where, locked=locked, refused=refused)


def _node_packages(packages: Iterable[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    wanted = []
    refused = []
    for package in packages:
        found = NPM_PACKAGE.fullmatch(package)
        if found and NPM_RANGE.fullmatch(found[2] or ""):
            wanted.append(f"{found[1]}@{found[2] or 'latest'}")
        else:
            refused.append(package)
    return tuple(wanted), tuple(refused)


def _in_command(script: str, part: Part) -> Iterator[Declaration]:
    for command in commands_in(script):
        for words in command.forms:
            if words[0] == "npx":
                yield from _node_tool(words, part)
            elif words[0] == "uvx" or words[:3] == ("uv", "tool", "run"):
                yield from _python_tool(words, part)
            elif words[:2] == ("uv", "run"):
                options, _ = split_options(words[2:], UV_VALUES)
                for added in options.get("--with", ()):
                    wanted, refused = _python_requirements([added])
                    yield Declaration("Python", wanted, part.name, uv_key=added, refused=refused)


def _node_tool(words: tuple[str, ...], part: Part) -> Iterator[Declaration]:
    options, rest = split_options(words[1:], NPX_VALUES)
    # Without --yes, a hook's npx is for a program that the project has.
    if not rest or (part.kind == "hook" and not ("-y" in options or "--yes" in options)):
        return
    packages = [*options.get("-p", ()), *options.get("--package", ())]
    wanted, refused = _node_packages(packages or rest[:1])
    program = rest[0] if packages else ""
    start = _before_arguments(words, rest)
    yield Declaration("Node", wanted, part.name, start, program, refused=refused)


def _python_tool(words: tuple[str, ...], part: Part) -> Iterator[Declaration]:
    options: Mapping[str, list[str]]
    options, rest = split_options(words[1 if words[0] == "uvx" else 3 :], UV_VALUES)
    if not rest:
        return
    main = options.get("--from", rest)[0].removesuffix("@latest")
    main = re.sub(r"@(?=\d)", "==", main)
    wanted, refused = _python_requirements([main, *options.get("--with", ())])
    program = re.split(r"[@\[<>=~!]", rest[0])[0]
    start = _before_arguments(words, rest)
    yield Declaration("Python", wanted, part.name, start, program, refused=refused)


def _before_arguments(words: tuple[str, ...], rest: Sequence[str]) -> tuple[str, ...]:
    return words[: len(words) - len(rest) + 1]
