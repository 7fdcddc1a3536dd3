"""What a shell remembers from one command to the next."""

import re
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from armslength.shell.arguments import Words, split_arguments
from armslength.shell.touched_files import path_from

FAILING_EXIT = re.compile(r"exit [1-9]\d?")


@dataclass
class ShellState:
    """What a subshell has a copy of."""

    folder: str | None = ""
    pushed_folders: tuple[str | None, ...] = ()
    previous_folder: str | None = None
    variables: dict[str, str] = field(default_factory=dict)
    functions: dict[str, Node] = field(default_factory=dict)
    exits_on_error: bool = False
    pipefail: bool = False
    has_exited: bool = False
    may_have_succeeded: bool = False  # by an `exit 0` in a branch
    needs: tuple[int, ...] = ()  # the places of the commands that must succeed for it to go on

    def copy(self) -> "ShellState":
        return replace(self, variables=dict(self.variables), functions=dict(self.functions))

    def run_builtin(self, words: Words) -> None:
        if words[0] in ("cd", "pushd", "popd"):
            self._change_folder(words[0], split_arguments("cd", words[1:]).operands)
        elif words[0] == "set":
            self._set_options(words[1:])
        elif words[0] in ("exit", "return") or (words[0] == "exec" and words[1:]):
            self.has_exited = True
            self.may_have_succeeded |= not FAILING_EXIT.fullmatch(" ".join(words))

    def _change_folder(self, builtin: str, operands: Words) -> None:
        target = path_from(self.folder, operands[0]) if operands else None
        if operands == ("-",):
            target = self.previous_folder
        if builtin == "pushd":
            self.pushed_folders += (self.folder,)
        elif builtin == "popd" and self.pushed_folders:
            target = self.pushed_folders[-1]
            self.pushed_folders = self.pushed_folders[:-1]
        self.previous_folder, self.folder = self.folder, target

    def _set_options(self, words: Words) -> None:
        turns_on = False
        for word in words:
            if word.startswith(("-", "+")):
                turns_on = word.startswith("-")
            if word == "errexit" or re.match(r"[-+]\w*e", word):
                self.exits_on_error = turns_on
            elif word == "pipefail":
                self.pipefail = turns_on
