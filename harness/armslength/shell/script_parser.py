"""The commands that a script runs."""

import re
from functools import lru_cache

from armslength.shell.script_walk import ScriptWalk
from armslength.shell.shell_command import ShellCommand, Words

PROMPT_SIGN = re.compile(r"^[ \t]*+\$ ", re.MULTILINE)
PLACEHOLDER = re.compile(r"(?<!<)<\w[\w ./|:,-]*+(?<! )>")
PREPARATIONS = ("cd", "pushd", "source", ".")


def commands_in(script: str) -> list[ShellCommand]:
    """In the order in which they run. Text that is only quoted or searched for is no command.

    A command that depends on how another ends, as in `a && b` or an `if`, is taken to run.
    """
    walk = ScriptWalk()
    walk.run_script(script, decides=True)
    return walk.commands


def commands_in_example(text: str) -> list[ShellCommand]:
    """Of commands as documents show them: `$ pytest <file>`."""
    return commands_in(PLACEHOLDER.sub("", PROMPT_SIGN.sub("", text)))


@lru_cache(maxsize=1024)
def first_words_of(text: str) -> Words:
    """A command that a rule or a layer names, for `starts_with`. Empty if the text has none."""
    commands = commands_in_example(text)
    while commands[1:] and commands[0].words[0] in PREPARATIONS:
        del commands[0]
    return commands[0].words if commands else ()
