"""Tasks from a repository's own history."""

import subprocess

import pytest
from armslength import trees
from armslength.errors import InputError
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.mining.add_tasks import open_history
from armslength.mining.candidate import Candidate
from armslength.mining.commit_filter import CommitFilter
from armslength.mining.drop_reasons import Dropped
from armslength.mining.pins import read_pins
from armslength.mining.prompts.prompt_checks import check_prompt
from armslength.study import fixtures
from armslength.trees import Entry
from hypothesis import given
from hypothesis import strategies as st
from support.studies import armslength


def sifted(project):
    """By subject: the prompt, or why the commit makes no task."""
    found, commit_filter = {}, CommitFilter()
    with open_history(project.root) as history:
        for change in history.changes():
            candidate = Candidate(change, has_test_command=False)
            prompt = candidate.prompt
            try:
                commit_filter.check(candidate)
                check_prompt(candidate.free_prompt)
            except Dropped as why:
                prompt = f"{why.reason.text} {why.detail}"
            found[change.message.splitlines()[0]] = prompt
    return found


@pytest.mark.essential
def test_mined_tasks_are_valid_and_hold_no_layer_and_no_later_code(project):
    timed = "@pytest.mark.parametrize('now', [time.time()])\ndef test_timed(now):\n    assert now\n"
    project.write("tests/test_calc.py", f"import pytest, time\n{timed}", "a")
    first = project.fix(3)
    project.write(".claude/skills/x/SKILL.md", "A skill.")
    project.functions[4] += "# Only a remark.\n"
    project.test("nothing_new", "calc.times_4(0) == 4")
    project.commit("Explain what times_4 does to zero")
    project.functions[5] = project.functions[5].replace("+", "-")
    project.test("wrong", "calc.times_5(5) == 25")
    project.commit("Make times_5 multiply, or so it says")
    project.git("rm", "tests/test_calc.py")
    project.write(
        "src/calc/tests/test_six.py",
        "import calc\nfrom importlib.metadata import version\n\n\ndef test_six():\n"
        "    assert (calc.times_6(2), version('calc')) == (12, '1.2')\n",
    )
    project.functions[6] = project.functions[6].replace("+", "*")
    last = project.commit("Make times_6 multiply its argument")
    before = project.snapshot()

    found = project.mine()
    assert [task["commit"] for task in found["tasks"]] == [last, first]
    assert found["dropped"] == {
        "its tests pass without it": 1,
        "its own tests do not pass on it here": 1,
    }
    assert project.snapshot() == before
    study = load_study(read_inputs(project.study))
    assert "CLAUDE.md" in study.trees[study.arms["layer"].files]
    for task in study.tasks.values():
        base = study.trees[task.base]
        assert not {"CLAUDE.md", ".claude", ".git"} & base.keys()
        assert b"n + 6" in base["src/calc/__init__.py"].read()
        assert not task.config.python.requirements
    armslength("validate", "--sandbox", "bubblewrap", cwd=project.study)

    # Mining again adds what is new, and keeps edits.
    (issue := next(project.study.glob(f"benchmarks/{first[:8]}*/issue.md"))).write_text("Mine.")
    project.write("tests/test_calc.py", "import calc\n")
    project.fix(7)
    assert len(project.mine()["tasks"]) == 3 and issue.read_text() == "Mine."


def test_a_project_in_a_folder_and_a_commit_that_moves_files(project):
    project.write("api/pyproject.toml", '[project]\nname = "api"\n')
    project.write("api/old.py", "ONE = 1\n")
    project.write("api/tests/test_old.py", "import old\n\n\ndef test_one():\n    assert old.ONE\n")
    project.commit("Start")
    move = "cd api; mv old.py new.py; sed s/old/new/ tests/test_old.py >tests/test_new.py"
    move += "; rm tests/test_old.py"
    subprocess.run(["sh", "-c", move], cwd=project.root, check=True)
    project.commit("Rename the module old to new")
    flags = ("--repeat", "1", "--whole-suite", "--json")
    trials = project.command("compare", *project.agent(move), *flags)["trials"]
    assert [(trial["oracle_pass"], trial["flags"]) for trial in trials] == [(True, [])] * 2


