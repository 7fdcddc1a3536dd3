"""A run's folder under results/."""

import secrets
from datetime import UTC, datetime
from pathlib import Path

from armslength import trees
from armslength.errors import InputError
from armslength.storage import write_atomically
from armslength.study.manifest import MANIFEST_NAME, RunManifest
from armslength.study.parsing import parse_json
from armslength.study.records import Results, TrialRecord
from armslength.trees import Tree

RESULTS, LATEST = "results.json", "latest.json"
IGNORED_BY_GIT = "# Raw, large, and in part the oracles' output.\n/trials/\n/inputs.tar\n"


def new_run_name(rehearsal: bool) -> str:
    name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    return f"{name}-rehearsal" if rehearsal else name


class RunStore:
    def __init__(self, root: Path, manifest: RunManifest, inputs: Tree) -> None:
        self.folder = root / "results" / manifest.run
        self.folder.mkdir(parents=True)
        (self.folder / ".gitignore").write_text(IGNORED_BY_GIT)
        trees.write_archive(inputs, self.folder / "inputs.tar")
        write_atomically(self.folder / MANIFEST_NAME, manifest.model_dump_json(indent=2) + "\n")

    def trial_folder(self, task: str, arm: str, repeat: int) -> Path:
        return self.folder / "trials" / task / arm / str(repeat)

    def save_record(self, record: TrialRecord) -> None:
        folder = self.trial_folder(record.task, record.arm, record.repeat)
        write_atomically(folder / "record.json", record.model_dump_json(indent=2) + "\n")

    def save_results(self, results: Results) -> None:
        text = results.model_dump_json(indent=2) + "\n"
        write_atomically(self.folder / RESULTS, text)
        write_atomically(self.folder.parent / LATEST, text)


def read_results(given: Path | None, root: Path) -> Results:
    """A results document, named by its file or its run's folder. With none, the newest."""
    path = given or root / "results" / LATEST
    if given and not path.exists() and (root / "results" / given).exists():
        path = root / "results" / given
    if path.is_dir():
        path /= LATEST if (path / LATEST).exists() else RESULTS
    if not path.is_file():
        raise InputError(f"{path} is missing. Run `armslength run` first, or name a results file.")
    return parse_json(str(path), path.read_bytes(), Results)
