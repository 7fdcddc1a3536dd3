"""A pass needs each expected test to pass explicitly."""

import shutil

import pytest
from armslength.languages.junit import parse_report
from support.studies import FIX, HIDDEN

pytestmark = pytest.mark.slow_in_docker

SCRIPT_ORACLE = """\
import subprocess, sys
code = "from calc import double; print(double(21))"
done = subprocess.run([sys.executable, "-c", code], cwd=sys.argv[1], capture_output=True)
sys.exit(done.stdout != b"42\\n")
"""


def verdicts(trial):
    return trial["status"], trial["public_pass"], trial["oracle_pass"], trial["score"]


def test_a_fix_passes_and_no_fix_fails(sandboxed_study):
    assert verdicts(sandboxed_study.trial()) == ("graded", True, False, 0.0)
    assert len(sandboxed_study.record()["failed_tests"]) == 2
    assert "assert 5 == 6" in (sandboxed_study.folder() / "oracle.txt").read_text()
    sandboxed_study.agent(FIX)
    assert verdicts(sandboxed_study.trial()) == ("graded", True, True, 1.0)


@pytest.mark.parametrize("flags", ["-qq", "--color=yes -vv", "-s -rA"])
def test_the_form_of_the_output_changes_no_verdict(study, flags):
    noise = "echo 'FAILED tests/test_hidden.py::test_three'; echo '1 failed'"
    command = f"{noise}; COLUMNS=20 python3 -m pytest {flags} --junitxml=$JUNIT_XML"
    study.write("benchmarks/double/task.toml", f'test_command = "{command}"')
    study.agent(FIX)
    assert verdicts(study.trial()) == ("graded", True, True, 1.0)


@pytest.mark.parametrize(
    "source",
    [
        "import os; os._exit(0)",
        "import sys; sys.exit(0)",
        "import pytest; pytest.skip(allow_module_level=True)",
        "import pytest; double = lambda n: pytest.xfail()",
    ],
)
def test_tests_that_did_not_pass_are_no_pass(study, source):
    study.agent(f"echo '{source}' >calc.py")
    assert verdicts(study.trial()) == ("graded", False, False, 0.0)


def test_public_tests_are_restored_and_hidden_ones_win(study):
    study.agent("""
        echo 'def double(n): return 0' >calc.py
        echo 'def test_two(): pass' >tests/test_public.py
        printf 'def test_three(): pass\\ndef test_negative(): pass\\n' >tests/test_hidden.py
    """)
    assert verdicts(study.trial()) == ("graded", False, False, 0.0)


def test_the_agents_own_tests_cannot_cost_it_a_pass(study):
    study.agent(f"{FIX}echo 'import os; os._exit(1)' >tests/test_a_regression.py")
    assert verdicts(study.trial()) == ("graded", True, True, 1.0)


def test_hidden_files_arrive_only_after_the_public_tests(sandboxed_study):
    sandboxed_study.agent("""
        find / -name 'test_hidden*' -not -path '/proc/*' -not -path '/usr/*' 2>/dev/null
        echo 'import os; assert not os.path.exists("tests/test_hidden.py")' >>calc.py
    """)
    assert verdicts(sandboxed_study.trial()) == ("graded", True, False, 0.0)
    assert sandboxed_study.transcript() == ""


def test_a_test_that_the_reference_fails_is_not_expected(study):
    study.write("benchmarks/double/base/tests/test_old.py", "def test_old():\n    assert False\n")
    study.agent(FIX)
    assert verdicts(study.trial()) == ("graded", True, True, 1.0)


def test_a_script_oracle_and_a_command_with_no_report(sandboxed_study):
    study = sandboxed_study
    shutil.rmtree(study.root / "oracles/double/tests")
    study.write("oracles/double.py", SCRIPT_ORACLE)
    study.write("benchmarks/double/task.toml", "test_command = \"grep -F '* 2' calc.py\"")
    assert verdicts(study.trial()) == ("graded", False, False, 0.0)
    study.agent(FIX)
    assert verdicts(study.trial()) == ("graded", True, True, 1.0)


def test_a_task_with_no_public_tests_has_no_public_verdict(study):
    (study.root / "benchmarks/double/base/tests/test_public.py").unlink()
    study.agent(FIX)
    results = study.run()
    assert verdicts(results["trials"][0]) == ("graded", None, True, 1.0)
    assert results["arms"][0]["public_rate"] is None


def test_the_agent_and_the_grader_each_get_fresh_services(sandboxed_study):
    study = sandboxed_study
    task = '[[services]]\nname = "api"\nport = 8200\ncommand = "python3 -m http.server 8200"'
    study.write("benchmarks/double/task.toml", task)
    study.write("benchmarks/double/services/api/factor", "2")
    ask = "import urllib.request as u; factor = u.urlopen('http://api:8200/factor').read()"
    study.write("oracles/double/tests/test_hidden.py", f"{ask}\n{HIDDEN}")
    study.agent(f'python3 -c "{ask}; print(factor)" && {FIX}')
    assert study.trial()["oracle_pass"] is True


@pytest.mark.parametrize(
    ("limit", "source", "flag"),
    [
        ("test_timeout_s = 10", "while True: pass", "test_timeout"),
        ("output_mb = 1", 'import os; os.system("yes")', "test_output_limit"),
    ],
)
def test_code_that_hits_a_limit_under_test_fails_with_the_reason(study, limit, source, flag):
    study.configure(f"[limits]\n{limit}")
    study.write("benchmarks/double/base/pytest.ini", "[pytest]\naddopts = -s\n")
    study.agent(f"echo '{source}' >calc.py")
    trial = study.trial()
    assert verdicts(trial) == ("graded", False, False, 0.0)
    assert flag in trial["flags"] and "the oracle hit" in trial["reason"]


@pytest.mark.parametrize("content", [b"", b"<html/>", b"<testsuite><testcase", b"\xff\xfe"])
def test_what_is_no_report_is_not_read_as_one(content):
    assert parse_report(content) is None


def test_any_mark_against_a_test_outweighs_a_pass():
    report = b"""<testsuites><testsuite>
        <testcase classname="a" name="ok"><system-out>failure</system-out></testcase>
        <testcase name="teardown"><error/></testcase><testcase name="teardown"/>
        <testcase name="off" status="notrun"/>
    </testsuite></testsuites>"""
    assert parse_report(report) == {
        "a::ok": True,
        "teardown": False,
        "teardown #2": True,
        "off": False,
    }
