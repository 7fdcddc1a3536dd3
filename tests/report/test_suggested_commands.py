"""Every next step is a command that the command line understands."""

import json
import shlex
import subprocess
from itertools import takewhile

import pytest
import typer
from armslength import cli
from armslength.report.suggested_commands import Whereabouts
from armslength.report.summary import summarize
from support.results import SETUP, answer, grid, store
from support.studies import FIX, PROGRAM, armslength

WIN = grid(native="0" * 12, mine="1" * 12)
OPEN = [each | {"cost_usd": 0.5} for each in grid(native="01" * 6, mine="0110" * 3)]
EASY = [each | {"cost_usd": 0.5} for each in grid(native="1" * 9 + "001", mine="1" * 11 + "0")]
SIZED = {"sized_by_budget": True, "budget_usd": 12, "mined": {"task-000": "abc"}}
PENDING = {"pending": [("later", "native", 1), ("later", "mine", 1)], "budget_usd": 12}
EDITED = [{"run": "old", "started": None, "tasks": 3, "edited": ["mine"]}]
SEARCH = {
    "start": "native",
    "development": [],
    "held_out": [],
    "seed": 0,
    "author": "claude",
    "author_model": "m",
    "budget_usd": 100,
    "deadline": "2030-01-01T00:00:00Z",
    "patience": 2,
}
BY_BUDGET = {**PENDING, "stopped": "no money is left", "stop_cause": "budget"}
# The trials, the other fields of the results, and how the command starts.
RUNS = {
    "helps": (WIN, {}, "report r"),
    "hurts": (grid(native="1" * 12, mine="0" * 12), {}, "report r"),
    "equivalent": (grid(native="01" * 50, mine="01" * 50), {}, "report r"),
    "nothing passed": (grid(native="000", mine="000"), {}, "report r"),
    "too few": (
        OPEN,
        {},
        "run --agent claude --reuse --repeat 2 --model made-up-model --budget 14",
    ),
    "sized by its budget": (OPEN, SIZED, "run --resume r --budget 24"),
    "at the ceiling": (EASY, SIZED, "run --resume r --focus --budget 24"),
    "pooled at the ceiling": (
        EASY,
        {"runs": [{"run": "a"}, {"run": "b"}]},
        "run --agent claude --focus",
    ),
    "too few commits": (
        grid(native="01" * 6, layer="0110" * 3),
        {"mined": {"task-000": "abc"}},
        "compare --agent claude --reuse --limit 24 --model made-up-model",
    ),
    "a plugin, which a plain compare would leave out": (
        grid(native="01" * 6, plugin="0110" * 3),
        {"mined": {"task-000": "abc"}, "labels": {"plugin": "the birds plugin"}, "rehearsal": True},
        "run --agent claude --model",
    ),
    "too few, made elsewhere": (OPEN, {"setup": None}, "power --sd"),
    "one arm": (grid(native="01"), {}, "run --agent claude --model made-up-model"),
    "rehearsal": (
        WIN,
        {"rehearsal": True, "setup": SETUP | {"agent": "codex", "model": None}},
        "run --agent codex --model gpt-",
    ),
    "unfinished": (OPEN, PENDING, "run --resume r"),
    "out of money": (OPEN, BY_BUDGET, "run --resume r --budget 14"),
    "a search": (OPEN, {**BY_BUDGET, "search": SEARCH}, "search --resume r --budget 200"),
    "pooled": (OPEN, {**PENDING, "runs": [{"run": "a"}, {"run": "b"}]}, "summarize a && "),
    "blind": (WIN, {"analysis": {"primary": "preference"}}, "judge r"),
    "gaps": (grid(native="0101", mine="011-"), {}, "run "),
    "calibration": (WIN, {"earlier_runs": EDITED}, "run "),
    "excluded": (WIN, {"excluded": [{"run": "r", "reason": "An outage."}]}, "run "),
}
PLACES = [
    Whereabouts(),
    Whereabouts(runs=["my study/results/r"], study="my study"),
    Whereabouts(runs=["r"], study=".", arguments=["compare", "--check", "a=b 'c'", "--budget=3"]),
]


def suggested(trials, where=PLACES[0], **fields):
    return summarize(answer(trials, **fields), where).next_step.command.line


@pytest.mark.parametrize(("trials", "fields", "start"), RUNS.values(), ids=RUNS)
def test_the_command_suits_the_run_and_is_understood(trials, fields, start):
    assert suggested(trials, **fields).startswith(f"armslength {start}")
    known = typer.main.get_command(cli.whole_app()).commands
    for where in PLACES:
        for line in suggested(trials, where, **fields).split(" && "):
            program, name, *arguments = takewhile(lambda word: word != ">", shlex.split(line))
            assert program == "armslength"
            known[name].make_context(name, arguments)


def test_a_rehearsal_counts_its_comparisons_and_names_what_would_stop_a_paid_run():
    trials = grid(native="11", a="11", b="11", c="1?")
    trials[-1] |= {"status": "void"}
    advice = summarize(answer(trials, rehearsal=True)).next_step.advice
    assert advice.startswith("First mend 'c'") and "at least 7 tasks" in advice


def test_a_repeated_command_keeps_its_options_and_asks_before_it_spends():
    typed = "compare --check 'lint=ruff check .' --limit=12 --model m --budget 9 --yes --json"
    where = Whereabouts(runs=["r"], study=".", arguments=shlex.split(typed))
    assert suggested(OPEN, where, mined={"task-000": "abc"}) == (
        "armslength compare --check 'lint=ruff check .' --reuse --limit 24 "
        "--model made-up-model --budget 12"
    )


@pytest.mark.parametrize(
    ("fields", "raises_budget"),
    [
        ({"stopped": "the run's budget of $12 was spent. Raise --budget to go on"}, True),
        ({"stopped": "it was interrupted"}, False),
        ({"stopped": "the provider said: Raise --budget", "stop_cause": "other"}, False),
    ],
)
def test_a_run_that_stored_no_cause_gets_the_right_advice(fields, raises_budget):
    assert ("--budget" in suggested(OPEN, **PENDING, **fields)) == raises_budget
    stored = json.loads(answer(OPEN, **PENDING, **fields).model_dump_json())
    assert ("stop_cause" in stored) == ("stop_cause" in fields)


def paste(summary, folder):
    """Run a summary's last line in a shell."""
    line = summary.splitlines()[-1].replace("armslength ", f"{shlex.join(PROGRAM)} ")
    done = subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_it_works_from_outside_the_study(tmp_path):
    run = store(tmp_path / "Ada's study", WIN)
    paste(armslength("summarize", "--study", "Ada's study", cwd=tmp_path).stdout, tmp_path)
    assert (run / "report.html").exists()


@pytest.mark.parametrize(("trials", "printed"), [(WIN, "report.html"), (OPEN, "tasks")])
def test_it_works_after_analyze(tmp_path, trials, printed):
    rows = [f"{each['task']},{each['arm']},{each['score']}\n" for each in trials]
    (tmp_path / "my rows.csv").write_text("task,arm,score\n" + "".join(rows))
    summary = armslength("analyze", "my rows.csv", "--control", "native", cwd=tmp_path).stdout
    assert printed in paste(summary, tmp_path)


@pytest.mark.slow
def test_it_makes_a_new_run_of_a_study(study, tmp_path):
    study.write("arms/mine/files/AGENTS.md", "Multiply.")
    study.agent(FIX)
    first = study.run()["run"]
    paste(armslength("summarize", "--study", study.root, cwd=tmp_path).stdout, tmp_path)
    assert study.latest["run"] != first
