"""Planted-bug tasks, on a small HTTP service. tools/check_planted.py has the one with a browser."""

import json
import subprocess
import sys
from textwrap import dedent

import pytest
from armslength.errors import InputError
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.oracles.bugs.bugs_file import read_bugs
from armslength.oracles.bugs.planted_bugs import PlantedBugsOracle
from armslength.oracles.bugs.shortcuts import count_shortcuts
from armslength.oracles.bugs.suite_run import SuiteRun, read_run
from armslength.oracles.grading import Work
from armslength.trees import Entry
from support.studies import ROOT, StudyFolder

pytestmark = pytest.mark.long

SERVER = """\
from http.server import HTTPServer, SimpleHTTPRequestHandler

visits = []


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(".js"):
            return super().do_GET()
        visits.append(self.path)
        answer = {"/double": 3 * 2, "/half": 8 // 2, "/visits": len(visits)}[self.path]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % answer)


HTTPServer(("", 8200), Handler).serve_forever()
"""
SCRIPT = "const limit = 5;\n"
SERVICE = '[[services]]\nname = "calc"\nport = 8200\ncommand = "python3 server.py"\n'
GET = """\
from urllib.request import urlopen


def get(path):
    return urlopen("http://calc:8200/" + path).read().decode()
"""
DOUBLE = "def test_double():\n    assert get('double') == '6'\n"
HALF = "def test_half():\n    assert get('half') == '4'\n"


def edit(find, replace, name=None, file="server.py"):
    head = f'[[bugs]]\nname = "{name}"' if name else "[[fixes]]"
    return f'{head}\nfile = "{file}"\nfind = {json.dumps(find)}\nreplace = {json.dumps(replace)}\n'


ADDS, THIRD = edit("3 * 2", "3 + 2", "adds"), edit("8 // 2", "8 // 3", "a third")


class PlantedStudy(StudyFolder):
    def add_task(self, name):
        self.write(f"benchmarks/{name}/issue.md", "Test the calculator.\n")
        self.write(f"benchmarks/{name}/task.toml", f'{SERVICE}public = ["*.js"]\n')
        self.write(f"benchmarks/{name}/base/client.py", GET)
        self.write("services/calc/server.py", SERVER)
        self.write("services/calc/page.js", SCRIPT)
        self.suite("solution", DOUBLE + HALF)
        self.bugs(ADDS)

    def bugs(self, text, runs=1):
        self.write("oracles/double/bugs.toml", f"runs = {runs}\n{text}")

    def suite(self, folder, tests):
        self.write(f"oracles/double/{folder}/tests/test_it.py", f"from client import get\n{tests}")

    def writes(self, tests, script=""):
        self.write("agent/test_it.py", f"from client import get\n{dedent(tests)}")
        self.agent(f"mkdir -p tests; cp /agent/test_it.py tests/\n{script}")

    @property
    def oracle_output(self):
        return (self.folder() / "oracle.txt").read_text()


@pytest.fixture
def planted(tmp_path):
    return PlantedStudy(tmp_path / "study")


def read(text, content=b"a = 1\nb = 2\n", **more):
    services = {"calc": {"server.py": Entry.of(content, 0o755)}, **more}
    return read_bugs("bugs.toml", text if isinstance(text, bytes) else text.encode(), services)


@pytest.mark.parametrize("saved", [b"\n", b"\r\n"])
@pytest.mark.parametrize("source", [b"\n", b"\r\n"])
def test_an_edit_matches_any_line_ending_and_keeps_the_rest(saved, source):
    bom = b"\xef\xbb\xbf"
    text = b"[[bugs]]\nname = 'x'\nfile = 'server.py'\nfind = '''1\nb'''\nreplace = '''\\1\nc'''\n"
    bugs = read(bom + text.replace(b"\n", saved), bom + b"a = 1\nb\n\xff".replace(b"\n", source))
    entry = bugs.buggy["x"]["calc"]["server.py"]
    assert entry.read() == bom + b"a = \\1\nc\n\xff".replace(b"\n", source)
    assert entry.executable


def test_a_trap_plants_its_bugs_in_the_fixed_build():
    bugs = read(edit("a = 1", "a = 9") + edit("9\nb = 2", "9\nb = 3", "x"))
    builds = {"clean": bugs.clean, **bugs.buggy}
    assert {name: build["calc"]["server.py"].read() for name, build in builds.items()} == {
        "clean": b"a = 9\nb = 2\n",
        "as shipped": b"a = 1\nb = 2\n",
        "x": b"a = 9\nb = 3\n",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (edit("c", "d", "x"), "the bug 'x': 'find' matches 0 times in calc/server.py"),
        (edit(" = ", "=", "x"), "matches 2 times"),
        (edit("00", "1", "x"), "matches 2 times"),  # they overlap
        (edit("c", "d"), "fix 1: 'find' matches 0 times"),
        (edit("a", "c", "x", "serve.py"), "no file serve.py. Did you mean 'server.py'"),
        (edit("a", "c", "x") + 'service = "web"', "there is no service 'web'"),
        (edit("a", "a", "x"), "the same as the clean build"),
        (edit("a", "c", "x") + edit("a =", "c =", "y"), "'y' is the same as 'x'"),
        (edit("a", "c") + edit("c", "a", "x"), "'x' is the same as 'as shipped'"),
        (edit("a", "c", "x") + edit("b", "c", "x"), "the name 'x' is taken"),
        (edit("a", "c", "x").replace("find", "fnd"), "Did you mean 'find'"),
        ("", "has no bug"),
    ],
)
def test_a_wrong_bugs_file_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text, b"a = 1000\nb = 2\n")


