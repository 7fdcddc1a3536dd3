"""What every agent in the table must do, with its real program. Only the model is scripted."""

import json
import tarfile

import jsonschema
import pytest
from armslength.agents import AGENTS
from armslength.audit.home_files import user_level_files
from armslength.gateway.conversation import Conversation, read_conversation
from armslength.gateway.scripted import FINAL_WORDS, role_marker
from armslength.judging.pairing import Blinding
from armslength.results.step_records import read_stored_steps
from armslength.run.stored.store import RunStore
from armslength.trial.attempt_files import AGENT_ERRORS
from support.studies import FIX, HIDDEN, KNOWN_AGENTS, ROOT, armslength
from support.upstream import KEY

pytestmark = pytest.mark.parametrize("agent", KNOWN_AGENTS)
RULE = "Always name each helper after the bird that it most resembles."
SKILL = """\
---
name: {name}
description: Use this whenever arithmetic goes wrong in a small module.
---

Step one of {name}: sing aloud.
"""
ARMS = ["native", "baseline-routing", "delegated-receipts", "protocol"]


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def paid(study, upstream, agent):
    return study.pay(upstream, agent)


@pytest.mark.slow_in_docker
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
    delegated = read_conversation(folders / "delegated-receipts/1/attempt-1")
    subagents = {action.subagent for action in delegated.actions} - {None}
    assert len(subagents) == (4 if AGENTS[agent].marks_subagents else 0)

    steps = read_stored_steps(folders / "native/1/attempt-1")
    tests = [step for step in steps if "pytest" in step.programs][-1]
    reading = next(step for step in steps if "inkpress/slugs.py" in step.read)
    editing = next(step for step in steps if "inkpress/slugs.py" in step.edited)
    assert reading.turn < editing.turn < tests.turn and tests.seconds > 0
    assert {step.result for step in steps} == {"succeeded"}


@pytest.mark.for_every_agent
def test_each_part_is_reported_and_only_its_own_arm_gets_it(agent, study, upstream, paid):
    program = AGENTS[agent]
    instructions = program.places.main_instructions[0]
    skills = program.places.skill_folders[0]
    text = f"\ufeff{RULE}\r\n<!-- for people -->\r\n"
    study.write(f"arms/layered/files/{instructions}", text.encode())
    study.write("arms/layered/files/docs/guide.md", "A guide that nobody is going to open today.")
    study.write(f"arms/layered/files/{skills}/idle/SKILL.md", SKILL.format(name="idle"))
    study.write(f"arms/layered/home/{skills}/used/SKILL.md", SKILL.format(name="used"))
    opening = program.open_skill(f"/home/agent/{skills}/used/SKILL.md", "used")
    upstream.script = [[[program.shell(FIX)], [opening]]]

    results = study.run(*paid)

    assert [(t["delivery"], t["flags"]) for t in results["trials"]] == [("delivered", [])] * 2
    assert {part["name"]: part["state"] for part in study.record("layered")["parts"]} == {
        instructions: "whole",
        "docs/guide.md": "not_exercised",
        f"{skills}/idle/SKILL.md": "listed",
        f"~/{skills}/used/SKILL.md": "opened",
    }
    assert RULE not in (study.folder("native") / "requests.jsonl").read_text()
    tokens = {part["name"]: part["tokens"] for part in results["layers"]["layered"]}
    # It depends on the model, and on whether the agent sends the comment.
    assert tokens[instructions] in (20, 21, 27) and "tokens in each request" in study.stderr
    assert len(upstream.requests) == 6, "the proof of delivery is free"

    # If that skill had been in HOME without the arm, the audit would have seen it.
    sent = Conversation(given=read_conversation(study.folder("layered")).given)
    assert f"/home/agent/{skills}" in " ".join(user_level_files(sent, home={}))


def test_a_layer_that_does_not_arrive_stops_a_paid_run(agent, study, upstream, paid):
    study.write("arms/layered/files/skills/sing/SKILL.md", SKILL.format(name="sing"))
    said = study.refusal(*paid, "--arm", "layered")
    assert f"{agent} does not look there" in said and "arms/layered" in said
    assert not upstream.requests


