"""Whether a layer's hooks and MCP servers worked, and what they added to the requests."""

import re
from collections.abc import Iterable, Sequence

from armslength.agents.agent import HookRun
from armslength.gateway.untrusted_json import json_object, strings
from armslength.sandbox.execution import NOT_RUNNABLE
from armslength.text_search import Haystack, lines_of

# What shells and interpreters print. A script often goes on after it, and ends with status 0.
MISSING_PROGRAM = re.compile(
    r": command not found|: \d+: \S+: not found|^env: .*No such file|: bad interpreter"
    r"|: can't open file '|^\S*sh: .*\.sh: No such file"
)
MISSING_LIBRARY = re.compile(r"No module named |Cannot find (module|package) |cannot load such")
MAX_QUOTED = 200


def quote(output: str) -> str:
    """Output from a sandbox, fit to show in one line."""
    printable = "".join(filter(str.isprintable, " ".join(output.split())))
    return printable[:MAX_QUOTED]


def hook_failure(run: HookRun, is_first: bool) -> str | None:
    """What shows that it could not do its work. `is_first` is before the agent did anything.

    Later hooks run the agent's code, so that their errors may be the very ones they are there for.
    """
    lines = lines_of(run.stderr)
    for line in lines:
        if MISSING_PROGRAM.search(line) or (is_first and MISSING_LIBRARY.search(line)):
            return quote(line)
    return describe_exit(run) if run.exit_code in NOT_RUNNABLE else None


def describe_exit(run: HookRun) -> str:
    return quote(": ".join([f"exit status {run.exit_code}", *lines_of(run.stderr)[-1:]]))


def hook_context(runs: Sequence[HookRun], given: Haystack) -> str:
    """As much of these hooks' output as is in the requests."""
    sent = {}
    for run in runs:
        reply = json_object(run.stdout.encode(errors="replace"))
        for text in _contexts(reply) if reply else [run.stdout.strip()]:
            sent[text] = text[: round(given.share_of(text) * len(text))]
    return "".join(sent.values())


def _contexts(reply: dict[str, object]) -> list[str]:
    output = reply.get("hookSpecificOutput")
    return list(strings(output.get("additionalContext"))) if isinstance(output, dict) else []


def server_text(server: str, given: Iterable[str], layer: Haystack) -> str:
    """The names of a server's tools, and the instructions that claude passes on from it.

    The layer's own text may name the tools too, which shows nothing about the server.
    """
    name = re.sub(r"[^A-Za-z0-9]", ".", server)
    tools = re.compile(rf"mcp__{name}(?:__[\w-]*|(?![\w-]))")
    instructions = re.compile(
        rf"^# MCP Server Instructions$.*?^(## {re.escape(server)}\n.*?)"
        r"(?=^## |^The following skills|^Today's date|</system-reminder>|\Z)",
        re.MULTILINE | re.DOTALL,
    )
    found = []
    for text in given:
        found += instructions.findall(text)
        for line in text.splitlines() if "mcp__" in text else ():
            unlisted = line.partition(": ")[2] if line.startswith("- ") else ""
            is_the_layers = line in layer or (unlisted and unlisted in layer)
            if tools.fullmatch(line) or not is_the_layers:
                found += tools.findall(line)
    return "\n".join(dict.fromkeys(found))
