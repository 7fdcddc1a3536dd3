"""Handing the work to a benchmark's official judge, and the predictions files that it reads."""

import json
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from armslength import trees
from armslength.benchmarks.known_benchmarks import official_judge
from armslength.benchmarks.official_judge import LOG, PATCH, SUBMIT, OfficialJudge
from armslength.errors import Abort, InputError
from armslength.oracles.grading import Grade, Reference, Work
from armslength.oracles.oracle import Oracle, TaskSource
from armslength.oracles.output_files import ORACLE_OUTPUT
from armslength.results.trial_records import Score
from armslength.sandbox.engine import Notify
from armslength.sandbox.execution import Command
from armslength.storage import scratch_directory, tail, write_atomically
from armslength.study.config import MEGABYTE, TaskConfig
from armslength.study.model import GradingRules, Task, TreeStore
from armslength.trees import Entry, Tree
from armslength.work.container import is_within

SETUP_TIMEOUT_S = 1800  # what a judge may take beside its tests


class OfficialOracle(Oracle):
    """The judge that task.toml names decides, so no change is undone or taken for tampering."""

    entries = ("official",)
    grades_containers = True
    reference_runs = 1

    @classmethod
    def find(cls, source: TaskSource) -> Tree:
        config = source.config
        files = source.oracle.folder("official").tree
        has_files = bool(trees.files(files))
        is_complete = has_files and config.judge and config.container
        if (has_files or config.judge) and not is_complete:
            raise InputError(
                f"{source.settings_path}: an official judge needs all of 'judge', [container] "
                f"and {source.oracle.name('official')}/, and lacks one. Import the task again."
            )
        return files

    @classmethod
    def rules(cls, config: TaskConfig) -> GradingRules:
        # Its files may say just what any agent would, or what the image does.
        return GradingRules(leak_check="never", writes_predictions=True)

    @classmethod
    def special_cases(cls, task: Task, store: TreeStore) -> list[str]:
        judged = f"it is judged by {_judge_of(task).description}, outside the sandbox"
        return [judged, *super().special_cases(task, store)]

    def install(self, notify: Notify) -> None:
        _judge_of(self.task).install(notify)

    @property
    def reference_may_fail(self) -> bool:
        return _judge_of(self.task).is_partial

    def grade(self, work: Work, reference: Reference, folder: Path) -> Grade:
        judge = _judge_of(self.task)
        limits = self.environment.limits
        self._write_submission(work, judge.submission, folder)
        with scratch_directory() as scratch:
            trees.write_directory(self.files, scratch)
            shutil.copy(folder / judge.submission, scratch)
            request = {"timeout_s": limits.test_timeout_s, "cpus": limits.cpus}
            timeout_s = limits.test_timeout_s + SETUP_TIMEOUT_S
            try:
                answer = judge.ask("judge", request, scratch, self.workbench.cancel, timeout_s)
            finally:
                output = scratch / ORACLE_OUTPUT  # the tests' own, if they ran
                if not output.exists():
                    output = scratch / LOG
                shutil.copy(output, folder / ORACLE_OUTPUT)
        return Grade.from_score(Score.model_validate(answer))

    def _write_submission(self, work: Work, name: str, folder: Path) -> None:
        """Made by the image's own programs and repository, and by none that the agent left."""
        workdir = self.environment.login.workdir
        max_bytes = 2 * self.environment.limits.tree_mb * MEGABYTE

        def is_wanted(path: str) -> bool:
            return is_within(path, workdir) and ".git" not in path.split("/")

        argv = ["sh", "-c", SUBMIT[name], "sh", f"/tmp/{name}"]
        output = folder / ORACLE_OUTPUT
        with (
            scratch_directory() as scratch,
            self.sandbox_with(work, self.environment, folder, is_wanted) as sandbox,
        ):
            outcome = sandbox.exec(Command(argv, SETUP_TIMEOUT_S, output))
            sandbox.stop()
            if outcome.exit_code or outcome.limit:
                raise Abort("no_verdict", f"{name} could not be made: {tail(output)}")
            made = sandbox.get(f"/tmp/{name}", scratch / "made", max_bytes)
            with (folder / name).open("wb") as file:
                file.writelines(made.get(name, Entry.of(b"")).chunks())


def _judge_of(task: Task) -> OfficialJudge:
    return official_judge(task.config.judge or "")


def write_predictions(patches: Iterable[tuple[str, str, int, Path]], run: Path) -> None:
    """SWE-bench's format, one file for each arm and repeat. Each is a task, arm, repeat, folder."""
    files: dict[str, list[str]] = defaultdict(list)
    for task, arm, repeat, folder in sorted(patches):
        if (folder / PATCH).exists():
            patch = (folder / PATCH).read_bytes().decode(errors="replace")
            line = {"instance_id": task, "model_name_or_path": arm, "model_patch": patch}
            files[f"{arm}.{repeat}.jsonl"].append(json.dumps(line) + "\n")
    for name, lines in files.items():
        write_atomically(run / "predictions" / name, "".join(lines))
