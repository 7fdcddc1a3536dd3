"""Reading test reports in JUnit XML. They come out of sandboxes, and are untrusted."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from armslength.sandbox.interface import Sandbox
from armslength.trees import TreeTooLarge

MAX_REPORT_BYTES = 64 << 20
NOT_A_PASS = frozenset({"failure", "error", "skipped"})
NOT_RUN = frozenset({"notrun", "disabled", "skipped", "fail", "failed"})  # as a `status` attribute
# XML forbids these, but runners copy them from a test's name or output.
FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# An ampersand with the reference that it starts, if any.
AMPERSAND = re.compile(r"&(?:#(\d{1,7});|#x([0-9a-fA-F]{1,6});|(amp|lt|gt|quot|apos);)?")
DECLARATION = re.compile(r"\ufeff(?=\s*<)|<\?xml [^<>]*\?>")
MAX_SUITE_NAMES = 1000  # characters of them in an id
REPEAT = re.compile(r" #\d+$")


@dataclass(frozen=True)
class TestReport:
    """What a test runner's report says."""

    tests: dict[str, bool] | None  # whether each id passed; None if there is no report
    fault: str | None = None  # what is wrong with a file that could not be read


def read_report(content: bytes) -> TestReport:
    tests = parse_report(content)
    if content and tests is None:
        return TestReport(None, why_unreadable(content))
    return TestReport(tests)


def fetch_report(sandbox: Sandbox, path: str, output: Path) -> bytes:
    """Empty unless it is a file within the size limit. It is copied to a file beside `output`."""
    archive = output.with_suffix(".tar")
    try:
        files = sandbox.get(path, archive, MAX_REPORT_BYTES)
        report = files.get(posixpath.basename(path))
        if report and report.kind == "file":
            return report.read()
        return b""
    except TreeTooLarge:
        return b""
    finally:
        archive.unlink(missing_ok=True)


def _escaped(reference: re.Match[str]) -> str:
    """A match of AMPERSAND, made harmless if XML does not allow it."""
    decimal, hexadecimal, name = reference.groups()
    if name:
        return reference[0]
    if not (decimal or hexadecimal):
        return "&amp;"
    code = int(decimal) if decimal else int(hexadecimal, 16)
    is_character = code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF
    if is_character and not FORBIDDEN.match(chr(code)):
        return reference[0]
    return f"#x{code:02X}"


def _repaired(content: bytes) -> str:
    """With forbidden characters spelt out as pytest does, and one root over joined reports."""
    text = DECLARATION.sub("", content.decode("utf-8", "backslashreplace"))
    text = FORBIDDEN.sub(lambda found: f"#x{ord(found[0]):02X}", text)
    return f"<reports>{AMPERSAND.sub(_escaped, text)}</reports>"


def _roots(content: bytes) -> list[ElementTree.Element]:
    """Raises ParseError if even a repair does not make it XML."""
    try:
        roots = [ElementTree.fromstring(content)]
    except (ElementTree.ParseError, LookupError, ValueError):
        roots = list(ElementTree.fromstring(_repaired(content)))
    for root in roots:
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]  # without any namespace
    return roots


def why_unreadable(content: bytes) -> str:
    """What is wrong with a file that `cases_of` does not accept as a report."""
    try:
        _roots(content)
    except ElementTree.ParseError as error:
        return f"is not well-formed XML ({str(error).partition(':')[0]})"
    return "is not JUnit XML, which starts with <testsuites> or <testsuite>"


def _id(suites: tuple[str, ...], case: ElementTree.Element) -> str:
    """A test's id. It has the file and the suites, unless the class name already gives them."""
    owner = case.get("classname", "")
    parts = []
    file = posixpath.basename(case.get("file", ""))
    if file.partition(".")[0] not in re.split(r"[./]", owner):
        parts.append(file)
    for suite in suites:
        # Some runners name a suite after its class and the time.
        repeats_owner = owner and (suite.startswith(owner) or owner.startswith(suite))
        if suite != "pytest" and not repeats_owner:
            parts.append(suite)
    return "::".join(filter(None, [*parts, owner, case.get("name")]))


def _cases(root: ElementTree.Element) -> Iterator[tuple[str, ElementTree.Element]]:
    pending: list[tuple[tuple[str, ...], ElementTree.Element]] = [((), root)]
    while pending:
        suites, element = pending.pop()
        if element.tag == "testcase":
            yield _id(suites, element), element
            continue
        name = element.get("name", "") if element.tag == "testsuite" else ""
        if name and sum(map(len, suites)) + len(name) <= MAX_SUITE_NAMES:
            suites = (*suites, name)
        pending += [(suites, child) for child in reversed(element)]


def cases_of(content: bytes) -> list[tuple[str, ElementTree.Element]] | None:
    """Each test case with its id, or None if this is not a report."""
    try:
        roots = _roots(content)
    except ElementTree.ParseError:
        return None
    if not roots:
        return None
    cases: list[tuple[str, ElementTree.Element]] = []
    for root in roots:
        if root.tag not in ("testsuites", "testsuite"):
            return None
        cases += _cases(root)
    return cases


def _has_passed(case: ElementTree.Element) -> bool:
    if case.get("status") in NOT_RUN:
        return False
    return all(child.tag not in NOT_A_PASS for child in case)


def parse_report(content: bytes) -> dict[str, bool] | None:
    """Whether each test passed, or None if this is not a report.

    Tests with one id are told apart as `id`, `id #2` and so on, with those that did not pass
    first. So their order does not matter, and one that is missing or fails always shows.
    """
    cases = cases_of(content)
    if cases is None:
        return None
    by_id: dict[str, list[bool]] = defaultdict(list)
    for test_id, case in cases:
        by_id[test_id].append(_has_passed(case))
    outcomes: dict[str, bool] = {}
    for test_id, results in by_id.items():
        for number, passed in enumerate(sorted(results), start=1):
            name = test_id if number == 1 else f"{test_id} #{number}"
            outcomes[name] = outcomes.get(name, True) and passed
    return outcomes


def function_of(test_id: str) -> str:
    """The id without its parameters or its number, which all cases of one test share."""
    test_id = REPEAT.sub("", test_id)
    function = test_id.partition("[")[0]
    if function and test_id.endswith("]"):
        return function
    return test_id


def with_ids_of(reference: Mapping[str, bool], seen: Mapping[str, bool]) -> dict[str, bool]:
    """`seen`, where cases with unknown ids take the ids of the same test's missing cases.

    Real projects put the time or a random value in ids. Those that did not pass are paired first.
    """
    missing = _only_in(reference, seen)
    unknown = _only_in(seen, reference)
    renamed = dict(seen)
    for function, known_ids in missing.items():
        for known_id, new_id in zip(known_ids, unknown[function], strict=False):
            renamed[known_id] = renamed.pop(new_id)
    return renamed


def _only_in(tests: Mapping[str, bool], others: Mapping[str, bool]) -> dict[str, list[str]]:
    """The ids that `others` lacks, by their function, with those that did not pass first."""
    by_function: dict[str, list[str]] = defaultdict(list)
    for test in sorted(tests.keys() - others.keys(), key=lambda test: (tests[test], test)):
        by_function[function_of(test)].append(test)
    return by_function
