"""Starting vitest, jest, mocha or `node --test`. Each gives a report in Jest's JSON format."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from .package_scripts import RunnerCall

HERE = Path(__file__).parent
LOADING = "(the file as a whole)"
# Of a script's flags, these say how tests run. The rest choose tests, or say what to print.
FLAGS_WITH_VALUE = {
    "vitest": r"-[cr]|--(config|root|dir|workspace|environment|mode|pool|retry|configLoader"
    r"|(test|hook)-?[tT]imeout)",
    "jest": r"-c|--(config|rootDir|env|testEnvironment|preset|test-?[tT]imeout)",
    "node": r"-[rC]|--(require|import|(experimental-)?loader|conditions|env-file(-if-exists)?"
    r"|tsconfig|test-timeout|test-global-setup|disable-warning)",
}
SWITCHES = {
    "vitest": r"--(globals|dom|typecheck(\.enabled)?|expose-gc|(no-)?(isolate|threads)"
    r"|(no-)?file-?[pP]arallelism)",
    "jest": r"-i|--(runInBand|run-in-band)",
    "node": r"--(?!test|watch|inspect|experimental-test-coverage).+",
}
# Whatever the settings say: run each test once, go on after a failure, and write no snapshot.
VITEST = ("--bail=0", "--allowOnly", "--coverage.enabled=false", "--reporter=dot")
JEST = ("--ci", "--bail=0", "--coverage=false", "--watchman=false", "--watchAll=false")
VARIABLES = {
    "CI": "true",
    "NO_COLOR": "1",
    "BABEL_DISABLE_CACHE": "1",  # it goes by files' times, which are all the same here
}


@dataclass(frozen=True)
class CaseResult:
    """One test, or a file that failed outside its tests."""

    name: str
    status: str  # passed, failed or skipped
    message: str = ""


@dataclass(frozen=True)
class RunnerResult:
    """What one run of a test runner gave."""

    files: dict[Path, list[CaseResult]] | None  # None if it ended with no report
    output: str


def run_files(call: RunnerCall, files: Sequence[Path], name_pattern: str = "") -> RunnerResult:
    """`node --test` must be given one file at a time."""
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report.json")
        argv = _argv(call, [str(file) for file in files], report, name_pattern)
        output = run_shown(argv, call.folder, dict(call.variables))
        return RunnerResult(_read(report, files[0]), output)


def run_shown(argv: Sequence[str], folder: Path, variables: dict[str, str]) -> str:
    """Run a program as a package's script would. Its output is both shown and returned."""
    env = {**os.environ, **variables, **VARIABLES, "PATH": _path_for(folder)}
    env.pop("UPDATE_SNAPSHOT", None)
    # With a pipe, a process that a test left behind would keep this waiting.
    with tempfile.TemporaryFile() as log:
        try:
            process = subprocess.Popen(
                argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        except OSError as error:
            print(f"{argv[0]} could not be started: {error}", flush=True)
            return ""
        output = bytearray()
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=1)
            # As it comes, so that a run which is stopped shows where it was.
            size = os.fstat(log.fileno()).st_size  # it shrinks with `echo >/dev/stderr`
            more = os.pread(log.fileno(), max(size - len(output), 0), len(output))
            output += more
            sys.stdout.buffer.write(more)
            sys.stdout.flush()
    return output.decode(errors="replace")


def _path_for(folder: Path) -> str:
    programs = [str(each / "node_modules/.bin") for each in (folder, *folder.parents)]
    return os.pathsep.join([*programs, os.environ["PATH"]])


def _argv(call: RunnerCall, files: list[str], report: Path, name_pattern: str) -> list[str]:
    node_flags = kept_flags("node", call.node_arguments)
    if call.runner == "node":
        reporters = ["--test-reporter=spec", "--test-reporter-destination=stdout"]
        reporters += [f"--test-reporter={HERE / 'node_reporter.mjs'}"]
        reporters += [f"--test-reporter-destination={report}"]
        return [call.program, *node_flags, "--test", *reporters, *files]
    if call.runner == "mocha":
        job = {"program": call.program, "arguments": call.arguments, "files": files}
        job |= {"nodeFlags": node_flags, "report": str(report), "grep": name_pattern}
        return ["node", str(HERE / "mocha_launcher.cjs"), json.dumps(job)]

    argv = _start(call, node_flags)
    flags = [*kept_flags(call.runner, call.arguments), "--passWithNoTests"]
    if name_pattern:
        flags.append(f"--testNamePattern={name_pattern}")
    if call.runner == "vitest":
        return [*argv, "run", *files, *flags, *VITEST, "--reporter=json", f"--outputFile={report}"]
    if call.program == "react-scripts":
        argv.append("test")
    flags += ["--reporters=default", "--forceExit", "--json", f"--outputFile={report}"]
    return [*argv, *flags, *JEST, "--runTestsByPath", *files]


def _start(call: RunnerCall, node_flags: list[str]) -> list[str]:
    if not node_flags:
        return [call.program]
    # In node_modules/.bin, pnpm puts shell scripts, which Node.js cannot run.
    entries = {"vitest": "vitest/vitest.mjs", "jest": "jest/bin/jest.js"}
    for folder in (call.folder, *call.folder.parents):
        entry = folder / "node_modules" / entries.get(call.program, f".bin/{call.program}")
        if entry.is_file():
            return ["node", *node_flags, str(entry)]
    return ["node", *node_flags, shutil.which(call.program) or call.program]


def distinct(calls: Sequence[RunnerCall]) -> list[RunnerCall]:
    """Many scripts differ only in flags that are not kept."""
    plain = []
    for call in calls:
        if call.runner != "mocha":  # which reads its own flags
            call = replace(call, arguments=tuple(kept_flags(call.runner, call.arguments)))
        plain.append(call)
    return list(dict.fromkeys(plain))


def kept_flags(runner: str, arguments: Sequence[str]) -> list[str]:
    kept = []
    words = iter(arguments)
    for word in words:
        flag, has_value, _ = word.partition("=")
        if re.fullmatch(FLAGS_WITH_VALUE[runner], flag):
            kept.append(word)
            if not has_value:
                kept.append(next(words, ""))
        elif re.fullmatch(SWITCHES[runner], flag):
            kept.append(word)
    return kept


def _read(report: Path, usual_file: Path) -> dict[Path, list[CaseResult]] | None:
    files: dict[Path, list[CaseResult]] = {}
    try:
        for result in json.loads(report.read_bytes())["testResults"]:
            cases = files.setdefault(Path(result.get("name") or usual_file), [])
            for test in result["assertionResults"]:
                name = " > ".join(filter(None, [*test["ancestorTitles"], test["title"]]))
                status = test["status"] if test["status"] in ("passed", "failed") else "skipped"
                cases.append(CaseResult(name, status, "\n".join(test.get("failureMessages") or ())))
            if result.get("status") == "failed" and not result["assertionResults"]:
                cases.append(CaseResult(LOADING, "failed", str(result.get("message", ""))))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
    return files