def test_each_commit_that_makes_no_fair_task_has_its_reason(project):
    project.fix(3, "chore: tidy the third function up")
    undone = project.fix(4, "Make times_4 multiply, for a while")
    project.git("revert", "--no-edit", undone)
    project.functions[4] = project.functions[4].replace("*", "+")
    project.fix(5, "wip")
    project.functions[0] = "def halve(n):\n    return n / 2\n"
    project.test("half", "calc.halve(4) == 2")
    project.commit("Add a way to divide by two")
    project.functions[1] = "def third(n):\n    return n / 3\n"
    project.test("third", "calc.third(6) == 2")
    project.commit("Add third, which divides by three")
    project.functions[6] = "def times_6(n, third=False):\n    return n * 6\n"
    project.test("option", "calc.times_6(1, third=True) == 6")
    project.commit("Give times_6 one more option")
    project.functions[7] = "def times_7(n):\n    return f'{n} is out of range'\n"
    project.test("words", "calc.times_7(1) == '1 is out of range'")
    project.commit("Have times_7 explain its refusal")
    project.fix(8, "Multiply in times_8, the first time")
    project.functions[8] = project.functions[8].replace("*", "+")
    project.commit("Break it by accident")
    project.fix(8, "Multiply in times_8, the second time")
    project.fix(9, "Исправить умножение на девять")
    project.fix(10, "Address review comments from someone")
    project.fix(11, "Have times_11 multiply\n\n```\n-    return n + 11\n+    return n * 11\n```")
    found = sifted(project)
    assert "Have times_11 multiply\n\nCases to get right:" in found["Have times_11 multiply"]
    for subject, reason in {
        "chore: tidy the third function up": "a chore",
        "Make times_4 multiply, for a while": "reverted later",
        'Revert "Make times_4 multiply, for a while"': "a revert",
        "Исправить умножение на девять": "Make this change",
        "Address review comments from someone": "says too little",
        "wip": "says too little",
        "Add a way to divide by two": "`def halve(n)`, in src/calc/__init__.py",
        "Add third, which divides by three": "Make this change",
        "Give times_6 one more option": "`def times_6(n, third=False)`",
        "Have times_7 explain its refusal": "`{n} is out of range`",
        "Multiply in times_8, the first time": "a duplicate",
        "Break it by accident": "did not change both",
        "Multiply in times_8, the second time": "Make this change",
    }.items():
        assert reason in found[subject], subject


def test_a_merges_prompt_has_its_title_and_changelog_and_no_diff(project):
    project.git("checkout", "-b", "topic")
    project.write("CHANGELOG.md", "\n## 1.3\n\n- times_3 gives a product. Thanks @someone!\n", "a")
    diff = "diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-n + 3\n+n * 3"
    project.fix(3, f"Use a product\n\n{diff}\n\nIt was a sum.\n\nSigned-off-by: Developer <d@x>")
    project.git("checkout", "main")
    project.git(
        "merge", "--no-ff", "topic", "-m", "Merge pull request #7 from x/topic\n\nMend times_3"
    )
    assert list(sifted(project).values()) == [
        "Make this change to the project:\n\nMend times_3\n\nIt was a sum.\n\n"
        "Its changelog entry:\n\n- times_3 gives a product.\n\n"
        "Cases to get right:\n\n- times 3\n  ```\n  assert calc.times_3(5) == 15\n  ```\n"
    ]


def test_another_language_works_through_a_test_command(project):
    project.write("greet.sh", "echo helo\n")
    project.write(
        "run-tests",
        'for t in "$@"; do sh "$t" && r= || r="<failure/>"\n'
        "c=\"$c<testcase name='$t'>$r</testcase>\"; done\n"
        'echo "<testsuite>$c</testsuite>" >"$JUNIT_XML"\n',
    )
    project.commit("Greet")
    project.write("greet.sh", "echo hello\n")
    project.write("test/spelling.sh", '[ "$(sh greet.sh)" = hello ]\n')
    project.commit("Have greet.sh say hello, spelt right")
    project.mine(status=2)
    assert "Give --test-command a command" in project.said
    assert len(project.mine("--test-command", 'sh run-tests "$@"')["tasks"]) == 1


