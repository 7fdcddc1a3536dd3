"""The HTML report, as Chromium shows it."""

import io
import json
import os
import random
import re
import shutil
import subprocess
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from armslength.errors import InputError
from armslength.report.charts import cost_chart, effects_chart
from armslength.report.excerpts import excerpt
from armslength.report.html import grid as page_grid
from armslength.report.html.page import write_page
from armslength.report.numbers import effect, interval
from armslength.report.paper.build import build_paper
from armslength.report.sharing import scrubbed
from armslength.run.stored.reading import open_results
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from pypdf import PdfReader
from support.pages import A4_WIDTH, CUT_OFF, MARKUP, everything_in, fill, open_cell, panes, write
from support.results import SETUP, answer, grid, simulated, store, trial
from support.studies import FIX, armslength
from support.summaries import caveats, findings, next_step

pytestmark = pytest.mark.xdist_group("report")  # one browser for all
SVG = "{http://www.w3.org/2000/svg}"
COMMAND_SETUP = SETUP | {"agent": "command"}


def row(page, table, text):
    rows = page.get_by_role("region", name=table, exact=True).locator("tbody tr")
    return " ".join(rows.filter(has_text=text).first.inner_text().split())


def test_the_answer_comes_first_with_every_sentence_and_caveat(show, tmp_path):
    trials = simulated(native=0, rules=0.4)
    trials[0] = trial("task-000", "native", None, reason="an outage", cost_usd=0)
    trials[4] |= {"flags": ["leak"], "findings": ["it read the oracle"]}
    earlier = [{"run": "old", "started": None, "tasks": 3, "edited": ["rules"]}]
    store(tmp_path, trials, earlier_runs=earlier, analysis={"claim": ["native", "rules"]})
    results, page = open_results([], tmp_path).results, show()
    text = " ".join(page.inner_text("#answer").split())
    for line in (*findings(results), *caveats(results), next_step(results)):
        assert line.strip() in text
    assert text.startswith("CALIBRATION")
    assert page.inner_text(".verdict h2").split() == ["rules", "helps"]
    expect(page.locator(".verdict")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("Git keeps only results.json")).to_be_visible()
    [found], native = results.comparisons, results.arms[0]
    assert f"control {native.micro.rate:.1f}% mean of 30 tasks" in row(page, "Arms", "native")
    assert f"{native.oracle_rate:.1f}%" not in row(page, "Arms", "native")
    assert "89 of 90" in row(page, "Arms", "rules")
    verdicts = "helps helps Holm p < 0.0001"  # in work like these tasks, and on them
    figures = f"primary rules against native {verdicts} 30 {effect(found)} {interval(found)}"
    assert figures in row(page, "Comparisons", "pass rate")
    assert "higher on evidence" in row(page, "Comparisons", "robustness")
    assert "no finding about correctness" in row(page, "The claim", "evidence-heavy")
    assert f"{native.pass_k[2].pass_all_k:.1f}% 29 tasks" in row(page, "Repeats", "pass^3")


def test_a_rehearsal_is_marked_and_has_no_verdict(show, tmp_path):
    trials = simulated(native=0, rules=0.4)
    store(tmp_path, trials, rehearsal=True, analysis={"claim": ["native", "rules"]})
    page = show()
    assert not re.search(r"helps|hurts|inconclusive|equivalent|not shown", page.inner_text("main"))
    assert ["REHEARSAL" in svg for svg in page.locator("svg").all_text_contents()] == [True] * 2
    page.locator("footer").scroll_into_view_if_needed()
    expect(page.locator("p.rehearsal")).to_be_in_viewport()


@pytest.mark.slow
def test_a_real_run_opens_two_arms_side_by_side(show, study):
    study.write("arms/rules/files/AGENTS.md", "Multiply.\n")
    study.configure(top='control = "native"')
    study.agent(f'echo "token $ANTHROPIC_API_KEY in $HOME"\ntest -f AGENTS.md && {FIX}true\n')
    study.run()
    written = json.loads(study.command("report", "--json").stdout)
    assert Path(written["report"]) == study.root / "results" / study.latest["run"] / "report.html"
    assert written["trials_with_files"] == 2
    open_cell(page := show(root=study.root), 1)
    rules, native = panes(page, "patch")
    assert "+    return n * 2" in rules and "changed nothing" in native
    assert "token [key] in /home/agent" in panes(page, "transcript")[0]
    rules, native = panes(page, "tests")
    assert "No expected test failed" in rules and "test_negative" in native
    assert "AGENTS.md" in panes(page, "delivery")[0]
    left, right = (pane.bounding_box() for pane in page.locator(".pane").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]


