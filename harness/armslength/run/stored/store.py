"""A run's folder under results/."""

import glob
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from armslength import trees
from armslength.errors import InputError, SandboxError
from armslength.loading.load import load_study
from armslength.results.manifest import MANIFEST_NAME, RunManifest
from armslength.results.records import Results
from armslength.run.stored.integrity import read_whole_archive
from armslength.run.stored.journal import JOURNAL
from armslength.storage import default_place, has_moved, studies_root, watching, write_atomically
from armslength.study.model import Study
from armslength.study.parsing import read_document, read_if_whole, write_document
from armslength.study.rules_file import rule_inputs_in
from armslength.trees import Tree

RESULTS = "results.json"
LATEST = "latest.json"
INPUTS = "inputs.tar"
REGRADED_RULES = "regraded-rules.tar"
REPLACED = "study.tar"
BLIND = "blind"
REPORT = "report.html"
KEY = "key.json"
COUNTS = "counts.json"
TIME_IN_NAME = "%Y%m%d-%H%M%S"
IGNORED_BY_GIT = """\
# Raw, large, and in part the oracles' output.
/trials/
/journal.jsonl
/inputs.tar
/study.tar
/regraded-rules.tar
/report.html
/search/
/lock
# Agents' outputs, and which is whose.
/blind/
/key.json
"""


def new_run_name(rehearsal: bool) -> str:
    name = f"{datetime.now(UTC):{TIME_IN_NAME}}-{secrets.token_hex(2)}"
    return f"{name}-rehearsal" if rehearsal else name


def study_of(run: Path | None, study: Path | None) -> Path | None:
    """The study that has this run. One that `compare` built is found by the run's name alone."""
    if study or not run or (Path("results") / run / MANIFEST_NAME).is_file():
        return study
    if (run / MANIFEST_NAME).is_file() and run.resolve().parent.name == "results":
        return run.resolve().parents[1]
    in_a_study = f"results/{glob.escape(run.name)}/{MANIFEST_NAME}"
    for built_study in ("*", "*/*"):
        for manifest in studies_root().glob(f"{built_study}/{in_a_study}"):
            return manifest.resolve().parents[2]
    return None


def latest_of(root: Path) -> Path:
    """A study's newest results. A repository's are in a study that `compare` built for it."""
    own = root / "results" / LATEST
    if (root / "study.toml").exists():
        return own
    built: list[Path] = []
    studies = f"{glob.escape(default_place(root).name)}*"
    for study in (studies, f"{studies}/*"):  # each step of an ablation is a study
        built += studies_root().glob(f"{study}/results/{LATEST}")
    existing = [path for path in (own, *built) if path.exists()]
    return max(existing, key=_newest_start, default=own)


def _newest_start(latest: Path) -> tuple[list[str], float]:
    """A run's name starts with its time. The file's own time moves when a run is regraded."""
    starts = [run.name.split("-")[:2] for run in latest.parent.glob("[0-9]*-*-*")]
    return max(starts, default=[]), latest.stat().st_mtime


def latest_built_study(root: Path) -> Path | None:
    """The study that `compare` or `ablate` last ran for this repository, if it has no own."""
    study = latest_of(root).parents[1]
    return None if study == root else study


def trial_folder(run: Path, task: str, arm: str, repeat: int) -> Path:
    return run / "trials" / task / arm / str(repeat)


def is_run(folder: Path) -> bool:
    """Even one that has lost its manifest."""
    return any((folder / name).exists() for name in (MANIFEST_NAME, JOURNAL, "trials"))


def read_manifest(folder: Path) -> RunManifest:
    if not (folder / MANIFEST_NAME).exists():
        raise InputError(
            f"{folder / MANIFEST_NAME} is missing, so that run cannot go on or be graded again. "
            "Restore the file, or move the run's folder away."
        )
    return read_document(folder / MANIFEST_NAME, RunManifest)


def read_results(run: Path) -> Results | None:
    """As they were stored, or from their copy. None if both are lost."""
    results = read_if_whole(run / RESULTS, Results)
    if results:
        return results
    latest = read_if_whole(run.parent / LATEST, Results)
    if latest and latest.run == run.name:
        return latest
    return None


