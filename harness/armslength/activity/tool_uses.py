"""A tool call on its way to being a step: what it was given, and what came of it."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from armslength.agents.places import any_pattern
from armslength.agents.tools import Tools
from armslength.results.step_records import StepResult

STATUS_CHARACTERS = 300  # a status stands this near to an end of the output


@dataclass
class ToolUse:
    """One call, from a request, from a script in one, or from the agent's own output."""

    tool: str
    arguments: dict[str, Any]
    subagent: str | None
    turn: int
    place: float  # the turn, unless it had to wait for a subagent's
    id: str = ""
    output: str = ""
    result: StepResult = "unknown"
    running_id: str | None = None  # by which a later call can wait for it
    seconds: float | None = None
    knows_folder: bool = True
    is_doubtful: bool = False  # it may never have started
    hides_calls: bool = False  # a script whose text does not tell all that it called

    def argument(self, names: Sequence[str]) -> object:
        """The first of these that it has. Agents name one argument differently."""
        for name in names:
            if self.arguments.get(name):
                return self.arguments[name]
        return None


class ToolReader:
    """Reads calls and their results by what is known of the tools."""

    def __init__(self, tools: Tools) -> None:
        self.tools = tools
        self._exit_code = re.compile(any_pattern(tools.exit_codes))
        self._still_running = re.compile(any_pattern(tools.still_running))
        self._duration = re.compile(any_pattern(tools.durations))
        self._failure = re.compile(any_pattern(tools.failures))
        self.refusal = re.compile(any_pattern(tools.refusals))

    def script(self, use: ToolUse) -> str | None:
        """What it gives a shell to run."""
        if use.tool not in self.tools.shells:
            return None
        command = use.argument(self.tools.command_arguments)
        if isinstance(command, list) and all(isinstance(word, str) for word in command):
            return shlex.join(command)
        return command if isinstance(command, str) else None

    def is_code(self, use: ToolUse) -> bool:
        return use.tool in self.tools.scripting and isinstance(use.arguments.get("input"), str)

    def is_edit(self, use: ToolUse) -> bool:
        return use.tool in self.tools.editing or use.tool in self.tools.patching

    def read_result(self, use: ToolUse, output: str, failed: bool | None) -> None:
        """`failed` is what the request says, if anything."""
        use.output = f"{use.output}\n{output}" if use.output else output
        if failed is not False and self.refusal.match(output):
            use.result = "refused"
            return
        use.running_id = _group(self._still_running, output)
        use.result = "unknown" if use.running_id else self._result(use, output, failed)

    def _result(self, use: ToolUse, output: str, failed: bool | None) -> StepResult:
        if failed:
            return "failed"
        if use.tool not in (*self.tools.shells, *self.tools.waiting):
            return "failed" if self._failure.match(output) else "succeeded"
        code = _group(self._exit_code, output)
        if code is not None:
            return "failed" if code.strip("0") else "succeeded"
        return "unknown" if failed is None else "succeeded"

    def share_time(self, uses: Sequence[ToolUse], seconds: float | None) -> None:
        """Among calls that took this long together. Reads and edits are taken to be quick."""
        slow = [use for use in uses if use.tool not in self.tools.reading and not self.is_edit(use)]
        slow = slow or list(uses)
        if seconds is None or any(use.tool in self.tools.delegating for use in uses):
            return  # that time is a subagent's
        if len(slow) == 1:
            slow[0].seconds = seconds
            return
        printed = [float(_group(self._duration, use.output) or "nan") for use in slow]
        total = sum(printed)
        if total > 0:  # they may have run side by side
            for use, own in zip(slow, printed, strict=True):
                use.seconds = own * min(seconds / total, 1)

    def join_waits(self, uses: Sequence[ToolUse]) -> None:
        """A call that was still running gets the output, the end and the time of each wait."""
        running: dict[tuple[str | None, str], ToolUse] = {}
        for use in uses:
            if use.tool not in self.tools.waiting:
                if use.running_id:
                    running[use.subagent, use.running_id] = use
                continue
            awaited = running.get((use.subagent, str(use.argument(self.tools.running_arguments))))
            if not awaited or use.result == "refused" or not use.output:
                continue
            self.read_result(awaited, use.output, None)
            if awaited.seconds is not None and use.seconds is not None:
                awaited.seconds += use.seconds
            use.output, use.seconds = "", None


def _group(pattern: re.Pattern[str], output: str) -> str | None:
    found = pattern.search(output[:STATUS_CHARACTERS]) or pattern.search(
        f"\0{output[-STATUS_CHARACTERS:]}"  # so that what must stand at the start does not match
    )
    return "".join(found.groups(default="")) if found else None
