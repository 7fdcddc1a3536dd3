"""Handing the work to a benchmark's official judge, and the predictions files that it reads."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from armslength import trees
from armslength.benchmarks.official_judge import LOG, PATCH, SUBMIT, Official, official
from armslength.errors import Abort
from armslength.oracles.scoring import Scorer, Work, within
from armslength.oracles.tests.hidden_tests import ORACLE_OUTPUT
from armslength.results.records import Score
from armslength.sandbox.execution import Command
from armslength.storage import scratch_directory, tail, write_atomically
from armslength.study.config import MEGABYTE
from armslength.trees import Entry

SETTING_UP_S = 1800  # what a judge may take beside its tests


@dataclass(frozen=True)
class OfficialScorer(Scorer):
    @property
    def _judge(self) -> Official:
        return official(self.task.config.judge or "")

    @property
    def reference_may_fall_short(self) -> bool:
        return self._judge.is_partial

    def score(self, work: Work, folder: Path) -> Score:
        judge, limits = self._judge, self.environment.limits
        self._submit(work, folder)
        with scratch_directory() as scratch:
            trees.write_directory(self.workbench.trees[self.task.oracle], scratch)
            shutil.copy(folder / judge.submission, scratch)
            request = {"timeout_s": limits.test_timeout_s, "cpus": limits.cpus}
            patience_s = limits.test_timeout_s + SETTING_UP_S
            try:
                answer = judge.ask("judge", request, scratch, self.workbench.cancel, patience_s)
            finally:
                output = scratch / ORACLE_OUTPUT  # the tests' own, if they ran
                shutil.copy(output if output.exists() else scratch / LOG, folder / ORACLE_OUTPUT)
        return Score.model_validate(answer)

    def _submit(self, work: Work, folder: Path) -> None:
        """Made by the image's own programs and repository, and by none that the agent left."""
        name, workdir = self._judge.submission, self.environment.login.workdir
        limits = self.environment.limits

        def is_wanted(path: str) -> bool:
            return within(path, workdir) and ".git" not in path.split("/")

        argv = ["sh", "-c", SUBMIT[name], "sh", f"/tmp/{name}"]
        output = folder / ORACLE_OUTPUT
        with (
            scratch_directory() as scratch,
            self.restored(work, self.environment, folder, is_wanted) as sandbox,
        ):
            outcome = sandbox.exec(Command(argv, SETTING_UP_S, output))
            sandbox.stop()
            if outcome.exit_code or outcome.limit:
                raise Abort("no_verdict", f"{name} could not be made: {tail(output)}")
            made = sandbox.get(f"/tmp/{name}", scratch / "made", 2 * limits.tree_mb * MEGABYTE)
            with (folder / name).open("wb") as file:
                file.writelines(made.get(name, Entry.of(b"")).chunks())


def write_predictions(patches: Iterable[tuple[str, str, int, Path]], run: Path) -> None:
    """SWE-bench's format, one file for each arm and repeat. Each is a task, arm, repeat, folder."""
    files: dict[str, list[str]] = {}
    for task, arm, repeat, folder in sorted(patches):
        if (folder / PATCH).exists():
            patch = (folder / PATCH).read_bytes().decode(errors="replace")
            line = {"instance_id": task, "model_name_or_path": arm, "model_patch": patch}
            files.setdefault(f"{arm}.{repeat}.jsonl", []).append(json.dumps(line) + "\n")
    for name, lines in files.items():
        write_atomically(run / "predictions" / name, "".join(lines))
