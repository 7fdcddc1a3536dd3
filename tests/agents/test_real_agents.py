"""The real claude and codex. Only the model is scripted."""

import json
import tarfile

import jsonschema
import pytest
from armslength.agents import AGENTS
from support.studies import FIX, ROOT, armslength
from support.upstream import KEY

pytestmark = pytest.mark.parametrize("agent", ["claude", "codex"])
ARMS = ["native", "baseline-routing", "delegated-receipts", "protocol"]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def paid(study, upstream, agent):
    return study.pay(upstream, agent)


def test_the_bundled_arms_are_rehearsed(agent, sandbox_kind, tmp_path):
    flags = ["--task", "slug-accents", "--agent", agent, "--sandbox", sandbox_kind, "--json"]
    done = armslength("run", *flags, cwd=tmp_path)
    results = json.loads(done.stdout)
    jsonschema.validate(results, json.loads((ROOT / "schemas/results.schema.json").read_text()))
    assert results["rehearsal"] and "REHEARSAL" in done.stderr
    assert [arm["arm"] for arm in results["arms"]] == ARMS
    verdicts = {(t["status"], t["public_pass"], t["oracle_pass"]) for t in results["trials"]}
    assert verdicts == {("graded", True, True)}
    audits = {t["arm"]: (t["delivery"], t["receipts"], t["flags"]) for t in results["trials"]}
    assert audits == {"native": ("delivered", "none_required", [])} | {
        arm: ("delivered", "valid", []) for arm in ARMS[1:]
    }

    folders = tmp_path / "results" / results["run"] / "trials/slug-accents"
    receipts = {}
    for arm in ARMS:
        folder = folders / arm / "1/attempt-1"
        transcript, requests = lines(folder / "transcript.jsonl"), lines(folder / "requests.jsonl")
        assert '"is_error": true' not in json.dumps(transcript)
        assert " passed in " in json.dumps(requests[1:]), "the agent ran the tests"
        assert ("Route card:" in json.dumps(requests[0])) == (arm != "native")
        for name in ARMS[1:3]:
            assert name not in json.dumps(requests), "an agent must not learn its arm"
        with tarfile.open(folder / "changes.tar") as changes:
            found = [n for n in changes.getnames() if n.startswith(".workflow/receipts/")]
        receipts[arm] = len(found)
    assert receipts == {"native": 0, "baseline-routing": 1, "delegated-receipts": 5, "protocol": 3}
    delegated = lines(folders / "delegated-receipts/1/attempt-1/requests.jsonl")
    header = "x-claude-code-agent-id" if agent == "claude" else "x-openai-subagent"
    assert sum(header in request["headers"] for request in delegated) >= 8


def test_a_paid_run_reaches_the_upstream_with_a_key_that_the_agent_never_sees(
    agent, sandboxed_study, upstream, paid
):
    snoop = "env >seen.txt; cat /proc/*/environ /proc/*/cmdline >>seen.txt"
    upstream.script = [[[AGENTS[agent].shell(f"{FIX}{snoop}")]]]
    results = sandboxed_study.run(*paid)
    assert (results["rehearsal"], results["trials"][0]["oracle_pass"]) == (False, True)
    assert len(upstream.requests) == 2
    assert "Trials to pay for: 1" in sandboxed_study.stderr
    stored = sandboxed_study.stored_bytes()
    assert b"_API_KEY=sk-" in stored
    assert KEY.encode() not in stored and KEY not in sandboxed_study.stderr


def test_a_refused_key_stops_the_run_and_scores_nothing(study, upstream, paid):
    study.env |= {"ANTHROPIC_API_KEY": "wrong-key-123", "OPENAI_API_KEY": "wrong-key-123"}
    results = study.run(*paid, "--repeat", 4, "--jobs", 1, status=3)
    [trial] = results["trials"]
    assert (trial["status"], trial["oracle_pass"], trial["score"]) == ("error", None, None)
    assert results["arms"][0]["oracle_rate"] is None
    assert "401" in results["stopped"]
    assert b"wrong-key-123" not in study.stored_bytes()


def test_one_cut_stream_costs_nothing(agent, study, upstream, paid):
    upstream.script = [[[AGENTS[agent].shell(FIX)]]]

    def respond(handler, request):
        answer, first = upstream.answer(request), len(upstream.requests) == 1
        handler.stream([answer[: len(answer) // 2] if first else answer], whole=not first)

    upstream.respond = respond
    assert study.trial(*paid)["oracle_pass"] is True


def test_an_agent_that_cannot_start_is_no_failure(agent, study):
    study.configure(agent=f'[agent]\nkind = "{agent}"\nargs = ["--no-such-flag"]')
    trial = study.trial(status=3)
    assert trial["status"] == "error" and "--no-such-flag" in trial["reason"]


def test_a_rehearsal_applies_any_fix_exactly(agent, study):
    study.configure(agent=f'[agent]\nkind = "{agent}"')
    added = {"data.bin": bytes(range(256)) * 300, "dos.txt": b"a\r\nb", "new/it's.py": b"x = 1\n"}
    for name, content in added.items():
        study.write(f"oracles/double/solution/{name}", content)
    assert study.trial()["oracle_pass"] is True
    with tarfile.open(study.folder() / "changes.tar") as changes:
        assert {name: changes.extractfile(name).read() for name in added} == added
