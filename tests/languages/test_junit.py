"""Reports as real runners write them, and tests that share a name."""

import shutil
import subprocess
from itertools import permutations

import pytest
from armslength.languages.junit import parse_report, why_unreadable
from armslength.languages.known_languages import LANGUAGES
from armslength.oracles.tests.graders import SuiteGrader, SuiteResult

PASS, FAIL, SKIP = "", "<failure/>", "<skipped/>"


def report(*cases):
    body = "".join(f'<testcase name="{name}">{mark}</testcase>' for name, mark in cases)
    return f"<testsuite>{body}</testsuite>".encode()


def passes(seen, reference, is_mined=False):
    seen, reference = (SuiteResult(exit_code=0, tests=parse_report(r)) for r in (seen, reference))
    grader = SuiteGrader(LANGUAGES["python"], "run", {}, test_ids_vary=is_mined)
    return grader.judge(seen, reference).passed


@pytest.mark.parametrize(
    ("reference", "seen", "right"),
    [
        ([PASS, PASS], [PASS, PASS], True),
        ([PASS, PASS], [PASS], False),
        ([PASS, PASS], [PASS, FAIL], False),
        ([PASS, SKIP], [PASS, SKIP], True),
        ([PASS, SKIP], [FAIL, SKIP], False),
        ([PASS], [PASS, PASS, FAIL], False),  # as a plugin that reruns failures writes it
    ],
)
def test_tests_with_one_name_count_one_by_one_in_any_order(reference, seen, right):
    wanted = report(*(("same", mark) for mark in reference))
    for order in permutations(seen):
        assert passes(report(*(("same", mark) for mark in order)), wanted) is right


def test_cases_are_known_by_id_and_by_number_only_where_ids_change():
    wanted = report(("t[a]", PASS), ("t[b]", SKIP))
    assert passes(report(("t[b]", SKIP), ("t[a]", PASS)), wanted, is_mined=True)
    assert not passes(report(("t[b]", PASS), ("t[a]", FAIL)), wanted, is_mined=True)
    assert passes(report(("t[2]", SKIP), ("t[1]", PASS)), wanted, is_mined=True)
    assert not passes(report(("t[2]", SKIP), ("t[1]", FAIL)), wanted, is_mined=True)
    assert not passes(report(("t[2]", SKIP), ("t[1]", PASS)), wanted)


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_nodes_report_tells_suites_apart_and_may_hold_control_characters(tmp_path):
    (tmp_path / "a.test.js").write_text(
        "const {describe, it} = require('node:test');\n"
        "describe('left', () => it('works', () => {}));\n"
        "describe('right', () => it('works', () => { throw Error('\\x1b[31m<no> & \\0') }));\n"
        "it('rings \\x07', () => {});\n"
    )
    command = ["node", "--test", "--test-reporter=junit"]
    found = parse_report(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout)
    assert {test.removeprefix("a.test.js::"): passed for test, passed in found.items()} == {
        "left::test::works": True,
        "right::test::works": False,
        "test::rings #x07": True,
    }


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (report(("a\x1b", PASS), ("a\x07", PASS)), ["a#x1B", "a#x07"]),
        (report(("a&#27;&#xD800;&#233;", PASS)), ["a#x1B#xD800é"]),
        (report(("this & that &amp; more", PASS)), ["this & that & more"]),
        (report(("caf?", PASS)).replace(b"?", b"\xe9"), ["caf\\xe9"]),
        (report(("a", PASS)).decode().encode("utf-16"), ["a"]),
        (b'\n<?xml version="1.0"?>' + report(("a", PASS)), ["a"]),
        ((b'<?xml version="1.0"?>' + report(("a", PASS))) * 2, ["a", "a #2"]),
        (b'<testsuite xmlns="urn:x"><testcase name="a"/></testsuite>', ["a"]),
        (b'<testsuite name="T-0959"><testcase classname="T" name="a"/></testsuite>', ["T::a"]),
    ],
)
def test_reports_with_the_usual_flaws_are_read(content, names):
    assert parse_report(content) == dict.fromkeys(names, True)


def test_a_report_that_cannot_be_read_has_its_reason():
    assert "not well-formed XML" in why_unreadable(report(("a", PASS))[:-5])
    assert "not JUnit XML" in why_unreadable(b"<assemblies/>")


def test_a_repair_leaves_a_byte_order_mark_in_a_name():
    report = '\ufeff<testsuite><testcase name="drops \ufeff"/>\x1b</testsuite>'
    assert parse_report(report.encode()) == {"drops \ufeff": True}
