"""Generated controls, early stopping, preregistration and pooling, in real runs."""

import json

import pytest
from armslength.agents import AGENTS
from armslength.analysis.pooling import merged
from armslength.errors import InputError
from armslength.results.records import Results
from armslength.run.planning.controls import neutral_text
from support.results import SETUP, document, grid
from support.studies import FIX, KNOWN_AGENTS

LAYER = "Mend calc.py with care, and keep the change small.\n" * 9
OBEYS = f"grep -qs 'with care' AGENTS.md && {FIX}"


@pytest.fixture
def study(study):
    study.write("arms/mine/files/AGENTS.md", LAYER)
    study.agent(OBEYS)
    return study


def add_tasks(study, count):
    for number in range(1, count):
        study.add_quick_task(f"task-{number:02}")


def summary(study, *runs):
    return " ".join(study.command("summarize", *runs).stdout.split())


@pytest.mark.slow
def test_generated_controls_are_run_regraded_and_resumed(study):
    study.agent(f"cat AGENTS.md\n{OBEYS}")
    study.command("freeze")
    results = study.run("--placebo", "--aa")
    passes = {trial["arm"]: trial["oracle_pass"] for trial in results["trials"]}
    assert passes == {"native": False, "aa": False, "placebo": False, "mine": True}
    assert study.transcript("placebo") == neutral_text(len(LAYER)) and not study.transcript("aa")
    assert results["hashes"]["arms"]["aa"] == results["hashes"]["arms"]["native"]
    pairs = {(each["arm"], each["control"]) for each in results["other_comparisons"]}
    assert ("mine", "placebo") in pairs
    assert study.run("--resume")["trials"] == results["trials"]
    assert json.loads(study.command("regrade", "--json").stdout)["hashes"] == results["hashes"]


@pytest.mark.parametrize("agent", KNOWN_AGENTS)
def test_the_placebo_reaches_the_model_at_the_layers_length(study, agent):
    study.configure(agent=f'[agent]\nkind = "{agent}"')
    [file] = (study.root / "arms/mine/files").iterdir()
    file.rename(file.with_name(AGENTS[agent].places.main_instructions[0]))
    study.run("--placebo", "--arm", "mine")
    [mine], [placebo] = (study.record(arm)["parts"] for arm in ("mine", "placebo"))
    assert placebo["state"] == "whole" and abs(placebo["tokens"] - mine["tokens"]) <= 2


def test_the_neutral_text_never_changes():
    assert neutral_text(80) == (
        "In spring, the harbour is quiet, and the light changes slowly.\nIn summer, a path"
    )


def test_designs_that_cannot_work_are_refused(study):
    assert "no arm other than the control adds" in study.refusal("--placebo", "--arm", "native")
    assert "needs 12 tasks" in study.refusal("--until-decided")
    study.write("arms/aa/arm.toml", "")
    assert "arms/aa exists" in study.refusal("--aa")
    study.configure('[analysis]\nclaim = ["native", "mien"]')
    assert "Did you mean 'mine'" in study.command("freeze", "--preregister", status=2).stderr
    study.write("arms/aa/arm.toml", 'former_names = ["mine"]')
    assert "also means arms/mine" in study.refusal()


def test_a_run_stops_at_the_look_that_decides_and_stays_stopped(study):
    add_tasks(study, 18)
    results = study.run("--until-decided")
    # Six wins would do in a run of fixed size, and do not at a first look.
    assert results["looks"] == {"tasks": [6, 12, 18], "reached": 2, "ended": "verdict"}
    [found] = results["comparisons"]
    assert (found["tasks"], found["verdict"], len(results["trials"])) == (12, "helps", 24)
    assert 2 / 2**12 < found["p"] < 0.05 and not results["pending"]
    assert study.run("--resume")["trials"] == results["trials"]
    assert "stopped at look 2 of 3, after 12 of 18 tasks" in summary(study)


def test_a_paid_run_warns_if_it_can_reach_no_verdict(study, upstream):
    study.agent("cat AGENTS.md - | ask")
    study.run(*study.pay(upstream))
    assert "warning: 1 task can reach no verdict" in study.stderr


@pytest.mark.slow
def test_a_seeded_subset_is_registered_and_departures_are_named(study):
    add_tasks(study, 5)

    def register(seed):
        done = study.command("freeze", "--preregister", "--sample", 2, "--seed", seed, "--json")
        return list(json.loads(done.stdout)["preregistration"]["hashes"]["tasks"])

    assert register(1) != register(2) == (tasks := register(2))
    first = study.run()
    assert sorted({trial["task"] for trial in first["trials"]}) == tasks
    assert first["departures"] == [] and "CALIBRATION" not in study.stderr
    study.configure('[analysis]\nmargin = 20\nprimary = "robustness"')
    study.write("arms/mine/files/AGENTS.md", f"{LAYER}And test it.\n")
    study.command("freeze")
    assert study.run("--task", tasks[0])["departures"] == [
        f"Tasks left out: {tasks[1]}.",
        "Arms edited: mine.",
        "The primary outcome is robustness, and was registered as oracle.",
        "The margin is 20, and was registered as 5.",
        f"Run {first['run']}, made after the registration, had already tried 1 of the tasks.",
    ]
    assert "CALIBRATION, not held-out evidence: 'mine' was edited" in summary(study)
    refusal = study.command("summarize", first["run"], study.latest["run"], status=2).stderr
    assert "the layer of mine changed" in refusal


@pytest.mark.slow
def test_runs_are_pooled_under_an_arms_present_name(study):
    first = study.run()["run"]
    (study.root / "arms/mine").rename(study.root / "arms/better")
    study.write("arms/better/arm.toml", 'former_names = ["mine"]\ndescription = "New words."')
    second = study.run()["run"]
    assert "CALIBRATION" not in study.stderr
    pooled, swapped = (
        json.loads(study.command("summarize", "--json", *runs).stdout)
        for runs in ((first, second), (second, first))
    )
    assert pooled == swapped and pooled["repeats"] == 2
    assert {arm["arm"]: arm["oracle_passed"] for arm in pooled["arms"]} == {
        "native": 0,
        "better": 2,
    }
    assert [first, "mine", 1] in (trial["origin"] for trial in pooled["trials"])
    assert pooled["comparisons"][0]["tasks"] == 1
    twice = study.command("summarize", second, "results/latest.json", status=2)
    assert "would count twice" in twice.stderr
    study.configure('[[exclude]]\ntask = "dubble"\nreason = "A slip."')
    assert "Did you mean 'double'" in study.command("summarize", status=2).stderr
    study.configure(f'[[exclude]]\nrun = "{first}"\nreason = "Wrong day."')
    text = summary(study, first, second)
    assert "100.0% (1 of 1)" in text and f"run {first}. Wrong day." in text


@pytest.mark.parametrize(
    ("difference", "message"),
    [
        ({"rehearsal": True}, "only one is a rehearsal"),
        ({"setup": SETUP | {"model": "another"}}, "differ in their model"),
        ({"hashes": {"tasks": {"task-000": "edited"}}}, "the files of task-000 changed"),
        ({"analysis": {"margin": 9.0}}, "differ in their analysis"),
        ({"looks": {"tasks": [6, 12]}}, "stands alone"),
    ],
)
def test_unlike_runs_are_not_pooled(difference, message):
    one = document(grid(a="01", b="11"), hashes={"tasks": {"task-000": "first"}})
    with pytest.raises(InputError, match=message):
        merged([Results(**one), Results(**one | difference | {"run": "other"})])