def test_untrusted_text_stays_text(show, tmp_path):
    made = trial("t", "native", False, findings=[MARKUP], receipts="valid")
    run = store(tmp_path, [made, trial(MARKUP, MARKUP, True, suite=MARKUP)], warnings=[MARKUP])
    said = {"type": "assistant", "message": {"content": f"{MARKUP} \u202e\ud800\0"}}
    files = {"patch.diff": MARKUP.encode() + b"\xff\0", "transcript.jsonl": json.dumps(said)}
    fill(run, made, files | {"oracle.txt": MARKUP}, failed_tests=[MARKUP])
    page = show()
    assert MARKUP in page.inner_text("#caveats") and MARKUP in page.inner_text("#grid")
    open_cell(page, 2)
    assert MARKUP + r"\xff\x00" in panes(page, "patch")[0]
    assert MARKUP + r" \u202e\ud800\x00" in panes(page, "transcript")[0]
    assert panes(page, "tests")[0].count(MARKUP) == 3
    assert page.locator("img, a").count() == 0
    policy = page.get_attribute("[http-equiv=Content-Security-Policy]", "content")
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy


def test_the_keyboard_reaches_every_trial(show, tmp_path):
    store(tmp_path, grid(2, native="101", rules="111"))
    page = show()
    page.focus("#order")
    for key in ("Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#task")).to_have_text("task-001")
    assert page.locator(".state").all_inner_texts() == [
        "Passed the hidden tests",
        "Failed the hidden tests",
    ]
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#tab-receipts")).to_have_attribute("aria-selected", "true")
    page.keyboard.press("Escape")
    expect(page.get_by_label("task-001, rules: 2 passed")).to_be_focused()
    page.select_option("#kind", "differ")
    assert page.locator("#grid tbody tr:visible span").all_inner_texts() == ["task-001"]


def test_the_report_fits_a_phone_and_follows_the_theme(show, tmp_path):
    store(tmp_path, simulated(6, native=0, **{"long" * 20: 0.2}))
    page, inks = show(width=360), []
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        inks.append(page.evaluate("getComputedStyle(document.querySelector('.ink')).fill"))
    assert inks == ["rgb(230, 233, 237)", "rgb(28, 33, 40)"]
    open_cell(page, 1)
    expect(page.locator("#close")).to_be_in_viewport(ratio=1)


SCORES = [trial("t", arm, True) | {"oracle_pass": None, "score": 0.25} for arm in "ab"]
IMPORTED = {"setup": None, "analysis": {"primary": "score"}}


@pytest.mark.parametrize(
    ("trials", "fields", "words"),
    [
        (grid(native="10"), {}, ["no arm is compared", "The cost is unknown"]),
        (grid(native="??", rules="?-"), {}, ["no graded trial counts"]),
        ([], {"pending": [["t", "native", 1]]}, ["Incomplete: 0 of 1"]),
        (grid(a="10", b="11"), {"excluded": [{"run": "r", "reason": "Bad."}]}, ["Excluded"]),
        (SCORES, IMPORTED, ["0.25", "Partial credit by suite", "made elsewhere"]),
    ],
)
def test_thin_results_still_give_a_page(show, tmp_path, trials, fields, words):
    stored = store(tmp_path, trials, **fields)
    page = show(Path(shutil.copy(stored / "results.json", tmp_path)))
    text = page.inner_text("main")
    assert [word for word in words if word not in text] == []
    assert not re.search(r"\b(None|nan)\b", text)
    open_cell(page, 0)
    assert re.search("not here|without the trials' files|has ended", panes(page, "patch")[0])


def test_pooled_trials_keep_their_own_files_and_stay_out_of_git(show, tmp_path):
    made = trial("t", "native", True)
    runs = [store(tmp_path, [made], run=name) for name in ("one", "two")]
    for run in runs:
        fill(run, made, {"patch.diff": f"+from run {run.name}"})
    open_cell(page := show(*runs), 0)
    first, second = panes(page, "patch")
    assert "from run one" in first and "from run two" in second
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    reports = [write(tmp_path, *runs).report, write(tmp_path, runs[0]).report]
    assert reports == [tmp_path / "results/report.html", runs[0] / "report.html"]
    ignored = subprocess.check_output(["git", "check-ignore", *reports], cwd=tmp_path)
    assert len(ignored.splitlines()) == 2