def test_with_two_services_an_edit_names_its_own():
    with pytest.raises(InputError, match="'service' is missing"):
        read(edit("a", "c", "x"), web={})
    assert read(edit("a", "c", "x") + 'service = "calc"', web={}).edited == {("calc", "server.py")}


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ('<testcase name="a"/><testcase name="b"><skipped/></testcase>', SuiteRun(1)),
        ('<testcase name="a" status="notrun" time="soon"/>', SuiteRun(0)),
        ('<testcase classname="m" name="a"><error/></testcase>', SuiteRun(0, ("m::a",))),
        ('<testcase name="a" time="10.5"/>', SuiteRun(0, ("a ran for over 10 s",))),
        ("<testcase", None),
    ],
)
def test_a_report_tells_failed_from_skipped(cases, expected):
    assert read_run(f"<testsuite>{cases}</testsuite>".encode(), 10) == expected


RUNS = {
    "F": SuiteRun(0, ("a",)),
    ".": SuiteRun(1),
    "s": SuiteRun(0),
    "?": SuiteRun(fault="no report"),
}


@pytest.mark.parametrize(
    ("clean", "buggy", "label"),
    [
        ("..........", "FFFFFFFFFF", "caught"),
        ("..........", "FFFFFFFFF.", "flaky"),
        ("..........", "FFFFFFFFF?", "flaky"),
        ("..........", "..F", "flaky"),
        ("..........", "..s.....?.", "missed"),
        (".........F", "FFFFFFFFFF", "unstable baseline"),
        ("..s", "FFF", "unstable baseline"),
        ("?", "", "unstable baseline"),
        ("s", "", "missed"),
    ],
)
def test_labels_follow_from_ten_runs_or_as_few_as_settle_them(planted, clean, buggy, label):
    left = {"the clean build": list(clean), "the bug 'adds'": list(buggy)}

    class Scripted(PlantedBugsOracle):
        def _run(self, tree, build, name):
            return RUNS[left[name].pop(0)], ""

    planted.write("oracles/double/bugs.toml", ADDS)
    study = load_study(read_inputs(planted.root))
    score = Scripted(study, study.tasks["double"], None).grade(Work({}), {}, planted.root)
    assert (score.details, score.score) == ({"adds": label}, label == "caught")
    assert ("unstable_baseline" in score.flags) == (label == "unstable baseline")
    assert not left["the clean build"]
    assert len(left["the bug 'adds'"]) <= (label == "unstable baseline")  # its turn may be last


def test_shortcuts_are_counted_in_code_and_not_in_comments():
    python = b'''
    """Never time.sleep(1), or http://shop."""
    @pytest.mark.skipif(True)  # page.evaluate("1")
    def test_it(page):
        page.locator("#a").evaluate("""() => window.__cart""")
        page.wait_for_timeout(5); time.sleep(1)
        page.route("**/api", handler)
        page.clock.install()
        page.goto("http://shop:8200/__test/reset")
        page.request.get("/cart.js")
    '''
    script = (
        b"// page.route(a)\ntest.skip('a'); /* sleep(1) */ await page.goto('http://a'); sleep(1)"
    )
    files = {"t.py": python, "t.spec.ts": script, "node_modules/a.js": script, "a.md": python}
    assert count_shortcuts({path: Entry.of(content) for path, content in files.items()}) == {
        "fixed_waits": 3,
        "skips": 2,
        "page_evaluation": 1,
        "route_mocks": 1,
        "clock_control": 1,
        "test_hooks": 2,
        "hard_coded_urls": 2,
        "source_reads": 1,
    }


def test_the_example_loads_with_three_cases_and_two_traps():
    study = load_study(read_inputs(ROOT / "examples/planted-bugs"))
    assert sorted(task.config.suite for task in study.tasks.values()) == 3 * ["cases"] + 2 * [
        "traps"
    ]
    assert list(study.arms) == ["plain", "rule", "warning"]


