"""The report's part on rules, as Chromium shows it."""

import json
import random
import re

import pytest
from armslength import trees
from armslength.agents import AGENTS
from armslength.report.html import grid as page_grid
from armslength.report.html.patch_lines import place_in_patch
from armslength.run.stored.reading import open_results
from armslength.trees import Entry
from armslength.workbench.git_repository import patch_between
from playwright.sync_api import expect
from support.pages import A4_WIDTH, CUT_OFF, MARKUP, everything_in, fill, open_cell, panes, write
from support.results import RULED_FIELDS, grid, ruled_trials, store, with_rules

pytestmark = pytest.mark.xdist_group("report")
LAYER = """\
# Notes

The source is in `src/`.

- Run **`mypy`** before
  you finish.
- Add a changelog entry.
- Never push. Write as the code around you does.
"""
PUSH = {"name": "push", "text": "Never push.", "never_ran": ["git push"]}


def tree(files):
    return {path: Entry.of(text.encode()) for path, text in files.items()}


def store_inputs(run, files, arm="layer"):
    """The files are by their paths in the arm's folder."""
    inputs = trees.overlay(trees.under(f"arms/{arm}", tree(files)))
    trees.write_archive(inputs, run / "inputs.tar")


def store_ruled(root, rules_file=(), **fields):
    rules_file = RULED_FIELDS["rules_file"] | dict(rules_file)
    run = store(root, ruled_trials(), **RULED_FIELDS | fields | {"rules_file": rules_file})
    store_inputs(run, {"files/CLAUDE.md": LAYER})
    return run


def steps_file(commands):
    lines = []
    for number, text in enumerate(commands, 1):
        step = {"number": number, "turn": number, "tool": "Bash", "result": "succeeded"}
        lines.append(json.dumps(step | {"text": text}))
    return "\n".join(lines)


def store_pushes(root, native="01", layer="00", **fields):
    """Each trial that broke the rule did so in step 61 of 120."""
    trials = grid(native="1" * len(native), layer="1" * len(layer))
    with_rules(trials, "push", native=native, layer=layer)
    run = store(root, trials, rules_file={"rule": [PUSH]}, **fields)
    store_inputs(run, {"files/CLAUDE.md": LAYER})
    chance = random.Random(0)
    for made in trials:
        commands = [f"echo {chance.randbytes(300).hex()}" for _ in range(120)]
        finding = {"state": "kept"}
        if not made["rules"]["push"]:
            commands[60] = f"git push {made['arm']} {made['task']} # {MARKUP}"
            finding = {"state": "broken", "step": 61, "reason": f"It pushed. {MARKUP}"}
        fill(run, made, {"steps.jsonl": steps_file(commands)}, rule_findings={"push": finding})
    return run


def words_of(locator):
    return [" ".join(text.split()) for text in locator.all_inner_texts()]


def cited(page):
    return page.locator(".pane").first.locator(".cited")


def test_the_plot_puts_each_rate_where_its_axis_says_under_the_pass_rate(show, tmp_path):
    store_ruled(tmp_path, {"drafted_by": "a-model"}, late_rules=["push"])
    page, results = show(), open_results([], tmp_path).results
    rows = words_of(page.locator(".plot li"))
    assert rows[0] == "Run mypy before you finish 27/28 2/29 works"
    assert "3/30 1/30 ignored reword it" in rows[1]
    assert rows[3].endswith("- - did not come up")
    assert "added after the run" in rows[4] and "model-labelled" in rows[5]
    assert "model-written" in page.inner_text(".rules")
    left, right = page.locator(".scale text").nth(0), page.locator(".scale text").nth(2)

    def middle(shape):
        box = shape.bounding_box()
        return box["x"] + box["width"] / 2

    def percent(x):
        return 100 * (x - middle(left)) / (middle(right) - middle(left))

    found, row = results.rules[0], page.locator(".plot li").first
    sides = {
        "ours": [found.rate, *found.rate_ci],
        "theirs": [found.control_rate, *found.control_rate_ci],
    }
    for side, expected in sides.items():
        line = row.locator(f".bounds.{side}").bounding_box()
        drawn = [middle(row.locator(f".dot.{side}")), line["x"], line["x"] + line["width"]]
        assert list(map(percent, drawn)) == pytest.approx(expected, abs=0.6)
    tops = [page.locator(part).first.bounding_box()["y"] for part in (".verdict", ".plot", "#grid")]
    assert tops == sorted(tops)
    assert "Ran grep" in page.get_by_role("region", name="Habits").inner_text()


