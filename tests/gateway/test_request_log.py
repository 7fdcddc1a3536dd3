"""Stored requests grow with the work, and read back as they were sent."""

import json
import tempfile
from pathlib import Path

import pytest
from armslength.errors import Abort
from armslength.gateway.request_log import REQUESTS, RequestLog, read_requests
from hypothesis import given
from hypothesis import strategies as st

LONG = "a long text " * 30
texts = st.sampled_from(["", "short", LONG, f"{LONG}and more", "\ud800", "é\u2028"])
values = st.recursive(
    texts | st.sampled_from([None, 0, 1, True, 1.0]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=12,
)
bodies = st.dictionaries(st.sampled_from(["messages", "system", "tools"]), values)


def store(folder, sent):
    log = RequestLog()
    lines = [log.line(f"r{n}", {}, json.loads(json.dumps(body))) for n, body in enumerate(sent)]
    (folder / REQUESTS).write_text("\n".join(lines) + "\n", "utf-8")
    return folder / REQUESTS


def conversation(name, turns):
    messages = [{"role": "user", "content": f"{name} {turn} {LONG}"} for turn in range(turns)]
    for length in range(1, turns + 1):
        marked = messages[length - 1] | {"cache_control": {"type": "ephemeral"}}
        yield {"system": LONG * 20, "messages": [*messages[: length - 1], marked]}


@given(st.lists(bodies, max_size=6))
def test_requests_read_back_as_they_were_sent(sent):
    with tempfile.TemporaryDirectory() as name:
        store(Path(name), sent)
        read = [request["body"] for request in read_requests(Path(name))]
    assert json.dumps(read) == json.dumps(sent)


def test_conversations_that_run_side_by_side_grow_in_proportion_to_their_turns(tmp_path):
    sizes = []
    for turns in (50, 200):
        rounds = zip(*(conversation(name, turns) for name in "abc"), strict=True)
        sent = [body for each in rounds for body in each]
        sizes.append(store(tmp_path, sent).stat().st_size)
        assert [request["body"] for request in read_requests(tmp_path)] == sent
    assert sizes[1] < 4.2 * sizes[0]


def test_a_request_whose_base_is_lost_is_named_as_damage(tmp_path):
    path = store(tmp_path, conversation("a", 3))
    path.write_text(path.read_text().partition("\n")[2])
    with pytest.raises(Abort, match="is damaged"):
        list(read_requests(tmp_path))
