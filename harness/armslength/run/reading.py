"""Stored results, read as the study sees them today: with its exclusions and its arms' names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from armslength.analysis.answer import analysed
from armslength.analysis.merge import merged, rename_arms
from armslength.errors import InputError
from armslength.run.store import LATEST, RESULTS, trial_folder
from armslength.study.config import ArmConfig, StudyConfig
from armslength.study.design import EarlierRun, Hashes
from armslength.study.load import present_names
from armslength.study.parsing import parse_json, parse_toml
from armslength.study.records import Results, Trial


@dataclass(frozen=True)
class StoredResults:
    results: Results
    folders: Mapping[str, Path]  # by run; git keeps no trial, so a folder may have none

    def trial_folder(self, trial: Trial) -> Path | None:
        run, arm, repeat = trial.origin or (self.results.run, trial.arm, trial.repeat)
        if run not in self.folders or any("/" in n or n == ".." for n in (trial.task, arm)):
            return None
        return trial_folder(self.folders[run], trial.task, arm, repeat)


def open_results(given: Sequence[Path], root: Path) -> StoredResults:
    """Runs, each named by its file or its folder, pooled and analysed. With none, the newest."""
    runs, folders = [], {}
    for path in [_find(name, root) for name in given or [root / "results" / LATEST]]:
        runs.append(results := _read(path))
        beside = path.parent / Path(results.run).name
        folders[results.run] = beside if path.name == LATEST else path.parent
    return StoredResults(analysed(merged(runs)), folders)


def _find(given: Path, root: Path) -> Path:
    path = (
        given
        if given.exists() or not (root / "results" / given).exists()
        else root / "results" / given
    )
    if path.is_dir():
        path /= LATEST if (path / LATEST).exists() else RESULTS
    if not path.is_file():
        raise InputError(f"{path} is missing. Run `armslength run` first, or name a results file.")
    return path


def _read(path: Path) -> Results:
    results = parse_json(str(path), path.read_bytes(), Results)
    for above in path.resolve().parents[:2]:
        if above.name == "results" and (settings := above.with_name("study.toml")).is_file():
            results.excluded = parse_toml("study.toml", settings.read_bytes(), StudyConfig).exclude
            rename_arms(results, _present_names(above.parent))
    return results


def _present_names(root: Path) -> dict[str, str]:
    former = {}
    for folder in sorted(root.glob("arms/*/")):
        content = path.read_bytes() if (path := folder / "arm.toml").is_file() else b""
        config = parse_toml(f"arms/{folder.name}/arm.toml", content, ArmConfig)
        former[folder.name] = config.former_names
    return present_names(former)


def earlier_runs(root: Path, hashes: Hashes) -> Iterator[EarlierRun]:
    """Those in which a model, or a command agent, was graded on any of these tasks."""
    for path in sorted(root.glob(f"results/*/{RESULTS}")):
        if path.parent.name.endswith("-rehearsal"):
            continue
        run = _read(path)
        tried = [t for t in run.trials if t.status == "graded" and t.task in hashes.tasks]
        if tried and not run.rehearsal:
            then = run.hashes.arms
            yield EarlierRun(
                run=run.run,
                started=run.runs[0].started if run.runs else None,
                tasks=len({trial.task for trial in tried}),
                edited=[
                    arm
                    for arm, sha in hashes.arms.items()
                    if then.get(arm, sha) != sha and arm not in run.generated
                ],
            )
