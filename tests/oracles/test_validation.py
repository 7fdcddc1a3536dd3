import shutil

import pytest
from support.studies import BROKEN, FIXED, HIDDEN, armslength

HIDDEN_FILE = "oracles/double/tests/test_hidden.py"


@pytest.mark.slow
def test_the_bundled_tasks_are_sound(tmp_path):
    done = armslength("validate", "--sandbox", "bubblewrap", cwd=tmp_path)
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["ok"] * 12


@pytest.mark.slow
def test_the_result_is_cached_until_an_input_changes(study, tmp_path):
    study.write("benchmarks/double/base/unique", str(tmp_path.stat().st_ctime_ns))
    validate = ("validate", "--sandbox", "bubblewrap")
    assert "cached" not in study.command(*validate).stdout
    assert "cached" in study.command(*validate).stdout
    study.write("oracles/double/solution/calc.py", BROKEN)
    assert "the reference solution fails" in study.problems()


def test_an_oracle_must_fail_the_untouched_fixture_unless_nothing_is_to_change(study):
    study.write("benchmarks/double/base/calc.py", FIXED)
    assert "the untouched fixture passes the oracle" in study.problems()
    study.write("benchmarks/double/task.toml", "no_change = true")
    assert study.problems(status=0) == ""


def test_an_oracle_with_no_tests_is_rejected(study):
    study.write(HIDDEN_FILE, "def check_three():\n    assert False\n")
    assert "no hidden test was collected" in study.problems()


def test_an_oracle_that_varies_is_flaky(study):
    coins = "@pytest.mark.parametrize('n', range(40))\ndef test_luck(n): assert random() < 0.5"
    study.write(HIDDEN_FILE, f"import pytest\nfrom random import random\n{HIDDEN}\n{coins}")
    assert "flaky" in study.problems()


def test_a_hidden_test_that_skips_here_is_caught(study):
    skipped = "@pytest.mark.skipif(os.cpu_count() < 9999, reason='cores')\ndef test_many(): pass"
    study.write(HIDDEN_FILE, f"import os, pytest\n{HIDDEN}\n{skipped}")
    assert "fails or skips tests.test_hidden::test_many" in study.problems()


def test_a_wrong_solution_must_fail(study):
    study.write("oracles/double/wrong/lucky/calc.py", "def double(n):\n    return n + n\n")
    assert "wrong/lucky: this wrong solution passes" in study.problems()


def test_a_script_that_an_early_exit_fools_is_rejected(study):
    shutil.rmtree(study.root / "oracles/double/tests")
    script = "import sys\nsys.path.insert(0, sys.argv[1])\nimport calc\nassert calc.double(3) == 6"
    study.write("oracles/double.py", script)
    assert "a tree that exits 0 on import passes" in study.problems()


@pytest.mark.parametrize("command", ["python3 -m pytest", "no-such-runner"])
def test_hidden_tests_with_no_report_stop_even_a_free_run(study, command):
    study.write("benchmarks/double/task.toml", f'test_command = "{command}"')
    assert "writes JUnit XML to $JUNIT_XML" in study.refusal()


def test_an_unsound_task_stops_a_paid_run_and_is_named_in_a_free_one(study, upstream):
    study.write("benchmarks/double/base/calc.py", FIXED)
    study.env = upstream.env
    assert "Validation failed" in study.refusal("--model", "m", "--yes")
    assert not upstream.requests
    assert "untouched fixture passes" in study.run()["warnings"][0]


def test_public_tests_never_stand_in_for_an_oracle_that_cannot_be_imported(study):
    study.write(HIDDEN_FILE, f"import no_such_module\n{HIDDEN}")
    assert "no_such_module" in study.refusal()


def test_a_hidden_file_that_is_never_collected_is_named(study):
    study.write("oracles/double/tests/edge_cases.py", HIDDEN)
    assert "tests/edge_cases.py: no hidden test was collected" in study.problems()


def test_a_source_file_with_a_tests_name_is_pointed_out(study):
    for folder, source in (("benchmarks/double/base", BROKEN), ("oracles/double/solution", FIXED)):
        study.write(f"{folder}/ab_test.py", source)
        study.write(f"{folder}/calc.py", "from ab_test import double")
    assert "set 'public_tests'" in study.problems()


def test_a_service_that_cannot_start_is_its_tasks_problem(study):
    study.write("benchmarks/double/task.toml", '[[services]]\nname="a"\nport=8200\ncommand="false"')
    assert "benchmarks/double: service 'a' did not listen" in study.problems()
