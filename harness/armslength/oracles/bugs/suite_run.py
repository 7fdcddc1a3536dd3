"""One run of a suite against one build of an app, with a time limit on each test."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from armslength.languages.junit import cases_of, fetch_report
from armslength.languages.python.python_language import PYTEST
from armslength.sandbox.execution import Command
from armslength.sandbox.interface import Sandbox
from armslength.trees import Entry

PLUGIN = "armslength_time_limit"


@dataclass(frozen=True)
class SuiteRun:
    """The counts of one run. A skipped test has neither passed nor failed."""

    passed: int = 0
    failed: tuple[str, ...] = ()
    fault: str | None = None  # why there is no report


def read_run(report: bytes, seconds_per_test: float) -> SuiteRun | None:
    """None if this is no JUnit report."""
    cases = cases_of(report)
    if cases is None:
        return None
    passed = 0
    failed = []
    for name, case in cases:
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
    plugin = (files("armslength.oracles.bugs") / "time_limit.py").read_bytes()
    sandbox.put({folder: {f"{PLUGIN}.py": Entry.of(plugin)}})
    env = {
        **variables,
        "JUNIT_XML": f"{folder}/report.xml",
        "ARMSLENGTH_SECONDS_PER_TEST": str(seconds_per_test),
        "PYTHONPATH": ":".join(filter(None, (folder, variables.get("PYTHONPATH")))),
        # Times in the report then leave out the fixtures that tests share.
        "PYTEST_ADDOPTS": f"-p {PLUGIN} -o junit_duration_report=call",
    }
    if command:
        argv = ["sh", "-c", command, "sh"]
    else:
        argv = ["sh", "-c", PYTEST, "sh", "--maxfail=1"]
    outcome = sandbox.exec(Command(argv, sandbox.spec.limits.test_timeout_s, output, env=env))
    sandbox.stop()  # raises if the engine is to blame for what the tests saw
    run = read_run(fetch_report(sandbox, env["JUNIT_XML"], output), seconds_per_test)
    cause = (outcome.limit or f"exit status {outcome.exit_code}").replace("_", " ")
    return run or SuiteRun(fault=f"the tests wrote no report ({cause})")