def test_a_clone_that_lacks_a_files_content_gets_a_remedy(project):
    project.write("font.ttf", "Lost on the way")
    project.commit("Add a font")
    project.fix(3)
    blob = project.git("rev-parse", "HEAD:font.ttf").strip()
    (project.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    project.mine(status=2)
    assert blob in project.said and "Clone it again" in project.said


@pytest.mark.slow
def test_shallow_clones_submodules_and_no_history_get_a_remedy(project, tmp_path):
    project.mine(status=2)
    assert "write tasks by hand" in project.said
    project.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    (project.root / "vendor").mkdir()
    project.write(".gitmodules", '[submodule "vendor"]\n\tpath = vendor\n\turl = ./vendor\n')
    project.commit("Add a submodule")
    project.fix(3)
    assert len(project.mine()["tasks"]) == 1 and "submodules are empty" in project.said
    project.git("clone", "--depth=1", f"file://{project.root}", tmp_path / "shallow")
    project.command("mine", tmp_path / "shallow", "--study", tmp_path / "other", status=2)
    assert "run `git fetch --unshallow`" in project.said and not (tmp_path / "other").exists()
    project.command("mine", tmp_path, "--study", tmp_path / "other", status=2)
    assert "no git repository" in project.said


ENTRIES = st.one_of(
    st.builds(Entry.of, st.binary(max_size=4), st.sampled_from([0o644, 0o755])),
    st.builds(Entry.link, st.sampled_from(["a", "../b"])),
    st.just(trees.DIRECTORY),
)
PATHS = st.lists(st.sampled_from(["a", "a.b", "a b", "é", "z"]), min_size=1, max_size=3).map(
    "/".join
)


@given(st.dictionaries(PATHS, ENTRIES))
def test_a_stored_fixture_comes_back_the_same(tree):
    assert trees.digest(fixtures.unpack(*fixtures.pack(tree))) == trees.digest(trees.overlay(tree))


def test_a_hundred_fixtures_cost_little_more_than_one_and_damage_shows():
    tree = {f"d{n % 20}/f{n}": Entry.of(b"%d " % n * 2000) for n in range(400)}
    store, one = {}, sum(entry.size for entry in tree.values())
    for n in range(100):
        tree[f"d{n % 20}/f{n}"] = Entry.of(b"%d\n" % n * 2000)
        digest, stored = fixtures.pack(tree)
        store |= stored
    assert sum(entry.size for entry in store.values()) < 1.5 * one
    with pytest.raises(InputError, match="is changed"):
        fixtures.unpack(digest, {**store, max(stored): Entry.of(b"edited")})


def test_go_code_from_before_its_module_is_not_tried(project):
    def commit(number, message):
        project.write("sum.go", f"package sum\nfunc Sum() int {{ return {number} }}\n")
        project.write("sum_test.go", f"package sum\nfunc TestSum{number}() {{}}\n")
        project.commit(message)

    commit(2, "Give the sum of nothing at all")
    project.write("go.mod", "module sum\n")
    project.commit("Become a module")
    commit(3, "Give the sum of some more things")
    found = sifted(project)
    assert "no go.mod covers" in found["Give the sum of nothing at all"]
    assert found["Give the sum of some more things"].startswith("Make this change")


def test_pins_may_be_lines_of_a_log_but_not_two_ids(project):
    first, second = project.fix(3), project.fix(4)
    pins = project.home / "pins"
    with open_history(project.root) as history:
        pins.write_text(f"{first[:7]} Add a fix\n")
        assert [change.commit.hexsha for change in read_pins(pins, history)] == [first]
        pins.write_text(f"{first} {second}\n")
        with pytest.raises(InputError, match="one id on each line"):
            read_pins(pins, history)
