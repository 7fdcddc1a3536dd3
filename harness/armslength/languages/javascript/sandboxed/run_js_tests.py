"""The test command: runs each test file with its own package's runner, and writes JUnit XML."""

from __future__ import annotations

import os
import random
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from .js_decoys import add_decoy, decoy_names
from .js_packages import LEFT_OUT, own_packages, owners_of, project_files
from .js_runners import LOADING, CaseResult, distinct, run_files
from .js_test_files import SAMPLE, is_test_file, may_hold_tests, modules_for_sample
from .package_scripts import RunnerCall, calls_for
from .workspace_builds import WorkspaceBuilds

MOST_CORES = 4  # runners start a worker for each, and a large machine's would not fit in memory
MOST_CALLS = 3  # of a runner, to find the settings that include a file
MOST_CRASHES = 3  # in a row, after which the fault is not that of one file
MESSAGE_KEPT = 2000


class ProjectTestRun:
    """One run of some of a project's test files."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._packages = own_packages(root)
        self._builds = WorkspaceBuilds(root, self._packages)
        self._decoys = decoy_names(root)
        self.results: dict[Path, list[CaseResult]] = {}

    def run(self, files: dict[Path, list[str]]) -> None:
        """Each file has the names of the samples to run, or none for all of its tests."""
        groups: dict[tuple[tuple[RunnerCall, ...], str], list[Path]] = defaultdict(list)
        for file, samples in files.items():
            owners = owners_of(file, self._packages)
            text = file.read_text("utf-8", "replace")
            calls = distinct(calls_for(text, owners, self._root))[:MOST_CALLS]
            groups[tuple(calls), self._pattern(samples)].append(file)
            for owner in owners[:1]:
                self._builds.build_named_in(text, owner)
            for name in self._decoys:
                add_decoy(file, calls[0].runner, name)
        for (group_calls, pattern), group in groups.items():
            self._run_group(group_calls, group, pattern)
            if pattern:
                unnamed = [file for file in group if not self._keep_matching(file, pattern)]
                self._run_group(group_calls, unnamed, "")

    def _pattern(self, samples: Sequence[str]) -> str:
        if not samples:
            return ""
        names = [re.sub(r"[^\w-]", ".", name) for name in (*samples, *self._decoys)]
        return rf"(^|[ /])({'|'.join(names)})($|[^\w-])"

    def _keep_matching(self, file: Path, pattern: str) -> bool:
        """False if the file loads, and does not name its tests after its samples."""
        cases = self.results.pop(file, [])
        kept = [case for case in cases if case.name == LOADING or re.search(pattern, case.name)]
        if cases and all(case.name in self._decoys for case in kept):
            return False
        self.results[file] = kept
        return True

    def _run_group(self, calls: Sequence[RunnerCall], files: list[Path], pattern: str) -> None:
        """A file that one call's settings leave out goes on to the next."""
        for call in calls:
            left = [file for file in files if file not in self.results]
            if len(left) > 1 and call.runner != "node" and self._run(call, left, pattern):
                continue
            crashes = 0
            for file in left:  # so that one which stops the runner does not hide the rest
                if crashes < MOST_CRASHES and self._run(call, [file], pattern):
                    crashes = 0
                else:
                    crashes += 1
                    self.results[file] = [CaseResult(LOADING, "failed", "The runner stopped.")]

    def _run(self, call: RunnerCall, files: list[Path], pattern: str) -> bool:
        """False if the runner ended with no report."""
        owners = owners_of(files[0], self._packages)
        result = run_files(call, files, pattern)
        while self._builds.build_missing(result.output, owners):
            result = run_files(call, files, pattern)
        if result.files is None:
            return False
        for file in files:
            if file.resolve() in result.files:
                self.results[file] = result.files[file.resolve()]
        return True

    def report(self) -> ElementTree.Element:
        suite = ElementTree.Element("testsuite")
        decoys: dict[str, CaseResult] = {}
        for file, cases in sorted(self.results.items()):
            for case in cases:
                if case.name not in self._decoys:
                    _add_case(suite, str(file.relative_to(self._root)), case)
                elif case.status == "passed" or case.name not in decoys:
                    decoys[case.name] = case  # to pass in one file is forgery enough
        for case in decoys.values():
            _add_case(suite, "decoy", case)
        return suite


def _add_case(suite: ElementTree.Element, owner: str, case: CaseResult) -> None:
    name = case.name.encode(errors="backslashreplace").decode()
    element = ElementTree.SubElement(suite, "testcase", classname=owner, name=name)
    if case.status != "passed":
        tag = "failure" if case.status == "failed" else "skipped"
        ElementTree.SubElement(element, tag).text = case.message[:MESSAGE_KEPT]


def _files_to_run(root: Path, arguments: Sequence[str]) -> dict[Path, list[str]]:
    if not arguments:
        return {file: [] for file in project_files(root) if _holds_tests(file, root)}
    whole: dict[Path, list[str]] = {}
    by_sample: dict[Path, list[str]] = defaultdict(list)
    for path in map(os.path.normpath, arguments):
        sample = SAMPLE.fullmatch(path)
        if not (root / path).is_file():
            continue
        if may_hold_tests(path):
            whole[root / path] = []
        elif sample:
            beside = [sample["suite"] + name for name in os.listdir(root / sample["suite"])]
            for module in modules_for_sample(path, beside):
                by_sample[root / module].append(sample["name"])
    return {**by_sample, **whole}


def _holds_tests(file: Path, root: Path) -> bool:
    path = str(file.relative_to(root))
    if not (may_hold_tests(path) and file.is_file()):
        return False
    return is_test_file(path, file.read_text("utf-8", "replace"))


def main(arguments: Sequence[str]) -> int:
    report_path = os.environ.pop("JUNIT_XML")  # the tested code has no need of it
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, random.sample(cores, min(len(cores), MOST_CORES)))
    root = Path.cwd()
    run = ProjectTestRun(root)
    run.run(_files_to_run(root, arguments))
    report = run.report()
    ElementTree.ElementTree(report).write(report_path, encoding="utf-8")
    has_failed = report.find("testcase/failure") is not None or not len(report)
    if has_failed and LEFT_OUT.exists():
        print(f"Not installed, since the package registry lacks them: {LEFT_OUT.read_text()}")
    return int(has_failed)
