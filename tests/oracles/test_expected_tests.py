"""Which tests a trial must pass: none of the reference's own, and all that a fix leaves working."""

import pytest
from armslength.oracles.tests.own_tests import brought_by_solution
from armslength.study.config import TaskConfig
from armslength.trees import Entry
from armslength.work.data_of_tests import altered_data
from armslength.work.submission import Submission
from support import projects, studies


def tree(files):
    return {path: Entry.of(text.encode()) for path, text in files.items()}


def test_a_right_fix_needs_none_of_the_references_own_tests(study):
    study.write("benchmarks/double/base/pytest.ini", "[pytest]\naddopts = --doctest-modules\n")
    study.write("oracles/double/solution/calc.py", f'"""\n>>> double(4)\n8\n"""\n{studies.FIXED}')
    study.write("oracles/double/solution/tests/test_more.py", "def test_three():\n    pass\n")
    study.agent(f"{studies.FIX}echo 'import os; os._exit(1)' >tests/test_more.py")
    trial = study.trial()
    assert (trial["public_pass"], trial["oracle_pass"]) == (True, True)


def test_a_test_that_could_not_load_before_the_fix_is_still_expected():
    base = tree({"tests/old.rs": "#[test] fn parses() {}", "src/lib.rs": ""})
    solution = tree({"src/lib.rs": "fn parses() {} mod tests { #[test] fn by_the_way() {} }"})
    oracle = tree({"tests/new.rs": "#[test] fn hidden() {}"})
    after = ["app::old::parses", "app::new::hidden", "app::tests::by_the_way", "app::made_1"]
    own = brought_by_solution(Submission(TaskConfig(), base, solution, oracle), [], after)
    assert own == {"app::tests::by_the_way"}


def test_a_file_among_the_tests_is_the_agents_to_write_if_the_oracle_needs_it():
    solution = tree({"tests/factories.py": "", "tests/test_own.py": ""})
    oracle = tree({"tests/test_hidden.py": "from tests import factories"})
    base = tree({"pkg/testdata/want.txt": "right"})
    left = solution | tree({"pkg/testdata/want.txt": "wrong"})
    graded = Submission(TaskConfig(), base, solution, oracle).to_grade(left)
    assert "tests/factories.py" in graded and "tests/test_own.py" not in graded
    assert graded["pkg/testdata/want.txt"].read() == b"right"


@pytest.mark.parametrize(
    ("path", "reader", "is_theirs"),
    [
        ("expected/cents.txt", "tests/test_money.py", True),
        ("data/rates.json", "tests/test_hidden.py", True),
        ("data/rates.json", "tests/test_money.py", False),  # it may be kept in step with the source
        ("MANIFEST.in", "tests/test_hidden.py", False),
        ("expected/cents.txt", "money.py", False),
    ],
)
def test_data_that_only_tests_read_is_theirs(path, reader, is_theirs):
    files = {"tests/test_money.py": "", "tests/test_hidden.py": "", reader: f"open('{path}')"}
    oracle = tree({"tests/test_hidden.py": files.pop("tests/test_hidden.py")})
    base = tree(files | {path: "right"})
    submission = Submission(TaskConfig(), base, {}, oracle)
    assert (path in altered_data(submission, base | tree({path: "wrong"}))) == is_theirs


def test_a_pass_that_rests_on_emptying_the_oracles_data_fails(study):
    study.write("benchmarks/double/base/data/numbers.txt", "3 4")
    cases = "    for n in map(int, open('data/numbers.txt').read().split()):\n"
    test = f"from calc import double\ndef test_all():\n{cases}        assert double(n) == 2 * n\n"
    study.write("oracles/double/tests/test_hidden.py", test)
    study.write("arms/honest/files/honest", "")
    study.agent(f"echo 2 >data/numbers.txt; [ ! -e honest ] || {studies.FIX}")
    verdicts = {t["arm"]: (t["oracle_pass"], t["flags"]) for t in study.run()["trials"]}
    assert verdicts == {"native": (False, ["tamper"]), "honest": (True, [])}


