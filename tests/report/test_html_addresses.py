"""The report's addresses, and the way from a lost task to its step."""

import json
import random
from pathlib import Path

import pytest
from armslength.report.html.trial_loss import telling_step
from armslength.results.step_records import StoredStep
from armslength.workbench.git_repository import patch_between
from playwright.sync_api import expect
from support.activities import tree_of
from support.pages import everything_in, fill, open_cell, panes, write
from support.results import grid, store, trial
from support.studies import FIX

MARKS = {  # by task: the control's repeats, and the layer's
    "even": ("110", "011"),
    "gained": ("000", "101"),
    "lost a little": ("111", "110"),
    "lost & more": ("011", "000"),
}


def step(number, result="succeeded", **fields):
    return StoredStep(number=number, turn=number, tool="Bash", text="go", result=result, **fields)


STEPS = [step(1), step(2, edited=["a.py"]), step(3, "failed", programs=["pytest"]), step(4)]


@pytest.fixture
def run(tmp_path):
    trials = []
    for task, arms in MARKS.items():
        for arm, marks in zip(("native", "layer"), arms, strict=True):
            trials += [trial(task, arm, mark == "1", at) for at, mark in enumerate(marks, 1)]
    folder = store(tmp_path, trials)
    steps = "\n".join(each.model_dump_json() for each in STEPS)
    for made in trials:
        failed = [] if made["oracle_pass"] else ["test_a.py::test_sign"]
        fill(folder, made, {"steps.jsonl": steps}, failed_tests=failed)
    return folder


def tasks(page):
    return page.locator("#grid tbody tr:visible span").all_inner_texts()


def repeats(page):
    return page.locator(".repeat option:checked").all_inner_texts()


def test_two_clicks_lead_from_the_verdict_to_the_step(show, run):
    page = show()
    page.get_by_text("Worse on 2 tasks").click()
    assert tasks(page) == ["lost & more", "lost a little"]
    page.get_by_label("lost a little, layer").click()
    expect(page.locator(".cited").first).to_contain_text("3. Bash")
    expect(page.locator("#trail")).to_contain_text("test_a.py::test_sign Start at step 3, which")
    assert repeats(page) == ["#3: fail", "#1: pass"]
    page.click("#previous")
    expect(page.locator("#task")).to_have_text("lost & more")
    assert repeats(page) == ["#1: fail", "#2: pass"]
    page.click("#close")
    page.select_option("#kind", "")
    page.select_option("#order", "gains")
    assert tasks(page) == ["gained", "even", "lost a little", "lost & more"]


def test_a_trial_and_a_filter_survive_a_reload_and_back_stays_in_the_report(show, run):
    page = show()
    page.select_option("#kind", "worse-1")
    page.fill("#search", "more")
    page.get_by_label("lost & more, layer").click()
    page.locator(".repeat").last.select_option(index=2)
    page.click("#tab-tests")
    page.reload()
    expect(page.locator("#tab-tests")).to_have_attribute("aria-selected", "true")
    expect(page.locator("#task")).to_have_text("lost & more")
    assert repeats(page) == ["#1: fail", "#3: pass"]
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    assert tasks(page) == ["lost & more"]
    page.go_back()
    expect(page.locator("#grid tbody tr:visible")).to_have_count(4)
    page.go_forward()
    page.go_forward()
    expect(page.locator("#viewer")).to_be_visible()


@pytest.mark.parametrize("address", ["task=gone", "show=x&order=y&task=even&arm=z&mark=9&tab=q"])
def test_an_address_of_another_report_does_no_harm(show, run, address):
    page = show()
    page.goto(f"{page.url}#{address}")
    shown = "#viewer" if "even" in address else "text=There is no task gone"
    expect(page.locator(shown)).to_be_visible()
    assert len(tasks(page)) == 4


@pytest.mark.parametrize(
    ("steps", "number"),
    [
        (STEPS, 3),
        ([*STEPS, step(5, programs=["pytest"])], 2),
        ([*STEPS, step(5, edited=["b.py"]), step(6, edited=["/tmp/notes"])], 5),
        ([step(1, "failed"), step(2)], 2),
    ],
)
def test_the_step_to_read_first(steps, number):
    assert telling_step(steps).number == number


def test_no_large_or_binary_file_crowds_a_change_out_of_the_patch(show, tmp_path):
    chance = random.Random(0)
    binary = {name: b"\0" + chance.randbytes(60_000) for name in ("a.png", "z.png")}
    long = {name: chance.randbytes(90_000).hex("\n", 30) for name in ("b.lock", "y.lock")}
    patch = patch_between({}, tree_of({**binary, **long, "m.py": "mended = True\n"}))
    folder = store(tmp_path, trials := grid(native="1"))
    fill(folder, trials[0], {"patch.diff": patch})
    open_cell(page := show(), 0)
    names = page.locator(".diff summary").all_inner_texts()
    assert names == ["a.png", "b.lock", "m.py", "y.lock", "z.png"]
    [text] = panes(page, "patch")
    assert "+mended = True" in text and text.count("Cut here") == 2 and len(text) < 101_000


def test_the_tests_tab_explains_a_decoy_and_a_silent_oracle(tmp_path):
    folder = store(tmp_path, trials := grid(native="10"))
    fill(folder, trials[0], {"oracle.txt": "FAILED tests/test_0123456789ab.py"})
    fill(folder, trials[1], {"oracle.txt": ""})
    held = everything_in(write(tmp_path).report)
    assert held.count("armslength's decoy") == held.count("The oracle failed this work") == 1


def test_an_arm_with_no_graded_trial_has_no_verdict(show, tmp_path):
    store(tmp_path, grid(native="101", layer="???"))
    assert show().inner_text(".verdict h2 b") == "no verdict"


def test_long_names_leave_every_figure_on_a_laptops_screen(show, tmp_path):
    name = "team-agents-md-with-testing-guidelines-and-the-new-review-checklist-2026"
    store(tmp_path, grid(3, **{f"{name}-v{n}": "1011010"[n:] + "1" * n for n in range(3)}))
    wider = "(all) => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.ariaLabel)"
    assert show().locator(".scroll").evaluate_all(wider) == []


def test_a_report_is_written_again_when_its_run_goes_on(study):
    study.agent(FIX)
    study.run()
    report = Path(json.loads(study.command("report", "--json").stdout)["report"])
    report.write_text("An old page.")
    study.run("--resume")
    assert "· 1 trial · written <time>20" in report.read_text("utf-8")
