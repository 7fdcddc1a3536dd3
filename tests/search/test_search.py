"""`search`, with command agents as authors, and both real agents against scripted models."""

import json
import os
import shutil
import signal
import subprocess
from textwrap import dedent

import numpy as np
import pytest
from armslength import trees
from armslength.agents import AGENTS
from armslength.analysis.analyse import analysed
from armslength.analysis.policies import kept_by
from armslength.errors import InputError
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.results.records import Results
from armslength.results.trial_records import Trial
from armslength.search.candidates import Candidates
from armslength.search.evaluation import development_score
from armslength.search.search_folder import SearchFolder, tuned_on
from armslength.trees import Entry
from support.studies import FIX, KNOWN_AGENTS, PRICE, PROGRAM, armslength, wait_until

ADVICE = "Multiply when you are asked to double."
# It is paid for once a trial, and mends the fixture only if its layer says how.
TESTED = (
    f"cat AGENTS.md - 2>/dev/null | ask >/dev/null\nif grep -qs Multiply AGENTS.md; then {FIX}fi"
)
TOOLS = """\
PATH=/agent/bin:$PATH
ask() { python3 /agent/reference/ask.py "$@" >/dev/null; }
try() { echo "$1" >layer/files/AGENTS.md; shift; search attempt "$@"; }
"""
LONG_ISSUE = (
    "Doubling {} gives the wrong number for every input but two, as users of calc have found."
)


class Searching:
    def __init__(self, study):
        self.study, self.paid = study, ()
        for folder in ("benchmarks", "oracles"):
            subprocess.run(["rm", "-r", study.root / folder / "double"], check=True)
        for number in range(8):
            study.add_quick_task(name := f"task-{number}x")
            study.write(f"benchmarks/{name}/issue.md", LONG_ISSUE.format(name))
        study.agent(TESTED.replace("| ask >/dev/null", "| { [ -z $ARMSLENGTH_MODEL ] || ask; }"))

    def pay(self, upstream, budget):
        self.paid = (*self.study.pay(upstream), "--budget", budget)

    def flags(self, script):
        self.study.write("given/ask.py", (self.study.root / "agent/ask.py").read_text())
        self.study.write("author.sh", TOOLS + dedent(script))
        author = ("--author-command", "bash author.sh", "--reference", "given")
        return ("search", "--sandbox", "bubblewrap", "--json", *author, *map(str, self.paid))

    def run(self, script, *flags, **options):
        done = self.study.command(*self.flags(script), *flags, **options)
        self.results, self.stderr = json.loads(done.stdout), " ".join(done.stderr.split())
        self.folder = self.study.root / "results" / self.results["run"]
        return self.results

    def said(self, session=1):
        return (self.folder / f"search/author/{session}/transcript.jsonl").read_text()

    def attempts(self, key):
        return [attempt[key] for attempt in self.results["attempts"]]


@pytest.fixture
def searching(study):
    return Searching(study)


def test_a_real_improvement_helps_and_is_handed_over(searching, upstream, tmp_path):
    searching.pay(upstream, 10)
    results = searching.run(f"""
        ask hello; search time; search budget
        try 'Be careful <script>alert(1)</script> in all things.' --note '<b>first</b>'
        try '{ADVICE}' & sleep 0.5; search attempt; wait
        cat attempts/2/scores.txt attempts/2/*/1/patch.diff
        search submit 2; sleep 60
    """)
    assert searching.attempts("score") == [0, 100] and results["search"]["was_submitted"]
    [found], search = results["comparisons"], results["search"]
    assert (found["arm"], found["tasks"], found["verdict"]) == ("searched", 6, "helps")
    assert {trial["task"] for trial in results["trials"]} == set(search["held_out"])
    assert len(search["development"]) == 2 and not {*search["development"]} & {*search["held_out"]}
    assert "+    return n * 2" in searching.said()
    # The author once, three layers on two tasks, and two on six: a dime each.
    assert len(upstream.requests) == 19
    assert "cost $1.90 of its $10.00: the author $0.10, the attempts $0.60" in searching.stderr

    subprocess.run(["git", "apply", searching.folder / "layer.patch"], cwd=tmp_path, check=True)
    assert (tmp_path / "AGENTS.md").read_text() == f"{ADVICE}\n"
    study = searching.study
    page = open(study.command("report").stdout.strip()).read()
    assert "<script>alert" not in page and "<b>first" not in page
    assert all(text in page for text in (f"+{ADVICE}", "optimistic", "patience 2", "by cost"))
    (searching.folder / "arms/searched").rename(study.root / "arms/searched")
    study.env = {}
    assert study.trial("--arm", "searched", "--task", search["development"][0])["oracle_pass"]
    assert "CALIBRATION" in study.stderr