def test_the_users_file_is_shown_whole_with_its_rules_marked(show, tmp_path):
    unchecked = [{"text": "Write as the code around you does.", "reason": "It takes taste."}]
    overlapping = {"name": "finish", "text": "before you finish. - Add a", "ran": ["true"]}
    rules = [*RULED_FIELDS["rules_file"]["rule"], overlapping, {"name": "bare", "ran": ["ls"]}]
    rules_file = {"rule": rules, "unchecked": unchecked, "not_rules": ["The source is in src/."]}
    run = store_ruled(tmp_path, rules_file)
    files = {
        "files/CLAUDE.md": LAYER,
        "files/.claude/skills/tidy/SKILL.md": "---\ndescription: d\n---\nImports go at the top.",
        "files/unquoted.md": "Private notes.",
        "files/.claude/settings.json": '{"note": "Regenerate after a schema change. Private"}',
        "arm.toml": 'preamble = "Comments give reasons."',
    }
    store_inputs(run, files)
    page = show()
    names = words_of(page.locator(".own summary b"))
    assert names == ["CLAUDE.md", ".claude/skills/tidy/SKILL.md", "The preamble"]
    assert "Private" not in everything_in(run / "report.html")
    own = page.locator(".layer").first
    tags = words_of(own.locator(".tag"))
    assert tags == ["works", "unclear, 60 unknown", "ignored", "backfires", "not checked"]
    assert own.locator("mark.tone-helps").first.inner_text() == "Run **`mypy`** "
    assert own.locator(".no-rule").inner_text() == "The source is in `src/`."
    own.locator(".tag").evaluate_all("(tags) => tags.forEach((tag) => tag.remove())")
    assert own.text_content() == LAYER.strip()
    aside = " ".join(page.locator(".aside").all_text_contents())
    assert "schema change Its words are not in this layer" in aside
    assert "bare The rule quotes nothing" in aside and "It takes taste" in aside


def test_a_click_opens_each_trial_that_broke_a_rule_at_its_step(show, tmp_path):
    store_pushes(tmp_path, native="011", layer="100")
    page = show()
    for place in ("#answer .link", ".plot li", "mark", "[aria-label=Rules] .link"):
        page.locator(place).click()
        expect(cited(page)).to_contain_text(f"git push layer task-001 # {MARKUP}")
        expect(cited(page)).to_be_in_viewport(ratio=1)
        page.click("#close")

    page.focus(".layer .link")
    page.keyboard.press("Enter")
    expect(page.locator("#trail")).to_be_visible()
    assert f"Never push It pushed. {MARKUP} 1 of 2, layer" in words_of(page.locator("#trail"))[0]
    assert page.locator(".outcome").all_inner_texts() == ["Rule broken", "Rule kept"]
    page.keyboard.press("Shift+Tab")
    for expected in ("layer task-002", "native task-000", "layer task-001"):
        page.keyboard.press("Enter")
        expect(cited(page)).to_contain_text(expected)
    page.click("#tab-rules")
    page.get_by_role("button", name="Step 61").click()
    expect(cited(page)).to_be_in_viewport(ratio=1)
    assert page.locator("img").count() == 0
    page.keyboard.press("Escape")
    expect(page.locator(".layer .link")).to_be_focused()
    open_cell(page, 0)
    assert page.locator("#trail:visible, .cited").count() == 0


@pytest.mark.slow
def test_a_real_run_leads_from_the_file_to_the_step_and_the_line(show, study, upstream):
    study.write("arms/layer/files/CLAUDE.md", f"Never push.\n\nAdd no {MARKUP}.\n")
    rules = f"""
        [[rule]]
        name = "push"
        text = "Never push."
        never_ran = ["git push"]
        [[rule]]
        name = "markup"
        text = "Add no {MARKUP}."
        never_added = "onerror"
        """
    study.write("rules.toml", rules)
    commands = [f"echo '# {MARKUP}' >> calc.py", f"git push # {MARKUP}"]
    upstream.script = [[[AGENTS["claude"].shell(command)] for command in commands]]
    study.run(*study.pay(upstream, "claude"), "--budget", "5")
    page = show(root=study.root)
    page.locator("mark").first.click()
    expect(cited(page).locator("summary")).to_contain_text(f"2. Bashfailedgit push # {MARKUP}")
    expect(cited(page)).to_contain_text("Ran git.")
    page.click("#close")
    page.locator("mark").last.click()
    expect(cited(page)).to_have_text(f"+# {MARKUP}")


