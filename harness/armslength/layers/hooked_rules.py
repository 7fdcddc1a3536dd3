"""Which rules ask for a command that a layer's own hooks run, so that the agent need not."""

from collections.abc import Iterator

from armslength.layers.parts import find_parts, layer_files
from armslength.layers.requirements import commands_of_hook
from armslength.shell.script_parser import first_words_of
from armslength.shell.shell_command import ShellCommand
from armslength.study.model import Arm, Study


def hooked_rules(study: Study, agent: str) -> dict[str, list[str]]:
    """By arm, for the arms that have any."""
    hooked: dict[str, list[str]] = {}
    if not any(rule.ran for rule in study.rules.rule):
        return hooked
    for arm in study.arms.values():
        commands = set(_hooked_commands(study, arm, arm.agent or agent))
        for rule in study.rules.rule:
            wanted = [first_words_of(command) for command in rule.ran]
            if any(command.starts_with(words) for command in commands for words in wanted):
                hooked.setdefault(arm.name, []).append(rule.name)
    return hooked


def _hooked_commands(study: Study, arm: Arm, agent: str) -> Iterator[ShellCommand]:
    for files_hash, home_hash in {(arm.files, arm.home), *arm.by_task.values()}:
        files, home = study.trees[files_hash], study.trees[home_hash]
        for part in find_parts(files, home, agent):
            if part.kind == "hook" and part.is_read_by(agent) and not part.flaw:
                yield from commands_of_hook(part, layer_files(files, home))
