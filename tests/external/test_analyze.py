import json
import shutil
import uuid

import pytest
from armslength.analysis.analyse import analysed
from armslength.errors import InputError
from armslength.external.convert import import_results
from armslength.external.rows import MAX_ROWS
from armslength.external.trial_tables import read_table
from armslength.study.parsing import MAX_TEXT_MB
from hypothesis import given
from hypothesis import strategies as st
from support.studies import armslength

HEAD = "task,arm,score\n"
CLEAN = HEAD + "1,a,0\n1,b,1\n2,a,0.5\n2,b,0.57\n3,a,1\n3,b,\n"
OBJECTS = [
    {"task": 1, "arm": "a", "score": False},
    {"task": "1", "arm": "b", "score": True, "notes": {"any": [1]}},
    {"task": 2, "arm": "a", "score": "0.5"},
    {"Task": 2, "ARM": " b ", "Score": 0.57},
    {"task": 3, "arm": "a", "score": 1.0},
    {"task": 3, "arm": "b", "score": None},
]
JSONL = "".join(json.dumps(each) + "\n" for each in OBJECTS)


def load(folder, *contents, control="a", **options):
    paths = [folder / f"{number}.csv" for number in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return import_results(paths, control, **options)


SAVED = {
    "clean": CLEAN,
    "BOM, CRLF and capitals": "\ufeff"
    + CLEAN.replace(HEAD, "Task,ARM,Score\n").replace("\n", "\r\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("0.57", '"0,57"'),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "title": 'Results, by task\n"two\nlines",,\n,,\n' + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "truths": CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",WAHR\n"),
    "percent": CLEAN.replace("0.57", "57%").replace("0.5", "50.0 %"),
    "NaN": CLEAN.replace(",\n", ",NaN\n"),
    "header again": CLEAN.replace("2,a", "\ufeffTASK,arm,score\n2,a"),
    "short rows": CLEAN.replace(HEAD, "task,arm,score,notes\n").replace("0.57", '0.57,"a,\n""b"""'),
    "JSONL": JSONL,
    "JSON array": json.dumps(OBJECTS, indent=2),
    "JSON NaN": JSONL.replace("null", "NaN"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, form):
    trials = load(tmp_path, SAVED[form]).trials
    assert [(t.task, t.arm, t.score, t.status) for t in trials] == [
        ("1", "a", 0, "graded"),
        ("1", "b", 1, "graded"),
        ("2", "a", 0.5, "graded"),
        ("2", "b", 0.57, "graded"),
        ("3", "a", 1, "graded"),
        ("3", "b", None, "error"),
    ]


REFUSED = {
    "row 8: 'score' is 85, outside 0 to 1": CLEAN + "4,a,85\n",
    "row 10: 'score' is -1, outside": CLEAN + "\n\n4,a,-1\n",
    "row 8: 'score' is 'error'": CLEAN + "4,a,error\n",
    "row 8: 'score' is 'inf'": CLEAN + "4,a,inf\n",
    "row 8: the header has 3 cells, and this row 4": CLEAN + "4,a,0,5\n",
    "row 3: .* this row 5": "task,arm,score,notes\n1,a,1,\n1,b,0,5,\n",
    "row 8: .* this row 2": CLEAN + "4,a\n",
    "row 8: 'arm' is empty": CLEAN + "Mean,,0.6\n",
    "row 8: a quotation mark is not closed": CLEAN + '"4,a,1\n5,a,1\n',
    "row 8: 'task' is .* a line break": CLEAN + '"4,a,1\n5",a,1\n',
    "row 8: arm 'B' differs only in case.* 'b' .*row 3": CLEAN + "4,B,1\n",
    "row 8: a second header": CLEAN + "arm,task,score\na,4,1\n",
    "row 1: it could be a trial, but is above the header": "4,a,1\n" + CLEAN,
    "row 1: it has 'score' twice": "task,arm,score,Score\n1,a,1,0\n",
    "row 1: it has no 'score'.*Did you mean 'scores'": "task;arm;scores\n1;a;1\n",
    "row 3: .*repeat 1 is there twice .*row 2": "task,arm,score,repeat\n1,a,1,1\n1,a,0,1\n1,b,0,1",
    "row 3: .* has no repeat here": "task,arm,score,repeat\n1,a,1,1\n1,a,0,\n1,b,0,1",
    "row 2: 'repeat' is '1.5'": "task,arm,score,repeat\n1,a,1,1.5\n",
    "row 3: task '1' is in suite 'y'": "task,arm,score,suite\n1,a,1,x\n1,b,0,y\n",
    "row 2: 'seconds' is 1,234, which could be": 'task,arm,score,seconds\n1,a,1,"1,234"\n',
    "row 2: 'seconds' is 1.234, which could be": "task;arm;score;seconds\n1;a;0,5;1.234\n",
    "row 2: 'cost_usd' is '-2'": "task,arm,score,cost_usd\n1,a,1,-2\n",
    "row 3: 'seconds' is 1.234": "task;arm;score;seconds\n1;a;0;87\n1;b;1;1.234\n",
    "row 8: arm .* differs only in case, width": CLEAN + "4,\uff42,1\n",
    "line 1: not valid JSON": "# my run\n" + JSONL,
    "line 7: not valid JSON": JSONL + '{"task": 4,\n',
    "line 8: it has no 'score'": JSONL + '\n{"task": 4, "arm": "a"}\n',
    "line 1: it has 'score' twice": '{"task": 4, "arm": "a", "score": 1, "score": 0}',
    "line 1: 'score' is a list": '{"task": 4, "arm": "a", "score": [1]}',
    "line 1: 'task' is .* hidden character": '{"task": "\\ud800", "arm": "a", "score": 1}',
    "item 1: it is not an object": "[[1]]",
    "nested too deeply": "[" * 100_000,
    "armslength summarize": '{"format": 1, "rehearsal": false, "trials": []}',
    "it has no trials": HEAD,
    "no trials": "",
    "not UTF-8": CLEAN.encode("utf-16"),
    "line 8 is not UTF-8": (CLEAN + "é,a,1\n").encode("cp1252"),
    "a workbook": b"PK\x03\x04\x14\x00",
    "--control: there is no arm 'a'. Did you mean 'aa'": CLEAN.replace(",a,", ",aa,"),
    "'a' is the only arm": HEAD + "1,a,1\n",
    "No task is in both": HEAD + "1,a,1\n2,b,1\n",
    "102 arms": CLEAN + "".join(f"1,arm{number},1\n" for number in range(100)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_an_ambiguous_table_is_refused_with_the_row_and_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, REFUSED[message])


def test_bad_options_copies_and_sizes_are_refused(tmp_path):
    for message, options in {
        "--margin is nan": {"margin": float("nan")},
        "--claim needs two": {"claim": ["a", "a"]},
        "--claim: there is no arm 'c'": {"claim": ["a", "c"]},
        "--reward is for Harbor": {"reward": "x"},
    }.items():
        with pytest.raises(InputError, match=message):
            load(tmp_path, CLEAN, **options)
    with pytest.raises(InputError, match="would count twice"):
        load(tmp_path, CLEAN, CLEAN)
    with pytest.raises(InputError, match="is missing"):
        import_results([tmp_path / "absent.csv"], "a")
    with pytest.raises(InputError, match=f"over {MAX_ROWS:,} trials"):
        load(tmp_path, HEAD + "1,a,1\n" * (MAX_ROWS + 1))
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate((MAX_TEXT_MB << 20) + 1)
    with pytest.raises(InputError, match=f"over {MAX_TEXT_MB} MB"):
        import_results([tmp_path / "big.csv"], "a")


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "$0.21", "1,234.5", "1e-3", ""], [1.234, 0.21, 1234.5, 0.001, None]),
        (["1,234", "0,21 $", "1.234,5", "1 234,5"], [1.234, 0.21, 1234.5, 1234.5]),
    ],
)
def test_the_file_settles_what_a_comma_means(cells, values):
    text = "task;arm;score;Cost (USD)\n" + "".join(f"1;a;1;{cell}\n" for cell in cells)
    assert [row.cost_usd for row in read_table("x", text)] == values


