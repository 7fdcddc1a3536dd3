"""The study's own checks of a finished tree, such as a linter."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from armslength import trees
from armslength.errors import InputError, PutRefused
from armslength.sandbox.execution import NOT_RUNNABLE, Command, CommandResult
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory, tail
from armslength.study.model import Checks, Task
from armslength.trees import Tree
from armslength.work.submission import Submission
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import signals_cancel
from armslength.workbench.workbench import Workbench

# So that `git diff` shows new files too.
MARK_NEW_FILES = "git add --all --intent-to-add 2>/dev/null\n"
# An interpreter that starts, and lacks its module or script.
NOT_FOUND = re.compile(r": No module named|python[\d.]*: can't open file |sh: 0: cannot open ")


@dataclass(frozen=True)
class StudyChecks:
    """Runs the study's checks on trees of one task."""

    workbench: Workbench
    task: Task
    environment: Environment
    checks: Checks

    kind: ClassVar[str] = "check"
    where: ClassVar[str] = "study.toml: 'checks'"

    def passes(self, tree: Tree, folder: Path) -> dict[str, bool]:
        passed = {}
        for name in self.checks.commands:
            try:
                outcome = self._run(name, tree, folder / f"{self.kind}-{name}.txt")
            except PutRefused:  # the tree's own doing
                passed[name] = False
            else:
                passed[name] = not (outcome.exit_code or outcome.limit)
        return passed

    def refuse_broken(self) -> None:
        """A check that cannot start would fail in every arm, and look like a tie."""
        task = self.task
        if self.checks.commands and task.config.container:
            raise InputError(
                f"{self.where} run on a repository, and {task.name} is a [container] "
                "task. Remove the checks, or run that task in a study of its own."
            )
        store = self.workbench.trees
        fixed = Submission(task.config, store[task.base], store[task.solution]).fixed
        for name in self.checks.commands:
            with signals_cancel(self.workbench.cancel), scratch_directory() as scratch:
                outcome = self._run(name, fixed, scratch / "output")
                output = tail(scratch / "output")
            if outcome.limit or outcome.exit_code in NOT_RUNNABLE or NOT_FOUND.search(output):
                cause = outcome.limit or output
                raise InputError(
                    f"The {self.kind} '{name}' cannot run on {task.name}: {cause}\n"
                    "Correct it, or install what it needs with --package or --setup."
                )

    def _run(self, name: str, tree: Tree, output: Path) -> CommandResult:
        """In a sandbox of its own, where the fixture is committed and the changes are not."""
        store = self.workbench.trees
        environment = self.environment
        check_files = store[self.checks.files]
        argv = ["sh", "-c", MARK_NEW_FILES + self.checks.commands[name]]
        timeout_s = environment.limits.test_timeout_s
        start = trees.overlay(store[self.task.base], check_files)
        with self.workbench.repositories.of(start, environment.installed_paths) as committed:
            workspace = trees.overlay(tree, check_files, committed.history)
            spec = SandboxSpec(environment.image, environment.limits, workspace)
            with self.workbench.sandbox(environment, spec, output.parent) as sandbox:
                outcome = sandbox.exec(Command(argv, timeout_s, output, env=environment.variables))
                sandbox.stop()  # raises if the engine is to blame
                return outcome


class RuleChecks(StudyChecks):
    """The same, for the commands of `check` rules."""

    kind = "rule"
    where = "rules.toml: rules with 'check'"
