"""Whether a layer's hooks and MCP servers worked, and what they added to the requests."""

import re
from collections.abc import Iterable, Sequence

from armslength.agents.agent import HookRun
from armslength.agents.layer_reader import LayerReader
from armslength.gateway.untrusted_json import json_object, strings
from armslength.layers.part import Part
from armslength.sandbox.execution import NOT_RUNNABLE
from armslength.text_search import Haystack, lines_of

# What shells and interpreters print. A script often goes on after it, and ends with status 0.
MISSING_PROGRAM = re.compile(
    r": command not found|: \d+: \S+: not found|^env: .*No such file|: bad interpreter"
    r"|: can't open file '|^\S*sh: .*\.sh: No such file"
)
MISSING_LIBRARY = re.compile(r"No module named |Cannot find (module|package) |cannot load such")
REMOTE_URL = re.compile(r"\w+://(?!localhost|127\.)([\w.-]+\.[a-z]+)(?:[:/?]|$)")
MAX_QUOTED = 200


def quote(output: str) -> str:
    """Output from a sandbox, fit to show in one line."""
    printable = "".join(filter(str.isprintable, " ".join(output.split())))
    return printable[:MAX_QUOTED]


def hook_failure(run: HookRun, is_first: bool) -> str | None:
    """What shows that it could not do its work. `is_first` is before the agent did anything.

    Later hooks run the agent's code, so that their errors may be the very ones they are there for.
    """
    for line in lines_of(run.stderr):
        if MISSING_PROGRAM.search(line) or (is_first and MISSING_LIBRARY.search(line)):
            return quote(line)
    return describe_exit(run) if run.exit_code in NOT_RUNNABLE else None


def describe_exit(run: HookRun) -> str:
    last_line = lines_of(run.stderr)[-1:]
    return quote(": ".join([f"exit status {run.exit_code}", *last_line]))


def hook_context(runs: Sequence[HookRun], given: Haystack) -> str:
    """As much of these hooks' output as is in the requests."""
    sent = {}
    for run in runs:
        for text in added_context(run):
            sent[text] = text[: round(given.share_of(text) * len(text))]
    return "".join(sent.values())


def added_context(run: HookRun) -> list[str]:
    """A hook prints plain text, or JSON that holds it."""
    reply = json_object(run.stdout.encode(errors="replace"))
    if not reply and run.stdout.strip() != "{}":
        return [run.stdout.strip()]
    output = reply.get("hookSpecificOutput")
    if not isinstance(output, dict):
        return []
    return list(strings(output.get("additionalContext")))


def remote_host(server: Part) -> str:
    """Empty unless it is an MCP server on another machine."""
    url = server.setting.get("url") if isinstance(server.setting, dict) else None
    found = REMOTE_URL.match(str(url))
    return found[1] if found else ""


def server_text(server: str, given: Iterable[str], layer: Haystack, reader: LayerReader) -> str:
    """The names of a server's tools, and the instructions that the agent passes on from it."""
    name = re.sub(r"[^A-Za-z0-9]", ".", server)
    tool = re.compile(reader.server_tool(name))
    found = []
    for text in given:
        found += reader.server_instructions(server, text)
        if not tool.search(text):
            continue
        for line in text.splitlines():
            names = tool.findall(line)
            # The layer's own text may name the tools too, which shows nothing about the server.
            if names and (tool.fullmatch(line) or not _is_from_layer(line, layer)):
                found += names
    return "\n".join(dict.fromkeys(found))


def _is_from_layer(line: str, layer: Haystack) -> bool:
    if line in layer:
        return True
    description = line.partition(": ")[2]  # if it is an entry in the list of skills
    return line.startswith("- ") and bool(description) and description in layer
