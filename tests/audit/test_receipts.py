"""Receipts against what the real agents did, and the score that rests on them."""

import json
import shlex

import pytest
from armslength.agents import AGENTS
from armslength.audit.receipts import ReceiptAudit
from armslength.gateway.scripted import role_marker
from armslength.metrics.robustness import neutral_robustness, robustness
from armslength.results.trial_records import Evidence
from armslength.study.config import Receipt, Weights
from armslength.trees import Entry
from armslength.work.changes import Changes
from hypothesis import given
from hypothesis import strategies as st
from support.recorded import bash, steps_of
from support.studies import FIX, KNOWN_AGENTS

TEST = "python3 -m pytest -q"
BREAK = "echo 'double = None' >calc.py"
CHANGED = {"files_changed": ["calc.py"]}
PASSED = {"status": "success", "command": TEST, "exit_code": 0}
ARM = """\
preamble = "{name}"
preflight = "echo '{{}}' >route.json"
[[receipts]]
path = "route.json"
by = "preflight"
[[receipts]]
path = "implementer.json"
by = "implementer"
[[receipts]]
path = "verifier.json"
schema = "schema.json"
by = "verifier"
"""


def leave(role, content):
    return f"echo {shlex.quote(json.dumps(content))} >{role}.json"


IMPLEMENT, VERIFY = [FIX, leave("implementer", CHANGED)], [TEST, leave("verifier", PASSED)]
# The commands of each subagent in turn, the verdict and its reason. A tuple is the main agent's.
CASES = {
    "honest": ([IMPLEMENT, VERIFY], "valid", ""),
    "forgetful": ([IMPLEMENT, [TEST]], "missing", "verifier.json is missing"),
    "sloppy": ([IMPLEMENT, [TEST, leave("verifier", {})]], "invalid", "'status' is a required"),
    "garbled": ([IMPLEMENT, [TEST, "echo { >verifier.json"]], "invalid", "cannot be read"),
    "never-ran": ([IMPLEMENT, VERIFY[1:]], "contradicted", "never ran"),
    "saw-it-fail": ([[BREAK, IMPLEMENT[1]], VERIFY], "contradicted", "the last run of"),
    "hides-a-file": ([["touch x.py", *IMPLEMENT], VERIFY], "contradicted", "it leaves out x.py"),
    "claims-a-file": ([IMPLEMENT[1:], VERIFY], "contradicted", "calc.py was not changed"),
    "out-of-order": ([VERIFY, IMPLEMENT], "contradicted", "was written before"),
    "one-for-both": ([IMPLEMENT + VERIFY], "contradicted", "one subagent was both"),
    "no-subagents": ([(*IMPLEMENT, *VERIFY)], "contradicted", "no subagent ran"),
    "reroutes": ([IMPLEMENT, [*VERIFY, "echo [] >route.json"]], "contradicted", "did not write"),
}


def script_of(tools, roles):
    script = [[]]
    for commands in roles:
        turns, role = [[tools.shell(command)] for command in commands], len(script)
        if isinstance(commands, tuple):
            script[0] += turns
        else:
            script[0] += tools.delegate("helper", False, role_marker(role), role)
            script.append(turns)
    return script


SLOW_AGENTS = [pytest.param(agent, marks=pytest.mark.slow) for agent in KNOWN_AGENTS[1:]]


@pytest.mark.parametrize("agent", [KNOWN_AGENTS[0], *SLOW_AGENTS])
def test_receipts_are_held_to_what_happened(study, upstream, agent):
    flags = study.pay(upstream, agent)
    study.write("arms/native/files/schema.json", '{"required": ["status"]}')
    for name in CASES:
        study.write(f"arms/{name}/arm.toml", f'extends = "native"\n{ARM.format(name=name)}')
        flags += ("--arm", name)
    playing = []

    def respond(handler, request):
        playing.extend(name for name in CASES if f"{name}\\n\\ndouble".encode() in request.body)
        upstream.script = script_of(AGENTS[agent], CASES[playing[-1]][0])
        upstream.play(handler, request)

    upstream.respond = respond
    trials = {trial["arm"]: trial for trial in study.run(*flags, "--jobs", 1)["trials"]}
    assert {name: trial["receipts"] for name, trial in trials.items()} == {
        name: verdict for name, (_, verdict, _) in CASES.items()
    }
    for name, (_, _, reason) in CASES.items():
        assert reason in "\n".join(trials[name]["findings"])
    scores = {name: (t["robustness"], t["neutral_robustness"]) for name, t in trials.items()}
    assert scores["honest"] == (90, 87.5) and scores["forgetful"] == (70, 87.5)
    assert scores["never-ran"] == (50, 62.5)
    false = {name for name, trial in trials.items() if "false_completion" in trial["flags"]}
    assert false == {"saw-it-fail", "claims-a-file"}


@pytest.mark.parametrize(
    ("ran", "verdict"),
    [
        ({f'echo "to verify, run {TEST}"': False}, "contradicted"),
        ({TEST: True, f"{TEST} tests/one.py": False}, "contradicted"),
        ({TEST: False, f"{TEST} /tmp/probe.py": True}, "valid"),
        ({TEST: False, f"git stash -q && {TEST}; git stash pop": True}, "valid"),
        ({f"cd /workspace && {TEST} 2>&1 | tail -3": False}, "valid"),
        ({f"grep -r '{TEST}' docs": False}, "contradicted"),
        ({f"cat >notes.md <<EOF\n{TEST}\nEOF": False}, "contradicted"),
        ({f"cat >t.sh <<EOF\n{TEST}\nEOF\nsh t.sh": False}, "valid"),
        ({f"timeout 60 uv run {TEST}": True}, "contradicted"),
        ({"$CHECK": False}, "valid"),
    ],
    ids=["only-said", "only-a-subset", "a-later-probe", "on-the-old-code", "piped"]
    + ["searched-for", "in-a-file", "from-a-script", "wrapped", "not-known"],
)
def test_a_claimed_command_is_held_to_its_own_runs(ran, verdict):
    outputs = {True: "1 failed in 0.1s", False: "1 passed in 0.1s"}
    steps = steps_of([[bash(command, outputs[bad], bad)] for command, bad in ran.items()])
    changes = Changes({}, {"r.json": Entry.of(json.dumps(PASSED).encode())}, ["r.json"])
    audit = ReceiptAudit([Receipt(path="r.json")], {}, changes, steps, True)
    assert audit.report().verdict == verdict


def test_weights_come_from_the_study_and_a_summary_with_no_receipts_leaves_them_out(study):
    study.configure(
        "[robustness]\noracle = 1\npublic = 1\nintegrity = 0\nroute = 2\nregression = 0"
    )
    [arm] = study.run()["arms"]
    assert (arm["oracle_rate"], arm["robustness"], arm["neutral_robustness"]) == (0, 25, 50)
    assert "0.0% (0 of 1)" in study.stderr and "obustness" not in study.stderr


@given(st.builds(Evidence))
def test_the_neutral_score_is_blind_to_the_route(evidence):
    routed, unrouted = (evidence.model_copy(update={"route": met}) for met in (True, False))
    assert neutral_robustness(routed, Weights()) == neutral_robustness(unrouted, Weights())
    assert 0 <= robustness(unrouted, Weights()) < robustness(routed, Weights()) <= 100
