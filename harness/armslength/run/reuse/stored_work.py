"""The attempts that earlier runs have stored, and copying one into a new trial."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from armslength.errors import InputError
from armslength.gateway.proxy import HOSTS_LOG
from armslength.results.manifest import MANIFEST_NAME, RunManifest
from armslength.results.rule_answers import StoredAnswers
from armslength.results.trial_records import Attempt, Reuse
from armslength.run.stored.integrity import EVIDENCE, find_damage
from armslength.run.stored.journal import Journal
from armslength.run.stored.reading import read_as_of_today
from armslength.run.stored.store import trial_folder
from armslength.storage import make_folder, studies_root
from armslength.study.parsing import read_if_whole, write_document
from armslength.trial.attempt_files import ATTEMPT, PATCH, PREFLIGHT_ERRORS
from armslength.trial.endings import ENDINGS
from armslength.trial.spec import TrialSpec
from armslength.trial.trial_folder import TrialFolder, read_answers

# A provider can change how a model behaves, and keep its name.
OLDEST = timedelta(days=14)
COPIED = (*EVIDENCE, PATCH, PREFLIGHT_ERRORS, HOSTS_LOG)  # nothing that a grader wrote


@dataclass(frozen=True, eq=False)
class StoredWork:
    """An attempt in which the agent had its turn."""

    folder: Path
    attempt: Attempt
    sha256: dict[str, str]  # of its files, as it ended
    reuse: Reuse
    arm: str  # by today's name
    was_focused: bool
    manifest: RunManifest  # of the run that holds it

    @property
    def answers(self) -> dict[str, frozenset[str]]:
        return who_answered(self.attempt)

    def is_whole(self, spec: TrialSpec) -> bool:
        stored = TrialFolder(spec, self.folder.parent, regrade=0)
        if stored.last_folder != self.folder or stored.attempts[-1] != self.attempt:
            return False
        return not find_damage(stored, self.sha256)

    def copy_into(self, trial: TrialFolder) -> None:
        """Whole or not at all. It keeps its cost, for comparing arms, but no budget pays."""
        partial = trial.folder / ".reused"
        shutil.rmtree(partial, ignore_errors=True)
        make_folder(trial.folder)
        partial.mkdir()
        for name in COPIED:
            if (self.folder / name).is_file():
                shutil.copyfile(self.folder / name, partial / name)
        usage = self.attempt.usage.model_copy(update={"charged_usd": 0.0})
        copy = self.attempt.model_copy(update={"usage": usage, "reused": self.reuse})
        write_document(partial / ATTEMPT, copy)
        trial.answers = StoredAnswers(answers=read_answers(self.folder.parent).answers)
        if trial.answers.answers:
            trial.save_answers()
        partial.rename(trial.next_attempt_folder)
        trial.read()


def who_answered(attempt: Attempt) -> dict[str, frozenset[str]]:
    """By each model that was asked for, the names under which it answered."""
    names: dict[str, frozenset[str]] = {}
    for use in attempt.models or ():
        names[use.model] = names.get(use.model, frozenset()) | {use.answered_by or use.model}
    return names


def stored_work(root: Path, models: set[str | None], is_notional: bool) -> Iterator[StoredWork]:
    """Of young runs with this payer and any of these models. The newest run's comes first."""
    earliest = datetime.now(UTC) - OLDEST
    runs = []
    for folder in _run_folders(root):
        with suppress(InputError):  # one that cannot be read has nothing to offer
            manifest = read_if_whole(folder / MANIFEST_NAME, RunManifest)
            if manifest and manifest.notional == is_notional and manifest.models & models:
                runs.append((manifest, folder))
    for manifest, folder in sorted(runs, key=lambda run: run[0].started, reverse=True):
        if not manifest.rehearsal and manifest.started >= earliest:
            with suppress(InputError):
                yield from (w for w in _of_run(folder, manifest) if w.reuse.started >= earliest)


def _run_folders(root: Path) -> set[Path]:
    """`compare` keeps a study for each kind of control, and they share the layer's arm."""
    studies = [root]
    if root.resolve().parent == studies_root().resolve():
        studies += studies_root().glob("*/")
    runs = (run for study in studies for run in study.glob("results/*/"))
    return {run.resolve() for run in runs if not run.name.endswith("-rehearsal")}


def _of_run(run: Path, manifest: RunManifest) -> Iterator[StoredWork]:
    results = read_as_of_today(run)
    if not results:
        return
    journal = Journal.of_run(run)
    last_attempts = {folder.parent: folder for folder in journal.ended()}
    for trial in results.kept:
        _, arm, repeat = trial.origin or (results.run, trial.arm, trial.repeat)
        folder = last_attempts.get(trial_folder(run, trial.task, arm, repeat))
        attempt = folder and journal.attempt(folder)
        source = results.bought_in(trial)
        if not (folder and attempt) or trial.status == "void":
            continue
        if attempt.key and ENDINGS[attempt.ending].action == "grade":
            own = Reuse(source=source, started=manifest.started, added_later=trial.added_later)
            hashes = journal.hashes(folder)
            reuse = attempt.reused or own
            yield StoredWork(folder, attempt, hashes, reuse, trial.arm, trial.focused, manifest)
