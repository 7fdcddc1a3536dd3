"""What the commands in a layer's instructions need from a trial's sandbox."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from armslength.agents import known_agents
from armslength.agents.settings_files import read_settings, read_text, section
from armslength.layers.mentioned import MAX_TEXT, PLACEHOLDER, USUAL_TOOLS, looks_run, passages
from armslength.layers.part import MAX_FILE_BYTES, Part
from armslength.layers.project_scripts import ProjectScripts, script_call
from armslength.shell.arguments import Words, program_name
from armslength.shell.first_words import HAS_SUBCOMMANDS, first_words, work_name
from armslength.shell.script_parser import commands_in
from armslength.shell.shell_command import ShellCommand
from armslength.shell.wrappers import USUAL_SCRIPTS
from armslength.trees import Tree

NeedKind = Literal["program", "subcommand", "module", "script", "network"]
PROGRAM = re.compile(r"[a-z][a-z0-9+_-]+")
# `cargo nextest` starts the program cargo-nextest.
HAS_PLUGINS = ("cargo",)
# They run an installed program if there is one, and otherwise try to fetch it.
LAUNCHERS = ("npx", "uvx")
NEEDS_NETWORK = re.compile(r"(gh|pipx run|(pnpm|yarn) dlx|pre-commit|prek)( |$)")
# How a person sets up a machine, or publishes. No task calls for these.
NOT_FOR_A_TASK = re.compile(
    r"(apt|apt-get|brew|choco|scoop|winget|sudo|rustup|nvm|corepack|open|code)( |$)"
    r"|[\w-]+ (tool |run )?(install|add|setup|bootstrap|login|publish|release|deploy)\b"
)
FORBIDDEN = re.compile(
    r"(?i)\b(never|not|don['’]t|avoid|forbidden|instead of|rather than)\b"
    r"(?:`[^`\n]*`|(?!\b(before|without|until|unless)\b|, use\b)[^.;`\n—])*"
)
MANIFEST = re.compile(r"([^/]+/){0,2}(Cargo\.toml|go\.mod|package\.json|pyproject\.toml)")
OWN_PROGRAM = re.compile(
    r'(?m)^name *= *"([\w-]+)"|^module \S*/([\w-]+)(?:/v\d+)?$|"([\w-]+)": *"[\w./-]+\.[cm]?[jt]s"'
)


@dataclass(frozen=True)
class Need:
    """One thing that a command cannot work without."""

    kind: NeedKind
    name: str


class CommandNeeds:
    """Reads a layer's instructions against the project of one task."""

    def __init__(self, project: Tree) -> None:
        self._scripts = ProjectScripts(project)
        manifests = []
        for path, entry in project.items():
            if MANIFEST.fullmatch(path) and entry.kind == "file" and entry.size <= MAX_FILE_BYTES:
                manifests.append(read_text(entry))
        found = OWN_PROGRAM.findall("\n".join(manifests))
        self._own_programs = set(map("".join, found))  # which the agent builds
        # Of every package: a layer seldom says in which folder a command is run.
        self._package_scripts: set[str] = set()
        for path, entry in project.items():
            if path.rpartition("/")[2] == "package.json" and entry.kind == "file":
                self._package_scripts.update(section(read_settings(path, entry) or {}, "scripts"))

    def of(self, parts: Sequence[Part]) -> dict[Need, str]:
        """Each with the project's script through which the layer has it, if it is not named."""
        commands = list(filter(_is_for_a_task, _without_fragments(list(_commands_in(parts)))))
        needs = dict.fromkeys(self._of_each(commands), "")
        for command in commands:
            script = work_name(command.words) or ""
            for need in self._of_each(self._scripts.run_by([command])):
                needs.setdefault(need, script)
        return needs

    def _of_each(self, commands: Iterable[ShellCommand]) -> Iterator[Need]:
        for command in filter(_is_for_a_task, commands):
            yield from self._of_command(command)

    def _of_command(self, command: ShellCommand) -> Iterator[Need]:
        outer: Words = ()
        for words in command.forms:
            program = program_name(words[0])
            online = NEEDS_NETWORK.match(" ".join([program, *words[1:]]))
            if online:
                yield Need("network", online[1])
                return
            if "/" in words[0] or program in self._own_programs or not PROGRAM.fullmatch(program):
                return
            if "-m" in outer[1:3] and program_name(outer[0]) == "python":
                if program not in sys.stdlib_module_names:
                    yield Need("module", program)
                return
            yield Need("program", words[0].partition("@")[0])
            subcommands = first_words(words)[1:]
            if program in HAS_PLUGINS and subcommands:
                yield Need("subcommand", f"{program} {subcommands[0]}")
            call = script_call(words)
            if call and call.runner == "npm":
                if call.name in self._package_scripts:
                    return
                if _can_only_be_a_script(words, call.name):
                    yield Need("script", work_name(words) or call.name)
                    return
            outer = words


def _is_for_a_task(command: ShellCommand) -> bool:
    agents = {agent.kind for agent in known_agents()}
    if any(agents.intersection(words[:1]) for words in command.forms):
        return False
    return not any(NOT_FOR_A_TASK.match(" ".join(words)) for words in command.forms)


def _without_fragments(commands: Sequence[ShellCommand]) -> list[ShellCommand]:
    """A layer that has `tool update` may speak of `update --all`."""
    subcommands: set[str] = set()
    for command in commands:
        if not command.wrapped:
            subcommands.update(command.words[1:2])
    subcommands -= {*USUAL_TOOLS, *HAS_SUBCOMMANDS}
    return [command for command in commands if command.words[0] not in subcommands]


def _can_only_be_a_script(words: Words, name: str) -> bool:
    """`pnpm lint` or `npm run x`, but not `pnpm install`, nor `pnpm vitest`."""
    if not re.fullmatch(r"[a-z][\w:-]*[a-z0-9]", name):
        return False
    return "run" in words[: words.index(name)] or bool(re.fullmatch(USUAL_SCRIPTS, name))


def _commands_in(parts: Sequence[Part]) -> Iterator[ShellCommand]:
    """Those in code spans and blocks, but for what the layer tells the agent not to run."""
    for part in parts:
        if part.kind not in ("instructions", "skill"):
            continue
        for command in _commands_in_text(part.body or part.text):
            # The rest of what a skill needs is said of that skill.
            if part.kind == "instructions" or command.words[0] in LAUNCHERS:
                yield command


def _commands_in_text(markdown: str) -> Iterator[ShellCommand]:
    text = FORBIDDEN.sub("", markdown[:MAX_TEXT])
    for kind, passage in dict.fromkeys(passages(text)):
        if kind not in ("shell", "code"):
            continue
        for command in commands_in(PLACEHOLDER.sub("_", passage)):
            name = work_name(command.forms[-1])
            if name and (kind == "shell" or looks_run(command, name)):
                yield command