@pytest.mark.slow
def test_the_cited_step_and_line_survive_a_cut(show, tmp_path, monkeypatch):
    monkeypatch.setattr(page_grid, "MAX_PACKED", 30_000)
    trials = with_rules(grid(native="1", layer="1"), "push", native="1", layer="0")
    with_rules(trials, "print", native="0", layer="0")
    rules = [PUSH, {"name": "print", "never_added": "print"}]
    run, chance = store(tmp_path, trials, rules_file={"rule": rules}), random.Random(0)
    for made, line in zip(trials, (2, 1500), strict=True):
        lines = [f"{chance.randbytes(30).hex()} number {n}." for n in range(1, 3000)]
        patch = patch_between({}, tree({"a.py": "\n".join(lines)}))
        findings = {
            "push": {"state": "broken", "step": 1400},
            "print": {"state": "broken", "path": "a.py", "line": line},
        }
        files = {"steps.jsonl": steps_file(lines), "patch.diff": patch}
        fill(run, made, files, rule_findings=findings)
    page = show()
    assert len(page.locator("template").inner_html()) <= 30_000
    page.locator(".plot .link").first.click()
    expect(cited(page)).to_contain_text("number 1400.")
    assert page.locator(".cited").count() == 1  # the control's record is of another grade
    assert len(re.findall(r"Cut here: [\d,]+ steps", page.locator(".pane").first.inner_text())) == 2
    page.click("#close")
    page.locator(".plot .link").last.click()
    for expected in ("number 1500.", "number 2."):
        expect(cited(page)).to_contain_text(expected)
        expect(cited(page)).to_be_in_viewport()
        page.click("#next")


@pytest.mark.parametrize("path", ["b.py", "two words.py", '予算 "1"\t.py', "home/ann/x.py"])
def test_a_line_is_found_in_the_patch_that_git_writes(path):
    before = [f"line {n}" for n in range(1, 41)]
    after = ["@@ -1 +9 @@", *before[:10], *before[13:30], "++ wanted", *before[30:]]
    old = tree({"a.py": "", path: "\n".join(before), "z.py": ""})
    new = tree({"a.py": "a\n" * 50, path: "\n".join(after), "z.py": "z\n" * 50})
    patch = patch_between(old, new).decode().split("\n")
    assert patch[place_in_patch(patch, path, after.index("++ wanted") + 1)] == "+++ wanted"
    assert patch[place_in_patch(patch, path, None)].startswith("diff --git")
    assert place_in_patch(patch, path, 45) is None
    assert place_in_patch(patch, "other.py", 1) is None


def test_hostile_text_stays_text_and_no_quote_splits_a_key(show, tmp_path):
    key = "ghp_" + "a1" * 20
    trials = with_rules(grid(native="1", layer="1"), "push", native="0", layer="0")
    rules = [PUSH | {"text": f'Never "{MARKUP}"'}, PUSH | {"name": "half", "text": "Use ghp_a1"}]
    rules.append(PUSH | {"name": "long", "text": f"{'word ' * 10}{key}"})
    unchecked = [{"text": "Be kind.", "reason": f'"{MARKUP}'}]
    rules_file = {"rule": rules, "unchecked": unchecked, "drafted_by": MARKUP}
    run = store(tmp_path, trials, rules_file=rules_file)
    text = f'</pre>Never "{MARKUP}" \u202e\0 Use {key} in /Users/ann. Be kind.'
    store_inputs(run, {"files/CLAUDE.md": text})
    page = show()
    assert page.inner_text("mark") == f'Never "{MARKUP}"'
    assert r"\u202e\x00 Use [key] in [home 1]." in page.inner_text(".layer")
    assert "a1a1" not in everything_in(run / "report.html")
    page.click("mark")
    expect(page.locator("#trail")).to_contain_text(MARKUP)
    assert page.locator("img, a").count() == 0


def test_a_huge_file_is_cut_around_its_rules(tmp_path):
    run = store_pushes(tmp_path, native="1", layer="1")
    filler = "Some fact or other.\n" * 20_000
    store_inputs(run, {"files/CLAUDE.md": f"{filler}Never push.\n{filler}"})
    shown = re.search(r'<pre class="layer".*?</pre>', everything_in(write(tmp_path).report), re.S)[
        0
    ]
    assert len(shown) < 101_000 and "Never push.</mark>" in shown and shown.count("Cut here") == 2