def test_passes_are_compared_as_passes_and_partial_credit_as_scores(tmp_path):
    passes = analysed(load(tmp_path, HEAD + "1,a,0\n1,a,1\n1,b,1\n2,a,1\n2,b,1\n2,b,\n"))
    (found,) = passes.comparisons
    assert (found.outcome, found.delta, found.missing, found.primary) == ("oracle", 25, 1, True)
    assert [arm.oracle_rate for arm in passes.arms] == [pytest.approx(200 / 3), 100]
    scores = analysed(load(tmp_path, CLEAN, control="b"))
    (found,) = scores.comparisons
    assert (found.outcome, found.delta, found.tasks, found.primary) == ("score", -53.5, 2, True)
    assert [(arm.arm, arm.oracle_rate) for arm in scores.arms] == [("b", None), ("a", None)]


def test_repeats_may_count_from_0_and_a_seed_is_no_count(tmp_path):
    results = load(tmp_path, "task,arm,score,repeat\n1,a,0,42\n1,a,1,0\n1,b,1,0\n1,b,1,42\n")
    assert [(t.repeat, t.score) for t in results.trials[:2]] == [(1, 1), (43, 0)]
    assert results.repeats == 2


@given(
    st.lists(
        st.tuples(*map(st.sampled_from, ("123", "abc", ["0", "1", "0.3", ""], ["", "0.1", "2"]))),
        max_size=20,
    ),
    st.randoms(),
)
def test_the_order_of_rows_and_files_changes_nothing(tmp_path_factory, rows, random):
    lines = [",".join(row) + "\n" for row in rows]
    first, second = (f"task,arm,score,cost_usd\n1,{arm},1,\n" for arm in "ab")
    folder = tmp_path_factory.mktemp("order")
    expected = analysed(load(folder, first + "".join(lines), second))
    random.shuffle(lines)
    assert (
        analysed(load(folder, second + "".join(lines[5:]), first + "".join(lines[:5]))) == expected
    )


