"""What each tool call ran, read and edited, with paths from the project's root."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import replace

from armslength.activity.step import Step
from armslength.activity.tool_uses import ToolReader, ToolUse
from armslength.agents.transcript_entries import arguments_text
from armslength.gateway.untrusted_json import strings
from armslength.shell.arguments import SHELLS
from armslength.shell.patch_paths import paths_in_patch
from armslength.shell.script_walk import ScriptWalk
from armslength.shell.shell_command import ShellCommand

LONGEST_PATH = 4096  # Linux opens no longer one, and patterns would be slow to match it
SHELL_REJECTED = re.compile(r"syntax error|unexpected EOF|parse error near")  # bash's and zsh's


class StepBuilder:
    """Makes one attempt's steps in order, since a shell may stay in the folder that it went to."""

    def __init__(self, reader: ToolReader, root: str, knows_all_tools: bool) -> None:
        self._reader = reader
        self._tools = tools = reader.tools
        self._root = posixpath.normpath(root)
        self._folder = ""  # the main agent's, in which a subagent's calls start too
        self._has_open_shell = False
        self._knows_all_tools = knows_all_tools
        self._inert_tools = {*tools.others, *tools.waiting, *tools.delegating}

    def step(self, number: int, use: ToolUse) -> Step:
        script = self._reader.script(use)
        read, edited = self._files_of(use)
        step = Step(
            number=number,
            turn=use.turn,
            tool=use.tool,
            text=script or "\n".join([*read, *edited]) or self._other_text(use),
            result=use.result,
            output=use.output,
            seconds=self._seconds(use),
            subagent=use.subagent,
            is_unclear=use.hides_calls or use.is_doubtful,
        )
        if use.result == "refused" or use.is_doubtful:
            return step
        if script is not None:
            walk = self._run(script, use)
            if not walk.is_whole and not SHELL_REJECTED.search(use.output):
                step = replace(step, is_unclear=True)
            return step.with_commands(self._commands(walk, use.knows_folder))
        typed = use.argument(self._tools.typing_arguments)
        if self._has_open_shell and use.tool in self._tools.waiting and isinstance(typed, str):
            commands = self._commands(_walk(typed, ""), knows_folder=False)
            return replace(step, result="unknown").with_commands(commands)
        if read or edited:
            return step if use.result == "failed" else replace(step, read=read, edited=edited)
        is_understood = use.tool in self._inert_tools or self._reader.is_code(use)
        return step if is_understood or self._knows_all_tools else replace(step, is_unclear=True)

    def _other_text(self, use: ToolUse) -> str:
        if self._reader.is_code(use):
            return str(use.arguments["input"])
        return arguments_text(use.arguments)

    def _seconds(self, use: ToolUse) -> float | None:
        if use.seconds is None or use.tool in self._tools.delegating:  # that is a subagent's time
            return None
        return round(use.seconds, 3)

    def _files_of(self, use: ToolUse) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Those that it is to read, and those that it is to edit."""
        tools = self._tools
        if use.tool in tools.patching:
            patch = use.argument(tools.patch_arguments)
            return (), self._paths(paths_in_patch(patch) if isinstance(patch, str) else ())
        if use.tool not in (*tools.reading, *tools.editing):
            return (), ()
        given = strings(use.argument(tools.path_arguments))
        paths = self._paths(posixpath.join(self._folder, path) for path in given)
        only_views = use.argument(tools.command_arguments) in tools.viewing_commands
        return (paths, ()) if use.tool in tools.reading or only_views else ((), paths)

    def _run(self, script: str, use: ToolUse) -> ScriptWalk:
        given = use.argument(self._tools.folder_arguments)
        folder = self._path(given) if isinstance(given, str) else self._folder
        walk = _walk(script, folder)
        is_lasting = use.tool in self._tools.lasting_shells and use.subagent is None
        if is_lasting and use.result == "succeeded" and not walk.has_exited:
            # It is put back at the root if it leaves the project. Where a script works the folder
            # out, that is nearly always the root too.
            last = self._path(walk.folder or "")
            self._folder = "" if last.startswith("/") else last
        if walk.commands and walk.commands[-1].program in SHELLS:
            self._has_open_shell |= all(word[:1] == "-" for word in walk.commands[-1].forms[-1][1:])
        return walk

    def _commands(self, walk: ScriptWalk, knows_folder: bool) -> tuple[ShellCommand, ...]:
        """If the folder is not known, paths are taken from the root, so that no edit is lost."""
        commands = tuple(map(self._from_root, walk.commands))
        return commands if knows_folder else tuple(replace(each, folder=None) for each in commands)

    def _from_root(self, command: ShellCommand) -> ShellCommand:
        paths = (command.folder or "", *command.read, *command.written)
        if not any(path.startswith(("/", "..")) or len(path) > LONGEST_PATH for path in paths):
            return command
        folder = None
        if command.folder is not None and len(command.folder) <= LONGEST_PATH:
            folder = self._path(command.folder)
        return replace(
            command,
            folder=folder,
            read=self._paths(command.read),
            written=self._paths(command.written),
        )

    def _paths(self, paths: Iterable[str]) -> tuple[str, ...]:
        possible = [self._path(path) for path in paths if len(path) <= LONGEST_PATH]
        return tuple(filter(None, dict.fromkeys(possible)))

    def _path(self, path: str) -> str:
        """Empty for the root itself, and absolute outside it."""
        absolute = posixpath.normpath(posixpath.join(self._root, path))
        if absolute == self._root:
            return ""
        return absolute.removeprefix(posixpath.join(self._root, ""))


def _walk(script: str, folder: str) -> ScriptWalk:
    walk = ScriptWalk(folder)
    walk.run_script(script, decides=True)
    return walk
