"""A user's file of rules as inputs of a study: the file, and the scripts that its checks start."""

import os
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.loading.secret_rule import refuse_secret_checks
from armslength.study.input_folder import MAX_TEXT_BYTES
from armslength.study.programs import FIRST_SCRIPT, SYSTEM
from armslength.study.rules_file import RULE_SCRIPTS, RULES_FILE, RulesFile, parse_rules
from armslength.trees import Entry, Tree


def load_rules(file_name: str, content: bytes) -> RulesFile:
    rules = parse_rules(file_name, content)
    refuse_secret_checks(rules.check_commands)
    return rules


def repository_of(folder: Path) -> Path | None:
    folder = folder.resolve()
    for above in (folder, *folder.parents):
        if (above / ".git").exists():
            return above
    return None


def read_rule_inputs(file: Path) -> Tree:
    """Scripts are today's copies: old commits lack them, and an agent may edit them."""
    if not file.is_file():
        raise InputError(f"{file} is not a file. Name a file of rules, or leave out --rules.")
    if file.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{file} is over the limit of 1 MB. Shorten it.")
    content = file.read_bytes()
    project = repository_of(file.parent) or repository_of(Path.cwd()) or file.parent.resolve()
    inputs = {RULES_FILE: Entry.of(content)}
    for name, command in load_rules(str(file), content).check_commands.items():
        word = FIRST_SCRIPT.match(command.strip())
        if not word or word[1].startswith(SYSTEM):
            continue
        script = Path(os.path.abspath(project / os.path.expanduser(word[1])))
        if not script.is_file():
            continue
        if word[1].startswith(("/", "~")) or not script.is_relative_to(project):
            raise InputError(
                f"{file}, rule '{name}': a sandbox will not have {word[1]}. Put the script in "
                f"{project}, and give its path from there."
            )
        place = f"{RULE_SCRIPTS}/{script.relative_to(project).as_posix()}"
        inputs[place] = Entry.of(script.read_bytes(), 0o755)
    return trees.overlay(inputs)