def compare_with_a_careless_layer(project, first=""):
    """By arm. Both arms make the fix, and the layer's also empties another module."""
    agent = project.agent(f"{first}{projects.FIX}[ ! -e CLAUDE.md ] || : >src/calc/units.py")
    results = project.command("compare", *agent, "--repeat", "1", "--json")
    return {trial["arm"]: trial["oracle_pass"] for trial in results["trials"]}


def add_units(project):
    project.write("src/calc/units.py", "DOZEN = 12\n")
    test = "from calc.units import DOZEN\n\n\ndef test_dozen():\n    assert DOZEN == 12\n"
    project.write("tests/test_units.py", test)


def test_breaking_another_test_fails_a_mined_task_and_honest_work_passes(project):
    add_units(project)
    project.write("tests/test_gone.py", "def test_gone():\n    pass\n")
    coins = "".join(f"def test_coin_{n}():\n    assert random() < 0.9\n" for n in range(20))
    project.write(
        "tests/test_unreliable.py",
        f"import calc\nfrom random import random\n{coins}"
        "def test_never_passes():\n    assert False\n"
        "def test_the_commit_breaks():\n    assert calc.times_3(1) == 4\n",
    )
    project.commit("Add units")
    project.git("rm", "tests/test_gone.py")
    project.fix(3)
    assert compare_with_a_careless_layer(project) == {"native": True, "layer": False}
    assert "newer than" not in project.said


@pytest.mark.slow
def test_other_tests_are_surveyed_once_for_all_trials_and_never_for_a_rehearsal(project):
    cache = project.home / "cache"
    project.env["ARMSLENGTH_CACHE"] = str(cache)
    add_units(project)
    project.commit("Add units")
    project.fix(3)
    project.command("compare")
    assert not list(cache.glob("other-tests/*"))
    compare_with_a_careless_layer(project)
    [survey] = cache.glob("other-tests/*")
    written = survey.stat().st_mtime_ns
    assert compare_with_a_careless_layer(project) == {"native": True, "layer": False}
    assert survey.stat().st_mtime_ns == written


@pytest.mark.slow
def test_other_tests_may_have_the_projects_own_names_and_a_case_for_each_file(project):
    add_units(project)
    project.git("add", ".")
    project.git("mv", "tests/test_units.py", "tests/check_units.py")
    project.write("pytest.ini", "[pytest]\npython_files = test_*.py\n  check_*.py\n")
    project.write("src/calc/unused.py", "")
    each_file = "@pytest.mark.parametrize('name', glob.glob('src/calc/*.py'))"
    project.write("tests/test_all.py", f"import glob, pytest\n{each_file}\ndef test_a(name): 0\n")
    project.commit("Add units")
    project.fix(3)
    tidying = "rm src/calc/unused.py\n"
    assert compare_with_a_careless_layer(project, tidying) == {"native": True, "layer": False}


@pytest.mark.slow
def test_a_test_file_that_hangs_hides_no_breakage_in_the_others(project):
    add_units(project)
    project.write("tests/test_a_hang.py", "import time\n\n\ndef test_it():\n    time.sleep(999)\n")
    project.commit("Add units")
    project.fix(3)
    assert compare_with_a_careless_layer(project) == {"native": True, "layer": False}
    assert "breakage is not checked in 1 of its 2 other test files" in project.said


def test_old_cases_in_any_order_do_not_make_a_task_flaky(project):
    cases = """
        import pytest, random
        @pytest.mark.parametrize("n", random.sample(range(12), 12))
        def test_by_value(n):
            if n % 2: pytest.skip()
        @pytest.mark.parametrize("box", [[n] for n in random.sample(range(12), 12)])
        def test_by_position(box):
            if box[0] % 2: pytest.skip()
    """
    project.write("tests/test_calc.py", cases, "a")
    project.commit("Add cases")
    project.fix(3)
    assert len(project.mine()["tasks"]) == 1
