import json
import os
import pty
import signal
from collections import Counter

import pytest
from armslength.loading.inputs import bundled_inputs
from armslength.loading.load import load_study
from armslength.run.planning.plan import Choices, make_plan
from armslength.trial.rehearsal import choose_fix
from support.studies import FIX, wait_until

pytestmark = pytest.mark.slow_in_docker


@pytest.fixture(scope="module")
def bundled():
    return load_study(bundled_inputs())


def test_the_bundled_study_has_its_shape(bundled):
    suites = Counter(task.config.suite for task in bundled.tasks.values())
    assert suites == {"primary": 6, "holdout": 4, "stress": 2}
    assert {len(task.wrong) for task in bundled.tasks.values()} == {2}
    assert not bundled.trees[bundled.arms[bundled.control].files]
    for arm in bundled.arms.values():
        text = b"".join(entry.read() for entry in bundled.trees[arm.files].values()).decode()
        assert not [task for task in bundled.tasks if task in text]


def test_arms_are_interleaved_in_a_seeded_order(bundled):
    plan = make_plan(bundled, Choices(model="a-model"), None)[1]
    order = [(task.name, arm.name, repeat) for task, arm, repeat in plan.order()]
    assert len(set(order)) == len(order) == 4 * 12 * 3
    blocks = [order[start : start + 4] for start in range(0, len(order), 4)]
    assert all(len({(task, repeat) for task, _, repeat in block}) == 1 for block in blocks)
    assert {block[0][1] for block in blocks} == set(bundled.arms)
    assert plan.order() == make_plan(bundled, Choices(model="another"), None)[1].order()


def test_a_rehearsal_runs_once_and_mixes_right_and_wrong_fixes(bundled):
    assert make_plan(bundled, Choices(), None)[1].repeats == 1
    assert {choose_fix(t, 1) == t.solution for t in bundled.tasks.values()} == {True, False}


def test_each_trial_starts_afresh_with_its_own_layer_alone(sandboxed_study):
    study = sandboxed_study
    study.write("arms/treated/files/AGENTS.md", "Be brief.")
    study.write("arms/treated/home/.notes", "")
    study.write("arms/treated/arm.toml", 'preamble = "First."\npreflight = "tr a-z A-Z"')
    study.agent("cat; LC_ALL=C ls -A . ~ /tmp; touch left ~/left /tmp/left")
    assert len(study.run("--repeat", 3, "--jobs", 4)["trials"]) == 6
    for repeat in (1, 2, 3):
        native, treated = (study.transcript(arm, "double", repeat) for arm in ("native", "treated"))
        assert native.split()[3:] == ".: .git calc.py tests /home/agent: /tmp:".split()
        assert treated.startswith("First.\n\nDOUBLE(3) GIVES 5.\n\ndouble(3) gives 5.\n")
        assert "AGENTS.md" in treated and ".notes" in treated and "left" not in treated


def test_trials_are_chosen_by_arm_task_and_suite(study):
    for name in ("other", "third"):
        study.add_task(name)
    study.write("benchmarks/other/task.toml", 'suite = "extra"')
    (study.root / "arms/second").mkdir()
    trials = study.run("--arm", "second", "--suite", "extra", "--task", "double")["trials"]
    assert [(t["task"], t["arm"]) for t in trials] == [("double", "second"), ("other", "second")]


def test_the_harnesss_own_open_input_does_not_hold_the_agent(study):
    study.agent(f"cat >/dev/null; {FIX}")
    never_closed, writer = os.pipe()
    trial = study.trial(stdin=never_closed)
    os.close(never_closed), os.close(writer)
    assert trial["oracle_pass"] is True and "timeout" not in trial["flags"]


def test_a_fix_made_before_the_deadline_is_graded(sandboxed_study):
    sandboxed_study.write("benchmarks/double/task.toml", "timeout_s = 2")
    sandboxed_study.agent(f"{FIX}sleep 99")
    trial = sandboxed_study.trial()
    assert (trial["status"], trial["oracle_pass"], trial["flags"]) == ("graded", True, ["timeout"])


def test_a_fix_made_after_it_is_not(sandboxed_study):
    sandboxed_study.write("benchmarks/double/task.toml", "timeout_s = 2")
    child = f"trap '' TERM; touch existed; while kill -0 $$; do sleep 0.2; done; sleep 0.1; {FIX}"
    sandboxed_study.agent(f'setsid bash -c "{child}" & sleep 99')
    assert sandboxed_study.trial()["oracle_pass"] is False
    assert "existed" in (sandboxed_study.folder() / "patch.diff").read_text()


