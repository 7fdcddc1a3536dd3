"""An agent's output, read as entries."""

import json

import pytest
from armslength.agents import AGENTS
from armslength.report.excerpts import Ends
from armslength.report.transcript import read_transcript


def entries_of(agent, *events):
    entries = AGENTS[agent].transcript_entries(json.dumps(event).encode() for event in events)
    return [(entry.title, entry.text, entry.output, entry.failed) for entry in entries]


def test_calls_are_joined_with_their_results():
    calls = [{"type": "tool_use", "id": n, "name": "Bash", "input": {"command": n}} for n in "abc"]
    results = [
        {"type": "tool_result", "tool_use_id": "b", "content": "no", "is_error": True},
        {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "yes"}]},
    ]
    expected = [("Bash", "a", "yes", False), ("Bash", "b", "no", True), ("Bash", "c", None, False)]
    assert (
        entries_of("claude", *({"message": {"content": c}} for c in (calls, results))) == expected
    )
    started = {"id": "1", "type": "command_execution", "command": "ls", "status": "in_progress"}
    ended = started | {"status": "failed", "exit_code": 2, "aggregated_output": "no"}
    said = {"id": "2", "type": "agent_message", "text": "Done."}
    expected = [("Shell, exit 2", "ls", "no", True), ("Said", "Done.", None, False)]
    assert entries_of("codex", *({"item": item} for item in (started, ended, said))) == expected


@pytest.mark.parametrize("odd", [None, 1, "x", [], [1, {"type": []}], {"type": {}, "content": 1}])
def test_events_of_any_shape_give_text(odd):
    keys = ("id", "name", "input", "content", "text", "command", "changes", "result", "status")
    kinds = ("tool_use", "tool_result", "text", "command_execution", "file_change", odd)
    items = [dict.fromkeys(keys, odd) | {"type": kind} for kind in kinds]
    events = [{"type": odd, "item": each, "message": {"content": [each]}} for each in items]
    part = dict.fromkeys((*keys, "tool", "state"), odd)
    events += [{"type": kind, "part": part, "error": odd} for kind in ("text", "tool_use", "error")]
    for agent in AGENTS:
        entries = entries_of(agent, *events, {"message": odd, "item": odd}, odd)
        assert {type(text) for entry in entries for text in entry[:2]} == {str}


def test_a_call_is_joined_with_its_result_across_a_cut():
    call = {"message": {"content": [{"type": "tool_use", "id": "a", "name": "Bash"}]}}
    result = {"message": {"content": [{"type": "tool_result", "tool_use_id": "a", "content": "y"}]}}
    head = f"{json.dumps(call)}\n123".encode()
    tail = f"45\n{json.dumps(result)}\nBye".encode()
    entries = read_transcript(Ends(head, 1000, tail), "claude")
    assert [(entry.title, entry.text, entry.output) for entry in entries] == [
        ("Bash", "", "y"),
        ("Cut here: 1,005 bytes.", "", None),
        ("Printed", "Bye", None),
    ]
