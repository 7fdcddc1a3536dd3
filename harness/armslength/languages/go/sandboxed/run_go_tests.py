"""Runs the tests of the Go files that it is given, or of all, and writes a report to $JUNIT_XML.

It runs in sandboxes, on Python 3.9+. Go runs a package's tests in one process, so one that crashes
or hangs hides the rest. Those are then run again.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

TEST = re.compile(r"(?m)^func ((?!TestMain\b)(?:Test|Fuzz|Example)(?![a-z])\w*)\(")
# With testify's suites and with Ginkgo, one function runs the tests of other files.
PART_OF_SUITE = re.compile(r"(?m)^func \([^)]*\) Test\w*\(\)|^var _ = [\w.]*Describe")
RUNS_SUITE = re.compile(r"\b(suite\.Run|RunSpecs)\(")
NOT_A_CHOICE = re.compile(
    r"aix|android|darwin|dragonfly|\w+bsd|hurd|illumos|ios|js|linux|nacl|plan9|solaris|wasip\d"
    r"|windows|zos|unix|386|amd64.*|arm(64)?|loong64|mips\w*|ppc64\w*|riscv64|s390x|wasm"
    r"|cgo|gc|gccgo|race|[am]san|ignore|go1\..*|goexperiment\..*"
)
REDECLARED = re.compile(r"\.go:\d+:\d+: (\w+) redeclared in this block")
# A line of what Go prints when it ends a package that took too long.
STILL_RUNNING = re.compile(r"\t\t?(?P<test>\w+) \(((?P<minutes>\d+)m)?(?P<seconds>\d+)s\)\n")
# Text that is no code, and then a name that is not a field or a method.
NAME = re.compile(
    r"""(?s://[^\n]*|/\*.*?\*/|`[^`]*`|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
    r"|(?m:^func \([^)]*\) \w+)|(?<![\w.])(?P<name>\w+)\b(?!:[^=\n])"
)


def tags_needed(source: str) -> set[str]:
    """The build tags that a file asks for, other than those that describe the machine."""
    header = re.split(r"(?m)^package ", source)[0]
    constraint = " ".join(re.findall(r"(?m)^//(?:go:build| \+build) (.*)", header))
    wanted = re.sub(r"!\s*(\([^)]*\)|[\w.]+)", "", constraint)
    return {tag for tag in re.findall(r"[\w.]+", wanted) if not NOT_A_CHOICE.fullmatch(tag)}


def is_ignored(path: str) -> bool:
    """Whether the go command passes over it."""
    return bool(re.search(r"(^|/)(testdata/|vendor/|node_modules/|_|\.[^./])", path))


def read(path: Path) -> str:
    return path.read_text("utf-8", "surrogateescape")


class GoPackage:
    """The chosen tests of one folder, and their results so far."""

    def __init__(self, folder: Path, files: list[Path]) -> None:
        self.folder = folder
        self.sources = {path: read(path) for path in sorted(folder.glob("*_test.go"))}
        chosen = [self.sources[path] for path in files]
        if any(map(PART_OF_SUITE.search, chosen)):
            chosen += filter(RUNS_SUITE.search, self.sources.values())
        self.tags = {tag for source in chosen for tag in tags_needed(source)}
        self.names = set(TEST.findall("\n".join(chosen)))
        self.is_whole = self.names == set(TEST.findall("\n".join(self.sources.values())))
        self.results: dict[str, str] = {}  # pass, fail or skip
        self.renamed: set[str] = set()

        above = [each for each in (folder, *folder.parents) if (each / "go.mod").is_file()]
        self.module = above[0] if above else Path()
        declared = above and re.search(r'(?m)^module[\s("]+([^\s"]+)', read(self.module / "go.mod"))
        self.relative = folder.relative_to(self.module)
        self.import_path = str(Path(declared[1] if declared else "", self.relative))

    @property
    def pending(self) -> set[str]:
        return self.names - self.results.keys()

    def rename(self, names: set[str]) -> None:
        """A fix may add a helper whose name the hidden tests use too. Theirs gets another."""
        self.renamed |= names

        def replacement(match: re.Match[str]) -> str:
            return f"{match[0]}OfTests" if match["name"] in names else match[0]

        for path, source in self.sources.items():
            if not re.search(r"(?m)^package \w+_test\b", source):
                path.write_text(NAME.sub(replacement, read(path)), "utf-8", "surrogateescape")

    def undo_renaming(self) -> None:
        for path, source in self.sources.items():
            if read(path) != source:
                path.write_text(source, "utf-8", "surrogateescape")


