"""The programs, libraries and variables that a layer's skills, hooks and servers call for."""

import ast
import posixpath
import re
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from armslength.agents.at_imports import MARKDOWN
from armslength.agents.claude_plugins.plugin import option_variable
from armslength.agents.settings_files import read_text, section
from armslength.layers.part import MAX_FILE_BYTES, Part
from armslength.shell.inline_python import effects_of_python
from armslength.shell.script_parser import commands_in, commands_in_example
from armslength.shell.shell_command import ShellCommand
from armslength.trees import Tree

Kind = Literal["program", "Python module", "Node package", "variable", "download"]
SHELLS = ("sh", "bash", "shell", "zsh", "!")
NAME = re.compile(r"@?[A-Za-z_][\w./+-]*", re.ASCII)
RUNS_ITS_ARGUMENT = ("exec", "sudo", "env", "time", "timeout", "nohup")
DOWNLOADS = re.compile(
    r"(pip3?|uv pip|pipx|npm|pnpm|yarn|brew|apt|apt-get|cargo|gem|go) (install|add|ci)\b|npx|uvx"
)
INLINE_COMMAND = re.compile(r"(?<!\S)!`([^`\n]+)`")
NOT_RUN = re.compile(r"/(node_modules|\.venv|tests?|examples?|templates?|assets)/")
SHEBANG = re.compile(r"#!\s*(?:\S*/env\s+(?:-S\s+)?)?(?:\S*/)?([\w.-]+)")
NODE_IMPORT = re.compile(
    r"""(?:\brequire\(|^import .*?|^\} from )["']((?:@[\w.-]+/)?\w[\w.-]*)[/"']""", re.MULTILINE
)
KEY_VARIABLE = re.compile(
    r"""(?:\$\{?|env\.|env\w*(?:\.get)?[(\[]["'])([A-Z]\w*_(?:KEY|TOKEN))\b"""
)


@dataclass(frozen=True)
class Requirement:
    """Something that a part of a layer needs from the sandbox."""

    kind: Kind
    name: str


def find_requirements(parts: Sequence[Part], layer: Tree) -> dict[str, set[Requirement]]:
    """By the name of the part. Whether the sandbox meets them is for the caller to find out."""
    found = {}
    for part in parts:
        if part.kind == "skill":
            found[part.name] = set(_of_skill(part, layer))
        elif part.kind == "command":
            found[part.name] = set(_of_inline_commands(part.body))
        elif part.kind in ("hook", "mcp", "lsp") and not part.flaw:
            found[part.name] = set(_of_setting(part, layer))
        elif part.kind == "program":
            found[part.name] = set(_of_script(part.path, layer))
        elif part.kind == "plugin":
            found[part.name] = set(_of_plugin(part))
    brought = {Requirement("program", part.labels[0]) for part in parts if part.kind == "program"}
    return {name: wanted - brought for name, wanted in found.items() if wanted - brought}


def _of_plugin(part: Part) -> Iterator[Requirement]:
    for key, option in part.plugin.options.items() if part.plugin else ():
        if option.get("required") and option.get("sensitive"):
            yield Requirement("variable", option_variable(key))


def _of_skill(skill: Part, layer: Tree) -> Iterator[Requirement]:
    fields = skill.document.fields
    yield from _declared(fields)
    for command in _commands_in(fields.get("hooks")):
        yield from _of_shell(command)
    yield from _of_inline_commands(skill.body)
    for token in MARKDOWN.parse(skill.body):
        if token.type == "fence" and token.info.strip() in SHELLS:
            yield from _of_shell(token.content)
    folder = posixpath.dirname(skill.path)
    own = {path: entry for path, entry in layer.items() if path.startswith(f"{folder}/")}
    for path in own:
        if not NOT_RUN.search(path):
            yield from _of_script(path, own)


def _declared(fields: Mapping[str, Any]) -> Iterator[Requirement]:
    """A `requires` table with `bins` and `env`, which some publishers keep under `metadata`."""
    kinds: dict[str, Kind] = {"bins": "program", "env": "variable"}
    for key, kind in kinds.items():
        names = section(fields, "requires").get(key)
        if not isinstance(names, list):
            continue
        for name in names:
            if NAME.fullmatch(str(name)):
                yield Requirement(kind, str(name))
    metadata = section(fields, "metadata")
    for table in (metadata, *metadata.values()):
        if isinstance(table, dict) and "requires" in table:
            yield from _declared({"requires": table["requires"]})