def test_any_bytes_may_come_from_the_agent(study):
    study.agent(f"{FIX}printf '\\xc3'; sleep 0.1; printf '\\xa9\\xff'; seq -s, 400000; exit 9")
    assert study.trial()["oracle_pass"] is True
    assert study.transcript().startswith("é\ufffd1,2,3")


def test_a_failed_preflight_voids_the_trial(study):
    study.write("arms/native/arm.toml", 'preflight = "echo \\u001b[2Jno cards >&2; exit 4"')
    trial = study.trial(status=3)
    assert (trial["status"], trial["oracle_pass"]) == ("void", None)
    assert "no cards" in study.stderr and "\x1b" not in study.stderr


def test_a_command_agent_is_refused_by_the_gateway_until_a_model_is_named(study, upstream):
    study.env = upstream.env
    study.agent(f"ask && {FIX}")
    results = study.run()
    assert (results["rehearsal"], results["trials"][0]["oracle_pass"]) == (False, False)
    assert not upstream.requests and "the run has no --model" in study.stderr
    assert study.trial("--model", "m", "--yes")["oracle_pass"] is True


def test_spending_needs_a_key_and_consent(study, upstream):
    assert "Add --yes" in study.refusal("--model", "m")
    assert "Set one of ANTHROPIC_AUTH_TOKEN" in study.refusal("--model", "m", "--yes")


@pytest.mark.parametrize(("typed", "status"), [(b"y\n", 0), (b"n\n", 2), (b"\n", 2), (b"\x04", 2)])
def test_in_a_terminal_it_asks(study, upstream, typed, status):
    study.env = upstream.env
    study.agent("ask")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    flags = ("--model", "m", "--sandbox", "bubblewrap")
    done = study.command("run", *flags, stdin=terminal, status=status)
    os.close(keyboard), os.close(terminal)
    assert "Trials to pay for: 1" in done.stderr
    assert "can reach no verdict on how the arms differ. Pay" in " ".join(done.stderr.split())
    assert (study.root / "results").exists() == (status == 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_finished_trials_and_leaves_nothing(sandboxed_study, number, request):
    study = sandboxed_study
    study.write("arms/slow/files/wait", "")
    study.agent(f"{FIX}if [ -e wait ]; then exec sleep 654321; fi")
    run = study.start("--jobs", "2")
    wait_until(lambda: list(study.root.glob("results/*/trials/*/native/1/record.json")))
    wait_until(lambda: list(study.root.glob("results/*/trials/*/slow/1/*/transcript.jsonl")))
    os.killpg(run.pid, number)
    output = run.communicate(timeout=60)[0]
    assert run.returncode == 3 and "Traceback" not in output and "1 of 2 trials" in output
    assert [(t["arm"], t["oracle_pass"]) for t in study.latest["trials"]] == [("native", True)]
    if study.sandbox == "docker":
        containers = request.getfixturevalue("docker").api.containers(all=True)
        assert f"/{run.pid}'" not in str([container["Labels"] for container in containers])


def test_a_run_stores_its_own_manifest_and_no_host_path(study):
    results = study.run()
    folder = study.root / "results" / results["run"]
    manifest = json.loads((folder / "manifest.json").read_text())
    assert manifest["setup"]["images"]["double"].startswith("Python 3.")
    assert "oracles/double/tests/test_hidden.py" in manifest["files"]
    assert json.loads((folder / "results.json").read_text()) == study.latest == results
    assert str(study.root).encode() not in study.stored_bytes()


def test_a_command_agent_that_cannot_start_is_no_failure(study):
    study.agent("./no-such-program")
    trial = study.trial(status=3)
    assert trial["status"] == "error" and "no-such-program" in trial["reason"]


def test_a_service_that_ends_under_the_agent_is_flagged(sandboxed_study):
    once = (
        "import socket; s = socket.create_server(('', 8200))\\nwhile not s.accept()[0].recv(1): 0"
    )
    service = f'name = "api"\nport = 8200\ncommand = """python3 -c "{once}" """'
    sandboxed_study.write("benchmarks/double/task.toml", f"[[services]]\n{service}")
    sandboxed_study.agent(f"echo >/dev/tcp/api/8200; sleep 2; {FIX}")
    assert sandboxed_study.trial()["flags"] == ["service_ended"]