def _started(run: Path) -> datetime:
    manifest = read_if_whole(run / MANIFEST_NAME, RunManifest)
    if manifest:
        return manifest.started
    with suppress(ValueError):
        date_and_time = "-".join(run.name.split("-")[:2])
        return datetime.strptime(date_and_time, TIME_IN_NAME).replace(tzinfo=UTC)
    return datetime.fromtimestamp(run.stat().st_mtime, UTC)


def _find_run(root: Path, run: Path | None) -> Path:
    """A run by its name or folder. With none, the one that started last."""
    if run:
        for folder in (root / "results" / run, run):
            if is_run(folder):
                return folder
        problem = f"{root / 'results'} has no run {run}."
    else:
        runs = [folder for folder in root.glob("results/*/") if is_run(folder)]
        if runs:
            return max(runs, key=_started)
        problem = f"{root / 'results'} has no run."
    raise InputError(
        f"{problem} Name one of its folders or the run that `compare` printed, or start one with "
        "`armslength run`."
    )


class RunStore:
    """A run's folder, locked so that one process has it at a time."""

    def __init__(self, folder: Path, manifest: RunManifest) -> None:
        self.folder = folder
        self.manifest = manifest

    @classmethod
    @contextmanager
    def create(cls, root: Path, manifest: RunManifest, inputs: Tree) -> Iterator["RunStore"]:
        if not root.exists():
            raise InputError(f"{root} was moved or deleted. Run the command where it is now.")
        folder = root / "results" / manifest.run
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            (folder / ".gitignore").write_text(IGNORED_BY_GIT)
            trees.write_archive(inputs, folder / INPUTS)
            store = cls(folder, manifest)
            store.save_manifest()  # last, since it marks a run
            yield store

    @classmethod
    @contextmanager
    def open(cls, root: Path, run: Path | None) -> Iterator["RunStore"]:
        folder = _find_run(root, run)
        if not (folder / INPUTS).exists():
            raise InputError(
                f"{folder / INPUTS} is missing: git keeps neither it nor the trials. "
                "Use the folder in which the run was made."
            )
        with locked(folder):
            yield cls(folder, read_manifest(folder))

    @property
    def inputs(self) -> Tree:
        return read_whole_archive(self.folder / INPUTS)

    def add_inputs(self, added: Tree) -> None:
        inputs = trees.overlay(self.inputs, added)
        write_atomically(self.folder / INPUTS, trees.archive_chunks(inputs))

    @property
    def rule_inputs(self) -> Tree:
        """The rules that the run began with, or those that a regrade has given it since."""
        path = self.folder / REGRADED_RULES
        stored = rule_inputs_in(read_whole_archive(path) if path.exists() else self.inputs)
        # In memory, since a regrade replaces the archive.
        return {name: replace(entry, source=entry.read()) for name, entry in stored.items()}

    def save_rule_inputs(self, inputs: Tree) -> None:
        write_atomically(self.folder / REGRADED_RULES, trees.archive_chunks(inputs))

    @property
    def replaced_study(self) -> Study | None:
        """The study as it was, if `compare` has written another in its place since."""
        path = self.folder / REPLACED
        return load_study(read_whole_archive(path)) if path.exists() else None

    def save_manifest(self) -> None:
        write_document(self.folder / MANIFEST_NAME, self.manifest)

    def save_results(self, results: Results) -> None:
        text = results.model_dump_json(indent=2) + "\n"
        write_atomically(self.folder / RESULTS, text)
        write_atomically(self.folder.parent / LATEST, text)

    def keep_results(self) -> None:
        """Before a regrade replaces them."""
        results = read_results(self.folder)
        if results:
            regrade = len(self.manifest.regrades) + 1
            write_document(self.folder / f"results-before-regrade-{regrade}.json", results)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    try:
        held = FileLock(folder / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"{folder} is locked: another armslength is running it. Wait for that, or end it."
        ) from None
    with held, watching(folder):
        try:
            yield
        finally:
            if has_moved(folder):  # the cause of whatever else went wrong
                raise SandboxError(
                    f"{folder} was moved or deleted, so the run stopped. If it was moved, go on "
                    "from its new place with --resume."
                )
