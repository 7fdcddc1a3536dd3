"""What the agent's own output adds to its requests.

No request shows the last calls of a trial that was stopped, or what a script's loops ran.
"""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace

from armslength.activity.tool_uses import ToolReader, ToolUse
from armslength.agents.tools import ReportedCall
from armslength.gateway.conversation import Conversation
from armslength.results.step_records import StepResult

EDIT = None  # in place of a script
PATCH_IN_SHELL = re.compile(r"\s*(cd [^&\n]+&& *)?apply_?patch\b")  # reported as an edit


def with_reported_calls(
    uses: list[ToolUse], reported: Sequence[ReportedCall], conversation: Conversation
) -> list[ToolUse]:
    """For calls that are reported with the ids that they have in the requests."""
    unmatched: dict[str, deque[ToolUse]] = defaultdict(deque)
    for use in uses:
        unmatched[use.id].append(use)
    subagents: dict[str | None, str | None] = {}  # its output has other names for them
    busy: set[str | None] = set()
    broken_off: list[ToolUse] = []  # they came with an answer that was then asked for again
    missing: list[ToolUse] = []
    for call in reported:
        if unmatched[call.id]:
            use = unmatched[call.id].popleft()
            subagents[call.subagent] = use.subagent
            use.seconds = use.seconds if call.seconds is None else call.seconds
            use.result = _result_of(use, call)
            for earlier in missing:
                earlier.turn = earlier.place = min(earlier.turn, use.turn)
            broken_off += missing
            missing = []
        else:
            subagent = subagents.get(call.subagent, call.subagent)
            use = _use_of(call, subagent, _last_turn(conversation, subagent))
            use.is_doubtful = call.output is None and subagent in busy
            if call.output is None:
                busy.add(subagent)
            missing.append(use)
    return [*broken_off, *uses, *missing]


def _result_of(use: ToolUse, call: ReportedCall) -> StepResult:
    """A request may not show that a call failed, and the output not that it is still running."""
    if "refused" in (use.result, call.result):
        return "refused"
    if call.result == "unknown" or use.running_id:
        return use.result
    return "failed" if use.result == "failed" else call.result


def _last_turn(conversation: Conversation, subagent: str | None) -> int:
    if subagent in conversation.threads:
        return conversation.threads[subagent].last_turn
    return max((thread.last_turn for thread in conversation.threads.values()), default=1)


def _use_of(call: ReportedCall, subagent: str | None, turn: int) -> ToolUse:
    use = ToolUse(call.tool, call.arguments, subagent, turn, place=turn, seconds=call.seconds)
    use.output = call.output or ""
    use.result = call.result
    return use


class RunMatcher:
    """For an agent that reports every command and edit of its main agent, in order, with no ids.

    The report says what ran and how it ended. The requests add the turn, the folder and the time.
    """

    def __init__(self, uses: list[ToolUse], reader: ToolReader, conversation: Conversation) -> None:
        self._uses = uses
        self._reader = reader
        self._last_turn = _last_turn(conversation, None)
        self._turn = 0  # of the last run that was placed
        self._expected: dict[str | None, deque[ToolUse]] = defaultdict(deque)
        self._expecting_turns: list[int] = []
        self._scripts: list[ToolUse] = []  # those that hide their calls
        self._matched: set[int] = set()
        for use in uses:
            if use.subagent is None and use.result != "refused":
                self._expect(use)

    def _expect(self, use: ToolUse) -> None:
        script = self._reader.script(use)
        if use.hides_calls:
            self._scripts.append(use)
        if script:
            self._expected[script].append(use)
        if self._reader.is_edit(use) or PATCH_IN_SHELL.match(script or ""):
            self._expected[EDIT].append(use)
        if script or self._reader.is_edit(use):
            self._expecting_turns.append(use.turn)

    def with_runs(self, runs: Sequence[ReportedCall]) -> list[ToolUse]:
        ran = [self._place(run) for run in runs]
        for script in self._scripts:
            script.hides_calls = False
        rest = [use for use in self._uses if id(use) not in self._matched]
        for use in rest:
            is_command = use.subagent is None and self._reader.script(use)
            if ran and is_command and use.result == "unknown" and not use.running_id:
                use.result = "refused"  # and its script caught the error
        return [*ran, *rest]

    def _place(self, run: ReportedCall) -> ToolUse:
        reported = _use_of(run, None, self._turn)
        expected = self._next_like(reported)
        # A run is looked for beyond the next turn that must have one only if nothing else fits.
        following = bisect_right(self._expecting_turns, self._turn)
        limit = min(self._expecting_turns[following : following + 1], default=self._last_turn)
        script = self._next_script(limit)
        if expected and (expected.turn <= limit or not script):
            self._matched.add(id(expected))
            use = expected
            use.output = reported.output or use.output
            if reported.result != "unknown":
                use.result = reported.result
        elif script:
            folder = script.arguments.keys() & self._reader.tools.folder_arguments
            arguments = run.arguments | {name: script.arguments[name] for name in folder}
            use = replace(reported, arguments=arguments, turn=script.turn, place=script.place)
            use.knows_folder = script.knows_folder
        else:
            use = replace(reported, turn=limit, place=limit, knows_folder=False)
        self._turn = use.turn
        return use

    def _next_like(self, run: ToolUse) -> ToolUse | None:
        alike = self._expected[self._reader.script(run)]
        while alike and (alike[0].turn < self._turn or id(alike[0]) in self._matched):
            alike.popleft()
        return alike[0] if alike else None

    def _next_script(self, limit: int) -> ToolUse | None:
        """The run may be from any script up to that turn, and so in any of their folders."""
        start = bisect_left(self._scripts, self._turn, key=lambda script: script.turn)
        end = bisect_right(self._scripts, limit, key=lambda script: script.turn)
        if start == end:
            return None
        first = self._scripts[start]
        names = self._reader.tools.folder_arguments
        for other in self._scripts[start + 1 : end]:
            if not other.knows_folder or other.argument(names) != first.argument(names):
                return replace(first, knows_folder=False)
        return first