def test_no_key_home_or_linked_file_gets_in(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-secret")
    monkeypatch.setenv("HOME", "/srv/people/ann")
    text = f"made-up-secret sk-{'5e' * 16} /srv/people/ann/x >/Users/ann C:\\Users\\ann\\y kept"
    trials = [trial("t", arm, False, findings=[text]) for arm in ("native", "linked")]
    run = store(tmp_path, trials, setup=COMMAND_SETUP)
    folder = fill(run, trials[0], {"transcript.jsonl": text})
    (tmp_path / "private.txt").write_text("private words")
    (folder / "attempt-1/patch.diff").symlink_to(tmp_path / "private.txt")
    os.mkfifo(folder / "attempt-1/oracle.txt")
    elsewhere = fill(tmp_path / "elsewhere", trials[1], {"patch.diff": "private words"})
    (run / "trials/t/linked").symlink_to(elsewhere.parent)
    held = everything_in(write(tmp_path).report)
    assert "[key] [key] [home]/x" in held
    assert not re.search(r"made-up-secret|5e5e5e5e5e|[/\\]ann\b|private words", held)


def test_hidden_paths_that_differ_still_differ_and_are_explained(show, tmp_path):
    trials = grid(native="11", mine="11")
    run = store(tmp_path, trials)
    fill(run, trials[0], {"patch.diff": "+return '/home/feed', '/home/news'"})
    fill(run, trials[2], {"patch.diff": "+return '/home/feeds', '/home/news'"})
    open_cell(page := show(), 0)
    first, second = (re.findall(r"\[home \d+\]", text) for text in panes(page, "patch"))
    assert first[0] != second[0] and first[1] == second[1]
    expect(page.locator("#masked")).to_be_visible()
    panes(page, "tests")
    expect(page.locator("#masked")).to_be_hidden()


def test_a_task_that_an_arm_lacks_is_one_missing_trial_everywhere(show, tmp_path):
    store(tmp_path, trials := grid(native="0000000011-", mine="11111111--1"))
    page, results = show(), answer(trials)
    assert [arm.missing for arm in results.arms] == [1, 2] and results.comparisons[0].missing == 3
    assert "3 missing trials" in page.inner_text(".verdict")
    assert "2 2 absent" in row(page, "Arms", "mine")
    page.select_option("#kind", "missing")
    assert page.inner_text("#shown") == "3 of 11 tasks"
    assert page.locator("#grid tr:visible i.absent").count() == 3
    assert "19 graded trials and 3 missing" in build_paper(results)[0]["paper.md"].decode()


def test_a_trial_with_no_cost_is_not_called_missing():
    trials = [each | {"cost_usd": 1} for each in grid(native="1" * 9)]
    trials += [each | {"cost_usd": 3} for each in grid(mine="1" * 9)]
    trials[0]["cost_usd"] = trials[1]["cost_usd"] = trials[-1]["cost_usd"] = None
    sentence = findings(answer(trials, analysis={"primary": "cost"}))[0]
    assert "3 trials with no figure for cost" in sentence


@pytest.mark.parametrize(
    "names",
    [
        [f"team-agents-md-v{n}-with-testing-guidelines-2026" for n in (1, 2, 3)],
        [f"team-agents-md-{a}-with-many-testing-{b}-guidelines-2026" for a in "xy" for b in "xy"],
        ["a" * 30, "a" * 31, "a" * 32],
    ],
    ids=["one place", "two places", "only in length"],
)
def test_arms_have_different_labels_in_the_charts(names):
    results = answer(simulated(6, 1, native=0, **dict.fromkeys(names, 0)))
    for chart in (effects_chart(results), cost_chart(results)):
        texts = {text.text or "" for text in ElementTree.fromstring(chart).iter(f"{SVG}text")}
        labels = {text for text in texts if "…" in text}
        assert len(labels) == len(names) and max(map(len, labels)) <= 22


@pytest.mark.parametrize("arms", [3, 13])
def test_in_print_no_cell_is_cut_and_every_page_says_what_it_is(show, tmp_path, arms):
    names = [f"team_agents_md_v{n}_with_testing_guidelines" for n in range(arms)]
    trials = simulated(4, 3, **dict.fromkeys(names, 0))
    fields = {"rehearsal": True, "analysis": {"claim": names[:4]}}
    store(tmp_path, trials, **fields)
    page = show()
    page.fill("#search", "holdout")
    page.set_viewport_size({"width": A4_WIDTH, "height": 800})

    def assert_printed_whole(*marks):
        assert page.evaluate(CUT_OFF) == []
        sheets = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
        assert len(sheets) > 2
        for sheet in sheets:
            text = " ".join(unicodedata.normalize("NFKC", sheet.extract_text()).split())
            assert all(mark in text for mark in marks)

    page.emulate_media(media="print")
    try:
        assert_printed_whole("Rehearsal r", "no evidence", "filtered to 2 of 4 tasks")
        if arms == 3:
            paper = tmp_path / "paper.html"
            paper.write_bytes(build_paper(answer(trials, **fields))[0]["paper.html"])
            page.goto(paper.as_uri())
            assert_printed_whole("DRAFT from a rehearsal")
    finally:
        page.emulate_media(media="null")


def test_scrubbing_leaves_the_sandbox_and_lookalikes_alone():
    text = "/home/agent/.claude src/home/index.js task-proj-rename-the-module sk-learn-pipelines"
    assert scrubbed(text) == text


@given(st.integers(0, 200))
def test_a_cut_is_counted_and_leaves_no_half_of_a_key(limit):
    text = f"key=sk-{'5e' * 16} and " * 4
    head, cut, tail = excerpt(text, limit)
    assert "5e" not in head + tail
    assert len((head + tail).replace("[key]", "k" * 35)) + cut == len(text)


def test_cuts_are_visible_and_the_page_keeps_to_its_cap(show, tmp_path, monkeypatch):
    monkeypatch.setattr(page_grid, "MAX_PACKED", 60_000)
    run, chance = store(tmp_path, trials := grid(native="111")), random.Random(0)
    for made in trials:
        lines = ["first", *(chance.randbytes(30).hex() for _ in range(3000)), "last"]
        said = (json.dumps({"type": "assistant", "message": {"content": line}}) for line in lines)
        fill(run, made, {"patch.diff": "\n".join(lines), "transcript.jsonl": "\n".join(said)})
    page = show()
    sizes = page.locator("template").evaluate_all("(all) => all.map((t) => t.innerHTML.length)")
    assert 30_000 < sum(sizes) <= 60_000
    expect(page.get_by_text("those of 3 trials are cut shorter")).to_be_visible()
    open_cell(page, 2)
    assert re.search(r"first.*Cut here: [\d,]+ bytes.*last", panes(page, "patch")[0], re.S)
    assert re.search(r"first.*Cut here: [\d,]+ steps.*last", panes(page, "transcript")[0], re.S)


def test_test_output_is_that_of_the_grade_shown(tmp_path):
    run = store(tmp_path, trials := grid(native="11"))
    fill(run, trials[0], {"oracle.txt": "replaced", "regrade-1/oracle.txt": "current"}, regrade=1)
    fill(run, trials[1], {"oracle.txt": "of a later grade"}, oracle_pass=False)
    held = everything_in(write(tmp_path).report)
    assert '["current",' in held and "holds another grade" in held
    assert '["replaced",' not in held and "of a later grade" not in held


def test_charts_put_each_figure_where_its_axis_says():
    results = answer(simulated(native=0, **{"a<b\x01": 0.3}))
    picture = ElementTree.fromstring(effects_chart(results))
    panel = picture.find(f"{SVG}g/{SVG}g")
    ticks = {text.text: float(text.get("x")) for text in panel.findall(f"{SVG}text")}
    per_point, [found] = (ticks["+10"] - ticks["0"]) / 10, results.comparisons
    line = panel.find(f".//{SVG}path[@class='line']").get("d")
    drawn = [panel.find(f".//{SVG}circle").get("cx"), *re.findall(r"[MH]([\d.]+)", line)]
    values = [(float(x) - ticks["0"]) / per_point for x in drawn]
    assert values == pytest.approx([found.delta, *found.ci], abs=0.1)
    picture = ElementTree.fromstring(cost_chart(results))
    ticks = {text.text: float(text.get("x")) for text in picture.iter(f"{SVG}text")}
    x = float(picture.find(f".//{SVG}circle").get("cx"))
    cost = 0.1 * (x - ticks["$0.00"]) / (ticks["$0.10"] - ticks["$0.00"])
    assert cost == pytest.approx(results.arms[0].trial_cost_usd, abs=0.001)
    alone = answer(grid(native="10"))
    assert (effects_chart(alone), cost_chart(alone)) == (None, None)


def test_the_output_is_named_and_never_replaces_results(tmp_path):
    run = store(tmp_path, grid(native="10"))
    done = armslength("report", "r", "-o", "out/page.html", cwd=tmp_path)
    assert Path(done.stdout.strip()).read_text("utf-8").startswith("<!doctype html>")
    with pytest.raises(InputError, match="ending in .html"):
        write_page(open_results([], tmp_path), tmp_path, run / "results.json")
