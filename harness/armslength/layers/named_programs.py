"""The programs that a study's layers name, so that an install can add those that it knows."""

from collections.abc import Iterator

from armslength.layers.command_needs import HAS_PLUGINS
from armslength.layers.mentioned import MAX_TEXT, PLACEHOLDER, commands_in_prose, passages
from armslength.layers.parts import find_parts, layer_files
from armslength.layers.project_scripts import ProjectScripts
from armslength.layers.requirements import commands_of_hook
from armslength.shell.arguments import Words, program_name
from armslength.shell.first_words import first_words
from armslength.shell.script_parser import commands_in
from armslength.shell.shell_command import ShellCommand
from armslength.study.model import Study
from armslength.trees import Tree


def programs_named(study: Study, project: Tree) -> set[str]:
    """In any arm, so that all arms get the same. It errs on the side of too many.

    With those behind `uv run` or `npx`, and in the project's scripts that a layer names.
    """
    commands = list(_commands_of_arms(study))
    commands += ProjectScripts(project).run_by(commands)
    programs: set[str] = set()
    for command in commands:
        for words in command.forms:
            programs.update(_programs_of(words))
    return programs


def _commands_of_arms(study: Study) -> Iterator[ShellCommand]:
    texts = set()
    for arm in study.arms.values():
        texts.add(arm.preamble)
        agent = arm.agent or study.config.agent.kind
        for files, home in dict.fromkeys([(arm.files, arm.home), *arm.by_task.values()]):
            layer = layer_files(study.trees[files], study.trees[home])
            for part in find_parts(study.trees[files], study.trees[home], agent):
                texts.update((part.text, part.body))
                if part.kind == "hook" and not part.flaw:
                    yield from commands_of_hook(part, layer)
    for text in sorted(texts):
        for kind, passage in dict.fromkeys(passages(text[:MAX_TEXT])):
            if kind in ("shell", "code"):
                yield from commands_in(PLACEHOLDER.sub("_", passage))
            elif kind == "prose":
                yield from commands_in("\n".join(commands_in_prose(passage)))


def _programs_of(words: Words) -> Iterator[str]:
    program = program_name(words[0])
    yield program
    subcommands = first_words(words)[1:]
    if program in HAS_PLUGINS and subcommands:
        yield f"{program}-{subcommands[0]}"
