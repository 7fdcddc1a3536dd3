"""The commands in a script, by bash's grammar."""

import tree_sitter_bash
from tree_sitter import Language, Parser

from armslength.shell.shell_command import ShellCommand

BASH = Language(tree_sitter_bash.language())


def commands_in(script: str) -> list[ShellCommand]:
    """In the order in which they run. Text that is only quoted or searched for is no command."""
    commands = []
    pending = [Parser(BASH).parse(script.encode(errors="replace")).root_node]
    while pending:
        node = pending.pop()
        if node.type == "command":
            words = [node.child_by_field_name("name"), *node.children_by_field_name("argument")]
            texts = [word.text.decode(errors="replace") for word in words if word and word.text]
            commands.append(ShellCommand(tuple(texts)))
        pending += reversed(node.children)
    return commands
