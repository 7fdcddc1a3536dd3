import csv
import io
import json
import os
import random
from pathlib import Path

import pytest
from armslength.analysis.analyse import analysed
from armslength.analysis.pooling import merged
from armslength.errors import InputError
from armslength.external.columns import ColumnRoles
from armslength.external.convert import import_results
from armslength.report.paper.build import build_paper
from armslength.report.paper.power_table import power
from armslength.report.summary import summarize
from support.studies import ROOT, armslength

PUBLIC_DATA = Path(os.environ.get("PUBLIC_DATA", ROOT.parent / "shared" / "data"))
PLAIN = "task,arm,score,x\n1,a,0,1\n1,b,1,2\n"


def load(folder, text, *columns, **options):
    path = folder / "table.csv"
    path.write_text(text, "utf-8")
    return analysed(import_results([path], "a", roles=ColumnRoles.parse(columns), **options))


def table(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def comparison_on(outcome, results):
    (found,) = [each for each in results.other_comparisons if each.outcome == outcome]
    return found


def test_a_named_column_takes_the_role_from_the_one_of_that_name(tmp_path):
    text = "A title\nSuite;arm;score;Score;Paid (USD)\nt1;a;85;0;0,5\nt1;b;97;1;0,25\n"
    results = load(tmp_path, text, "task=suite", "score=Score", "cost=paid_usd")
    assert [(t.task, t.suite, t.score, t.cost_usd) for t in results.trials] == [
        ("t1", None, 0, 0.5),
        ("t1", None, 1, 0.25),
    ]


def test_nested_values_have_dotted_names_and_some_objects_may_lack_one(tmp_path):
    objects = [
        {"task": 1, "run": {"arm": "a", "log": [{}]}, "score": 0, "use": {"tools": {"calls": 7}}},
        {"task": 1, "run": {"arm": "b"}, "score": 1, "use": None},
    ]
    results = load(tmp_path, json.dumps(objects), "arm=run.arm", "metric=use.tools.calls")
    assert [(t.arm, t.metrics) for t in results.trials] == [
        ("a", {"count:use.tools.calls": 7}),
        ("b", {}),
    ]


REFUSED = {
    "no 'id'. Its columns are: task, arm, score, x. .*--column task=NAME": (PLAIN, "task=id"),
    "no 'y'. Its columns are: .*--column metric=NAME": (PLAIN, "metric=y"),
    "no 'm.id'.*Did you mean 'm.i'": ('{"task":1,"arm":"a","score":1,"m":{"i":1}}', "setup=m.id"),
    "'m' is a list or an object": ('{"task":1,"arm":"a","score":1,"m":{"i":1}}', "setup=m"),
    "no role 'tasks'. Did you mean 'task'": (PLAIN, "tasks=x"),
    "Write ROLE=NAME": (PLAIN, "task"),
    "both 'x' and 'y' as the cost_usd": (PLAIN, "cost=x", "cost_usd=y"),
    "'x' twice: as setup, and as metric": (PLAIN, "setup=x", "metric=x"),
    "no column is the score": (PLAIN, "metric=score"),
    "row 3: 'x' is 2, outside 0 to 1": (PLAIN, "score=x"),
    "row 4: 'x' is 'many'": (PLAIN + "2,a,1,many", "metric=x"),
    "row 4: 'x' is '1e999'": (PLAIN + "2,a,1,1e999", "metric=x"),
    "'x' is -1,234, which could be": (PLAIN + '2,a,1,"1,234,567"\n2,b,1,"-1,234"', "metric=x"),
    "'x' is empty in every trial": ("task,arm,score,x\n1,a,0,\n1,b,1,\n", "metric=x"),
    "row 4: a second header": ("id,arm,ok\n1,a,0\n1,b,1\narm,id,ok\n", "task=id", "score=ok"),
    "set-up '1' has 1 of 1 in arm 'a', and 0 of 1 in arm 'b'": (PLAIN, "setup=x"),
    "set-up 'easy' has 1 of 2 in arm 'a', and 2 of 3 in arm 'b'": (
        "task,arm,score,x\n1,a,1,easy\n1,a,0,hard\n1,b,1,easy\n1,b,1,easy\n1,b,0,hard\n",
        "setup=x",
    ),
    "set-up 'M' differs only in case": ("task,arm,score,x\n1,a,0,m\n1,b,1,M\n", "setup=x"),
    "read '1 .p, q, r.', as do the different ones": (
        'task,arm,score,x,y\n1,a,0,"p, q",r\n1,b,1,p,"q, r"\n',
        "setup=x",
        "setup=y",
    ),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_wrong_column_is_refused_with_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, *REFUSED[message])


def test_columns_are_refused_for_harbor_jobs_and_for_attempts(tmp_path):
    with pytest.raises(InputError, match="--column is for tables"):
        import_results([tmp_path], "a", roles=ColumnRoles.parse(["task=id"]))
    refused = armslength("analyze", "t.csv", "--column", "task=id", cwd=tmp_path, status=2)
    assert "Give --control" in refused.stderr


def test_only_the_chosen_arms_and_the_control_are_kept(tmp_path):
    text = PLAIN + "1,c,0.5,3\n"
    results = load(tmp_path, text, only_arms=["b"])
    assert [arm.arm for arm in results.arms] == ["a", "b"] and results.analysis.primary == "oracle"
    with pytest.raises(InputError, match="--arm: there is no arm 'd'"):
        load(tmp_path, text, only_arms=["d"])
    with pytest.raises(InputError, match="only the control"):
        load(tmp_path, text, only_arms=["a"])


def test_rows_that_collide_suggest_the_column_of_their_set_up(tmp_path):
    cells = [(arm, model) for arm in "ab" for model in ("big", "small")]
    rows = [(1, arm, 1, 1, 10 + n, "x", model) for n, (arm, model) in enumerate(cells)]
    text = table("task,arm,score,repeat,wall,agent,model id", rows)
    with pytest.raises(InputError, match=r"differ in model id\. .*--column 'setup=model id'"):
        load(tmp_path, text)
    assert len(load(tmp_path, text, "setup=model id").trials) == 4


def test_a_task_under_many_set_ups_counts_once(tmp_path):
    rows = [(t, arm, int(arm == "b"), m) for t in range(3) for arm in "ab" for m in range(9)]
    results = load(tmp_path, table("task,arm,score,model", rows), "setup=model")
    (found,) = results.comparisons
    assert (found.tasks, found.delta, found.p, found.verdict) == (3, 100, 0.25, "inconclusive")
    assert len({trial.task for trial in results.trials}) == 27
    (caveat,) = summarize(results).caveat_lines
    assert caveat.startswith("The trials are from 9 set-ups: '0', '1'")
    assert all(size.trials == size.tasks_for_verdict * 2 * 9 for size in power(results).sizes)
    (tmp_path / "r.json").write_text(results.model_dump_json())
    armslength("report", "r.json", cwd=tmp_path)
    assert "3 tasks · 2 arms · 54 trials" in (tmp_path / "report.html").read_text("utf-8")


def test_gaps_in_a_hard_set_up_do_not_pass_for_an_effect(tmp_path):
    rows = []
    for task in range(30):
        rows += [(task, arm, 1, "easy", 5, 1) for arm in "ab"]
        rows += [(task, "a", 0, "hard", 50, 9), (task, "b", "", "hard", "", "")]
    text = table("task,arm,score,model,calls,cost_usd", rows)
    results = load(tmp_path, text, "setup=model", "metric=calls", claim=["a", "b"])
    (found,) = results.comparisons
    assert (found.delta, found.missing, found.bounds) == (0, 30, (0, 50))
    assert found.verdict == "inconclusive" and results.claim[0].pairs[0].delta == 0
    assert comparison_on("count:calls", results).delta == 0
    assert comparison_on("cost", results).ratio == 1
    assert "With 'b' 100%, with 'a' 100%, on 30 tasks" in summarize(results).answers[0].text


def test_a_task_whose_arms_have_results_under_different_set_ups_is_not_paired(tmp_path):
    text = "task,arm,score,m\n1,a,0,p\n1,a,,q\n1,b,,p\n1,b,1,q\n2,a,1,p\n2,b,1,p\n"
    (found,) = load(tmp_path, text, "setup=m").comparisons
    assert (found.tasks, found.delta, found.unpaired) == (1, 0, ["1"])


def test_an_arm_may_have_more_repeats_in_every_set_up(tmp_path):
    rows = [(1, arm, score, model) for arm in "abb" for score, model in ((1, "p"), (0, "q"))]
    (found,) = load(tmp_path, table("task,arm,score,m", rows), "setup=m").comparisons
    assert found.delta == 0


def test_a_metric_has_the_scale_of_its_values_and_no_better_direction(tmp_path):
    rows = []
    for task in range(20):
        rows += [(task, "a", 1, "no", -2, 0), (task, "b", 1, "yes", -12, 3)]
    text = table("task,arm,score,used,drift,cost", rows)
    results = load(tmp_path, text, "metric=used", "metric=drift", "metric=cost")
    found = [each for each in results.other_comparisons if each.outcome != "score"]
    assert [(each.outcome, each.delta, each.verdict) for each in found] == [
        ("share:used", 100, "higher"),
        ("count:drift", -10, "lower"),
        ("count:cost", 3, "higher"),
    ]
    assert results.arms[1].metrics == {"share:used": 100, "count:drift": -12, "count:cost": 3}
    assert len(summarize(results).findings) == 3


def test_the_bounds_of_a_negative_metric_reach_its_lowest_value(tmp_path):
    results = load(tmp_path, "task,arm,score,x\n1,a,1,-8\n1,b,1,\u22128\n1,b,,\n", "metric=x")
    assert comparison_on("count:x", results).bounds[0] == 0


def test_the_order_of_rows_changes_no_set_up_or_metric(tmp_path):
    rows = [(1, arm, 1, model, x) for arm in "ab" for model in "pq" for x in ("", -1, 4)]
    columns = ("setup=m", "metric=x")
    expected = load(tmp_path, table("task,arm,score,m,x", rows), *columns)
    random.Random(0).shuffle(rows)
    assert load(tmp_path, table("task,arm,score,m,x", rows), *columns) == expected


def test_tables_with_other_metrics_are_not_pooled(tmp_path):
    other = load(tmp_path, PLAIN).model_copy(update={"run": "other", "runs": []})
    with pytest.raises(InputError, match="columns that are metrics"):
        merged([load(tmp_path, PLAIN, "metric=x"), other])


def test_a_heading_stays_text_in_every_report(tmp_path):
    heading = "=<img src=x>|*b*#[$]"
    results = load(tmp_path, PLAIN.replace("x", heading), f"metric={heading}")
    files, _ = build_paper(results)
    trials = list(csv.DictReader(io.StringIO(files["data/trials.csv"].decode())))
    assert [trial[f"count:{heading}"] for trial in trials] == ["1.0", "2.0"]
    assert "=&lt;img src=x&gt;|*b*#[$]" in files["paper.html"].decode()
    (tmp_path / "r.json").write_text(results.model_dump_json())
    summary = armslength("summarize", "r.json", cwd=tmp_path).stdout
    assert heading in " ".join(summary.split())
    armslength("report", "r.json", cwd=tmp_path)
    (page,) = [path.read_text() for path in tmp_path.rglob("*.html")]
    assert "&lt;img src=x&gt;" in page and "<img src=x>" not in page


def analyze_published(name, options, columns, cwd):
    path = PUBLIC_DATA / "layer-results" / name
    if not path.is_file():
        pytest.skip(f"{path} is absent. PUBLIC_DATA names the folder that has layer-results.")
    options = [*options.split(), *(f"--column={column}" for column in columns.split())]
    return json.loads(armslength("analyze", path, *options, "--json", cwd=cwd).stdout)


# basetenlabs/baseten-skills at 6336da6, MIT
def test_basetens_results_are_read_as_published(tmp_path):
    results = analyze_published(
        "baseten-stats.jsonl",
        "--control s0b0d0 --arm s1b1d1",
        "task=eval_id arm=mode score=pass_rate repeat=run seconds=wall_s metric=tool_calls",
        tmp_path,
    )
    (found,) = results["comparisons"]
    assert (found["tasks"], round(found["delta"], 2), found["p"]) == (16, 7.83, 0.125)
    narrow = found["these_tasks"]
    assert (found["verdict"], narrow["verdict"]) == ("inconclusive", "helps")
    assert round(narrow["p"], 2) == 0.02
    outcomes = [each["outcome"] for each in results["other_comparisons"]]
    assert outcomes == ["cost", "seconds", "count:tool_calls"]


# supabase/evals at 3316c3f, Apache-2.0
def test_supabases_results_are_read_as_published(tmp_path):
    results = analyze_published(
        "supabase-eval-results.json",
        "--control no-skills",
        "task=eval arm=experimentSuite score=passed suite=stage metric=attempts "
        "setup=experimentDisplay.agent setup=experimentDisplay.modelId",
        tmp_path,
    )
    passes = [(arm["arm"], arm["oracle_passed"], arm["graded"]) for arm in results["arms"]]
    assert passes == [("no-skills", 94, 110), ("benchmark", 100, 110)]
    (found,) = results["comparisons"]
    assert (found["tasks"], found["delta"]) == (22, pytest.approx(600 / 110))
    assert len(set(results["setups"].values())) == 5