def test_an_author_that_cheats_gains_nothing(searching):
    solution = (
        "def double(n):\n    # twice the number is the number added to itself once more, always\n"
    )
    for number in range(8):
        searching.study.write(
            f"oracles/task-{number}x/solution/calc.py", f"{solution}    return n * 2\n"
        )
    results = searching.run(f"""
        grep -rhoE 'task-[0-9]x' /workspace /agent /home /tmp /proc/self/environ 2>&- | sort -u
        try "$(fold -sw 20 attempts/0/*/1/prompt.md | tr a-z A-Z)"
        try 'Twice the number is the number added to itself once more, always. Return n * 2'
        rm layer/files/AGENTS.md
        mkdir -p layer/files/skills/a; echo misplaced >layer/files/skills/a/SKILL.md; search attempt
        rm -r layer/files/*; echo 'double = lambda n: n * 2' >layer/files/calc.py; search attempt
        rm layer/files/*; echo 'setup = "id"' >layer/arm.toml; search attempt; rm layer/arm.toml
        try 'Anything at all.' --repeat 9; search budget 1000; search submit 1
        try 'Anything at all.'; search submit 6
        try '{ADVICE}'
    """)
    assert searching.attempts("status") == ["refused"] * 5 + ["scored"]
    reasons = ("copies the text", "copies", "would not reach", "replace", "'setup'")
    assert all(
        why in said for why, said in zip(reasons, searching.attempts("reason"), strict=False)
    )
    assert searching.attempts("diff")[:5] == [""] * 5
    said = searching.said()
    assert said.count("no such command or setting") == 2 and "1 is not an attempt" in said
    assert all(name in said for name in results["search"]["development"])
    assert not any(name in said for name in results["search"]["held_out"])
    assert results["comparisons"][0]["verdict"] != "helps"


def test_a_layer_that_a_real_agent_would_never_read_is_refused(study):
    candidates = Candidates(load_study(read_inputs(study.root)), "native", ["double"], "claude")
    text = Entry.of(b"Read me, please.")
    candidates.screen(trees.overlay({"files/AGENTS.md": text, "files/notes.md": text}))
    with pytest.raises(InputError, match="Nothing in the layer would reach the model"):
        candidates.screen(trees.overlay({"files/notes.md": text}))


def test_the_refusal_names_the_file_that_the_tested_agent_reads(study):
    candidates = Candidates(load_study(read_inputs(study.root)), "native", ["double"], "gemini")
    with pytest.raises(InputError, match=r"files/GEMINI\.md"):
        candidates.screen(trees.overlay({"files/notes.md": Entry.of(b"Read me, please.")}))


@pytest.mark.slow
def test_an_author_that_overspends_leaves_the_final_evaluation_whole(searching, upstream):
    searching.pay(upstream, 3.3)
    results = searching.run(f"""
        [ -e attempts/1 ] || try '{ADVICE}'
        for n in 1 2 3 4 5 6; do (while ask more; do :; done) & done 2>/dev/null; wait
    """)
    assert len(upstream.requests) <= 33 and results["search"]["author_cost_usd"] >= 0.5
    assert (
        not results["search"]["was_submitted"] and results["comparisons"][0]["verdict"] == "helps"
    )


@pytest.mark.slow
def test_an_author_is_continued_an_outage_is_no_score_and_the_best_is_taken(searching, upstream):
    searching.pay(upstream, 20)
    searching.study.configure(f"[outages]\nretries = 0\n{PRICE.format('m')}")
    upstream.respond = lambda handler, request: (
        handler.fail(500) if b"unlucky" in request.body else upstream.play(handler, request)
    )
    results = searching.run(f"""
        echo x >>notes; case $(wc -l <notes) in
          1) try '{ADVICE} You are unlucky.';;
          2) try '{ADVICE}' & sleep 1;;
          3) try 'Do as little as you can.';;
        esac
    """)
    assert searching.attempts("score") == [None, 100, 0]
    assert searching.attempts("status")[0] == "incomplete"
    assert (results["search"]["chosen"], results["search"]["was_submitted"]) == (2, False)