def _of_inline_commands(body: str) -> Iterator[Requirement]:
    """Those that an agent may run as it opens a skill."""
    for command in INLINE_COMMAND.findall(body):
        yield from _of_shell(command)


def _of_setting(part: Part, layer: Tree) -> Iterator[Requirement]:
    for command in commands_of_setting(part):
        yield from _of_shell(command)
        for script in scripts_named(command, layer):
            yield from _of_script(script, layer)


def commands_of_hook(hook: Part, layer: Tree) -> Iterator[ShellCommand]:
    """With those in the layer's scripts that it runs."""
    for command in commands_of_setting(hook):
        yield from commands_in(command)
        for path in scripts_named(command, layer):
            if layer[path].size <= MAX_FILE_BYTES:
                text = read_text(layer[path])
                for script in effects_of_python(text).scripts if path.endswith(".py") else [text]:
                    yield from commands_in(script)


def scripts_named(command: str, layer: Tree) -> list[str]:
    return [path for path in layer if path.removeprefix("~/") in command.replace('"', "")]


def commands_of_setting(part: Part) -> Iterator[str]:
    """Those that start a hook or a server."""
    for command in _commands_in(part.setting):
        yield part.plugin.with_its_folder(command) if part.plugin else command


def _commands_in(setting: object, depth: int = 0) -> Iterator[str]:
    if depth > 5:  # YAML can refer to itself
        return
    if isinstance(setting, dict) and isinstance(setting.get("command"), str):
        arguments = setting.get("args")
        words = arguments if isinstance(arguments, list) else []
        yield " ".join([setting["command"], *map(str, words)])
    elif isinstance(setting, dict) and isinstance(setting.get("command"), list):
        yield " ".join(map(str, setting["command"]))
    elif isinstance(setting, dict):
        for inner in setting.values():
            yield from _commands_in(inner, depth + 1)
    elif isinstance(setting, list):
        for inner in setting:
            yield from _commands_in(inner, depth + 1)


def _of_script(path: str, files: Tree) -> Iterator[Requirement]:
    if files[path].size > MAX_FILE_BYTES:
        return
    text = read_text(files[path])
    shebang = SHEBANG.match(text)
    interpreter = shebang[1] if shebang else ""
    if interpreter:
        yield Requirement("program", interpreter)
    if path.endswith(".py") or interpreter.startswith("python"):
        yield from _of_python(text, files)
    elif path.endswith(".sh") or interpreter in SHELLS:
        yield from _of_shell(text)
    elif path.endswith((".js", ".mjs", ".cjs")) or interpreter == "node":
        yield Requirement("program", "node")
        for package in NODE_IMPORT.findall(text):
            if not any(f"/node_modules/{package}/" in other for other in files):
                yield Requirement("Node package", package)
    else:
        return
    for variable in KEY_VARIABLE.findall(text):
        if not re.search(rf"\b{variable}\s*=", text):
            yield Requirement("variable", variable)


def _of_python(source: str, files: Tree) -> Iterator[Requirement]:
    """Its imports at the top level. One in a `try` or a function may be optional."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(source).body
    except (SyntaxError, ValueError, RecursionError):
        return
    modules = []
    for statement in statements:
        if isinstance(statement, ast.Import):
            modules += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            modules.append(statement.module)
    own: set[str] = set()
    for path in files:
        own.update(name.removesuffix(".py") for name in path.split("/")[-2:])
    for module in modules:
        package = module.partition(".")[0]
        is_own = package in own and not _is_only_the_skills_name(package, files)
        if package not in sys.stdlib_module_names and not is_own:
            yield Requirement("Python module", package)


def _is_only_the_skills_name(package: str, files: Tree) -> bool:
    """A skill is often named for the library that it uses."""
    is_skill = any(path.endswith(f"/{package}/SKILL.md") for path in files)
    return is_skill and not any(path.endswith(f"/{package}.py") for path in files)


def _of_shell(script: str) -> Iterator[Requirement]:
    for command in commands_in_example(script):
        # What `uv run` or `npx` starts need not be in the sandbox.
        words = next((form for form in command.forms if form[0] not in RUNS_ITS_ARGUMENT), ("",))
        download = DOWNLOADS.match(" ".join(words))
        if download:
            yield Requirement("download", download[0])
        elif re.fullmatch(r"[a-z][a-z0-9+-]*", words[0]):
            yield Requirement("program", words[0])
