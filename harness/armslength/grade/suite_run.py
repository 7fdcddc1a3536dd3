"""One run of a suite against one build of an app, with a time limit on each test."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

from armslength import trees
from armslength.grade.graders import PYTEST
from armslength.grade.junit import MAX_REPORT_BYTES
from armslength.sandbox.base import Command, Sandbox
from armslength.trees import Entry

PLUGIN = "armslength_time_limit"


@dataclass(frozen=True)
class SuiteRun:
    """A skipped test has neither passed nor failed."""

    passed: int = 0
    failed: tuple[str, ...] = ()
    fault: str | None = None  # why there is no report


def read_run(report: bytes, seconds_per_test: float) -> SuiteRun | None:
    """None if this is no JUnit report."""
    try:
        root = ElementTree.fromstring(report)
    except (ElementTree.ParseError, LookupError, ValueError):
        return None
    if root.tag not in ("testsuites", "testsuite"):
        return None
    passed, failed = 0, []
    for case in root.iter("testcase"):
        name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        marks = {case.get("status"), *(child.tag for child in case)}
        seconds = 0.0
        with suppress(ValueError):
            seconds = float(case.get("time", 0))
        if marks & {"failure", "error", "fail", "failed"}:
            failed.append(name)
        elif seconds > seconds_per_test:  # in a runner that the plugin cannot stop
            failed.append(f"{name} ran for over {seconds_per_test:g} s")
        elif not marks & {"skipped", "notrun", "disabled"}:
            passed += 1
    return SuiteRun(passed, tuple(failed))


def run_suite(
    sandbox: Sandbox,
    command: str | None,
    variables: Mapping[str, str],
    seconds_per_test: float,
    output: Path,
) -> SuiteRun:
    folder = f"/tmp/{secrets.token_hex(8)}"
    plugin = (files("armslength.grade") / "time_limit.py").read_bytes()
    sandbox.put({folder: {f"{PLUGIN}.py": Entry.of(plugin)}})
    env = {
        **variables,
        "JUNIT_XML": f"{folder}/report.xml",
        "ARMSLENGTH_SECONDS_PER_TEST": str(seconds_per_test),
        "PYTHONPATH": ":".join(filter(None, (folder, variables.get("PYTHONPATH")))),
        # Times in the report then leave out the fixtures that tests share.
        "PYTEST_ADDOPTS": f"-p {PLUGIN} -o junit_duration_report=call",
    }
    argv = ["sh", "-c", command or PYTEST, "sh", *([] if command else ["--maxfail=1"])]
    outcome = sandbox.exec(Command(argv, sandbox.spec.limits.test_timeout_s, output, env=env))
    sandbox.stop()  # raises if the engine is to blame for what the tests saw
    archive, run = output.with_suffix(".tar"), None
    with suppress(trees.TreeTooLarge):
        report = sandbox.get(env["JUNIT_XML"], archive, MAX_REPORT_BYTES).get("report.xml")
        if report and report.kind == "file":
            run = read_run(report.read(), seconds_per_test)
    archive.unlink(missing_ok=True)
    cause = (outcome.limit or f"exit status {outcome.exit_code}").replace("_", " ")
    return run or SuiteRun(fault=f"the tests wrote no report ({cause})")
