"""The study's own checks of a finished tree, such as a linter."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.errors import InputError, PutRefused
from armslength.sandbox.execution import NOT_RUNNABLE, Command, CommandResult
from armslength.sandbox.sandbox_spec import SandboxSpec
from armslength.storage import scratch_directory, tail
from armslength.study.model import Checks, Task
from armslength.trees import Tree
from armslength.trial.git_repository import Repository
from armslength.work.submission import Submission
from armslength.workbench.environment import Environment
from armslength.workbench.parallel import signals_cancel
from armslength.workbench.workbench import Workbench

# So that `git diff` shows new files too.
MARK_NEW_FILES = "git add --all --intent-to-add 2>/dev/null\n"


@dataclass(frozen=True)
class Checker:
    workbench: Workbench
    task: Task
    environment: Environment
    checks: Checks

    def _run(self, name: str, tree: Tree, output: Path) -> CommandResult:
        """In a sandbox of its own, where the fixture is committed and the changes are not."""
        own = self.workbench.trees[self.checks.files]
        environment = self.environment
        argv = ["sh", "-c", MARK_NEW_FILES + self.checks.commands[name]]
        command = Command(
            argv, environment.limits.test_timeout_s, output, env=environment.variables
        )
        with scratch_directory() as scratch:
            committed = Repository(
                scratch, trees.overlay(self.workbench.trees[self.task.base], own)
            )
            history = trees.under(".git", trees.subtree(committed.workspace, ".git"))
            workspace = trees.overlay(tree, own, history)
            spec = SandboxSpec(environment.image, environment.limits, workspace)
            with self.workbench.sandbox(environment, spec, output.parent) as sandbox:
                outcome = sandbox.exec(command)
                sandbox.stop()  # raises if the engine is to blame
                return outcome

    def passes(self, tree: Tree, folder: Path) -> Mapping[str, bool]:
        passed = dict.fromkeys(self.checks.commands, False)
        for name in passed:
            try:
                outcome = self._run(name, tree, folder / f"check-{name}.txt")
            except PutRefused:  # the tree's own doing
                continue
            passed[name] = not (outcome.exit_code or outcome.limit)
        return passed

    def refuse_broken(self) -> None:
        """One that cannot start would fail in every arm, and look like a tie."""
        store = self.workbench.trees
        fixed = Submission(self.task.config, store[self.task.base], store[self.task.solution]).fixed
        if self.checks.commands and self.task.config.container:
            raise InputError(
                f"study.toml: 'checks' run on a repository, and {self.task.name} is a [container] "
                "task. Remove them, or run it in a study of its own."
            )
        for name in self.checks.commands:
            with signals_cancel(self.workbench.cancel), scratch_directory() as scratch:
                outcome = self._run(name, fixed, output := scratch / "output")
                said = tail(output)
            if outcome.limit or outcome.exit_code in NOT_RUNNABLE or ": No module named" in said:
                raise InputError(
                    f"The check '{name}' cannot run on {self.task.name}: {outcome.limit or said}\n"
                    "Correct it, or install what it needs with --package or --setup."
                )
