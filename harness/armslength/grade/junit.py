"""JUnit XML, the one source of test verdicts. Reports come out of sandboxes, and are untrusted."""

import posixpath
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from armslength.sandbox.base import Sandbox
from armslength.trees import TreeTooLarge

MAX_REPORT_BYTES = 64 << 20
NOT_A_PASS = frozenset({"failure", "error", "skipped"})
NOT_RUN = frozenset({"notrun", "disabled", "skipped", "fail", "failed"})  # as a `status` attribute


def fetch_report(sandbox: Sandbox, path: str, output: Path) -> bytes:
    """Empty unless it is a file of a fair size. It passes through a file beside `output`."""
    archive = output.with_suffix(".tar")
    try:
        report = sandbox.get(path, archive, MAX_REPORT_BYTES).get(posixpath.basename(path))
        return report.read() if report and report.kind == "file" else b""
    except TreeTooLarge:
        return b""
    finally:
        archive.unlink(missing_ok=True)


def cases_of(content: bytes) -> list[tuple[str, ElementTree.Element]] | None:
    """Each with its id, or None if this is no report."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError):
        return None
    if root.tag not in ("testsuites", "testsuite"):
        return None
    return [
        ("::".join(filter(None, (case.get("classname"), case.get("name")))), case)
        for case in root.iter("testcase")
    ]


def parse_report(content: bytes) -> dict[str, bool] | None:
    """Whether each test id passed, or None if this is no report."""
    if (cases := cases_of(content)) is None:
        return None
    outcomes: dict[str, bool] = {}
    for test_id, case in cases:
        passed = case.get("status") not in NOT_RUN and all(c.tag not in NOT_A_PASS for c in case)
        # An id can appear twice, as when a test passes and its teardown fails.
        outcomes[test_id] = outcomes.get(test_id, True) and passed
    return outcomes


def numbered(outcomes: dict[str, bool]) -> dict[str, bool]:
    """With each test's cases by position: real projects put the time or a random value in ids."""
    seen, renamed = Counter[str](), {}
    for test, passed in outcomes.items():
        seen[name := re.sub(r"(?s)\[.*\]$", "", test)] += 1
        renamed[test if name == test else f"{name}[case {seen[name]}]"] = passed
    return renamed
