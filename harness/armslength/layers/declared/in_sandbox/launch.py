#!/usr/bin/env python3
"""Stands in for npx, uvx and uv. It starts what a layer declared, which is installed already.

Any other command goes to the real program, if the sandbox has one.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any, NoReturn, Sequence

TABLE = "launchers.json"
# The options that take a value.
NPX_VALUES = ("-p", "--package", "--registry", "--cache", "--prefix", "--loglevel")
UV_VALUES = (
    *("--from", "--with", "--with-requirements", "--with-editable", "--python", "-p"),
    *("--project", "--directory", "--package", "--extra", "--group", "--env-file"),
    *("--index", "--index-url", "--default-index", "--extra-index-url", "--cache-dir"),
    *("--refresh-package", "--prerelease", "--python-preference", "--exclude-newer"),
)
NOT_FOUND = 127


def split_options(
    words: Sequence[str], with_values: Sequence[str]
) -> tuple[dict[str, list[str]], list[str]]:
    """The options before a command, each with its values, and then the command."""
    options: dict[str, list[str]] = {}
    rest = list(words)
    while rest and rest[0].startswith("-"):
        name, equals, value = rest.pop(0).partition("=")
        if name in with_values and not equals and rest:
            value = rest.pop(0)
        options.setdefault(name, []).append(value)
    return options, rest


def start(command: Sequence[str]) -> NoReturn:
    try:
        os.execvp(command[0], list(command))
    except OSError:
        print(f"{command[0]}: command not found", file=sys.stderr)
        sys.exit(NOT_FOUND)


def put_first(variable: str, *folders: object) -> None:
    os.environ[variable] = ":".join(map(str, filter(None, [*folders, os.environ.get(variable)])))


def start_node_tool(tool: dict[str, Any], arguments: Sequence[str]) -> NoReturn:
    folder = Path(tool["folder"])
    program = tool["program"]
    if not program:
        short_name = tool["package"].rpartition("/")[2]
        programs = json.loads((folder / tool["package"] / "package.json").read_bytes()).get("bin")
        has_other_name = isinstance(programs, dict) and programs and short_name not in programs
        program = next(iter(programs)) if has_other_name else short_name
    put_first("PATH", folder / ".bin")
    own = Path("node_modules/.bin", program)  # as npx does, it prefers the project's own
    start([str(own) if own.exists() and not tool["is_pinned"] else program, *arguments])


def start_python_tool(tool: dict[str, Any], arguments: Sequence[str]) -> NoReturn:
    put_first("PYTHONPATH", tool["folder"])
    put_first("PATH", f"{tool['folder']}/bin")
    start([tool["program"], *arguments])


def hash_of(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""


def uv_run(arguments: Sequence[str], table: dict[str, Any], has_real_uv: bool) -> None:
    """It returns if the command is not about anything that a layer declared."""
    options, command = split_options(arguments, UV_VALUES)
    if command[:1] != ["run"]:
        return
    more_options, command = split_options(command[1:], UV_VALUES)
    options.update(more_options)
    if not command:
        return
    directory = Path(options.get("--directory", ["."])[0]).resolve()
    named = (directory / options.get("--project", ["."])[0]).resolve()
    projects = [each for each in (named, *named.parents) if (each / "pyproject.toml").is_file()]
    known = table["uv"]
    project_key = hash_of(projects[0] / "pyproject.toml") if projects else ""
    is_ours = project_key in known and str(projects[0]) != table["workdir"]
    is_script = hash_of(directory / command[0]) in known
    is_added = "--with" in options and all(each in known for each in options["--with"])
    if has_real_uv and not (is_ours or is_script or is_added):
        return

    os.chdir(directory)
    if table["libraries"]:
        put_first("PYTHONPATH", table["libraries"])
        put_first("PATH", f"{table['libraries']}/bin")
    if is_ours:
        put_first("PYTHONPATH", projects[0], projects[0] / "src")
    if is_ours and command[0] in known[project_key]:
        module, _, function = known[project_key][command[0]].partition(":")
        call = f"import sys, {module}; sys.exit({module}.{function}())"
        start(["python3", "-c", call, *command[1:]])
    if "-m" in options or "--module" in options:
        start(["python3", "-m", *command])
    if is_script or command[0].endswith(".py"):
        start(["python3", *command])
    start(["python3", *command[1:]] if command[0] == "python" else command)


def main() -> None:
    own_folder = Path(__file__).resolve().parent
    table = json.loads((own_folder.parent / TABLE).read_bytes())
    words = [os.path.basename(sys.argv[0]), *sys.argv[1:]]
    for tool in table["tools"]:
        count = len(tool["starts_with"])
        if words[:count] == tool["starts_with"]:
            (start_node_tool if words[0] == "npx" else start_python_tool)(tool, words[count:])
    elsewhere = [folder for folder in os.get_exec_path() if Path(folder) != own_folder]
    real = shutil.which(words[0], path=":".join(elsewhere))
    if words[0] == "uv":
        uv_run(words[1:], table, has_real_uv=bool(real))
    if not real:
        print(f"{words[0]}: command not found", file=sys.stderr)
        sys.exit(NOT_FOUND)
    start([real, *words[1:]])


if __name__ == "__main__":
    main()