class GoTestRun:
    """One call of `go test`, on packages that share their module and their tags."""

    def __init__(self, packages: list[GoPackage], only: set[str] | None, seconds: int) -> None:
        self.packages = {package.import_path: package for package in packages}
        self.finished: set[GoPackage] = set()  # their process ran to its end
        self.started: dict[GoPackage, list[str]] = defaultdict(list)
        self._seconds = seconds
        self.build_errors = ""

        # Vet's opinions change with Go's version, and are no part of a fix.
        command = ["go", "test", "-json", "-count=1", "-vet=off", f"-timeout={seconds}s"]
        if packages[0].tags:
            usual = re.findall(r"-tags=(\S+)", os.environ.get("GOFLAGS", ""))
            command.append(f"-tags={','.join([*usual, *sorted(packages[0].tags)])}")
        if only:
            command.append(f"-run=^({'|'.join(sorted(only))})$")
        command += [f"./{package.relative}" for package in packages]
        # Not a pipe, which a process that a test leaves behind could keep open.
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            done = subprocess.run(command, cwd=packages[0].module, stdout=output, stderr=output)
            output.seek(0)
            for line in output:
                self._read(line)
        self.succeeded = done.returncode == 0

    def _read(self, line: str) -> None:
        event = {"Output": line}
        with suppress(ValueError):
            event = json.loads(line) if line.startswith("{") else event
        text = event.get("Output", "")
        if not text.startswith("=== "):
            sys.stdout.write(text)
        package = self.packages.get(event.get("Package", ""))
        test = event.get("Test", "")
        if not package:
            self.build_errors += text
        elif not test and text in ("PASS\n", "FAIL\n"):
            self.finished.add(package)
        elif test.partition("/")[0] in package.names and event["Action"] != "output":
            if event["Action"] == "run" and "/" not in test:
                self.started[package].append(test)
            elif event["Action"] in ("pass", "fail", "skip"):
                package.results[test] = event["Action"]
        elif listed := STILL_RUNNING.fullmatch(text):
            seconds = 60 * int(listed["minutes"] or 0) + int(listed["seconds"])
            if listed["test"] in package.names and seconds >= 0.8 * self._seconds:
                package.results[listed["test"]] = "fail"


def finish(package: GoPackage, run: GoTestRun, seconds: int) -> None:
    """Run the package again, until each test that can run has a result."""
    before = 0
    while package.pending and package not in run.finished:
        is_alone = len(run.packages) == 1
        unended = [test for test in run.started[package] if test in package.pending]
        clashes = set(REDECLARED.findall(run.build_errors)) - package.renamed - package.names
        if is_alone and clashes:
            package.rename(clashes)
        elif not run.started[package]:
            if run.succeeded:  # it has no test for this machine, or it left before the first
                return
            if is_alone:
                package.results.update(dict.fromkeys(package.pending, "fail"))
                return
        elif len(package.pending) == before or not package.results:
            # Nothing says which test is to blame, unless it was the only one.
            if len(unended) > 1:
                GoTestRun([package], {unended[0]}, seconds)
            for test in unended[:1] or package.pending:
                package.results.setdefault(test, "fail")
        before = len(package.pending)
        if package.pending:
            run = GoTestRun([package], package.pending, seconds)


def find_packages(arguments: list[str]) -> list[GoPackage]:
    if not arguments:
        found = [str(path) for path in Path().rglob("*_test.go")]
        arguments = [path for path in found if not tags_needed(read(Path(path)))]
    by_folder = defaultdict(list)
    for path in map(Path, arguments):
        if path.name.endswith("_test.go") and path.is_file() and not is_ignored(str(path)):
            by_folder[path.parent].append(path)
    packages = [GoPackage(folder, files) for folder, files in by_folder.items()]
    return [package for package in packages if package.names]


def write_report(packages: list[GoPackage], path: str) -> None:
    suite = ElementTree.Element("testsuite")
    for package in packages:
        for test, result in package.results.items():
            function, _, subtest = test.partition("/")
            if subtest and result == "skip":
                continue
            name = f"{function}[{subtest}]" if subtest else function
            case = ElementTree.SubElement(suite, "testcase", name=name)
            case.set("classname", str(package.folder))
            if result != "pass":
                ElementTree.SubElement(case, "skipped" if result == "skip" else "failure")
    ElementTree.ElementTree(suite).write(path, "utf-8")


def main() -> None:
    report = os.environ.pop("JUNIT_XML")
    seconds = max(int(float(os.environ.get("TEST_TIMEOUT_S", "300")) / 3), 1)
    # Go keeps what it read of a file by its size and its time, and all have the same time here.
    for path in Path().rglob("*.go"):
        with suppress(OSError):
            os.utime(path)
    packages = find_packages(sys.argv[1:])
    groups = defaultdict(list)
    for package in packages:
        apart = None if package.is_whole else package  # `-run` applies to all packages of a call
        groups[package.module, frozenset(package.tags), apart].append(package)
    for (_, _, apart), group in groups.items():
        run = GoTestRun(group, apart.names if apart else None, seconds)
        for package in group:
            finish(package, run, seconds)
            if package.renamed:
                package.undo_renaming()
    write_report(packages, report)
    has_failed = any("fail" in each.results.values() or not each.results for each in packages)
    sys.exit(int(has_failed))


if __name__ == "__main__":
    main()