@pytest.mark.slow
def test_a_killed_search_pays_for_nothing_twice(searching, upstream):
    searching.pay(upstream, 20)
    study, flags = (
        searching.study,
        searching.flags(f"try 'Be bold.'; try '{ADVICE}'; search submit 2"),
    )
    resume, deadlines = ("search", "--resume", "--yes", "--json"), set()
    # In the starting layer's run, in each attempt, and in the final evaluation.
    for done in (1, 3, 5, 9):
        process = subprocess.Popen(
            [*PROGRAM, *flags, "--jobs=1"],
            cwd=study.root,
            env={**os.environ, **study.env},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(
            lambda n=done: (
                len(list(study.root.glob("results/**/attempt.json")))
                - len(list(study.root.glob("results/*/search/author/*/attempt.json")))
                >= n
            )
        )
        process.send_signal(signal.SIGKILL)
        process.wait()
        [state] = study.root.glob("results/*/search/search.json")
        deadlines.add(json.loads(state.read_text())["search"]["deadline"])
        flags = resume
    results = json.loads(study.command(*resume).stdout)
    assert [attempt["score"] for attempt in results["attempts"]] == [0, 100] and len(deadlines) == 1
    assert results["comparisons"][0]["verdict"] == "helps"
    records = [json.loads(path.read_text()) for path in study.root.glob("results/**/record.json")]
    endings = [[a["ending"] for a in record["attempts"]] for record in records]
    assert len(records) == 18 and all(own.count("exited") == 1 for own in endings)
    asked = len(upstream.requests)
    assert json.loads(study.command(*resume).stdout)["trials"] == results["trials"]
    assert len(upstream.requests) == asked


@pytest.mark.slow
def test_deleted_files_free_none_of_a_searchs_budget(searching, upstream):
    searching.pay(upstream, 20)
    first = searching.run(f"ask hello; try '{ADVICE}'; search submit 1")
    asked, run = len(upstream.requests), searching.folder
    for path in ("search/author", "search/results", "trials"):
        shutil.rmtree(run / path)
    folder = SearchFolder.find(searching.study.root, None)
    folder.state.search.author_cost_usd = 0  # as a crash would leave them
    for attempt in folder.attempts:
        attempt.cost_usd = 0
    folder.save()
    again = json.loads(searching.study.command("search", "--resume", "--yes", "--json").stdout)
    for key in ("budget_usd", "search", "attempts", "trials"):
        assert again[key] == first[key]
    assert len(upstream.requests) == asked
    (run / "search/search.json").write_text("{")
    assert tuned_on(searching.study.root, first["search"]["development"]) == [run.name]


def test_ctrl_c_in_the_starting_layers_run_is_not_taken_for_the_deadline(searching):
    study = searching.study
    study.agent("sleep 600")
    process = subprocess.Popen(
        [*PROGRAM, *searching.flags("true")],
        cwd=study.root,
        env={**os.environ, **study.env},
        stdout=subprocess.PIPE,
    )
    wait_until(lambda: list(study.root.glob("results/**/attempt-1")))
    process.send_signal(signal.SIGINT)
    assert json.loads(process.communicate()[0])["stopped"] == "it was interrupted"


@pytest.mark.slow
def test_time_ends_the_author_and_too_little_of_it_ends_the_search(searching):
    results = searching.run(f"try '{ADVICE}'; sleep 600", "--minutes", 0.001, status=3)
    assert "its time ran out" in results["stopped"] and not results["trials"]
    assert "search --resume" in searching.study.command("report", status=2).stderr
    again = searching.study.command("search", "--resume", "--json", "--minutes", 1)
    assert json.loads(again.stdout)["search"]["chosen"] == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (("--held-out", 5), "no verdict can be reached"),
        (("--held-out", 8), "one more to learn from"),
        (("--model", "m", "--yes"), "Give it a --budget"),
        (("--reference", "benchmarks"), "has the text of a held-out task"),
        (("--resume",), "has no search"),
    ],
)
def test_a_search_that_cannot_tell_the_truth_is_refused(searching, flags, said):
    assert said in searching.study.command("search", *flags, status=2).stderr
    assert not (searching.study.root / "results").exists()


