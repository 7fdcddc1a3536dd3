"""The tool calls in Claude Code's events, with their results and times."""

from datetime import datetime

from armslength.agents.tools import ReportedCall
from armslength.agents.transcript_entries import Event, as_object, as_text, result_text
from armslength.gateway.untrusted_json import objects
from armslength.results.step_records import StepResult


class ClaudeCalls:
    """Follows the events of one run."""

    def __init__(self) -> None:
        self.reported: list[ReportedCall] = []
        self._open: dict[str, tuple[ReportedCall, float | None]] = {}  # by id, with its start
        self._last_ends: dict[str | None, float] = {}  # by subagent

    def follow(self, event: Event) -> None:
        for block in objects(as_object(event.get("message")).get("content")):
            if block.get("type") == "tool_use":
                self._start(block, event)
            elif block.get("type") == "tool_result":
                self._end(block, event)

    def _start(self, block: Event, event: Event) -> None:
        call = ReportedCall(
            tool=as_text(block.get("name")),
            arguments=as_object(block.get("input")),
            id=as_text(block.get("id")),
            subagent=as_text(event.get("parent_tool_use_id")) or None,
        )
        if call.id not in self._open:  # or else it came again with a repeated answer
            self.reported.append(call)
            self._open[call.id] = call, _time_of(event)

    def _end(self, block: Event, event: Event) -> None:
        call, start = self._open.pop(as_text(block.get("tool_use_id")), (None, None))
        if call is None:
            return
        call.output = result_text(block.get("content"))
        call.result = _result(block, event, call.output)
        end = _time_of(event)
        if start is not None and end is not None:
            # The calls of one turn are all announced first, and most then wait for each other.
            start = max(start, self._last_ends.get(call.subagent, start))
            call.seconds = max(end - start, 0)
            self._last_ends[call.subagent] = end


def _result(block: Event, event: Event, output: str) -> StepResult:
    if not block.get("is_error"):
        return "succeeded"
    notes = objects(event.get("tool_result_meta"))
    is_denied = any(note.get("refused_by") for note in notes)
    return "refused" if is_denied or output.startswith("<tool_use_error>") else "failed"


def _time_of(event: Event) -> float | None:
    try:
        return datetime.fromisoformat(as_text(event.get("timestamp"))).timestamp()
    except (ValueError, OverflowError):
        return None
