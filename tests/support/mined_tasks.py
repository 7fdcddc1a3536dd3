"""Small repositories in any language, mined and then graded with real toolchains."""

import subprocess
from contextlib import contextmanager
from functools import cached_property

from armslength import trees
from armslength.loading.inputs import read_inputs
from armslength.loading.load import load_study
from armslength.oracles.grading import Work
from armslength.oracles.tests.hidden_tests import HiddenTestsOracle
from armslength.oracles.validation_cache import validate_task
from armslength.sandbox.execution import Command
from armslength.trees import Entry
from armslength.workbench.opening import EngineChoice, open_workbench

from support.projects import LAYER, Project


class EmptyProject(Project):
    def __init__(self, home):
        self.home, self.root, self.day = home, home / "project", 0
        self.env, self.sandbox = {"ARMSLENGTH_STUDIES": str(home / "studies")}, "bubblewrap"
        self.root.mkdir()
        self.git("init", "--initial-branch=main")
        self.write("CLAUDE.md", LAYER)

    def run(self, command):
        subprocess.run(command, shell=True, cwd=self.root, check=True)

    def commit(self, message):
        self.day += 1
        self.git("add", "--all")
        self.git("commit", "--message", message)
        return self.git("rev-parse", "HEAD")

    @contextmanager
    def tasks(self, *flags):
        """The tasks that mining gives, by the first word of their subjects."""
        self.mine(*flags)
        study = load_study(read_inputs(self.study))
        with open_workbench(self.study, study.trees, EngineChoice(self.sandbox), print) as bench:
            found = {}
            for name, task in study.tasks.items():
                environment = bench.environment(study.config, study.setup, task)
                oracle = HiddenTestsOracle(bench, task, environment)
                found[name.split("-")[1]] = MinedTask(oracle, self.home)
            assert len(found) == len(study.tasks)
            yield found

    @contextmanager
    def task(self, *flags):
        """The one task that mining gives."""
        with self.tasks(*flags) as tasks:
            [task] = tasks.values()
            assert task.reference
            yield task


class MinedTask:
    def __init__(self, oracle, scratch):
        self.oracle, self.scratch = oracle, scratch
        self.config = oracle.task.config
        self.fixture = oracle.workbench.trees[oracle.task.base]

    @cached_property
    def reference(self):
        reference = validate_task(self.oracle, thorough=True).reference
        return self.oracle.with_slow_checks(reference, at_once=False)

    def work(self, files):
        changed = {path: Entry.of(text.encode()) for path, text in files.items()}
        return trees.overlay(self.fixture, changed)

    def grade(self, files):
        return self.oracle.grade(Work(self.work(files)), self.reference, self.scratch)

    def shell(self, script, files=None):
        """The exit status and the output of a script, offline in one of its sandboxes."""
        output = self.scratch / "output"
        variables = self.oracle.environment.variables
        with self.oracle._tester().sandbox(self.work(files or {}), self.scratch) as sandbox:
            done = sandbox.exec(Command(["sh", "-ec", script], 600, output, env=variables))
        return done.exit_code, output.read_text()
