"""Small repositories in any language, mined and then graded with real toolchains."""

import subprocess
from contextlib import contextmanager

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
    def task(self, *flags):
        """The one task that mining gives."""
        assert len(self.mine(*flags)["tasks"]) == 1
        study = load_study(read_inputs(self.study))
        [task] = study.tasks.values()
        with open_workbench(self.study, study.trees, EngineChoice(self.sandbox), print) as bench:
            environment = bench.environment(study.config, study.setup, task)
            yield MinedTask(HiddenTestsOracle(bench, task, environment), self.home)


class MinedTask:
    def __init__(self, oracle, scratch):
        self.oracle, self.scratch = oracle, scratch
        self.config = oracle.task.config
        self.fixture = oracle.workbench.trees[oracle.task.base]
        reference = validate_task(oracle, thorough=True).reference
        self.reference = oracle.with_slow_checks(reference, at_once=False)

    def grade(self, files):
        changed = {path: Entry.of(text.encode()) for path, text in files.items()}
        work = Work(trees.overlay(self.fixture, changed))
        return self.oracle.grade(work, self.reference, self.scratch)

    def shell(self, script):
        """The exit status and the output of a script, offline in one of its sandboxes."""
        output = self.scratch / "output"
        variables = self.oracle.environment.variables
        with self.oracle._tester().sandbox(self.fixture, self.scratch) as sandbox:
            done = sandbox.exec(Command(["sh", "-ec", script], 120, output, env=variables))
        return done.exit_code, output.read_text()
