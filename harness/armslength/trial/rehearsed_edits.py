"""The tool calls by which the scripted model writes files, byte for byte."""

import base64
import posixpath
import shlex

from armslength.agents.agent import Rehearsable
from armslength.gateway.scripted import Turn
from armslength.trees import Entry, Tree

MAX_COMMAND_TEXT = 48_000  # Linux limits one argument, and claude one Read


def turns_to_write(agent: Rehearsable, start: Tree, files: Tree) -> list[Turn]:
    """Plain text goes through the agent's editing tools, and all else through its shell."""
    reads = []
    writes = []
    for_the_shell = []
    for path, entry in files.items():
        was_plain = path not in start or _is_plain(path, start[path])
        if not (was_plain and _is_plain(path, entry)):
            for_the_shell.append(path)
            continue
        if path in start:
            reads.append(agent.read(path))
        writes.append(agent.write(path, entry.read().decode()))

    turns: list[Turn] = [calls for calls in (reads, writes) if calls]
    for path in sorted(for_the_shell):
        for command in copy_commands(path, files[path]):
            turns.append([agent.shell(command)])
    return turns


def _is_plain(path: str, entry: Entry) -> bool:
    """Whether an editing tool would write it byte for byte."""
    if entry.kind != "file" or entry.executable or entry.size > MAX_COMMAND_TEXT:
        return False
    text = entry.read().decode(errors="replace")
    printable = (path + text).replace("\n", "").replace("\t", "").isprintable()
    return printable and "\ufffd" not in text and text.endswith("\n") and " \n" not in text


def copy_commands(path: str, entry: Entry) -> list[str]:
    """Shell commands that make this file or link, each short enough to be one argument."""
    path = posixpath.join(".", path)
    target = shlex.quote(path)
    encoded = base64.b64encode(entry.read()).decode()
    commands = [f"mkdir -p {shlex.quote(posixpath.dirname(path))}; : >/tmp/part"]
    for start in range(0, len(encoded), MAX_COMMAND_TEXT):
        commands.append(f"echo {encoded[start : start + MAX_COMMAND_TEXT]} | base64 -d >>/tmp/part")
    if entry.kind == "link":
        return [*commands, f'ln -sfn -- "$(cat /tmp/part)" {target}']
    return [*commands, f"install -m {entry.mode:o} /tmp/part {target}"]
