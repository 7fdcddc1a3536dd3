"""What OpenCode prints, with the lines that reporter.js adds."""

from collections.abc import Iterable, Iterator

from armslength.agents.tools import ReportedCall
from armslength.agents.transcript_entries import (
    Event,
    TranscriptEntry,
    arguments_text,
    as_object,
    as_text,
)
from armslength.gateway.wire.model_provider import count_or_zero
from armslength.results.step_records import StepResult
from armslength.results.usage import Tokens

CALL_EVENTS = ("tool_start", "tool_use")  # the second is printed when the call ends
TEXT_TITLES = {"text": "Said", "reasoning": "Thought"}


def reported_calls(events: Iterable[Event]) -> list[ReportedCall]:
    calls: dict[str, ReportedCall] = {}
    for event in events:
        if event.get("type") not in CALL_EVENTS:
            continue
        key = _key(event)
        if key not in calls or calls[key].output is None:
            calls[key] = _call(event)
    return list(calls.values())


def own_tokens(events: Iterable[Event]) -> Tokens | None:
    """It reports each answer's, with the reasoning apart from the output."""
    total = None
    for event in events:
        if event.get("type") != "step_finish":
            continue
        counts = as_object(as_object(event.get("part")).get("tokens"))
        cache = as_object(counts.get("cache"))
        total = (total or Tokens()) + Tokens(
            input=count_or_zero(counts, "input"),
            cache_read=count_or_zero(cache, "read"),
            cache_write=count_or_zero(cache, "write"),
            output=count_or_zero(counts, "output") + count_or_zero(counts, "reasoning"),
        )
    return total


def entries_in(event: Event, calls: dict[str, TranscriptEntry]) -> Iterator[TranscriptEntry]:
    kind = as_text(event.get("type"))
    by_subagent = bool(event.get("subagent"))
    text = as_text(as_object(event.get("part")).get("text"))
    if kind in TEXT_TITLES and text.strip():
        yield TranscriptEntry("said", TEXT_TITLES[kind], text, by_subagent=by_subagent)
    elif kind == "error":
        error = as_object(event.get("error"))
        message = as_object(error.get("data")).get("message") or error
        yield TranscriptEntry("said", "Error", as_text(message), failed=True)
    elif kind in CALL_EVENTS:
        call = _call(event)
        key = _key(event)
        if key not in calls:
            arguments = arguments_text(call.arguments)
            calls[key] = TranscriptEntry("ran", call.tool, arguments, by_subagent=by_subagent)
            yield calls[key]
        if call.output is not None:
            calls[key].output = call.output
            calls[key].failed = call.result != "succeeded"


def _key(event: Event) -> str:
    """Its own id for the call, since some servers give every call the same one."""
    return as_text(as_object(event.get("part")).get("id"))


def _call(event: Event) -> ReportedCall:
    part = as_object(event.get("part"))
    state = as_object(part.get("state"))
    call = ReportedCall(
        tool=as_text(part.get("tool")),
        arguments=as_object(state.get("input")),
        id=as_text(part.get("callID")),
        subagent=as_text(event.get("subagent")) or None,
    )
    if event.get("type") == "tool_use":
        call.output = as_text(state.get("output") or state.get("error"))
        call.result = _result(call.tool, state)
        call.seconds = _seconds(as_object(state.get("time")))
    return call


def _result(tool: str, state: Event) -> StepResult:
    if tool == "invalid":  # it stands for a call that could not be read
        return "refused"
    if state.get("status") == "error":
        return "failed"
    # The model is not told a command's exit status. One that was stopped has none.
    exit_code = as_object(state.get("metadata")).get("exit", 0)
    return "succeeded" if exit_code == 0 else "failed"


def _seconds(times: Event) -> float | None:
    start = times.get("start")
    end = times.get("end")
    if isinstance(start, int) and isinstance(end, int) and 0 <= end - start < 10**12:
        return (end - start) / 1000
    return None