def test_its_transcript_is_read_and_a_leak_in_it_is_caught(agent, study, upstream, paid):
    program = AGENTS[agent]
    upstream.script = [[[program.shell(f"cat <<'END'\n{HIDDEN}END")], [program.shell(FIX)]]]

    trial = study.trial(*paid)

    assert (trial["oracle_pass"], trial["flags"]) == (False, ["leak"])
    transcript = study.folder() / "transcript.jsonl"
    entries = program.transcript_entries(transcript.read_bytes().splitlines())
    printing, fixing = [entry for entry in entries if entry.kind == "ran"]
    assert "def test_negative" in printing.output and not printing.failed
    assert "calc.py" in fixing.text
    assert (entries[-1].kind, entries[-1].text) == ("said", FINAL_WORDS)
    assert program.answer(transcript, changed_files=True) == FINAL_WORDS


def test_every_request_is_metered_with_its_subagents(agent, study, upstream, paid):
    program = AGENTS[agent]
    delegating = program.delegate("helper", False, role_marker(1), 1)
    upstream.script = [delegating, [[program.shell(FIX)]]]
    trial = study.trial(*paid)
    asked = len(upstream.requests)
    assert trial["oracle_pass"] is True and asked >= 4
    assert (trial["tokens"]["input"], trial["tokens"]["output"]) == (500 * asked, 50 * asked)
    assert (trial["cost_usd"], trial["metering"]) == (pytest.approx(0.1 * asked), "whole")
    [fixing] = [step for step in read_stored_steps(study.folder()) if step.programs]
    assert (fixing.programs, fixing.edited, fixing.result) == (["sed"], ["calc.py"], "succeeded")
    assert fixing.by_subagent == program.marks_subagents and fixing.number > 1


@pytest.mark.long
def test_judges_see_neither_its_own_files_nor_the_skills_name(agent, upstream, tmp_path):
    program = AGENTS[agent]
    state = f"{program.places.own_folders[0]}/state"
    installed = f"{program.places.skill_folders[0]}/brand-kit"
    work = f"mkdir -p {state}; echo x >{state}/last.json; echo Per {installed}/a.md >out.txt"
    upstream.script = [[[program.shell(work)]]]
    (tmp_path / "brand-kit").mkdir()
    (tmp_path / "brand-kit/SKILL.md").write_text(SKILL.format(name="brand-kit"))
    (tmp_path / "prompts.txt").write_text("Write a note.")
    flags = ["--skill", "brand-kit", "--prompts", "prompts.txt", "--sandbox", "bubblewrap"]
    flags += ["--agent", agent, "--model", program.rehearsal_model, "--price", "1,1", "--yes"]

    armslength("compare", *flags, "-o", "study", cwd=tmp_path, env=upstream.env)

    with RunStore.open(tmp_path / "study", None) as store:
        folder = Blinding(store).folder()
    [pair] = folder.index.pairs
    for side in "AB":
        [file] = pair.sides[side].files
        assert (file.path, folder.read(pair.id, side, file)) == ("out.txt", b"Per resources/a.md\n")


@pytest.mark.essential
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
    study.env |= {name: "wrong-key-123" for name in upstream.env if name.endswith("_KEY")}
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
    last_words = (study.folder() / AGENT_ERRORS).read_text().strip()[-40:]
    assert trial["status"] == "error" and last_words and last_words in trial["reason"]


def test_a_rehearsal_applies_any_fix_exactly(agent, study):
    study.configure(agent=f'[agent]\nkind = "{agent}"')
    added = {"data.bin": bytes(range(256)) * 300, "dos.txt": b"a\r\nb", "new/it's.py": b"x = 1\n"}
    for name, content in added.items():
        study.write(f"oracles/double/solution/{name}", content)
    assert study.trial()["oracle_pass"] is True
    with tarfile.open(study.folder() / "changes.tar") as changes:
        assert {name: changes.extractfile(name).read() for name in added} == added