@given(st.sampled_from([CLEAN, JSONL]), st.integers(0, 90), st.text('",;\t\n{}[]:%e.-0a\ufeff'))
def test_damage_gives_rows_or_a_message(text, at, damage):
    try:
        rows = read_table("x", text[:at] + damage + text[at + 1 :])
    except InputError:
        return
    assert all(row.score is None or 0 <= row.score <= 1 for row in rows)


def test_the_command_prints_a_summary_or_a_document_that_others_read(tmp_path):
    rows = "".join(f"é{task},a,0\né{task},b,1\n" for task in range(12))
    (tmp_path / "r.csv").write_text(HEAD + rows + "é0,b,\n", "utf-8")
    command = ("analyze", tmp_path / "r.csv", "--control", "a", "--claim", "a, b", "--margin", "10")
    summary = armslength(*command, cwd=tmp_path).stdout
    assert "'b' raises the pass rate" in summary and "a < b (worst first), holds" in summary
    windows = {"PYTHONIOENCODING": "cp1252"}
    document = armslength(*command, "--json", cwd=tmp_path, env=windows).stdout
    assert str(tmp_path) not in document and json.loads(document)["analysis"]["margin"] == 10
    (tmp_path / "r.json").write_text(document)
    again = armslength("summarize", "r.json", cwd=tmp_path).stdout
    assert again.splitlines()[:-1] == summary.splitlines()[:-1]  # but for the suggested command
    refused = armslength("analyze", "r.csv", "--control", "A", "--json", cwd=tmp_path, status=2)
    assert refused.stdout == "" and "Choose from: a, b." in refused.stderr


