"""The commands that a project defines by name: `make lint`, `just test`, `pnpm build`."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import yaml

from armslength.agents.settings_files import read_text, section
from armslength.layers.part import MAX_FILE_BYTES
from armslength.shell.arguments import Words, program_name, split_arguments
from armslength.shell.script_parser import commands_in
from armslength.shell.shell_command import ShellCommand
from armslength.trees import Tree

PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
MAX_SCRIPTS = 200  # followed from one command
RECIPE = re.compile(r"(?m)^@?([\w.-]+)[^:=\n]*::?(?!=)([^\n]*)\n((?:[ \t]+.*\n?|#.*\n|\n)*)")
MAKE_VARIABLE = re.compile(r"(?m)^(\w+)[ \t]*[:?]?=[ \t]*(.*)$")
RECIPE_MARKS = re.compile(r"(?m)^[ \t]+[@+-]*")
TEMPLATE = re.compile(r"\{\{.*?\}\}")


@dataclass(frozen=True)
class ScriptCall:
    """A request to a runner for one of the project's scripts."""

    runner: str  # a key of SCRIPT_FILES
    name: str


def _package_scripts(text: str) -> dict[str, str]:
    scripts = section(json.loads(text), "scripts")
    return {name: script for name, script in scripts.items() if isinstance(script, str)}


def _recipes(runner: str, text: str) -> dict[str, str]:
    """What a recipe depends on becomes a command of its own."""
    recipes = {}
    for name, needs, body in RECIPE.findall(text):
        lines = [f"{runner} {need}" for need in re.findall(r"[\w.-]+", needs.partition("#")[0])]
        recipes[name] = "\n".join([*lines, RECIPE_MARKS.sub("", body)])
    return recipes


def _make_targets(text: str) -> dict[str, str]:
    variables = {"MAKE": "make", **dict(MAKE_VARIABLE.findall(text))}
    expanded = re.sub(r"\$[({](\w+)[)}]", lambda found: variables.get(found[1], "$_"), text)
    return _recipes("make", expanded.replace("$$", "$"))


def _just_recipes(text: str) -> dict[str, str]:
    return _recipes("just", TEMPLATE.sub("$_", text))


def _taskfile_tasks(text: str) -> dict[str, str]:
    tasks = {}
    for name, task in section(yaml.safe_load(text), "tasks").items():
        steps = task.get("cmds", task.get("cmd")) if isinstance(task, dict) else task
        lines = []
        for step in steps if isinstance(steps, list) else [steps]:
            if isinstance(step, str):
                lines.append(step)
            elif isinstance(step, dict) and isinstance(step.get("task"), str):
                lines.append(f"task {step['task']}")
        tasks[str(name)] = TEMPLATE.sub("$_", "\n".join(lines))
    return tasks


# By runner: the names of its file, and how to read that.
SCRIPT_FILES: dict[str, tuple[Words, Callable[[str], dict[str, str]]]] = {
    "npm": (("package.json",), _package_scripts),
    "make": (("GNUmakefile", "makefile", "Makefile"), _make_targets),
    "just": (("justfile", "Justfile", ".justfile"), _just_recipes),
    "task": (("Taskfile.yml", "Taskfile.yaml"), _taskfile_tasks),
}


def is_script_file(path: str) -> bool:
    return any(path in names for names, _ in SCRIPT_FILES.values())


def script_call(words: Words) -> ScriptCall | None:
    """`pnpm install` counts as one: only the project's file can tell it from `pnpm lint`."""
    program = program_name(words[0])
    if program not in (*PACKAGE_MANAGERS, *SCRIPT_FILES):
        return None
    operands = [word for word in split_arguments(program, words[1:]).operands if "=" not in word]
    if program in PACKAGE_MANAGERS:
        program = "npm"
        if operands[:1] in (["run"], ["run-script"]):
            del operands[0]
    return ScriptCall(program, operands[0]) if operands else None


class ProjectScripts:
    """Those in the files at a project's root. Nothing is run, and includes are not followed."""

    def __init__(self, project: Tree) -> None:
        self._project = project

    @cached_property
    def _scripts(self) -> dict[ScriptCall, str]:
        scripts: dict[ScriptCall, str] = {}
        for runner, (file_names, read) in SCRIPT_FILES.items():
            for file_name in file_names:
                entry = self._project.get(file_name)
                if not entry or entry.kind != "file" or entry.size > MAX_FILE_BYTES:
                    continue
                try:
                    found = read(read_text(entry))
                except (ValueError, yaml.YAMLError, RecursionError, AttributeError):
                    continue  # the runner itself will say what is wrong with it
                scripts |= {ScriptCall(runner, name): text for name, text in found.items()}
        return scripts

    def defines(self, call: ScriptCall) -> bool:
        return call in self._scripts

    def run_by(self, commands: Iterable[ShellCommand]) -> Iterator[ShellCommand]:
        """The commands of the scripts that these start, and of those that the scripts start."""
        waiting = list(commands)
        seen: set[ScriptCall] = set()
        while waiting and len(seen) < MAX_SCRIPTS:
            for call in map(script_call, waiting.pop().forms):
                if call and self.defines(call) and call not in seen:
                    seen.add(call)
                    inner = commands_in(self._scripts[call])
                    waiting += inner
                    yield from inner