@pytest.mark.parametrize("inputs", [None, b"damaged"])
def test_results_alone_have_the_plot_and_say_what_is_missing(show, tmp_path, inputs):
    run = store(tmp_path, ruled_trials(), **RULED_FIELDS)
    if inputs:
        (run / "inputs.tar").write_bytes(inputs)
    page = show()
    assert "own text is not shown" in page.inner_text(".rules")
    page.locator(".plot .link").first.click()
    expect(cited(page)).to_have_text("Broken: Run mypy before you finish")
    assert "folder is not here" in panes(page, "rules")[0]
    assert "Did not come up: Regenerate" in panes(page, "rules")[0]


@pytest.mark.slow
def test_pooled_runs_take_the_file_from_whichever_has_it(show, tmp_path):
    runs = [store_pushes(tmp_path, native="1", layer="0", run=name) for name in ("one", "two")]
    (runs[0] / "inputs.tar").unlink()
    page = show(*runs)
    page.click("mark")
    page.click("#next")
    expect(page.locator("#trail")).to_contain_text("2 of 2")
    assert page.locator(".repeat").first.input_value() == "#2: pass"


def test_an_ablation_marks_each_rule_by_the_verdict_in_its_own_part(show, tmp_path):
    trials = grid(one="1" * 8, two="1" * 8)
    with_rules(trials, "push", one="1" * 8, two="0" * 8)
    with_rules(trials, "log", one="0" * 8, two="0" * 8)
    log = {"name": "log", "text": "Add a changelog entry.", "changed": ["LOG"]}
    parts = {
        "git": {"arms_with": ["one"], "arms_without": ["two"], "tokens": 3},
        "docs": {"arms_with": ["two"], "arms_without": ["one"], "tokens": 5},
    }
    fields = {"parts": parts, "stated_rules": {"one": ["push"], "two": ["log"]}}
    run = store(tmp_path, trials, rules_file={"rule": [PUSH, log]}, **fields)
    files = {"arms/one/files/CLAUDE.md": PUSH["text"], "arms/two/files/CLAUDE.md": log["text"]}
    trees.write_archive(trees.overlay(tree(files)), run / "inputs.tar")
    page = show()
    assert page.locator(".plot").count() == 1
    assert words_of(page.locator(".layer .tag")) == ["works", "ignored"]
    page.locator("mark").first.click()
    expect(page.locator("#trail-place")).to_have_text("1 of 8, two")


def test_a_rehearsal_has_rates_and_no_verdict(show, tmp_path):
    store_ruled(tmp_path, rehearsal=True)
    page = show()
    assert not re.search(r"works|ignored|backfires|unclear|too\b", page.inner_text(".rules"))
    assert "no evidence" in page.inner_text(".rules .notice")
    assert "27/28" in page.inner_text(".plot") and "27/28" in page.inner_text(".layer")
    assert page.locator("mark.tone-helps, mark.tone-hurts").count() == 0


def test_a_blind_run_shows_nothing_of_what_each_arm_does(tmp_path):
    store_ruled(tmp_path, is_blind=True)
    assert not re.search("mypy|changelog|27/28", everything_in(write(tmp_path).report))


OVERFLOWING = """[...document.querySelectorAll(".rules :is(li, p, pre, .rate span)")].filter(
  (each) =>
    each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 1
).map((each) => each.textContent)"""


@pytest.mark.slow
def test_sixty_long_rules_fit_a_phone_and_a_printed_page(show, tmp_path):
    trials = grid(native="11", layer="11")
    rules = []
    for number in range(60):
        text = f"Rule {number}: {'unbroken' * number} {'many words ' * (number % 30)}"
        rules.append(PUSH | {"name": f"r{number}", "text": text})
        with_rules(trials, f"r{number}", native="01", layer="10")
    run = store(tmp_path, trials, rules_file={"rule": rules})
    store_inputs(run, {"files/CLAUDE.md": "\n".join(rule["text"] for rule in rules)})
    page = show(width=360)
    assert page.locator(".plot li").count() == page.locator("mark").count() == 60
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate(OVERFLOWING) == []
    page.set_viewport_size({"width": A4_WIDTH, "height": 800})
    page.emulate_media(media="print")
    try:
        assert page.evaluate(OVERFLOWING) == page.evaluate(CUT_OFF) == []
        assert page.locator(".layer").evaluate("(own) => own.scrollHeight <= own.clientHeight")
    finally:
        page.emulate_media(media="null")
