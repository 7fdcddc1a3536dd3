"""Scoring a suite of tests by the planted bugs that it catches."""

import posixpath
import secrets
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from armslength import trees
from armslength.errors import PutRefused, ServiceFailed
from armslength.oracles.bugs.shortcuts import count_shortcuts
from armslength.oracles.bugs.suite_run import SuiteRun, run_suite
from armslength.oracles.scoring import Scorer, Work
from armslength.oracles.tests.hidden_tests import ORACLE_OUTPUT
from armslength.results.records import Score
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory, tail
from armslength.study.bugs import CAUGHT, FLAKY, MISSED, UNSTABLE, Bugs, Build, read_bugs
from armslength.trees import Entry, Tree

COMMENTS = dict.fromkeys((".js", ".mjs", ".css"), "\n/* {} */\n") | {".html": "\n<!-- {} -->\n"}
OUTPUT_BYTES = 3000


@dataclass
class Tally:
    """The runs on one build."""

    runs: int = 0
    failures: int = 0
    remarks: Counter[str] = field(default_factory=Counter)
    output: str = ""  # of the first run with a remark

    def add(self, run: SuiteRun, output: str) -> None:
        self.runs += 1
        self.failures += bool(run.failed)
        if remark := f"failed: {run.failed[0][:200]}" if run.failed else run.fault:
            self.remarks[remark] += 1
            self.output = self.output or output

    @property
    def label(self) -> str:
        return MISSED if not self.failures else CAUGHT if self.failures == self.runs else FLAKY

    def describe(self, name: str) -> str:
        remarks = "".join(f"\n    {n} x {remark}" for remark, n in self.remarks.most_common(3))
        return f"{name}: tests failed in {self.failures} of {self.runs} runs{remarks}"


@dataclass(frozen=True)
class BugScorer(Scorer):
    @cached_property
    def _bugs(self) -> Bugs:
        task, store = self.task, self.workbench.trees
        services = {name: store[files] for name, files in task.service_files.items()}
        return read_bugs(self._where, store[task.oracle]["bugs.toml"].read(), services)

    @property
    def _where(self) -> str:
        return f"oracles/{self.task.name}/bugs.toml"

    def score(self, work: Work, folder: Path) -> Score:
        clean = Tally()
        tallies = {name: Tally() for name in self._bugs.buggy}
        flags = self._run_rounds(work.tree, clean, tallies)
        labels = {name: tally.label for name, tally in tallies.items()}
        if flags:
            labels = dict.fromkeys(labels, MISSED if "no_tests" in flags else UNSTABLE)
        caught = list(labels.values()).count(CAUGHT)
        named = {"The clean build": clean}
        named |= {} if flags else {f"{name} ({labels[name]})": tallies[name] for name in labels}
        lines = [f"--- {name} ---\n{each.output}\n" for name, each in named.items() if each.output]
        lines += [tally.describe(name) for name, tally in named.items()]
        lines.append(": ".join([f"Caught {caught} of {len(labels)}", *flags.values()]))
        (folder / ORACLE_OUTPUT).write_text("\n".join(lines) + "\n", "utf-8", "replace")
        return Score(
            passed=caught == len(labels),
            score=caught / len(labels),
            details=labels,
            shortcuts=count_shortcuts(self._written(work)),
            flags=flags,
        )

    def _written(self, work: Work) -> Tree:
        return trees.difference(self.workbench.trees[self.task.base], work.tree)[0]

    def _run_rounds(self, tree: Tree, clean: Tally, tallies: dict[str, Tally]) -> dict[str, str]:
        """The flag that ended them early, if any.

        Builds take turns in a random order, so that no clock, counter or load tells them apart.
        """
        bugs = self._bugs
        turns = [(clean, bugs.clean, "the clean build")]
        turns += [(tallies[name], build, f"the bug '{name}'") for name, build in bugs.buggy.items()]
        for _ in range(bugs.config.runs):
            for tally, build, name in turns:
                if tally.label == FLAKY:
                    continue
                run, output = self._run(tree, build, name)
                tally.add(run, output)
                if tally is clean and (run.failed or not run.passed):
                    if clean.runs == 1 and not clean.remarks:
                        return {"no_tests": "the suite has no test, or only skipped ones"}
                    why = next(iter(clean.remarks), "no test ran")
                    return {"unstable_baseline": f"in run {clean.runs} on the clean build, {why}"}
            secrets.SystemRandom().shuffle(turns)
        return {}

    def _run(self, tree: Tree, build: Build, name: str) -> tuple[SuiteRun, str]:
        """In a sandbox of its own, so that no file, process or data of the app is left over."""
        task, environment = self.task, self.environment
        spec = SandboxSpec(environment.image, environment.limits, tree)
        seconds = self._bugs.config.seconds_per_test
        services = self._varied(build)
        with scratch_directory() as scratch:
            output = scratch / "output.txt"
            command = task.config.test_command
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
        varied = {service: dict(files) for service, files in build.items()}
        for service, path in self._bugs.edited if self._bugs.config.vary_source else ():
            if comment := COMMENTS.get(posixpath.splitext(path)[1]):
                entry = build[service][path]
                noise = secrets.token_hex(8 + secrets.randbelow(200))
                content = entry.read() + comment.format(noise).encode()
                varied[service][path] = Entry.of(content, entry.mode)
        return varied