# Counts from the runs that Scale AI publishes with SWE-bench Pro (scaleapi/SWE-bench_Pro-os at
# ca10a60, MIT), on the tasks that both runs have. The p-values are SciPy's exact test's.
@pytest.mark.parametrize(
    ("control", "both", "only_control", "only_arm", "neither", "delta", "p"),
    [
        ("claude-4sonnet", 193, 47, 59, 263, "2.135", "0.285"),
        ("gpt-5-250-turns", 206, 59, 113, 351, "7.407", "4.65e-05"),
    ],
)
def test_analyze_reproduces_swebench_pro(
    tmp_path, control, both, only_control, only_arm, neither, delta, p
):
    resolved = [(True, True)] * both + [(False, False)] * neither
    resolved += [(True, False)] * only_control + [(False, True)] * only_arm
    for side, arm in enumerate((control, "claude-45sonnet")):
        rows = [{"task": n, "arm": arm, "score": pair[side]} for n, pair in enumerate(resolved)]
        (tmp_path / f"{arm}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    done = armslength("analyze", *tmp_path.iterdir(), "--control", control, "--json", cwd=tmp_path)
    (found,) = json.loads(done.stdout)["comparisons"]
    assert found["tasks"] == len(resolved)
    assert (found["lower"], found["higher"]) == (only_control, only_arm)
    assert (f"{found['delta']:.3f}", f"{found['p']:.3g}") == (delta, p)


MINUTE = {"started_at": "2026-01-01T00:00:00Z", "finished_at": "2026-01-01T00:01:00Z"}


def failure(kind):
    texts = {"exception_message": "secret", "exception_traceback": "secret"}
    return {"exception_type": kind, "occurred_at": MINUTE["finished_at"], **texts}


def trial(task, rewards=1, exception=None, agent=(), **fields):
    """A trial's result.json, with every key that Harbor 0.26 requires."""
    rewards = rewards if isinstance(rewards, dict | None) else {"reward": rewards}
    agent = {"name": "codex", "model_name": "openai/big", **dict(agent)}
    return {
        "task_name": f"org/{task}",
        "trial_name": f"{task}__x",
        "trial_uri": "file:///jobs",
        "task_id": {"path": f"tasks/{task}"},
        "task_checksum": "0",
        "config": {"task": {"path": f"tasks/{task}"}, "agent": agent},
        "agent_info": {"name": agent["name"], "version": "1"},
        "agent_result": {"cost_usd": 0.25},
        "agent_execution": MINUTE,
        "verifier": rewards and MINUTE,
        "verifier_result": rewards and {"rewards": rewards},
        "exception_info": exception and failure(exception),
        **fields,
    }


def job(folder, *trials, unstarted=()):
    for number, result in enumerate(trials):
        (place := folder / f"trial__{number}").mkdir(parents=True)
        identity = {"id": str(uuid.uuid5(uuid.NAMESPACE_URL, str(place)))}
        (place / "result.json").write_text(json.dumps(result | identity))
        (place / "config.json").write_text(json.dumps(result["config"]))
    pinned = {"type": "local", "digest": "sha256:" + "0" * 64}
    plans = [
        each["config"]
        | {"task": {"name": each["task_name"][4:], **pinned}, "environment": {}, "verifier": {}}
        for each in (*trials, *unstarted)
    ]
    lock = {"n_concurrent_trials": 1, "retry": {}, "trials": plans}
    summary = {"id": str(uuid.UUID(int=0)), "n_total_trials": len(plans), "stats": {}, **MINUTE}
    (folder / "lock.json").write_text(json.dumps(lock))
    (folder / "result.json").write_text(json.dumps(summary))
    return folder


def against_plain(folder, *trials, unstarted=(), **options):
    plain = job(folder / "a", trial("t", {"reward": 0, "style": 1}), trial("u", 0, source=None))
    jobs = [job(folder / "b", *trials, unstarted=unstarted), plain]
    return [t for t in import_results(jobs, "a", **options).trials if t.arm != "a"]


@pytest.mark.parametrize(
    ("result", "score", "flags"),
    [
        (trial("t", 0.5), 0.5, []),
        (trial("t", 1, "AgentTimeoutError"), 1, ["timeout"]),
        (trial("t", None, "AgentTimeoutError"), 0, ["timeout"]),
        (trial("t", None, "AgentTimeoutError", verifier=MINUTE), None, []),
        (trial("t", 0, "NonZeroAgentExitCodeError"), 0, ["nonzero_exit"]),
        (trial("t", None, "NonZeroAgentExitCodeError"), None, []),
        (trial("t", 0, "ApiRateLimitError"), None, []),
        (trial("t", 0, "RuntimeError"), None, []),
        (trial("t", None, "EnvironmentStartTimeoutError"), None, []),
        (trial("t", None), None, []),
        (trial("t", {"style": 1}), None, []),
        (trial("t", step_results=[{"step_name": "s", "exception_info": failure("X")}]), None, []),
    ],
)
def test_harbor_scores_what_the_agent_caused_and_no_outage(tmp_path, result, score, flags):
    (found,) = against_plain(tmp_path, result)
    assert (found.task, found.arm, found.score, found.flags) == ("org/t", "b", score, flags)
    assert (found.status == "error") == (score is None) and "secret" not in repr(found)


def test_harbor_costs_and_times_add_up_over_steps(tmp_path):
    step = {"step_name": "s", "agent_result": {"cost_usd": 1}, "agent_execution": MINUTE}
    stepped = trial("u", agent_result=None, agent_execution=None, step_results=[step, step])
    found = against_plain(tmp_path, trial("t"), stepped)
    assert [(t.cost_usd, t.seconds) for t in found] == [(0.25, 60), (2, 120)]


def test_unfinished_harbor_trials_are_missing(tmp_path):
    found = against_plain(tmp_path, trial("t"), unstarted=[trial("t"), trial("u")])
    assert [(t.task, t.score) for t in found] == [("org/t", None), ("org/t", 1), ("org/u", None)]
    (tmp_path / "b/lock.json").unlink()
    with pytest.raises(InputError, match="2 of its 3 trials did not finish"):
        import_results([tmp_path / "a", tmp_path / "b"], "a")
    started = job(tmp_path / "c", trial("t"), trial("u"))
    for name in ("lock.json", "trial__1/result.json"):
        (started / name).unlink()
    last = import_results([tmp_path / "a", started], "a").trials[-1]
    assert (last.task, last.arm, last.status) == ("org/u", "c", "error")


def test_a_job_with_several_agents_is_an_arm_for_each(tmp_path):
    agents = [{}, {"model_name": "small"}, {"skills": ["/home/me/tdd"]}]
    found = against_plain(tmp_path, *(trial("t", agent=agent) for agent in agents))
    assert [t.arm for t in found] == [
        "b/openai/big/no-skills",
        "b/openai/big/tdd",
        "b/small/no-skills",
    ]


def test_one_reward_is_compared(tmp_path):
    several = job(tmp_path / "c", trial("t", {"tests": 1, "style": 0.5}))
    jobs = [job(tmp_path / "d", trial("t", {"tests": 0})), several]
    assert [t.score for t in import_results(jobs, "c", reward="style").trials] == [0.5, None]
    with pytest.raises(InputError, match="several rewards.*style, tests"):
        import_results(jobs, "c")
    with pytest.raises(InputError, match="Did you mean 'tests'"):
        import_results(jobs, "c", reward="test")


def test_jobs_that_would_give_a_wrong_number_are_refused(tmp_path):
    plain = job(tmp_path / "jobs/a", trial("t"))
    damaged = job(tmp_path / "damaged", trial("t"))
    (damaged / "trial__0/result.json").write_text("{")
    tuned = trial("t", agent={"kwargs": {"effort": "high"}})
    for message, folder in {
        "reward 'reward' is 7, outside 0 to 1": job(tmp_path / "b", trial("t", 7)),
        "with different 'kwargs'": job(tmp_path / "c", trial("t"), tuned),
        "also in 'x'": job(tmp_path / "d", trial("t", source="x"), trial("t", source="y")),
        "would both be the arm 'a'": job(tmp_path / "other/a", trial("t")),
        "would count twice": shutil.copytree(plain, tmp_path / "copy"),
        "holds jobs": plain.parent,
        "not a Harbor job": plain / "trial__0",
        "Invalid JSON": damaged,
    }.items():
        with pytest.raises(InputError, match=message):
            import_results([plain, folder], "a")