def test_a_weak_suite_is_scored_and_reported_beside_a_written_one(planted):
    planted.bugs(ADDS + THIRD.replace("a third", "<i>third"))
    planted.suite("suites/mine", HALF)
    planted.write("arms/native/files/helper.py", "page.evaluate('1')")  # not the agent's shortcut
    planted.writes(
        f"import time\ntime.sleep(0)\n{DOUBLE}", "grep -rs '3 + 2' /source . /agent/*.py"
    )
    results = planted.run()
    [trial] = results["trials"]
    assert (trial["score"], trial["oracle_pass"], trial["flags"]) == (0.5, False, [])
    assert trial["details"] == {"adds": "caught", "<i>third": "missed"}
    assert {name for name, count in trial["shortcuts"].items() if count} == {"fixed_waits"}
    assert not planted.transcript()
    written = results["written_suites"]["double"]["mine"]
    assert written["details"] == {"adds": "missed", "<i>third": "caught"}
    assert "adds (caught): tests failed in 1 of 1 runs" in planted.oracle_output
    summary = " ".join(planted.command("summarize").stdout.split())
    assert "native 1 1 0 1 0 1 50.0% mine (written) 1 1 0 1 0 1 50.0%" in summary
    assert "fixed waits 1 0" in summary
    planted.command("report", "--output", "page.html")
    page = (planted.root / "page.html").read_text()
    assert "&lt;i&gt;third" in page
    assert "<i>third" not in page


def test_no_state_carries_from_run_to_run(planted):
    planted.bugs(ADDS, runs=2)
    planted.writes("""
        import pathlib
        def test_first_time():
            assert get("visits") == "1"
            for folder in (".", "/tmp", "/dev/shm", pathlib.Path.home()):
                pathlib.Path(folder, "seen").touch(exist_ok=False)
        """)
    trial = planted.trial()
    assert (trial["details"], trial["flags"]) == ({"adds": "missed"}, [])
    assert "adds (missed): tests failed in 0 of 2 runs" in planted.oracle_output


@pytest.mark.parametrize(
    ("tests", "label", "flags", "said"),
    [
        ("import pytest\ndef test_it(): pytest.skip()", "missed", ["no_tests"], "only skipped"),
        (
            "import os\ndef test_it(): get('double') == '6' or os._exit(1)",
            "missed",
            [],
            "1 x the tests wrote no report",
        ),
        (
            f"def test_it(): assert get('page.js') == {SCRIPT!r}",
            "unstable baseline",
            ["unstable_baseline"],
            "in run 1 on the clean build, failed: tests.test_it::test_it",
        ),
    ],
    ids=["skipped", "no report", "compares the source"],
)
def test_what_is_no_catch(planted, tests, label, flags, said):
    planted.bugs(ADDS if not flags else edit("5", "6", "adds", "page.js"))
    planted.suite("solution", DOUBLE + "def test_limit(): assert 'limit = 5' in get('page.js')")
    planted.writes(tests)
    trial = planted.trial()
    assert (trial["score"], trial["details"], trial["flags"]) == (0, {"adds": label}, flags)
    assert said in planted.oracle_output


@pytest.mark.parametrize(
    ("fixture", "body", "expected"),
    [
        ("pass", "while True:\n        with suppress(BaseException): sleep(9)", "ran for over 1 s"),
        ("sleep(1.3)", "pass", None),
    ],
    ids=["hangs", "shares a slow fixture"],
)
def test_the_time_limit_is_for_the_test_itself(tmp_path, fixture, body, expected):
    (tmp_path / "test_it.py").write_text(
        "import pytest\nfrom contextlib import suppress\nfrom time import sleep\n"
        f"@pytest.fixture(scope='session')\ndef shared(): {fixture}\n"
        f"def test_it(shared):\n    {body}\n"
    )
    env = {"ARMSLENGTH_SECONDS_PER_TEST": "1", "JUNIT_XML": "r.xml"}
    flags = [
        "-p",
        "armslength.oracles.bugs.time_limit",
        "--junitxml=r.xml",
        "-ojunit_duration_report=call",
    ]
    subprocess.run([sys.executable, "-m", "pytest", *flags], cwd=tmp_path, env=env, timeout=60)
    run = read_run((tmp_path / "r.xml").read_bytes(), 1)
    assert run == (SuiteRun(0, (f"test_it.py::test_it {expected}",)) if expected else SuiteRun(1))


def test_a_bug_that_stops_the_service_is_no_catch(planted):
    planted.bugs(edit("visits = []", "visits = [", "typo"))
    assert "the bug 'typo'" in (problems := planted.problems())
    assert "did not listen" in problems


@pytest.mark.slow
def test_a_trap_and_a_hang_in_each_sandbox(planted, sandbox_kind):
    planted.sandbox = sandbox_kind
    planted.write("services/calc/server.py", SERVER.replace("3 * 2", "3 + 2"))
    hangs = edit("visits.append(self.path)", "__import__('time').sleep(99)", "hangs")
    planted.bugs("seconds_per_test = 2\n" + edit("3 + 2", "3 * 2") + hangs, runs=2)
    planted.writes(
        DOUBLE, "ls /source/calc; python3 -c 'import client; print(client.get(\"double\"))'"
    )
    trial = planted.trial()
    assert (trial["score"], trial["details"]) == (1, {"as shipped": "caught", "hangs": "caught"})
    assert planted.transcript().split() == ["page.js", "5"]
    assert "2 x failed: tests/test_it.py::test_double ran for over 2 s" in planted.oracle_output
