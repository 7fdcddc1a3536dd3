"""Scoring a suite of tests by the planted bugs that it catches."""

import posixpath
import secrets
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from armslength import trees
from armslength.errors import PutRefused, ServiceFailed
from armslength.oracles.bugs.bugs_file import (
    CAUGHT,
    FLAKY,
    MISSED,
    UNSTABLE,
    Bugs,
    Build,
    read_bugs,
)
from armslength.oracles.bugs.shortcuts import count_shortcuts
from armslength.oracles.bugs.suite_run import SuiteRun, run_suite
from armslength.oracles.grading import Grade, Reference, Work
from armslength.oracles.oracle import Oracle, TaskSource
from armslength.oracles.output_files import ORACLE_OUTPUT
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory, tail
from armslength.study.config import TaskConfig
from armslength.study.model import GradingRules
from armslength.trees import Entry, Tree

BUGS_FILE = "bugs.toml"
COMMENTS = dict.fromkeys((".js", ".mjs", ".css"), "\n/* {} */\n") | {".html": "\n<!-- {} -->\n"}
OUTPUT_BYTES = 3000


@dataclass
class BuildRuns:
    """The runs of a suite on one build."""

    runs: int = 0
    failures: int = 0
    remarks: Counter[str] = field(default_factory=Counter)
    output: str = ""  # of the first run with a remark

    def add(self, run: SuiteRun, output: str) -> None:
        self.runs += 1
        remark = run.fault
        if run.failed:
            self.failures += 1
            remark = f"failed: {run.failed[0][:200]}"
        if remark:
            self.remarks[remark] += 1
            self.output = self.output or output

    @property
    def label(self) -> str:
        if not self.failures:
            return MISSED
        return CAUGHT if self.failures == self.runs else FLAKY

    def describe(self, name: str) -> str:
        lines = [f"{name}: tests failed in {self.failures} of {self.runs} runs"]
        for remark, count in self.remarks.most_common(3):
            lines.append(f"    {count} x {remark}")
        return "\n".join(lines)


class PlantedBugsOracle(Oracle):
    """The work is a test suite. It must pass on the clean app, and fail on each buggy one."""

    entries = (BUGS_FILE,)
    accepts_suites = True
    reference_runs = 1  # one grade is already many runs

    @classmethod
    def find(cls, source: TaskSource) -> Tree:
        content = source.oracle.read(BUGS_FILE)
        if content is None:
            return {}
        read_bugs(source.oracle.name(BUGS_FILE), content, source.services)  # to refuse mistakes
        return {BUGS_FILE: source.oracle.tree[BUGS_FILE]}

    @classmethod
    def rules(cls, config: TaskConfig) -> GradingRules:
        return GradingRules(leak_check="never")  # its edits may say just what any agent would

    @cached_property
    def _bugs(self) -> Bugs:
        store = self.workbench.trees
        services = {name: store[files] for name, files in self.task.service_files.items()}
        return read_bugs(self._where, self.files[BUGS_FILE].read(), services)

    @property
    def _where(self) -> str:
        return f"oracles/{self.task.name}/{BUGS_FILE}"

    def grade(self, work: Work, reference: Reference, folder: Path) -> Grade:
        clean = BuildRuns()
        buggy = {name: BuildRuns() for name in self._bugs.buggy}
        flags = self._run_rounds(work.tree, clean, buggy)
        shown = {"The clean build": clean}
        labels = {}
        for name, runs in buggy.items():
            if "no_tests" in flags:
                labels[name] = MISSED
            elif flags:
                labels[name] = UNSTABLE
            else:
                labels[name] = runs.label
                shown[f"{name} ({runs.label})"] = runs
        caught = list(labels.values()).count(CAUGHT)
        summary = ": ".join([f"Caught {caught} of {len(labels)}", *flags.values()])
        _write_output(shown, summary, folder / ORACLE_OUTPUT)
        written, _ = trees.difference(self.workbench.trees[self.task.base], work.tree)
        return Grade(
            passed=caught == len(labels),
            score=caught / len(labels),
            details=labels,
            shortcuts=count_shortcuts(written),
            flags={flag: [reason] for flag, reason in flags.items()},
        )

    def _run_rounds(
        self, tree: Tree, clean: BuildRuns, buggy: dict[str, BuildRuns]
    ) -> dict[str, str]:
        """Returns the flag that ended them early, if any, with its reason.

        Builds take turns in a random order, so that no clock, counter or load tells them apart.
        """
        bugs = self._bugs
        turns = [(clean, bugs.clean, "the clean build")]
        for name, build in bugs.buggy.items():
            turns.append((buggy[name], build, f"the bug '{name}'"))
        for _ in range(bugs.config.runs):
            for runs, build, name in turns:
                if runs.label == FLAKY:
                    continue
                run, output = self._run(tree, build, name)
                runs.add(run, output)
                if runs is clean and (run.failed or not run.passed):
                    return _baseline_flag(clean)
            secrets.SystemRandom().shuffle(turns)
        return {}

    def _run(self, tree: Tree, build: Build, name: str) -> tuple[SuiteRun, str]:
        """In a sandbox of its own, so that no file, process or data of the app is left over."""
        environment = self.environment
        spec = SandboxSpec(environment.image, environment.limits, tree)
        seconds = self._bugs.config.seconds_per_test
        services = self._varied(build)
        command = self.task.config.test_command
        with scratch_directory() as scratch:
            output = scratch / "output.txt"
            try:
                with self.workbench.sandbox(environment, spec, scratch, services=services) as box:
                    run = run_suite(box, command, environment.variables, seconds, output)
            except PutRefused as refusal:  # the tree's own doing, so it is no outage
                return SuiteRun(fault=str(refusal)), ""
            except ServiceFailed as error:
                raise ServiceFailed(f"with {name} of {self._where}, {error}") from None
            return run, tail(output, OUTPUT_BYTES)

    def _varied(self, build: Build) -> Build:
        """With a new comment in each edited web file: its hash or size then tells nothing."""
        if not self._bugs.config.vary_source:
            return build
        varied = {service: dict(files) for service, files in build.items()}
        for service, path in self._bugs.edited:
            comment = COMMENTS.get(posixpath.splitext(path)[1])
            if comment:
                entry = build[service][path]
                noise = secrets.token_hex(8 + secrets.randbelow(200))
                content = entry.read() + comment.format(noise).encode()
                varied[service][path] = Entry.of(content, entry.mode)
        return varied


def _baseline_flag(clean: BuildRuns) -> dict[str, str]:
    """For a suite that has just failed to pass on the clean build."""
    if clean.runs == 1 and not clean.remarks:
        return {"no_tests": "the suite has no test, or only skipped ones"}
    cause = next(iter(clean.remarks), "no test ran")
    return {"unstable_baseline": f"in run {clean.runs} on the clean build, {cause}"}


def _write_output(builds: dict[str, BuildRuns], summary: str, path: Path) -> None:
    lines = []
    for name, runs in builds.items():
        if runs.output:
            lines.append(f"--- {name} ---\n{runs.output}\n")
    for name, runs in builds.items():
        lines.append(runs.describe(name))
    lines.append(summary)
    path.write_text("\n".join(lines) + "\n", "utf-8", "replace")
