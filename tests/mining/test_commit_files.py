"""Where each file of a mined commit goes, and what a later layer may say of it."""

import hashlib
from contextlib import contextmanager

import pytest
from armslength import trees
from armslength.layers.age import newer_arms, short_hash
from armslength.mining import lfs
from armslength.mining.add_tasks import open_history
from armslength.mining.candidate import Candidate
from armslength.mining.hindsight import find_hindsight
from armslength.study.config import TaskConfig
from armslength.study.model import Arm, TreeStore
from armslength.trees import Entry
from armslength.work.submission import Submission


@contextmanager
def newest(project):
    with open_history(project.root) as history:
        yield Candidate(next(history.changes()), False)


def test_data_goes_with_the_tests_wherever_it_is_and_the_sources_data_does_not(project):
    of_tests = [
        "src/calc/testdata/input.py",
        "src/calc/__snapshots__/a.ambr",
        "samples/a [1].txt",
        "corpus/one.csv",
        "fixtures/unformatted.py",
        "pytest.ini",
    ]
    for path in (*of_tests, "src/calc/rates.json", "docs/guide.md"):
        project.write(path, "x = 1\n")
    project.functions[0] = "RATES = 'rates.json'\n"
    named = "['samples/a [1].txt', 'corpus/*', 'fixtures/unformatted.py', 'rates.json']"
    project.test("files", named)
    project.fix(3)
    with newest(project) as candidate:
        assert set(candidate.roles.oracle_paths) == {*of_tests, "tests/test_calc.py"}
        assert candidate.roles.sources == ["src/calc/__init__.py"]
        assert candidate.roles.test_modules == ["tests/test_calc.py"]
        assert candidate.roles.unasked_for("Mend it.") == ["docs/guide.md"]
        submission = Submission(TaskConfig(public_tests=candidate.roles.public_tests), {}, {})
    assert all(map(submission.is_test, of_tests))
    assert not submission.is_test("src/calc/rates.json")


def test_source_named_like_a_test_makes_a_task_and_a_needed_setting_does_not(project):
    project.write("src/calc/ab_test.py", "def test_share(a, b):\n    return a / b\n")
    project.write("tests/test_calc.py", "from calc import ab_test\n", "a")
    project.commit("Compare groups")
    project.write("src/calc/ab_test.py", "def test_share(a, b):\n    return a / (a + b)\n")
    project.test("share", "ab_test.test_share(1, 3) == 0.25")
    kept = project.commit("Take the share of the total in test_share")
    project.write("pyproject.toml", "[tool.pytest.ini_options]\nxfail_strict = true\n", "a")
    strict = "def test_strict(pytestconfig):\n    assert pytestconfig.getini('xfail_strict')\n"
    project.write("tests/test_calc.py", strict, "a")
    project.fix(3)
    found = project.mine()
    assert [task["commit"] for task in found["tasks"]] == [kept]
    assert found["dropped"]["unfair: tests need a file that the prompt lacks"] == 1


def test_large_files_come_from_the_store_or_the_work_tree_if_they_are_whole(project):
    stored = {}
    for name in ("stored", "checked-out", "damaged", "absent"):
        oid = hashlib.sha256(name.encode()).hexdigest()
        pointer = (
            f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(name)}\n"
        )
        project.write(name, pointer)
        stored[name] = f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"
    project.commit("Add large files")
    project.fix(3)
    project.write(stored["stored"], "stored")
    project.write(stored["damaged"], "DAMAGED")
    project.write("checked-out", "checked-out")
    with newest(project) as candidate:
        assert candidate.files.fixture["stored"].read() == b"stored"
        assert candidate.files.fixture["checked-out"].read() == b"checked-out"
        assert lfs.pointers_in(candidate.files.fixture).keys() == {"damaged", "absent"}


def test_only_evidence_shows_that_a_layer_describes_a_change(project):
    told = "Since today, `times_3` gives a product and no sum."
    general = "Always run the whole of the tests before you finish."
    project.write("CLAUDE.md", f"{told}\n{general}\n", "a")
    project.functions[0] = "def exact_product(a, b):\n    return a * b\n"
    commit = project.fix(3)
    with newest(project) as candidate:
        assert "introduces" in find_hindsight(candidate, "Use exact_product for money.")
        assert "names the commit" in find_hindsight(candidate, f"See {commit[:9]}.")
        assert "itself wrote" in find_hindsight(candidate, told)
        assert not find_hindsight(candidate, f"{general} Arithmetic is in times_3() and the like.")


@pytest.mark.parametrize(
    ("text", "is_newer"), [("One.\nTwo.\n", False), ("Two.\n", False), ("One.\nThree.\n", True)]
)
def test_an_arm_is_newer_if_it_says_what_the_layer_then_did_not(text, is_newer):
    store, then = TreeStore(), Entry.of(b"One.\nTwo.\n")

    def arm(name, entry):
        files = store.add(trees.overlay({"CLAUDE.md": entry}))
        return Arm(name, "", "", "", (), files, store.add({}))

    arms = [arm("old", then), arm("other", Entry.of(text.encode()))]
    assert newer_arms(arms, store, [short_hash(then)]) == (["other"] if is_newer else [])


@pytest.mark.slow
def test_a_run_says_that_its_layer_is_newer_and_drops_what_the_layer_describes(project):
    project.fix(3)
    project.functions[0] = "def exact_product(a, b):\n    return a * b\n"
    project.fix(4)
    project.write("CLAUDE.md", "Use exact_product for money.\n", "a")
    results = project.command("compare", *project.agent("true"), "--repeat", "1", "--json")
    assert list(results["newer_layers"].values()) == [["layer"]]
    assert "the layer describes its change" in project.said
    assert "CLAUDE.md is newer than 1 task taken from past commits" in project.said