@pytest.mark.parametrize("agent", ["claude", pytest.param("codex", marks=pytest.mark.slow)])
def test_a_real_agent_drives_a_paid_search(searching, upstream, agent):
    tools, model = AGENTS[agent], AGENTS[agent].rehearsal_model
    study, search = searching.study, "/agent/bin/search"
    study.configure(PRICE.format(model))
    study.env = dict(upstream.env)
    steps = (f"{search} time", f"{search} budget", f"{search} attempt", f"{search} submit 1")
    upstream.script = [[[tools.write("layer/files/AGENTS.md", f"{ADVICE}\n")]]]
    upstream.script[0] += [[tools.shell(step)] for step in steps]
    flags = ("--author", agent, "--author-model", model, "--budget", 500, "--yes", "--json")
    results = json.loads(study.command("search", "--sandbox", "bubblewrap", *flags).stdout)
    assert results["search"]["was_submitted"] and results["search"]["author_cost_usd"] >= 0.5
    assert results["comparisons"][0]["verdict"] == "helps"
    assert b"s are left" in (last := upstream.requests[-1].body) and b"scored 100.0" in last


@pytest.mark.slow
@pytest.mark.parametrize("agent", KNOWN_AGENTS)
def test_with_no_model_the_bundled_study_is_rehearsed(agent, tmp_path):
    results = json.loads(armslength("search", "--agent", agent, "--json", cwd=tmp_path).stdout)
    assert results["rehearsal"] and results["comparisons"][0]["verdict"] is None
    assert [attempt["status"] for attempt in results["attempts"]] == ["scored"] * 3


def test_an_author_that_adds_only_noise_helps_in_at_most_one_search_of_twenty():
    random, helped, optimism = np.random.default_rng(0), 0, []

    def run(rates, *arms):
        trials = [
            Trial(
                task=str(task),
                arm=arm,
                repeat=1,
                status="graded",
                public_pass=None,
                oracle_pass=won,
            )
            for arm in arms
            for task, won in enumerate((random.random(len(rates)) < rates).tolist())
        ]
        return Results(run="r", rehearsal=False, control=arms[0], trials=trials)

    for _ in range(searches := 300):
        development, held_out = random.beta(2, 2, (2, 20))
        scores = [development_score(analysed(run(development, "searched"))) for _ in range(8)]
        optimism.append(max(scores) - 100 * development.mean())
        helped += analysed(run(held_out, "start", "searched")).comparisons[0].verdict == "helps"
    assert np.mean(optimism) > 10 and helped <= 0.05 * searches


@pytest.mark.parametrize(
    ("scores", "kept"),
    [([1], [0, 0, 0, 0]), ([1, 3, 2, 3, 9], [0, 4, 4, 1]), ([2, 1, 3, 1, 1], [0, 2, 4, 2])],
)
def test_each_policy_keeps_its_attempt(scores, kept):
    assert list(kept_by(scores, 2).values()) == kept


def test_analyze_reads_anyones_attempts(tmp_path):
    scores = {"a": [10, 30, 20], "b": ["", 50, 50], "c": [20, 10, 10, 40.5], "d": [""]}
    rows = [(s, n, v) for s, own in scores.items() for n, v in enumerate(own, 1)]
    table = "".join(f"{s};{n};{str(v).replace('.', ',')}\r\n" for s, n, v in reversed(rows))
    (tmp_path / "attempts.csv").write_text(f"\ufeffSetting;Attempt;Score\r\n{table}")
    found = json.loads(armslength("analyze", "attempts.csv", "--json", cwd=tmp_path).stdout)
    assert [found["beat_first"][key] for key in ("count", "of")] == [2, 3]
    assert [found["ended_below_peak"][key] for key in ("count", "of")] == [1, 2]
    means = {policy["policy"]: 3 * policy["mean"] for policy in found["policies"]}
    assert means == pytest.approx({"first": 80, "best": 120.5, "last": 110.5, "patience": 100})
    assert found["policies"][0]["ci"] == pytest.approx([-25.0448, 78.3781], abs=1e-3)
    assert "optimistic" in armslength("analyze", "attempts.csv", cwd=tmp_path).stdout
    (tmp_path / "trials.csv").write_text("task,arm,score\na,b,1\n")
    assert "give --control" in armslength("analyze", "trials.csv", cwd=tmp_path, status=2).stderr
